// Steps by the frame pointer, through code that has no rule. The danger is a function with no frame
// record of its own, or none yet: the pointer is then an outer function's, and callers are skipped.
#include "unwind/step.h"

#include "unwind/infer/code_patterns.h"
#include "unwind/stack_memory.h"

// How far up a frame we look for the return address of a function that made no record.
enum { MAX_HIDDEN_CALLER_WORDS = 32 };

// A register that points further than this from the stack pointer holds something else.
enum { LARGEST_LIKELY_FRAME_SIZE = 64 << 10 };

static bool has_table_rule(const struct frame *frame)
{
    return frame_has_table(frame) && frame_rule(frame)->kind == RULE_STEP &&
           !(frame_rule(frame)->flags & RULE_INFERRED);
}

static bool share_an_image(const struct frame *a, const struct frame *b)
{
    return frame_has_table(a) && frame_has_table(b) && a->region->table == b->region->table;
}

enum outcome step_by_record(const struct walk *walk, const struct frame *frame,
                            struct frame *caller)
{
    unsigned fp = arch_frame_pointer(walk->arch);
    if (!registers_has(&frame->registers, fp))
        return OUTCOME_NO_REGISTER;
    uint64_t record_addr = frame->registers.values[fp];
    bool zero_is_root = frame_has_table(frame) && (frame_rule(frame)->flags & RULE_ZERO_IS_ROOT);
    if (record_addr == 0)
        return zero_is_root && frame->is_call ? OUTCOME_ROOT : OUTCOME_NO_RULE;
    if (record_addr % arch_pointer_size(walk->arch) != 0)
        return OUTCOME_NO_RULE;

    struct unwind_rule rule;
    rule_init_frame_pointer(&rule, walk->arch);
    rule.flags = zero_is_root ? RULE_ZERO_IS_ROOT : 0;
    enum outcome outcome = step_by_rule(walk, frame, &rule, caller);
    if (outcome == OUTCOME_NO_MEMORY && record_addr - frame_sp(frame) > LARGEST_LIKELY_FRAME_SIZE)
        return OUTCOME_NO_RULE; // so that nobody is told to copy more of the stack
    if (outcome != OUTCOME_DONE)
        return outcome == OUTCOME_INVALID ? OUTCOME_NO_RULE : outcome;
    // Where the function saved its other registers is not known.
    caller->registers.known &= UINT32_C(1) << fp | UINT32_C(1) << arch_stack_pointer(walk->arch);
    caller->sp_is_bound = walk->arch == ARCH_ARM64 || !frame_has_table(caller);
    return OUTCOME_DONE;
}

enum owner { OWNER_UNKNOWN, OWNER_THIS, OWNER_OTHER };

// A direct call to a function that the tables know shows whose record this is.
static enum owner find_owner(const struct frame *frame, const struct frame *caller)
{
    uint64_t callee_addr = frame_callee(caller);
    uint64_t start_addr;
    uint64_t end_addr;
    if (!callee_addr ||
        !unwind_function_range(caller->region->table, callee_addr, &start_addr, &end_addr) ||
        start_addr != callee_addr)
        return OWNER_UNKNOWN;
    // A stub says nothing of where it leads.
    const struct image *image = caller->region->table->lookup.image;
    if (code_pattern_is_stub(image, callee_addr))
        return OWNER_UNKNOWN;
    bool is_inside = share_an_image(frame, caller) &&
                     frame_link_addr(frame) - start_addr < end_addr - start_addr;
    return is_inside ? OWNER_THIS : OWNER_OTHER;
}

// Whether `hidden`, a return address that lies below the record, is likely the frame's true one.
static bool is_likely_caller(const struct frame *frame, const struct frame *caller,
                             const struct frame *hidden)
{
    // Compiled code reaches generated code by an indirect call.
    if (!frame_has_table(frame))
        return has_table_rule(hidden) && !frame_callee(hidden);
    // A function that starts between the record's owner and the pc shows that they are not one.
    uint64_t owner_addr = share_an_image(frame, caller) ? frame_callee(caller) : 0;
    uint64_t callee_addr = share_an_image(frame, hidden) ? frame_callee(hidden) : 0;
    return owner_addr && callee_addr && callee_addr <= frame_link_addr(frame) &&
           (callee_addr > owner_addr || owner_addr > frame_link_addr(frame));
}

// Whether it could be the true one at all, and is not surely left over from an earlier call.
static bool is_possible_caller(const struct frame *frame, const struct frame *hidden)
{
    // HotSpot's adapters leave a copy. Recursion has another return address further out.
    if (frame->is_call && hidden->registers.pc == frame->registers.pc)
        return false;
    if (!frame_has_table(frame))
        return !frame_callee(hidden);
    return find_owner(frame, hidden) != OWNER_OTHER;
}

enum hidden_caller { HIDDEN_NONE, HIDDEN_POSSIBLE, HIDDEN_LIKELY };

// A function that made no record has its return address somewhere below the one that it found.
static enum hidden_caller find_hidden_caller(const struct walk *walk, const struct frame *frame,
                                             uint64_t slot_addr, const struct frame *caller)
{
    uint64_t record_addr = frame->registers.values[arch_frame_pointer(walk->arch)];
    bool is_within_generated = !frame_has_table(frame) && !has_table_rule(caller);
    enum hidden_caller found = HIDDEN_NONE;
    struct frame hidden = { .registers.arch = walk->arch };
    for (int i = 0; slot_addr < record_addr; i++, slot_addr += arch_pointer_size(walk->arch)) {
        bool may_be_likely = i < MAX_HIDDEN_CALLER_WORDS && !is_within_generated;
        uint64_t word;
        if (found != HIDDEN_NONE && !may_be_likely)
            break;
        if (!stack_read_word(walk->snapshot, slot_addr, &word))
            return HIDDEN_POSSIBLE;
        if (!frame_enter(walk, word, true, &hidden))
            continue;
        if (may_be_likely && is_likely_caller(frame, caller, &hidden))
            return HIDDEN_LIKELY;
        if (is_possible_caller(frame, &hidden))
            found = HIDDEN_POSSIBLE;
    }
    return found;
}

enum outcome step_by_checked_record(const struct walk *walk, const struct frame *frame,
                                    uint64_t lowest_slot_addr, struct frame *caller)
{
    enum outcome outcome = step_by_record(walk, frame, caller);
    if (outcome != OUTCOME_DONE)
        return outcome;
    enum owner owner = find_owner(frame, caller);
    if (owner == OWNER_THIS)
        return OUTCOME_DONE;
    // Where the code's own table has just proved wrong, only proof will do.
    if (owner == OWNER_OTHER || has_table_rule(frame))
        return OUTCOME_NO_RULE;
    enum hidden_caller hidden = find_hidden_caller(walk, frame, lowest_slot_addr, caller);
    caller->follows_gap = hidden != HIDDEN_NONE;
    return hidden == HIDDEN_LIKELY ? OUTCOME_NO_RULE : OUTCOME_DONE;
}

// A function that has been interrupted may be in its prologue or epilogue, or have neither. Its
// return address is then on top of the stack, or in the link register. But what is there may also
// be left over from an earlier call. These two choose between that and the frame record.

static enum outcome step_from_interrupted_arm64(const struct walk *walk, const struct frame *frame,
                                                struct frame *caller)
{
    enum { MAX_FUNCTION_SIZE = 1 << 14 };
    struct unwind_rule rule;
    struct frame nearest;
    rule_init(&rule, ARCH_ARM64, ARM64_SP, 0);
    enum outcome by_record = step_by_checked_record(walk, frame, frame_sp(frame), caller);
    if (step_by_rule(walk, frame, &rule, &nearest) != OUTCOME_DONE)
        return by_record;
    if (by_record == OUTCOME_DONE && caller->registers.pc == nearest.registers.pc)
        return OUTCOME_DONE;
    // A link register that is left over points into the function itself, after a call to another.
    uint64_t distance = nearest.registers.pc - frame->registers.pc + MAX_FUNCTION_SIZE;
    if (nearest.region == frame->region && distance < 2 * MAX_FUNCTION_SIZE) {
        uint64_t callee_addr = frame_callee(&nearest);
        bool may_be_true =
            frame_has_table(frame) &&
            (!callee_addr || frame_link_addr(frame) - callee_addr < MAX_FUNCTION_SIZE);
        if (by_record == OUTCOME_DONE && !frame_has_table(frame))
            caller->follows_gap = true; // nothing tells where a generated function ends
        return may_be_true ? OUTCOME_NO_RULE : by_record;
    }
    *caller = nearest;
    caller->sp_is_bound = true;
    return OUTCOME_DONE;
}

static enum outcome step_from_interrupted_x86(const struct walk *walk, const struct frame *frame,
                                              struct frame *caller)
{
    int32_t word_size = (int32_t)arch_pointer_size(walk->arch);
    unsigned fp = arch_frame_pointer(walk->arch);
    uint64_t top;
    bool has_pushed = registers_has(&frame->registers, fp) &&
                      stack_read_word(walk->snapshot, frame_sp(frame), &top) &&
                      top == frame->registers.values[fp];
    struct unwind_rule rule;
    struct frame nearest;
    rule_init(&rule, walk->arch, arch_stack_pointer(walk->arch), (1 + has_pushed) * word_size);
    enum outcome by_record = step_by_checked_record(walk, frame, frame_sp(frame), caller);
    if (step_by_rule(walk, frame, &rule, &nearest) != OUTCOME_DONE)
        return by_record;

    if (!has_pushed) {
        bool is_within_generated = by_record == OUTCOME_DONE && !has_table_rule(caller);
        if (!frame_has_table(frame) &&
            (frame_callee(&nearest) || (has_table_rule(&nearest) && is_within_generated)))
            return by_record;
        if (by_record == OUTCOME_DONE)
            return caller->follows_gap ? OUTCOME_DONE : OUTCOME_NO_RULE;
    }
    *caller = nearest;
    return OUTCOME_DONE;
}

enum outcome step_by_frame_pointer(const struct walk *walk, const struct frame *frame,
                                   struct frame *caller)
{
    if (frame_has_table(frame) && rule_proves_record(frame_rule(frame)))
        return step_by_record(walk, frame, caller);
    if (frame->is_call || has_table_rule(frame))
        return step_by_checked_record(walk, frame, frame_sp(frame), caller);
    if (walk->arch == ARCH_ARM64)
        return step_from_interrupted_arm64(walk, frame, caller);
    return step_from_interrupted_x86(walk, frame, caller);
}
