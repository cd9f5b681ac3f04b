// The walk. Common rules are applied in a tight loop that tracks only the stack and frame pointers;
// anything else, and anything that fails there, takes the general step.
#include "unwind/go/mark_worker.h"
#include "unwind/go/stack_switch.h"
#include "unwind/infer/code_patterns.h"
#include "unwind/registered_rules.h"
#include "unwind/stack_memory.h"
#include "unwind/stepper.h"

// A damaged stack could otherwise lead round in a circle.
enum { MAX_STACK_SWITCHES = 256 };

enum { MAX_FIRST_FRAME_WORDS = 16 };

static inline uint64_t read_word(const uint8_t *data, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, data, size);
    return word;
}

// Takes as many common steps as it can, adding each caller to the list. True if that was any.
static inline __attribute__((always_inline)) bool take_common_steps(const struct walk *walk,
                                                                    size_t word_size,
                                                                    struct frame *frame,
                                                                    struct frame_list *list)
{
    unsigned fp_number = arch_frame_pointer(walk->arch);
    uint64_t sp = frame_sp(frame);
    const struct stack_range *range = stack_find(walk->snapshot, sp, word_size);
    if (!range || !frame_has_table(frame) || frame->sp_is_bound ||
        stepper_holds(walk->stepper, frame->region, frame_code_addr(frame)))
        return false;
    // Every slot that is read is checked to lie between the stack pointer and `last_slot_addr`.
    const uint8_t *stack = range->bytes.data;
    const uint64_t stack_addr = range->start_addr;
    const uint64_t last_slot_addr = stack_addr + range->bytes.size - word_size;
    const uint64_t address_mask = ~walk->snapshot->pointer_auth_mask;

    uint64_t pc = frame->registers.pc;
    uint64_t fp = frame->registers.values[fp_number];
    bool knows_fp = registers_has(&frame->registers, fp_number);
    const struct code_region *region = frame->region;
    struct site *site =
        table_site(region->table, frame_link_addr(frame), frame->is_call ? SITE_CALL : SITE_EXACT);
    struct unwind_frame *next = list->frames + list->count;
    const struct unwind_frame *end = list->frames + list->capacity;

    while (next < end && !stepper_holds(walk->stepper, region, pc - 1) &&
           (site->shape == SHAPE_FROM_SP || (site->shape == SHAPE_FROM_FP && knows_fp))) {
        uint64_t cfa = (site->shape == SHAPE_FROM_SP ? sp : fp) + (uint64_t)site->cfa_offset;
        uint64_t return_slot = cfa + (uint64_t)site->return_offset;
        if (return_slot < sp || return_slot > last_slot_addr || cfa <= sp)
            break;
        uint64_t call_addr =
            (read_word(stack + (return_slot - stack_addr), word_size) & address_mask) - 1;
        uint64_t caller_fp = fp;
        bool restores_fp = site->frame_offset != 0;
        if (restores_fp) {
            uint64_t frame_slot = cfa + (uint64_t)site->frame_offset;
            if (frame_slot < sp || frame_slot > last_slot_addr)
                break;
            caller_fp =
                unmarked_frame_pointer(read_word(stack + (frame_slot - stack_addr), word_size));
        }

        const struct code_region *caller_region = region;
        if (call_addr < region->start_addr || call_addr >= region->end_addr) {
            caller_region = code_map_find(walk->code, call_addr);
            if (!caller_region || !caller_region->table)
                break;
        }
        struct known_step step = { true, site->shape == SHAPE_FROM_FP, site->frame_offset,
                                   caller_fp };
        site = table_caller_site(caller_region->table, call_addr - caller_region->bias, site);
        if (site->shape == SHAPE_NO_CALL)
            break;

        pc = call_addr + 1;
        sp = cfa;
        fp = caller_fp;
        knows_fp |= restores_fp;
        region = caller_region;
        *next++ = (struct unwind_frame){
            .runtime_addr = call_addr,
            .region = region,
            .is_call = true,
            .return_slot = (uint32_t)return_slot,
            .stack_pointer = sp,
            .step = step,
        };
        if (known_join_meets(&list->join, pc, sp, knows_fp, fp))
            break;
    }

    if (next == list->frames + list->count)
        return false;
    list->count = (size_t)(next - list->frames);
    frame->registers.pc = pc;
    frame->registers.known = 0;
    registers_set(&frame->registers, arch_stack_pointer(walk->arch), sp);
    if (knows_fp)
        registers_set(&frame->registers, fp_number, fp);
    frame->region = region;
    frame->is_call = true;
    return true;
}

static bool is_new_thread(const struct frame *frame, const struct unwind_rule *rule)
{
    enum { RESULT_REGISTER = 0 }; // rax, eax and x0 alike
    return (rule->flags & RULE_AFTER_CLONE) && registers_has(&frame->registers, RESULT_REGISTER) &&
           frame->registers.values[RESULT_REGISTER] == 0;
}

// A thread's first function may never return and have no table, as in musl. On x86 each call leaves
// a return address, so if the nearest one is in the thread's start, no caller lies between.
static bool step_to_start(const struct walk *walk, const struct frame *frame, struct frame *caller)
{
    if (walk->arch == ARCH_ARM64 || frame->region->table->lookup.image->format != IMAGE_ELF)
        return false;
    *caller = (struct frame){ .registers.arch = walk->arch };
    uint64_t slot_addr = frame_sp(frame);
    uint64_t word;
    for (int i = 0; i < MAX_FIRST_FRAME_WORDS && stack_read_word(walk->snapshot, slot_addr, &word);
         i++) {
        slot_addr += arch_pointer_size(walk->arch);
        if (!frame_enter(walk, word, true, caller))
            continue;
        registers_set(&caller->registers, arch_stack_pointer(walk->arch), slot_addr);
        return frame_has_table(caller) && !caller->is_trampoline &&
               frame_rule(caller)->kind == RULE_ROOT;
    }
    return false;
}

static enum outcome step_without_rule(const struct walk *walk, const struct frame *frame,
                                      enum rule_kind kind, struct frame *caller)
{
    enum outcome outcome =
        kind == RULE_FRAME_POINTER ? step_by_frame_pointer(walk, frame, caller) : OUTCOME_NO_RULE;
    if (outcome == OUTCOME_DONE || outcome == OUTCOME_ROOT)
        return outcome;
    return step_to_start(walk, frame, caller) ? OUTCOME_DONE : outcome;
}

static enum outcome step_outside_images(const struct walk *walk, const struct frame *frame,
                                        struct frame *caller)
{
    struct registered_rules *rules = walk->snapshot->registered;
    struct unwind_rule rule;
    enum registration found =
        rules ? rules->find(rules, frame_code_addr(frame), frame->is_call, &rule) : REGISTERED_NONE;
    if (found == REGISTERED_RULE)
        return step_by_rule(walk, frame, &rule, caller);
    if (found == REGISTERED_CHANGED)
        return OUTCOME_NO_RULE;
    enum outcome outcome = step_from_generated_code(walk, frame, caller);
    bool is_sure = outcome == OUTCOME_DONE && !caller->follows_gap;
    if (!is_sure && found == REGISTERED_RECORDS && frame->is_call)
        return step_by_record(walk, frame, caller);
    return outcome;
}

// Tries the table's rule; then, as hand-written tables can be wrong, the one that the instructions
// imply; then the frame pointer.
static enum outcome take_general_step(const struct walk *walk, const struct frame *frame,
                                      struct frame *caller)
{
    if (!frame_has_table(frame))
        return step_outside_images(walk, frame, caller);
    const struct unwind_rule *cached = frame_rule(frame);
    if (cached->kind == RULE_ROOT || is_new_thread(frame, cached))
        return OUTCOME_ROOT;
    if (cached->flags & RULE_NONLOCAL_JUMP)
        return OUTCOME_NONLOCAL_JUMP;
    if (cached->flags & RULE_OTHER_STACK)
        return OUTCOME_OTHER_STACK;
    if (cached->kind != RULE_STEP)
        return step_without_rule(walk, frame, cached->kind, caller);

    struct unwind_rule rule = *cached; // the step may move the cache
    enum outcome outcome = step_by_rule(walk, frame, &rule, caller);
    if (outcome == OUTCOME_DONE && (rule.flags & RULE_UNCHECKED))
        step_check_table(walk, frame, caller);
    if (outcome != OUTCOME_INVALID || (rule.flags & RULE_INTERRUPTS))
        return outcome;
    if (!(rule.flags & RULE_INFERRED)) {
        rule = *frame_inferred_rule(frame);
        if (rule.kind == RULE_STEP && step_by_rule(walk, frame, &rule, caller) == OUTCOME_DONE)
            return OUTCOME_DONE;
    }
    outcome = step_by_frame_pointer(walk, frame, caller);
    return outcome == OUTCOME_DONE ? OUTCOME_DONE : OUTCOME_INVALID;
}

static struct known_step known_step_of(const struct stepper *stepper, const struct frame *caller)
{
    unsigned fp_number = arch_frame_pointer(caller->registers.arch);
    if (!stepper->step_until_ns || !caller->is_call || caller->is_trampoline ||
        caller->follows_gap || !registers_has(&caller->registers, fp_number))
        return (struct known_step){ 0 };
    return (struct known_step){
        .used_fp = true,
        .frame_pointer = caller->registers.values[fp_number],
        .until_ns = stepper->step_until_ns,
    };
}

static enum outcome take_step(const struct walk *walk, const struct frame *frame,
                              struct frame_list *list, struct frame *caller,
                              struct known_step *known)
{
    struct stepper *stepper = walk->stepper;
    *known = (struct known_step){ 0 };
    if (!stepper ||
        (frame_has_table(frame) && !stepper_holds(stepper, frame->region, frame_code_addr(frame))))
        return take_general_step(walk, frame, caller);
    enum outcome outcome;
    bool is_taken = stepper->step(stepper, walk, frame, list->count - 1, caller, &outcome);
    if (*stepper->generation != list->join.generation)
        list->join.count = 0;
    if (!is_taken)
        return take_general_step(walk, frame, caller);
    if (outcome == OUTCOME_DONE)
        *known = known_step_of(stepper, caller);
    return outcome;
}

// For a frame that has no step on its own stack.
static enum outcome step_across_stacks(const struct walk *walk, const struct frame *frame,
                                       const struct frame_list *list, struct go_thread *go,
                                       struct frame *caller)
{
    if (!frame_has_table(frame) || !(frame_rule(frame)->flags & RULE_OTHER_STACK))
        return OUTCOME_OTHER_STACK;
    enum outcome outcome =
        go_step_across_stacks(walk, frame, list->frames, list->count, go, caller);
    if (outcome == OUTCOME_OTHER_STACK && frame_rule(frame)->kind == RULE_STEP &&
        step_by_record(walk, frame, caller) == OUTCOME_DONE)
        return OUTCOME_DONE;
    enum second_stack_use use = go_second_stack_use(list->frames, list->count);
    if (outcome != OUTCOME_ROOT && use > walk->second_stack->use)
        walk->second_stack->use = use;
    return outcome;
}

static bool add_frame(struct frame_list *list, const struct frame *frame, struct known_step step)
{
    if (list->count == list->capacity)
        return false;
    bool is_call = frame->is_call && !frame->is_trampoline;
    list->frames[list->count++] = (struct unwind_frame){
        .runtime_addr = frame->registers.pc - is_call,
        .region = frame->region,
        .is_call = is_call,
        .sp_is_bound = frame->sp_is_bound,
        .stack_pointer = frame_sp(frame),
        .step = step,
    };
    return true;
}

// While the kernel returns from a signal, the pc is past the trampoline. Another function may start
// there, but a thread that has just entered that has a return address to show for it.
static void back_into_trampoline(const struct walk *walk, struct frame *leaf)
{
    if (!frame_has_table(leaf) || stepper_holds(walk->stepper, leaf->region, leaf->registers.pc) ||
        !(frame_rule(leaf)->flags & RULE_AFTER_SIGRETURN))
        return;
    struct unwind_rule at_entry;
    struct frame caller;
    rule_init(&at_entry, walk->arch, arch_stack_pointer(walk->arch),
              walk->arch == ARCH_ARM64 ? 0 : (int32_t)arch_pointer_size(walk->arch));
    if (step_by_rule(walk, leaf, &at_entry, &caller) != OUTCOME_DONE || caller.is_trampoline)
        leaf->registers.pc -=
            code_pattern_sigreturn_size(leaf->region->table->lookup.image, frame_link_addr(leaf));
}

// Gives OUTCOME_DONE if the list fills. `fast_path` says whether to take common steps quickly, and
// on return whether that has cost any registers.
static enum outcome walk_frames(const struct walk *walk, bool *fast_path, struct frame_list *list)
{
    bool may_take_fast_path = *fast_path;
    *fast_path = false;
    struct frame frames[2];
    struct frame *frame = &frames[0];
    struct frame *caller = &frames[1];
    *frame = (struct frame){ .registers = walk->snapshot->registers };
    frame_enter(walk, frame->registers.pc, false, frame);
    back_into_trampoline(walk, frame);

    list->count = 0;
    list->has_gap = false;
    struct go_thread go = walk->snapshot->go;
    if (walk->stepper)
        walk->stepper->begin(walk->stepper, walk);
    struct known_step step = { 0 };
    for (int switches = 0; add_frame(list, frame, step);) {
        if (!registers_has(&frame->registers, arch_stack_pointer(walk->arch)))
            return OUTCOME_NO_REGISTER;
        if (step.until_ns && known_join_meets(&list->join, frame->registers.pc, frame_sp(frame),
                                              true, step.frame_pointer))
            return OUTCOME_ROOT;
        if (walk->stepper)
            walk->stepper->repeat_steps(walk->stepper, walk, frame, list);
        if (list->join.is_joined)
            return OUTCOME_ROOT;
        if (may_take_fast_path && walk->arch == ARCH_X86)
            *fast_path |= take_common_steps(walk, sizeof(uint32_t), frame, list);
        else if (may_take_fast_path)
            *fast_path |= take_common_steps(walk, sizeof(uint64_t), frame, list);
        if (list->join.is_joined)
            return OUTCOME_ROOT;

        enum outcome outcome = take_step(walk, frame, list, caller, &step);
        if (outcome == OUTCOME_ROOT)
            list->join.ends_at_root_rule =
                frame_has_table(frame) && frame_rule(frame)->kind == RULE_ROOT;
        if (outcome == OUTCOME_OTHER_STACK)
            outcome = step_across_stacks(walk, frame, list, &go, caller);
        if (outcome == OUTCOME_OTHER_STACK &&
            go_add_worker_callers(list->frames, &list->count, list->capacity))
            return OUTCOME_ROOT;
        if (outcome != OUTCOME_DONE)
            return outcome;
        if (frame_sp(caller) <= frame_sp(frame) && ++switches > MAX_STACK_SWITCHES)
            return OUTCOME_INVALID;
        list->frames[list->count - 1].has_gap = caller->follows_gap;
        list->has_gap |= caller->follows_gap;
        struct frame *callee = frame;
        frame = caller;
        caller = callee;
    }
    return OUTCOME_DONE;
}

enum unwind_end unwind_walk(const struct code_map *code, const struct thread_snapshot *snapshot,
                            struct code_reader *reader, struct unwind_frame *frames,
                            size_t capacity, size_t *count)
{
    static const enum unwind_end ENDS[] = {
        [OUTCOME_DONE] = UNWIND_TOO_DEEP,           [OUTCOME_ROOT] = UNWIND_ROOT,
        [OUTCOME_NO_REGISTER] = UNWIND_NO_RULE,     [OUTCOME_NO_MEMORY] = UNWIND_OUT_OF_STACK,
        [OUTCOME_NO_RULE] = UNWIND_NO_RULE,         [OUTCOME_INVALID] = UNWIND_BAD_FRAME,
        [OUTCOME_OTHER_STACK] = UNWIND_OTHER_STACK, [OUTCOME_NONLOCAL_JUMP] = UNWIND_NONLOCAL_JUMP,
    };
    struct second_stack_report second_stack = { 0 };
    struct walk walk = {
        code,         snapshot, snapshot->registers.arch, reader, reader ? reader->stepper : NULL,
        &second_stack
    };
    struct frame_list list = { frames, 0, capacity };
    if (reader && reader->join)
        list.join = *reader->join;
    *count = 0;
    if (walk.arch == ARCH_UNKNOWN)
        return UNWIND_NO_RULE;

    bool fast_path = true;
    enum outcome outcome = walk_frames(&walk, &fast_path, &list);
    if (outcome == OUTCOME_NO_REGISTER && fast_path) {
        fast_path = false;
        outcome = walk_frames(&walk, &fast_path, &list);
    }
    *count = list.count;
    if (reader)
        reader->second_stack = second_stack;
    if (reader && reader->join)
        *reader->join = list.join;
    return outcome == OUTCOME_ROOT && list.has_gap ? UNWIND_GAP : ENDS[outcome];
}
