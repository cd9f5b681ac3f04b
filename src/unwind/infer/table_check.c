// CFI that is written by hand can be wrong, and still land on a return address: an outer one, or
// one that is left over. So each site's first step is checked against three witnesses: the call
// before that address, the function's way to a return, and its prologue.
#include "unwind/infer/paths.h"
#include "unwind/infer/prologue.h"
#include "unwind/infer/scan.h"
#include "unwind/step.h"

// Enough to see through an epilogue, which hand-written CFI often leaves out.
enum { QUICK_SCAN_STEPS = 16 };

static bool is_called_by(const struct frame *frame, struct scan_bounds function,
                         const struct frame *caller)
{
    return frame_has_table(caller) && caller->region->table == frame->region->table &&
           frame_callee(caller) == function.start_addr;
}

// The CFA that the prologue implies, or 0.
static uint64_t cfa_by_prologue(const struct frame *frame)
{
    uint32_t size = table_frame_size(frame->region->table, frame_link_addr(frame), frame->is_call);
    return size > 0 && !frame->sp_is_bound ? frame_sp(frame) + size : 0;
}

// For a function that never returns. Only x86 has its return address in a known place.
static bool make_prologue_rule(const struct frame *frame, struct unwind_rule *rule)
{
    enum arch arch = frame->registers.arch;
    uint64_t cfa = arch == ARCH_ARM64 ? 0 : cfa_by_prologue(frame);
    if (!cfa)
        return false;
    rule_init(rule, arch, arch_stack_pointer(arch), (int32_t)(cfa - frame_sp(frame)));
    rule_set(rule, arch_frame_pointer(arch), PLACE_LOST, 0);
    return true;
}

// Most sites are in a function's body, with the frame that its first instructions made. Following
// each of those to a return would double the cost of a large program's first samples.
static bool is_plainly_in_body(const struct frame *frame, struct scan_bounds function,
                               const struct frame *stated)
{
    const struct image *image = frame->region->table->lookup.image;
    uint64_t return_size = image->arch == ARCH_ARM64 ? 0 : arch_pointer_size(image->arch);
    uint32_t depth = prologue_depth(image, function.start_addr);
    if (depth == 0 || frame_sp(frame) + depth + return_size != frame_sp(stated))
        return false;
    if (frame->is_call)
        return true;
    struct unwind_rule rule;
    function.step_count = QUICK_SCAN_STEPS;
    scan_rule_within(image, &function, frame_link_addr(frame), false, &rule);
    return rule.evidence == EVIDENCE_NONE;
}

static bool find_better_caller(const struct walk *walk, const struct frame *frame,
                               struct scan_bounds function, const struct frame *stated,
                               struct frame *better)
{
    struct unwind_rule rule;
    scan_rule_within(frame->region->table->lookup.image, &function, frame_link_addr(frame),
                     frame->is_call, &rule);
    bool has_return = rule.kind == RULE_STEP && rule.evidence >= EVIDENCE_FRAME_RECORD;
    if (!has_return && !make_prologue_rule(frame, &rule))
        return false;
    if (step_by_rule(walk, frame, &rule, better) != OUTCOME_DONE ||
        better->registers.pc == stated->registers.pc)
        return false;
    // The prologue's answer is a guess inside a switch statement.
    if (!has_return)
        return is_called_by(frame, function, better);
    return cfa_by_prologue(frame) != frame_sp(stated);
}

void step_check_table(const struct walk *walk, const struct frame *frame, struct frame *caller)
{
    struct unwind_table *table = frame->region->table;
    struct scan_bounds function = { .step_count = MAX_PATH_STEPS };
    struct frame better;
    if (unwind_function_range(table, frame_link_addr(frame), &function.start_addr,
                              &function.end_addr) &&
        !is_called_by(frame, function, caller) && !is_plainly_in_body(frame, function, caller) &&
        find_better_caller(walk, frame, function, caller, &better))
        *caller = better;
    else
        table_trust_site(table, frame_link_addr(frame), frame_site_mode(frame));
}
