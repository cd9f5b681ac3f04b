// Walks each sample's stack, and posts the frames in which it differs from the thread's last one.
#include "os/clock.h"
#include "record/tracker_state.h"

void tracker_count_lost(struct tracker *tracker, uint64_t lost, enum loss_cause cause)
{
    tracker->counts.lost += lost;
    tracker->counts.losses[cause] += lost;
    post(tracker, (struct message){ .kind = MESSAGE_LOST, .lost = lost });
}

void tracker_post_code(void *context, const struct thread_snapshot *snapshot, uint64_t pc,
                       const uint8_t *bytes)
{
    struct tracker *tracker = context;
    struct process_entry *process = &tracker->processes.items[tracker->walked_slot];
    uint64_t read_ns = os_now_ns();
    if (!process->memory && process->life == LIFE_LIVE)
        process->memory = target_memory_hold(&snapshot->memory);
    struct message message = { .kind = MESSAGE_CODE, .slot = tracker->walked_slot };
    message.code = (struct code_message){ pc, read_ns, bytes, process->memory };
    post(tracker, message);
}

// Generated code is never kept, since other code may have taken its address meanwhile.
static uint32_t shared_depth(const struct raw_stack *earlier, const struct raw_stack *later)
{
    const struct raw_frame *a = earlier->frames.items;
    const struct raw_frame *b = later->frames.items;
    uint32_t depth = later->kept_depth;
    while (depth < earlier->frames.count && depth < later->frames.count &&
           memcmp(&a[depth], &b[depth], sizeof *a) == 0 &&
           a[depth].module != MODULE_OF_GENERATED_CODE)
        depth++;
    return depth;
}

static void add_kernel_names(struct tracker *tracker, struct bytes names, struct raw_stack *stack)
{
    for (struct cursor c = cursor_over(names); cursor_left(&c) && !tracker->failed;) {
        const char *name = cursor_string(&c);
        size_t known_count = tracker->kernel_names.strings.count;
        uint32_t number = string_pool_add(&tracker->kernel_names, name);
        if (number == known_count)
            post(tracker, (struct message){ .kind = MESSAGE_KERNEL_NAME, .text = name });
        struct raw_frame frame = { .link_addr = number, .module = MODULE_OF_KERNEL_NAMES };
        check(tracker, number != NO_INDEX && vector_append(&stack->frames, frame));
    }
}

// Makes the sample's stack the thread's, and gives the depth that it shares with the one before.
static uint32_t move_thread(struct tracker *tracker, struct thread_entry *thread,
                            const struct event *event)
{
    struct process_entry *process = &tracker->processes.items[thread->process_slot];
    struct raw_stack *latest =
        event->kind == EVENT_ALLOCATION ? &thread->allocation_stack : &thread->stack;
    struct raw_stack stack = tracker->spare_stack;
    raw_stack_prefetch(latest, &event->sample.snapshot);
    struct code_context code = tracker_code_of(tracker, thread->process_slot);
    tracker->walked_slot = thread->process_slot;
    tracker->scratch.earlier = latest;
    check(tracker, process_code_walk(&code, event, process->mid_exec, &tracker->scratch, &stack));
    tracker->scratch.earlier = NULL;
    if (stack.frames.count && stack.frames.items[0].module != MODULE_OF_KERNEL)
        process->mid_exec = false;
    add_kernel_names(tracker, event->sample.snapshot.kernel_names, &stack);
    tracker->spare_stack = *latest;
    *latest = stack;
    return shared_depth(&tracker->spare_stack, &stack);
}

static void post_script_functions(struct tracker *tracker)
{
    const struct script_names *names = &tracker->scripts.names;
    while (tracker->posted_function_count < names->functions.count) {
        struct message message = { .kind = MESSAGE_SCRIPT_FUNCTION };
        message.function = names->functions.items[tracker->posted_function_count++];
        post(tracker, message);
    }
}

void tracker_take_sample(struct tracker *tracker, const struct event *event)
{
    const struct sample_event *sample = &event->sample;
    // A wait that an exec ended still belongs to the earlier program.
    uint32_t slot = sample->same_stack
                        ? map_get(&tracker->thread_slots, thread_key(event->pid, event->tid))
                        : tracker_find_thread(tracker, event);
    if (sample->same_stack &&
        (slot == NO_INDEX || tracker->threads.items[slot].stack.frames.count == 0)) {
        tracker_count_lost(tracker, sample->weight, LOSS_UNKNOWN);
        return;
    }
    if (slot == NO_INDEX)
        slot = tracker_start_thread(tracker, event, NULL);
    if (slot == NO_INDEX)
        return;

    struct thread_entry *thread = &tracker->threads.items[slot];
    uint32_t kept_depth = sample->same_stack ? (uint32_t)thread->stack.frames.count
                                             : move_thread(tracker, thread, event);
    post_script_functions(tracker);
    if (tracker->failed)
        return;
    struct message message = { .kind = MESSAGE_SAMPLE, .slot = slot };
    message.sample = (struct sample_message){
        .weight = sample->weight,
        .taken_ns = sample->copied_ns ? sample->copied_ns : event->time_ns,
        .frame_count = (uint32_t)thread->stack.frames.count - kept_depth,
        .kept_depth = kept_depth,
        .arch = sample->same_stack ? ARCH_UNKNOWN : sample->snapshot.registers.arch,
        .waiting = sample->waiting,
        .wait_kind = sample->wait_kind,
        .series = sample->series,
    };
    post_with_frames(tracker, message, thread->stack.frames.items + kept_depth);

    tracker->counts.samples += sample->weight;
    tracker->counts.ends[thread->stack.end] += sample->weight;
    const struct process_code *code = &tracker->processes.items[thread->process_slot].code;
    runtime_uses_count(&tracker->counts.runtimes, code->scripts.instance.interpreter,
                       thread->stack.script_outcome, sample->weight);
    if (!sample->waiting)
        tracker->counts.last_running_ns = event->time_ns;
}

void tracker_take_allocation(struct tracker *tracker, const struct event *event)
{
    uint32_t slot = tracker_find_thread(tracker, event);
    if (slot == NO_INDEX)
        slot = tracker_start_thread(tracker, event, NULL);
    if (slot == NO_INDEX)
        return;
    struct thread_entry *thread = &tracker->threads.items[slot];
    uint32_t kept_depth = move_thread(tracker, thread, event);
    post_script_functions(tracker);
    if (tracker->failed)
        return;
    struct message message = { .kind = MESSAGE_SAMPLE, .slot = slot };
    message.sample = (struct sample_message){
        .weight = event->sample.weight,
        .taken_ns = event->time_ns,
        .frame_count = (uint32_t)thread->allocation_stack.frames.count - kept_depth,
        .kept_depth = kept_depth,
        .arch = event->sample.snapshot.registers.arch,
        .is_allocation = true,
        .block = event->sample.block,
        .object_count = event->sample.object_count,
    };
    post_with_frames(tracker, message, thread->allocation_stack.frames.items + kept_depth);
}

void tracker_take_span(struct tracker *tracker, const struct event *event)
{
    struct message message = { MESSAGE_SPAN, tracker_find_thread(tracker, event),
                               .span = event->span };
    message.text = event->span.name;
    if (message.slot == NO_INDEX)
        message.slot = tracker_start_thread(tracker, event, NULL);
    post(tracker, message);
}

// A waker that is no thread of ours has only the kernel's frames.
static bool walk_waker(struct tracker *tracker, uint32_t slot, const struct event *event)
{
    if (slot == NO_INDEX)
        return raw_stack_fill_kernel(&tracker->waker_stack, &event->sample);
    tracker->walked_slot = tracker->threads.items[slot].process_slot;
    struct code_context code = tracker_code_of(tracker, tracker->walked_slot);
    bool mid_exec = tracker->processes.items[tracker->walked_slot].mid_exec;
    return process_code_walk(&code, event, mid_exec, &tracker->scratch, &tracker->waker_stack);
}

void tracker_take_wakeup(struct tracker *tracker, const struct event *event)
{
    const struct ended_wait *ended = &event->sample.ended;
    struct message message = { .kind = MESSAGE_WAKEUP,
                               .slot = tracker_find_thread(tracker, event) };
    uint32_t woken_slot = map_get(&tracker->thread_slots, thread_key(ended->pid, ended->tid));
    if (woken_slot == NO_INDEX || !check(tracker, walk_waker(tracker, message.slot, event)))
        return;
    post_script_functions(tracker);
    message.sample = (struct sample_message){
        .frame_count = (uint32_t)tracker->waker_stack.frames.count,
        .waker = ended->waker,
        .woken_slot = woken_slot,
        .began_ns = ended->began_ns,
    };
    post_with_frames(tracker, message, tracker->waker_stack.frames.items);
}
