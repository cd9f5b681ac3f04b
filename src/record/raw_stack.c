// Joins the unwound user stack, a script's frames and the kernel's own chain.
#include "record/raw_stack.h"

#include "runtimes/virtual_machine.h"

// Many more would push each other out of the cache before the walk came to them.
enum { MAX_PREFETCHED_SLOTS = 256 };

static void take_user_chain(const struct sample_event *sample, const struct code_map *code,
                            struct unwind_frame *frames, size_t *count)
{
    for (size_t i = 0; i < sample->user_depth && i < MAX_STACK_DEPTH; i++) {
        uint64_t runtime_addr = sample->user_chain[i] - (i > 0);
        const struct code_region *region = code_map_find(code, runtime_addr);
        // The kernel follows frame pointers blindly, so the rest may be anything.
        if (!region && i > 0)
            return;
        frames[(*count)++] =
            (struct unwind_frame){ runtime_addr, region, i > 0, .sp_is_bound = true };
    }
}

// A walk with no stack to read can end well only where the tables say that there is no caller.
static bool is_root(const struct code_map *code, enum arch arch, const struct unwind_frame *frame)
{
    enum { ANY_STACK_ADDR = 0x10000 };
    struct thread_snapshot snapshot = { .registers = { .arch = arch, .pc = frame->runtime_addr } };
    registers_set(&snapshot.registers, arch_stack_pointer(arch), ANY_STACK_ADDR);
    struct unwind_frame frames[2];
    size_t count = 0;
    return arch != ARCH_UNKNOWN &&
           unwind_walk(code, &snapshot, NULL, frames, COUNT_OF(frames), &count) == UNWIND_ROOT;
}

static enum unwind_end walk_user_code(const struct sample_event *sample,
                                      const struct code_map *code, struct code_reader *reader,
                                      struct unwind_frame *frames, size_t *count)
{
    if (sample->kernel_only)
        return UNWIND_ROOT;
    if (sample->snapshot.registers.arch != ARCH_UNKNOWN && sample->user_depth == 0)
        return unwind_walk(code, &sample->snapshot, reader, frames, MAX_STACK_DEPTH, count);
    take_user_chain(sample, code, frames, count);
    bool is_whole = *count && is_root(code, sample->user_chain_arch, &frames[*count - 1]);
    return is_whole ? UNWIND_ROOT : UNWIND_NO_RULE;
}

static struct raw_frame raw_frame_of(const struct unwind_frame *frame)
{
    if (!frame->region)
        return (struct raw_frame){ .module = MODULE_OF_UNKNOWN_CODE };
    return (struct raw_frame){
        .link_addr = frame->runtime_addr - frame->region->bias,
        .module = frame->region->module,
        .is_call = frame->is_call,
    };
}

static bool keep_return_slots(struct raw_stack *stack, const struct unwind_frame *walked,
                              size_t depth)
{
    size_t count = depth < MAX_PREFETCHED_SLOTS ? depth : MAX_PREFETCHED_SLOTS;
    if (!vector_reserve(&stack->return_slots, count))
        return false;
    for (size_t i = 0; i < count; i++)
        stack->return_slots.items[i] = walked[i].return_slot;
    stack->return_slots.count = count;
    return true;
}

void raw_stack_prefetch(const struct raw_stack *earlier, const struct thread_snapshot *snapshot)
{
    if (snapshot->range_count == 0)
        return;
    const struct stack_range *range = &snapshot->ranges[0];
    for (size_t i = 0; i < earlier->return_slots.count; i++) {
        uint32_t offset = earlier->return_slots.items[i] - (uint32_t)range->start_addr;
        if (offset < sizeof(uint64_t) || offset >= range->bytes.size)
            continue;
        __builtin_prefetch(range->bytes.data + offset - sizeof(uint64_t)); // a saved frame pointer
        __builtin_prefetch(range->bytes.data + offset);
    }
}

// Adds those of the `*count` outermost frames that the native frame numbered `caller` runs.
static struct raw_frame *add_script_frames(struct raw_frame *next, const struct script_stack *stack,
                                           size_t caller, size_t *count)
{
    for (; *count && stack->frames.items[*count - 1].caller == caller; --*count) {
        struct script_place place = stack->frames.items[*count - 1].place;
        *next++ = place.function == NO_INDEX ? (struct raw_frame){ .module = MODULE_OF_GAP }
                                             : raw_script_frame(place);
    }
    return next;
}

// `count` is as for `add_script_frames`.
static bool is_replaced(const struct script_stack *stack, size_t caller, size_t count)
{
    for (; count && stack->frames.items[count - 1].caller == caller; count--) {
        if (stack->frames.items[count - 1].replaces_caller)
            return true;
    }
    return false;
}

static void put_kernel_frames(struct raw_frame *next, const struct sample_event *sample)
{
    for (size_t i = sample->kernel_depth; i-- > 0;)
        *next++ = (struct raw_frame){ sample->kernel_chain[i] - (i > 0), MODULE_OF_KERNEL, i > 0 };
}

// They are brought up to date in place, so they move from the earlier stack to this one.
static struct known_join take_known_callers(struct raw_stack *stack, const struct event *event,
                                            const struct code_map *code, uint64_t copied_ns,
                                            struct stack_scratch *scratch)
{
    struct known_callers spare = stack->known;
    spare.calls.count = 0;
    stack->known = scratch->earlier->known;
    scratch->earlier->known = spare;
    return known_callers_check(&stack->known, code, scratch->code_reader.stepper,
                               &event->sample.snapshot, copied_ns);
}

// After the frames that have been kept. The walked ones are known calls from `first_call` on.
static struct raw_frame *put_user_frames(struct raw_stack *stack, struct native_stack native,
                                         const struct script_stack *script, size_t first_call)
{
    struct raw_frame *next = stack->frames.items + stack->kept_depth;
    size_t script_depth = script->frames.count;
    if (!native.reaches_root)
        *next++ = (struct raw_frame){ .module = MODULE_OF_TRUNCATION };
    next = add_script_frames(next, script, native.count, &script_depth);
    for (size_t i = native.count, call = first_call; i-- > 0; call++) {
        if (native.frames[i].has_gap)
            *next++ = (struct raw_frame){ .module = MODULE_OF_GAP };
        if (!is_replaced(script, i, script_depth))
            *next++ = raw_frame_of(&native.frames[i]);
        next = add_script_frames(next, script, i, &script_depth);
        if (call < stack->known.calls.count)
            stack->known.calls.items[call].depth = (uint32_t)(next - stack->frames.items);
    }
    return next;
}

bool raw_stack_fill(struct raw_stack *stack, const struct event *event, const struct code_map *code,
                    const struct scripts_context *scripts, bool mid_exec,
                    struct stack_scratch *scratch)
{
    const struct sample_event *sample = &event->sample;
    // Only the pages that deep stacks touch become resident.
    if (!vector_reserve(&scratch->walked, MAX_STACK_DEPTH))
        return false;
    struct unwind_frame *walked = scratch->walked.items;
    size_t user_depth = 0;
    scratch->code_reader.pid = event->pid;
    scratch->code_reader.time_ns = event->time_ns;
    const struct runtime_instance *instance = &scripts->process->instance;
    struct script_names *names = &scripts->scripts->names;
    struct script_stack *script = &scripts->scripts->stack;
    uint64_t copied_ns = sample->copied_ns ? sample->copied_ns : event->time_ns;
    scratch->code_reader.stepper =
        instance->machine ? virtual_machine_prepare(instance, names, script, copied_ns) : NULL;
    // An interpreter places its frames by all the native ones.
    bool may_join = scratch->earlier && (!instance->interpreter || instance->machine);
    struct known_join join = { 0 };
    if (may_join)
        join = take_known_callers(stack, event, code, copied_ns, scratch);
    scratch->code_reader.join = may_join ? &join : NULL;
    process_scripts_begin_walk(scripts);
    stack->end = walk_user_code(sample, code, &scratch->code_reader, walked, &user_depth);
    process_scripts_end_walk(scripts);
    scratch->code_reader.join = NULL;
    if (mid_exec && sample->kernel_depth && user_depth <= 1 && stack->end != UNWIND_ROOT) {
        user_depth = 0;
        stack->end = UNWIND_ROOT;
    }
    if (user_depth == 0 && (sample->kernel_depth == 0 || stack->end != UNWIND_ROOT))
        stack->end = UNWIND_NO_SNAPSHOT;

    struct native_stack native = { walked, user_depth,
                                   stack->end == UNWIND_ROOT || stack->end == UNWIND_GAP };
    if (instance->machine ? instance->machine->failed
                          : !script_stack_fill(script, names, instance, &sample->snapshot, native))
        return false;
    stack->script_outcome = script->outcome;
    if (script->outcome.has_other_stack && native.reaches_root) {
        stack->end = UNWIND_OTHER_STACK;
        native.reaches_root = false;
    }
    if (script->outcome.has_gap && stack->end == UNWIND_ROOT)
        stack->end = UNWIND_SCRIPT_GAP;

    // The frame at which the walk has joined is kept too.
    stack->kept_depth = join.is_joined ? join.calls[join.kept].depth : 0;
    native.count -= join.is_joined;
    if (!keep_return_slots(stack, walked, user_depth) ||
        !known_callers_learn(&stack->known, &join, &sample->snapshot, walked, user_depth) ||
        !vector_reserve(&stack->frames, 1 + stack->kept_depth + 2 * user_depth +
                                            script->frames.count + sample->kernel_depth))
        return false;
    if (join.is_joined) {
        memcpy(stack->frames.items, scratch->earlier->frames.items,
               stack->kept_depth * sizeof(struct raw_frame));
    }
    struct raw_frame *next = put_user_frames(stack, native, script, join.kept + join.is_joined);
    put_kernel_frames(next, sample);
    stack->frames.count = (size_t)(next - stack->frames.items) + sample->kernel_depth;
    return true;
}

bool raw_stack_fill_kernel(struct raw_stack *stack, const struct sample_event *sample)
{
    if (!vector_reserve(&stack->frames, 1 + sample->kernel_depth))
        return false;
    put_kernel_frames(stack->frames.items, sample);
    stack->frames.count = sample->kernel_depth;
    return true;
}

void stack_scratch_fini(struct stack_scratch *scratch)
{
    vector_fini(&scratch->walked);
    code_reader_fini(&scratch->code_reader);
}

void raw_stack_fini(struct raw_stack *stack)
{
    vector_fini(&stack->frames);
    vector_fini(&stack->return_slots);
    known_callers_fini(&stack->known);
}
