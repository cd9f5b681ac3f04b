// Go's table gives each instruction's frame size, and marks the functions where stacks begin or
// change. Its .debug_frame has the sizes but not the marks, so this comes first.
#include "unwind/go/frame_rule.h"

enum { FLAG_TOP_FRAME = 1, FLAG_WRITES_SP = 2, MAX_GO_FRAME_SIZE = 1 << 30 };

static bool is_root(const struct go_frame *frame, bool is_call)
{
    // It parks its goroutine, and starts afresh at the top of the scheduler's stack.
    if (strcmp(frame->name, "runtime.mcall") == 0)
        return is_call;
    // Go's own tracebacks end at a signal handler. Ours go on into the interrupted code.
    return (frame->flags & FLAG_TOP_FRAME) && strcmp(frame->name, "runtime.sigtramp") != 0;
}

static void make_step_rule(const struct go_frame *frame, enum arch arch, bool is_call,
                           struct unwind_rule *rule)
{
    int32_t size = (int32_t)frame->sp_delta;
    int32_t word = (int32_t)arch_pointer_size(arch);
    rule_init(rule, arch, arch_stack_pointer(arch), arch == ARCH_ARM64 ? size : size + word);
    if (size == 0)
        return;
    if (arch == ARCH_ARM64)
        rule_save(rule, RULE_RETURN, -size);
    // The table does not say at which instruction the prologue saves the frame pointer.
    if (is_call && arch == ARCH_X86_64)
        rule_save(rule, X64_RBP, -2 * word);
    else
        rule_set(rule, arch_frame_pointer(arch), PLACE_LOST, 0);
}

bool go_find_rule(const struct go_table *table, enum arch arch, uint64_t link_addr, bool is_call,
                  struct unwind_rule *rule)
{
    struct go_frame frame;
    if (!go_table_frame(table, link_addr, &frame) || frame.sp_delta > MAX_GO_FRAME_SIZE)
        return false;
    if (is_root(&frame, is_call)) {
        rule_init_kind(rule, RULE_ROOT);
    } else if (frame.flags & FLAG_WRITES_SP) {
        // It may be on another stack by now. Its frame record, if it made one, is on the old one.
        if (arch == ARCH_X86_64 && is_call && frame.sp_delta > 0)
            rule_init_frame_pointer(rule, arch);
        else
            rule_init_kind(rule, RULE_NONE);
        rule->flags = RULE_OTHER_STACK;
    } else {
        make_step_rule(&frame, arch, is_call, rule);
        // A signal handler makes the interrupted code seem to have called this.
        if (strcmp(frame.name, "runtime.asyncPreempt") == 0)
            rule->flags |= RULE_INTERRUPTS;
    }
    return true;
}
