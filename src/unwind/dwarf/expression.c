// A stack machine for DWARF expressions (DWARF 5, section 2.5).
#include "unwind/dwarf/expression.h"

#include "unwind/stack_memory.h"

enum {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08, // to OP_CONST8S: unsigned and signed in turn, doubling in size
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_OVER = 0x14,
    OP_PICK = 0x15,
    OP_SWAP = 0x16,
    OP_ROT = 0x17,
    OP_ABS = 0x19,
    OP_AND = 0x1a,
    OP_DIV = 0x1b,
    OP_MINUS = 0x1c,
    OP_MOD = 0x1d,
    OP_MUL = 0x1e,
    OP_NEG = 0x1f,
    OP_NOT = 0x20,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_SHRA = 0x26,
    OP_XOR = 0x27,
    OP_BRA = 0x28,
    OP_EQ = 0x29,
    OP_GE = 0x2a,
    OP_GT = 0x2b,
    OP_LE = 0x2c,
    OP_LT = 0x2d,
    OP_NE = 0x2e,
    OP_SKIP = 0x2f,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
    OP_BREGX = 0x92,
    OP_DEREF_SIZE = 0x94,
    OP_NOP = 0x96,
};

enum { MAX_EXPRESSION_DEPTH = 64, MAX_EXPRESSION_STEPS = 1000 };
enum { X64_RIP = 16, X86_EIP = 8, ARM64_PC = 32 };

struct evaluator {
    struct cursor code;
    const struct thread_snapshot *snapshot;
    const struct registers *registers;
    enum outcome outcome;
    size_t depth;
    uint64_t stack[MAX_EXPRESSION_DEPTH];
};

static void fail(struct evaluator *e, enum outcome outcome)
{
    if (e->outcome == OUTCOME_DONE)
        e->outcome = outcome;
}

static void push(struct evaluator *e, uint64_t value)
{
    if (e->depth == MAX_EXPRESSION_DEPTH)
        fail(e, OUTCOME_INVALID);
    else
        e->stack[e->depth++] = e->registers->arch == ARCH_X86 ? (uint32_t)value : value;
}

static uint64_t peek(struct evaluator *e, size_t below_top)
{
    if (below_top < e->depth)
        return e->stack[e->depth - 1 - below_top];
    fail(e, OUTCOME_INVALID);
    return 0;
}

static uint64_t pop(struct evaluator *e)
{
    uint64_t value = peek(e, 0);
    if (e->depth > 0)
        e->depth--;
    return value;
}

static int64_t as_signed(const struct evaluator *e, uint64_t value)
{
    return e->registers->arch == ARCH_X86 ? (int32_t)value : (int64_t)value;
}

static void push_constant(struct evaluator *e, uint8_t opcode)
{
    // Each size has an unsigned opcode, and then a signed one.
    static const uint64_t sign_bits[] = { 0x80, 0x8000, 0x80000000, 0x8000000000000000 };
    unsigned rank = (unsigned)(opcode - OP_CONST1U) / 2 % COUNT_OF(sign_bits);
    uint64_t value = cursor_uint(&e->code, 1U << rank);
    uint64_t sign = (opcode & 1) ? sign_bits[rank] : 0;
    push(e, (value ^ sign) - sign);
}

static void push_register(struct evaluator *e, uint64_t number)
{
    static const uint8_t PC_NUMBERS[] = {
        [ARCH_X86_64] = X64_RIP, [ARCH_X86] = X86_EIP, [ARCH_ARM64] = ARM64_PC
    };
    uint64_t offset = (uint64_t)cursor_sleb(&e->code);
    if (number == PC_NUMBERS[e->registers->arch])
        push(e, e->registers->pc + offset);
    else if (registers_has(e->registers, number))
        push(e, e->registers->values[number] + offset);
    else
        fail(e, OUTCOME_NO_REGISTER);
}

static void dereference(struct evaluator *e, size_t size)
{
    uint64_t value = 0;
    if (!stack_read(e->snapshot, pop(e), size, &value))
        fail(e, OUTCOME_NO_MEMORY);
    push(e, value);
}

// Moves the top entry down under the `count` - 1 below it.
static void rotate(struct evaluator *e, size_t count)
{
    if (e->depth < count) {
        fail(e, OUTCOME_INVALID);
        return;
    }
    uint64_t *entries = &e->stack[e->depth - count];
    uint64_t top = entries[count - 1];
    memmove(entries + 1, entries, (count - 1) * sizeof *entries);
    entries[0] = top;
}

static void branch(struct evaluator *e, bool taken)
{
    int16_t distance = (int16_t)cursor_u16(&e->code);
    if (taken)
        cursor_seek(&e->code, e->code.offset + (uint64_t)distance);
}

static uint64_t divide(struct evaluator *e, uint8_t opcode, uint64_t a, uint64_t b)
{
    if (b == 0) {
        fail(e, OUTCOME_INVALID);
        return 0;
    }
    if (opcode == OP_MOD)
        return a % b;
    // The least number divided by -1 would trap.
    return as_signed(e, b) == -1 ? 0 - a : (uint64_t)(as_signed(e, a) / as_signed(e, b));
}

static uint64_t combine(struct evaluator *e, uint8_t opcode, uint64_t a, uint64_t b)
{
    switch (opcode) {
    case OP_AND:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    case OP_PLUS:
        return a + b;
    case OP_MINUS:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_DIV:
    case OP_MOD:
        return divide(e, opcode, a, b);
    case OP_SHL:
        return b < 64 ? a << b : 0;
    case OP_SHR:
        return b < 64 ? a >> b : 0;
    case OP_SHRA:
        return (uint64_t)(as_signed(e, a) >> (b < 64 ? b : 63));
    case OP_EQ:
        return a == b;
    case OP_NE:
        return a != b;
    case OP_GE:
        return as_signed(e, a) >= as_signed(e, b);
    case OP_GT:
        return as_signed(e, a) > as_signed(e, b);
    case OP_LE:
        return as_signed(e, a) <= as_signed(e, b);
    case OP_LT:
        return as_signed(e, a) < as_signed(e, b);
    default:
        fail(e, OUTCOME_INVALID);
        return 0;
    }
}

static void run_operation(struct evaluator *e, uint8_t opcode)
{
    uint64_t top;
    switch (opcode) {
    case OP_NOP:
        break;
    case OP_DEREF:
        dereference(e, arch_pointer_size(e->registers->arch));
        break;
    case OP_DEREF_SIZE:
        dereference(e, cursor_u8(&e->code));
        break;
    case OP_CONSTU:
        push(e, cursor_uleb(&e->code));
        break;
    case OP_CONSTS:
        push(e, (uint64_t)cursor_sleb(&e->code));
        break;
    case OP_BREGX:
        push_register(e, cursor_uleb(&e->code));
        break;
    case OP_DUP:
    case OP_OVER:
        push(e, peek(e, opcode == OP_OVER));
        break;
    case OP_PICK:
        push(e, peek(e, cursor_u8(&e->code)));
        break;
    case OP_DROP:
        pop(e);
        break;
    case OP_SWAP:
    case OP_ROT:
        rotate(e, opcode == OP_SWAP ? 2 : 3);
        break;
    case OP_ABS:
    case OP_NEG:
        top = pop(e);
        push(e, opcode == OP_NEG || as_signed(e, top) < 0 ? 0 - top : top);
        break;
    case OP_NOT:
        push(e, ~pop(e));
        break;
    case OP_PLUS_UCONST:
        push(e, pop(e) + cursor_uleb(&e->code));
        break;
    case OP_SKIP:
    case OP_BRA:
        branch(e, opcode == OP_SKIP || pop(e) != 0);
        break;
    default:
        top = pop(e);
        push(e, combine(e, opcode, pop(e), top));
    }
}

enum outcome expression_evaluate(struct bytes section, uint64_t offset,
                                 const struct thread_snapshot *snapshot,
                                 const struct registers *registers, const uint64_t *cfa,
                                 uint64_t *result)
{
    struct cursor c = cursor_at(section, offset);
    uint64_t length = cursor_uleb(&c);
    struct evaluator e = { cursor_take(&c, length), snapshot, registers, OUTCOME_DONE, 0, { 0 } };
    if (cfa)
        push(&e, *cfa);
    for (int steps = 0; cursor_left(&e.code) > 0 && e.outcome == OUTCOME_DONE; steps++) {
        uint8_t opcode = cursor_u8(&e.code);
        if (steps == MAX_EXPRESSION_STEPS)
            fail(&e, OUTCOME_INVALID);
        else if (opcode >= OP_LIT0 && opcode <= OP_LIT31)
            push(&e, opcode - OP_LIT0);
        else if (opcode >= OP_BREG0 && opcode <= OP_BREG31)
            push_register(&e, opcode - OP_BREG0);
        else if (opcode >= OP_CONST1U && opcode <= OP_CONST8S)
            push_constant(&e, opcode);
        else
            run_operation(&e, opcode);
    }
    *result = pop(&e);
    return e.code.failed ? OUTCOME_INVALID : e.outcome;
}
