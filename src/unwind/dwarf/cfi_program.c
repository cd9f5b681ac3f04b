// Runs an FDE's instructions up to one address (DWARF 5, section 6.4.2).
#include "unwind/dwarf/cfi.h"

enum {
    // These three hold an operand in their low six bits.
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f,

    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,
};

enum { MAX_REMEMBERED_STATES = 16, NO_REGISTER = UINT8_MAX };

struct row {
    struct unwind_rule rule;
    int32_t cfa_expression; // kept apart, as the register and offset may come back into force
};

struct interpreter {
    const struct cfi *cfi;
    const struct cfi_entry *entry;
    struct cursor code;
    uint64_t location;
    struct row row;
    struct row initial;
    struct row remembered[MAX_REMEMBERED_STATES];
    size_t remembered_count;
    uint64_t ever_saved; // bit N is set once column N has been saved
};

// Our column for a DWARF register, or RULE_COLUMNS for one that cannot lead to a caller.
static unsigned column_of(const struct interpreter *in, uint64_t number)
{
    if (number == in->entry->return_column)
        return RULE_RETURN;
    return number < arch_register_count(in->cfi->image->arch) ? (unsigned)number : RULE_COLUMNS;
}

static int32_t narrow(struct interpreter *in, uint64_t value)
{
    if ((int64_t)value != (int32_t)value)
        cursor_fail(&in->code);
    return (int32_t)value;
}

static uint64_t read_factored(struct interpreter *in, bool is_signed)
{
    uint64_t factor = is_signed ? (uint64_t)cursor_sleb(&in->code) : cursor_uleb(&in->code);
    return factor * (uint64_t)in->entry->data_alignment;
}

// Steps over an expression, and gives the offset of its length.
static int32_t skip_expression(struct interpreter *in)
{
    size_t offset = in->code.offset;
    cursor_skip(&in->code, cursor_uleb(&in->code));
    return (int32_t)offset;
}

static void place(struct interpreter *in, uint64_t number, enum rule_place where, uint64_t value)
{
    unsigned column = column_of(in, number);
    if (column == RULE_COLUMNS)
        return;
    rule_set(&in->row.rule, column, where, narrow(in, value));
    if (where == PLACE_SAVED)
        in->ever_saved |= UINT64_C(1) << column;
}

static void restore(struct interpreter *in, uint64_t number)
{
    unsigned column = column_of(in, number);
    const struct unwind_rule *initial = &in->initial.rule;
    if (column < RULE_COLUMNS)
        rule_set(&in->row.rule, column, initial->places[column], initial->values[column]);
}

static void read_cfa_register(struct interpreter *in)
{
    uint64_t number = cursor_uleb(&in->code);
    in->row.rule.cfa_register = number < REGISTER_COUNT ? (uint8_t)number : NO_REGISTER;
    in->row.cfa_expression = 0;
}

// The instructions whose first operand is the register that they describe.
static void run_register_instruction(struct interpreter *in, uint8_t opcode)
{
    uint64_t number = cursor_uleb(&in->code);
    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        place(in, number, PLACE_SAVED, read_factored(in, opcode == CFA_OFFSET_EXTENDED_SF));
        break;
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        place(in, number, PLACE_SAVED, 0 - read_factored(in, false));
        break;
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        place(in, number, PLACE_OFFSET, read_factored(in, opcode == CFA_VAL_OFFSET_SF));
        break;
    case CFA_RESTORE_EXTENDED:
        restore(in, number);
        break;
    case CFA_UNDEFINED:
        place(in, number, PLACE_LOST, 0);
        break;
    case CFA_SAME_VALUE:
        place(in, number, PLACE_SAME, 0);
        break;
    case CFA_REGISTER:
        place(in, number, PLACE_REGISTER, cursor_uleb(&in->code));
        break;
    case CFA_EXPRESSION:
        place(in, number, PLACE_AT_EXPRESSION, (uint64_t)skip_expression(in));
        break;
    case CFA_VAL_EXPRESSION:
        place(in, number, PLACE_EXPRESSION, (uint64_t)skip_expression(in));
        break;
    default:
        cursor_fail(&in->code);
    }
}

static void remember_state(struct interpreter *in)
{
    if (in->remembered_count == MAX_REMEMBERED_STATES)
        cursor_fail(&in->code);
    else
        in->remembered[in->remembered_count++] = in->row;
}

static void restore_state(struct interpreter *in)
{
    if (in->remembered_count == 0)
        cursor_fail(&in->code);
    else
        in->row = in->remembered[--in->remembered_count];
}

static void run_extended_instruction(struct interpreter *in, uint8_t opcode)
{
    struct cursor *code = &in->code;
    switch (opcode) {
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE: // every return address is stripped, whether signed or not
    case CFA_NEGATE_RA_STATE_WITH_PC:
        break;
    case CFA_SET_LOC:
        in->location = cfi_read_address(in->cfi, code, in->entry->address_encoding);
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        in->location +=
            cursor_uint(code, 1U << (opcode - CFA_ADVANCE_LOC1)) * in->entry->code_alignment;
        break;
    case CFA_REMEMBER_STATE:
        remember_state(in);
        break;
    case CFA_RESTORE_STATE:
        restore_state(in);
        break;
    case CFA_DEF_CFA:
        read_cfa_register(in);
        in->row.rule.cfa_offset = narrow(in, cursor_uleb(code));
        break;
    case CFA_DEF_CFA_SF:
        read_cfa_register(in);
        in->row.rule.cfa_offset = narrow(in, read_factored(in, true));
        break;
    case CFA_DEF_CFA_REGISTER:
        read_cfa_register(in);
        break;
    case CFA_DEF_CFA_OFFSET:
        in->row.rule.cfa_offset = narrow(in, cursor_uleb(code));
        break;
    case CFA_DEF_CFA_OFFSET_SF:
        in->row.rule.cfa_offset = narrow(in, read_factored(in, true));
        break;
    case CFA_DEF_CFA_EXPRESSION:
        in->row.cfa_expression = skip_expression(in);
        break;
    case CFA_GNU_ARGS_SIZE:
        cursor_uleb(code);
        break;
    default:
        run_register_instruction(in, opcode);
    }
}

static bool run_until(struct interpreter *in, struct cursor program, uint64_t link_addr)
{
    in->code = program;
    while (cursor_left(&in->code) > 0 && in->location <= link_addr) {
        uint8_t opcode = cursor_u8(&in->code);
        uint8_t operand = opcode & CFA_OPERAND_MASK;
        switch (opcode & ~CFA_OPERAND_MASK) {
        case CFA_ADVANCE_LOC:
            in->location += operand * in->entry->code_alignment;
            break;
        case CFA_OFFSET:
            place(in, operand, PLACE_SAVED, read_factored(in, false));
            break;
        case CFA_RESTORE:
            restore(in, operand);
            break;
        default:
            run_extended_instruction(in, opcode);
        }
    }
    return !in->code.failed;
}

// These registers carry an exception to its handler. No ordinary function saves them.
static bool has_saved_eh_data(const struct interpreter *in)
{
    unsigned second = in->cfi->image->arch == ARCH_X86 ? X86_EDX : 1;
    return (in->ever_saved & 1) && (in->ever_saved >> second & 1);
}

static bool finish_rule(const struct interpreter *in, struct unwind_rule *rule)
{
    *rule = in->row.rule;
    if (rule->places[RULE_RETURN] == PLACE_LOST) {
        rule_init_kind(rule, RULE_ROOT);
        return true;
    }
    if (rule->places[RULE_RETURN] == PLACE_SAME)
        rule_set(rule, RULE_RETURN, PLACE_REGISTER, (int32_t)in->entry->return_column);
    if (in->cfi->is_debug_frame)
        rule->flags |= RULE_DEBUG_FRAME;
    if (in->entry->is_signal_frame)
        rule->flags |= RULE_INTERRUPTS | RULE_TRAMPOLINE;
    else if (has_saved_eh_data(in))
        rule->flags |= RULE_SAVES_EH_DATA;
    if (in->row.cfa_expression) {
        rule->flags |= RULE_CFA_EXPRESSION;
        rule->cfa_register = 0;
        rule->cfa_offset = in->row.cfa_expression;
    }
    return rule->cfa_register != NO_REGISTER;
}

bool cfi_entry_rule(const struct cfi *cfi, const struct cfi_entry *entry, uint64_t link_addr,
                    struct unwind_rule *rule)
{
    if (link_addr < entry->start_addr || link_addr >= entry->end_addr)
        return false;
    struct interpreter in;
    in.cfi = cfi;
    in.entry = entry;
    in.location = entry->start_addr;
    in.remembered_count = 0;
    in.ever_saved = 0;
    in.row = (struct row){ .rule = { .kind = RULE_STEP, .cfa_register = NO_REGISTER } };
    in.initial = in.row;
    if (!run_until(&in, entry->initial_program, link_addr))
        return false;
    in.initial = in.row;
    return run_until(&in, entry->program, link_addr) && finish_rule(&in, rule);
}
