// What arm64 instructions do to the symbolic machine (Arm Architecture Reference Manual, C4.1).
#include "unwind/infer/symbolic_machine.h"

enum { INSTRUCTION_SIZE = 4, ZERO_REGISTER = 31, ARM64_IP0 = 16, ARM64_IP1 = 17 };

// A family of instructions is those whose bits under `mask` equal `bits`.
struct family {
    uint32_t mask;
    uint32_t bits;
};

static const struct family JUMP = { 0xfc000000, 0x14000000 };
static const struct family CALL = { 0xfc000000, 0x94000000 };
static const struct family BRANCH_ON_FLAGS = { 0xff000000, 0x54000000 };
static const struct family BRANCH_ON_ZERO = { 0x7e000000, 0x34000000 };
static const struct family BRANCH_ON_BIT = { 0x7e000000, 0x36000000 };
// These three include the forms that authenticate their pointer.
static const struct family JUMP_TO_REGISTER = { 0xfeff0000, 0xd61f0000 };
static const struct family CALL_TO_REGISTER = { 0xfeff0000, 0xd63f0000 };
static const struct family RETURN = { 0xffff0000, 0xd65f0000 };
static const struct family BREAKPOINT = { 0xffe0001f, 0xd4200000 };
static const struct family UNDEFINED = { 0xffff0000, 0x00000000 };
static const struct family ADD_IMMEDIATE = { 0xbf800000, 0x91000000 }; // and subtract
static const struct family ADD_EXTENDED = { 0xbfe00000, 0x8b200000 };  // these can write to sp
static const struct family ADD_REGISTER = { 0xff000000, 0x8b000000 };
static const struct family AND_IMMEDIATE = { 0xff800000, 0x92000000 };
static const struct family MOVE = { 0xffe0ffe0, 0xaa0003e0 };
static const struct family PAIR = { 0x3a000000, 0x28000000 };
static const struct family SINGLE_SCALED = { 0xff800000, 0xf9000000 };
static const struct family SINGLE_UNSCALED = { 0x3b200000, 0x38000000 };
static const struct family COMPUTE_IMMEDIATE = { 0x1c000000, 0x10000000 };
static const struct family COMPUTE_REGISTER = { 0x0e000000, 0x0a000000 };
static const struct family COMPARE_IF = { 0x1fe00000, 0x1a400000 };

static bool is(uint32_t word, struct family family)
{
    return (word & family.mask) == family.bits;
}

static unsigned field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
    int64_t sign = INT64_C(1) << (width - 1);
    return (field(word, low, width) ^ sign) - sign;
}

static void transfer(struct machine *machine, bool is_load, unsigned number, struct value address)
{
    if (number == ZERO_REGISTER)
        return;
    if (is_load)
        machine->registers[number] = machine_load(machine, address);
    else
        machine_store(machine, address, machine->registers[number]);
}

// Both kinds of load and store give their addressing mode in two bits. This applies it.
static struct value indexed_address(struct machine *machine, uint32_t word, unsigned mode,
                                    int64_t offset)
{
    enum { POST_INDEX = 1, PRE_INDEX = 3 };
    struct value *base = &machine->registers[field(word, 5, 5)];
    struct value address = mode == POST_INDEX ? *base : value_add(*base, offset);
    if (mode == POST_INDEX || mode == PRE_INDEX)
        *base = value_add(*base, offset);
    return address;
}

static void run_pair(struct machine *machine, uint32_t word)
{
    bool is_vector = field(word, 26, 1);
    int64_t size = 4 << (is_vector ? field(word, 30, 2) : field(word, 31, 1));
    struct value address =
        indexed_address(machine, word, field(word, 23, 2), signed_field(word, 15, 7) * size);
    if (is_vector || size != sizeof(uint64_t))
        return;
    transfer(machine, field(word, 22, 1), field(word, 0, 5), address);
    transfer(machine, field(word, 22, 1), field(word, 10, 5), value_add(address, size));
}

static void run_unscaled(struct machine *machine, uint32_t word)
{
    enum { SIZE_64_BITS = 3 };
    struct value address =
        indexed_address(machine, word, field(word, 10, 2), signed_field(word, 12, 9));
    if (field(word, 30, 2) == SIZE_64_BITS && !field(word, 26, 1) && !field(word, 23, 1))
        transfer(machine, field(word, 22, 1), field(word, 0, 5), address);
}

static void run_data_instruction(struct machine *machine, uint32_t word)
{
    unsigned target = field(word, 0, 5);
    struct value source = machine->registers[field(word, 5, 5)];
    if (is(word, ADD_IMMEDIATE)) {
        int64_t amount = field(word, 10, 12) << (field(word, 22, 1) ? 12 : 0);
        machine->registers[target] = value_add(source, field(word, 30, 1) ? -amount : amount);
    } else if (is(word, PAIR)) {
        run_pair(machine, word);
    } else if (is(word, SINGLE_UNSCALED)) {
        run_unscaled(machine, word);
    } else if (is(word, SINGLE_SCALED)) {
        transfer(machine, field(word, 22, 1), target, value_add(source, field(word, 10, 12) * 8));
    } else if (is(word, MOVE) && target != ZERO_REGISTER && field(word, 16, 5) != ZERO_REGISTER) {
        machine->registers[target] = machine->registers[field(word, 16, 5)];
    } else {
        bool computes =
            (is(word, COMPUTE_IMMEDIATE) || is(word, COMPUTE_REGISTER)) && !is(word, COMPARE_IF);
        if (computes && (target != ARM64_SP || is(word, ADD_EXTENDED) || is(word, AND_IMMEDIATE)))
            machine->registers[target] = UNKNOWN_VALUE;
    }
}

static struct flow flow_to(enum flow_kind kind, uint64_t link_addr, int64_t instructions)
{
    return (struct flow){ kind, link_addr + (uint64_t)(instructions * INSTRUCTION_SIZE), 0 };
}

static enum flow_kind classify_jump(const struct image *image, uint64_t link_addr, unsigned target)
{
    // A switch adds an entry of its table to a base address.
    struct cursor c = cursor_over(image_bytes_at(image, link_addr - INSTRUCTION_SIZE));
    uint32_t before = cursor_u32(&c);
    if (is(before, ADD_REGISTER) && field(before, 0, 5) == target)
        return FLOW_STOP;
    // Linkers' stubs use the two registers that are set aside for them.
    return target == ARM64_IP0 || target == ARM64_IP1 ? FLOW_TAIL_CALL : FLOW_COMPUTED_JUMP;
}

struct flow arm64_execute(struct machine *machine)
{
    uint64_t link_addr = machine->link_addr;
    struct cursor c = cursor_over(image_bytes_at(machine->image, link_addr));
    uint32_t word = cursor_u32(&c);
    machine->link_addr += INSTRUCTION_SIZE;

    if (is(word, UNDEFINED) || is(word, BREAKPOINT))
        return (struct flow){ .kind = FLOW_STOP };
    if (is(word, JUMP))
        return flow_to(FLOW_JUMP, link_addr, signed_field(word, 0, 26));
    if (is(word, BRANCH_ON_FLAGS) || is(word, BRANCH_ON_ZERO))
        return flow_to(FLOW_BRANCH, link_addr, signed_field(word, 5, 19));
    if (is(word, BRANCH_ON_BIT))
        return flow_to(FLOW_BRANCH, link_addr, signed_field(word, 5, 14));
    if (is(word, RETURN))
        return (struct flow){ .kind = FLOW_RETURN };
    if (is(word, JUMP_TO_REGISTER))
        return (struct flow){ .kind = classify_jump(machine->image, link_addr, field(word, 5, 5)) };
    if (is(word, CALL) || is(word, CALL_TO_REGISTER)) {
        machine_forget_scratch_registers(machine);
        if (is(word, CALL))
            return flow_to(FLOW_CALL, link_addr, signed_field(word, 0, 26));
        return (struct flow){ .kind = FLOW_CALL };
    }
    run_data_instruction(machine, word);
    return (struct flow){ .kind = FLOW_NEXT };
}
