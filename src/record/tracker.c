// A process or thread that has ended is remembered for a while, since its last samples follow the
// news of its end. After that its slot is free.
#include "record/tracker.h"

#include "os/clock.h"
#include "record/process_code.h"

#define REMEMBER_NS (2 * NS_PER_SECOND)

enum life { LIFE_FREE, LIFE_LIVE, LIFE_ENDED };

struct process_entry {
    enum life life;
    uint64_t end_ns;
    uint32_t pid;
    bool generates_code;
    bool mid_exec; // it has called exec, and has not yet been seen in its new code
    struct process_code code;
    struct held_memory *memory; // for the builder; NULL until it needs that, and after the end
};

struct thread_entry {
    enum life life;
    uint64_t end_ns;
    uint64_t key;
    uint32_t process_slot;
    struct raw_stack stack; // of its latest sample
    struct raw_stack allocation_stack;
};

struct tracker {
    struct message_sink sink;
    struct tracker_counts counts;
    bool failed;
    uint64_t now_ns; // of the event in hand
    uint64_t next_sweep_ns;

    VECTOR(struct process_entry) processes;
    VECTOR(struct thread_entry) threads;
    VECTOR(uint32_t) free_process_slots;
    VECTOR(uint32_t) free_thread_slots;
    struct map process_slots; // by pid
    struct map thread_slots;  // by thread_key

    struct module_table modules;
    struct scripts scripts;
    size_t posted_function_count; // of `scripts`
    struct raw_stack spare_stack;
    struct raw_stack waker_stack;
    struct string_pool kernel_names;
    struct stack_scratch scratch;
    uint32_t walked_slot; // of the process whose stack is being walked
};

static uint64_t thread_key(uint32_t pid, uint32_t tid)
{
    return (uint64_t)pid << 32 | tid;
}

// Running out of memory is remembered, and reported once the event has been handled.
static bool check(struct tracker *tracker, bool succeeded)
{
    tracker->failed |= !succeeded;
    return succeeded;
}

static void post_with_frames(struct tracker *tracker, struct message message,
                             const struct raw_frame *frames)
{
    message.time_ns = tracker->now_ns;
    if (!tracker->failed)
        check(tracker, tracker->sink.post(tracker->sink.context, message, frames));
}

static void post(struct tracker *tracker, struct message message)
{
    post_with_frames(tracker, message, NULL);
}

static void end_thread(struct tracker *tracker, uint32_t slot)
{
    if (slot == NO_INDEX || tracker->threads.items[slot].life != LIFE_LIVE)
        return;
    tracker->threads.items[slot].life = LIFE_ENDED;
    tracker->threads.items[slot].end_ns = tracker->now_ns;
    post(tracker, (struct message){ .kind = MESSAGE_THREAD_END, .slot = slot });
}

static void withdraw_from_source(struct tracker *tracker, uint32_t pid)
{
    recipe_table_remove(&tracker->scripts.recipes, pid);
    recipe_table_set_plan(&tracker->scripts.recipes, pid, NULL);
}

static void end_process(struct tracker *tracker, uint32_t slot)
{
    if (slot == NO_INDEX || tracker->processes.items[slot].life != LIFE_LIVE)
        return;
    for (uint32_t i = 0; i < tracker->threads.count; i++)
        if (tracker->threads.items[i].process_slot == slot)
            end_thread(tracker, i);
    struct process_entry *process = &tracker->processes.items[slot];
    process->life = LIFE_ENDED;
    process->end_ns = tracker->now_ns;
    held_memory_release(process->memory);
    process->memory = NULL;
    withdraw_from_source(tracker, process->pid);
    post(tracker, (struct message){ .kind = MESSAGE_PROCESS_END, .slot = slot });
}

static void forget_thread(struct tracker *tracker, uint32_t slot)
{
    struct thread_entry *thread = &tracker->threads.items[slot];
    if (map_get(&tracker->thread_slots, thread->key) == slot)
        map_remove(&tracker->thread_slots, thread->key);
    raw_stack_fini(&thread->stack);
    raw_stack_fini(&thread->allocation_stack);
    *thread = (struct thread_entry){ .life = LIFE_FREE, .process_slot = NO_INDEX };
    check(tracker, vector_append(&tracker->free_thread_slots, slot));
}

static void forget_process(struct tracker *tracker, uint32_t slot)
{
    struct process_entry *process = &tracker->processes.items[slot];
    if (map_get(&tracker->process_slots, process->pid) == slot)
        map_remove(&tracker->process_slots, process->pid);
    if (process->life == LIFE_LIVE)
        withdraw_from_source(tracker, process->pid);
    module_table_note_use(&tracker->modules, &process->code.map, tracker->now_ns);
    process_code_fini(&process->code);
    held_memory_release(process->memory);
    *process = (struct process_entry){ .life = LIFE_FREE };
    check(tracker, vector_append(&tracker->free_process_slots, slot));
    post(tracker, (struct message){ .kind = MESSAGE_PROCESS_FORGOTTEN, .slot = slot });
}

// Forgets what ended before `before_ns`, or with `everything`, all that there is.
static void sweep(struct tracker *tracker, uint64_t before_ns, bool everything)
{
    for (uint32_t slot = 0; slot < tracker->processes.count; slot++) {
        const struct process_entry *process = &tracker->processes.items[slot];
        if (process->life == LIFE_FREE)
            continue;
        if (everything || (process->life == LIFE_ENDED && process->end_ns < before_ns))
            forget_process(tracker, slot);
    }
    for (uint32_t slot = 0; slot < tracker->threads.count; slot++) {
        const struct thread_entry *thread = &tracker->threads.items[slot];
        if (thread->life == LIFE_FREE)
            continue;
        if (tracker->processes.items[thread->process_slot].life == LIFE_FREE ||
            (thread->life == LIFE_ENDED && thread->end_ns < before_ns))
            forget_thread(tracker, slot);
    }
}

static void post_closing(void *tracker, uint32_t module)
{
    post(tracker, (struct message){ .kind = MESSAGE_MODULE_CLOSED, .slot = module });
}

static void close_idle_modules(struct tracker *tracker)
{
    struct module_table *modules = &tracker->modules;
    for (size_t slot = 0; slot < tracker->processes.count; slot++)
        module_table_note_use(modules, &tracker->processes.items[slot].code.map, tracker->now_ns);
    check(tracker, module_table_close_idle(modules, tracker->now_ns, post_closing, tracker));
}

static uint32_t take_process_slot(struct tracker *tracker)
{
    if (tracker->free_process_slots.count)
        return tracker->free_process_slots.items[--tracker->free_process_slots.count];
    if (!check(tracker, vector_append(&tracker->processes, (struct process_entry){ 0 })))
        return NO_INDEX;
    return (uint32_t)tracker->processes.count - 1;
}

static uint32_t take_thread_slot(struct tracker *tracker)
{
    if (tracker->free_thread_slots.count)
        return tracker->free_thread_slots.items[--tracker->free_thread_slots.count];
    if (!check(tracker, vector_append(&tracker->threads, (struct thread_entry){ 0 })))
        return NO_INDEX;
    return (uint32_t)tracker->threads.count - 1;
}

static struct scripts_context scripts_of(struct tracker *tracker, uint32_t slot)
{
    struct process_entry *process = &tracker->processes.items[slot];
    return (struct scripts_context){
        .scripts = &tracker->scripts,
        .process = &process->code.scripts,
        .pid = process->pid,
        .is_live = process->life == LIFE_LIVE,
        .now_ns = tracker->now_ns,
    };
}

static uint32_t start_process(struct tracker *tracker, uint32_t pid,
                              const struct process_event *event, bool execed)
{
    uint32_t same_pid = map_get(&tracker->process_slots, pid);
    uint32_t earlier =
        event->parent_pid ? map_get(&tracker->process_slots, event->parent_pid) : NO_INDEX;
    if (execed && same_pid != NO_INDEX)
        earlier = same_pid;
    end_process(tracker, same_pid);

    uint32_t slot = take_process_slot(tracker);
    if (slot == NO_INDEX || !check(tracker, map_put(&tracker->process_slots, pid, slot)))
        return NO_INDEX;
    struct process_entry *process = &tracker->processes.items[slot];
    *process = (struct process_entry){ .life = LIFE_LIVE, .pid = pid, .mid_exec = execed };
    bool forked = event->forked && !execed && earlier != NO_INDEX;
    if (forked) {
        const struct process_code *parent = &tracker->processes.items[earlier].code;
        struct scripts_context scripts = scripts_of(tracker, slot);
        check(tracker, process_code_copy(parent, &process->code) &&
                           process_scripts_inherit(&scripts, &parent->scripts));
    }

    struct message message = { .kind = MESSAGE_PROCESS, .slot = slot, .text = event->name };
    message.process = (struct process_message){
        .pid = pid,
        .inner_pid = event->inner_pid,
        .earlier_slot = earlier,
        .forked = forked,
        .execed = execed && same_pid != NO_INDEX,
        .is_new = execed || event->forked,
        .view = event->view,
    };
    post(tracker, message);
    return slot;
}

static uint32_t find_or_start_process(struct tracker *tracker, uint32_t pid)
{
    uint32_t slot = map_get(&tracker->process_slots, pid);
    return slot != NO_INDEX ? slot
                            : start_process(tracker, pid, &(struct process_event){ 0 }, false);
}

static uint32_t start_thread(struct tracker *tracker, const struct event *event, const char *name)
{
    uint64_t key = thread_key(event->pid, event->tid);
    end_thread(tracker, map_get(&tracker->thread_slots, key));
    uint32_t process_slot = find_or_start_process(tracker, event->pid);
    uint32_t slot = process_slot == NO_INDEX ? NO_INDEX : take_thread_slot(tracker);
    if (slot == NO_INDEX || !check(tracker, map_put(&tracker->thread_slots, key, slot)))
        return NO_INDEX;
    tracker->threads.items[slot] =
        (struct thread_entry){ .life = LIFE_LIVE, .key = key, .process_slot = process_slot };

    struct message message = { .kind = MESSAGE_THREAD, .slot = slot, .text = name };
    message.thread = (struct thread_message){ event->tid, process_slot };
    post(tracker, message);
    return slot;
}

// NO_INDEX too if the thread belongs to the program before an exec.
static uint32_t find_thread(const struct tracker *tracker, const struct event *event)
{
    uint32_t slot = map_get(&tracker->thread_slots, thread_key(event->pid, event->tid));
    if (slot == NO_INDEX || tracker->threads.items[slot].life == LIFE_LIVE)
        return slot;
    bool is_current =
        tracker->threads.items[slot].process_slot == map_get(&tracker->process_slots, event->pid);
    return is_current ? slot : NO_INDEX;
}

// Also serves for a thread that is announced twice, as one that starts during an attach may be.
static void name_thread(struct tracker *tracker, const struct event *event)
{
    uint32_t slot = find_thread(tracker, event);
    bool restarts = event->kind == EVENT_THREAD_START && slot != NO_INDEX &&
                    tracker->threads.items[slot].life == LIFE_ENDED;
    if (slot == NO_INDEX || restarts)
        start_thread(tracker, event, event->text);
    else if (event->text)
        post(tracker,
             (struct message){ .kind = MESSAGE_THREAD_NAME, .slot = slot, .text = event->text });
}

static struct code_context code_of(struct tracker *tracker, uint32_t slot)
{
    return (struct code_context){
        .code = &tracker->processes.items[slot].code,
        .modules = &tracker->modules,
        .scripts = scripts_of(tracker, slot),
        .sink = tracker->sink,
        .slot = slot,
        .pid = tracker->processes.items[slot].pid,
        .now_ns = tracker->now_ns,
    };
}

static void map_module(struct tracker *tracker, const struct event *event)
{
    uint32_t slot = find_or_start_process(tracker, event->pid);
    if (slot == NO_INDEX)
        return;
    struct code_context code = code_of(tracker, slot);
    check(tracker, process_code_map(&code, &event->module));
    struct process_entry *process = &tracker->processes.items[slot];
    if (!event->module.image && !event->module.path && !process->generates_code) {
        process->generates_code = true;
        post(tracker, (struct message){ .kind = MESSAGE_GENERATED_CODE, .slot = slot });
    }
}

static void unmap_module(struct tracker *tracker, const struct event *event)
{
    uint32_t slot = map_get(&tracker->process_slots, event->pid);
    if (slot == NO_INDEX)
        return;
    struct code_context code = code_of(tracker, slot);
    check(tracker, process_code_unmap(&code, &event->module));
}

static void add_jitdump(struct tracker *tracker, const struct event *event)
{
    uint32_t slot = find_or_start_process(tracker, event->pid);
    post(tracker, (struct message){ .kind = MESSAGE_JITDUMP, .slot = slot, .text = event->text });
}

static void change_view(struct tracker *tracker, const struct event *event)
{
    struct message message = { .kind = MESSAGE_PROCESS_VIEW };
    message.slot = find_or_start_process(tracker, event->pid);
    message.process.view = event->process.view;
    post(tracker, message);
}

static void pass_on_arguments(struct tracker *tracker, const struct event *event)
{
    struct message message = { .slot = map_get(&tracker->process_slots, event->pid) };
    message.kind =
        event->kind == EVENT_PROCESS_COMMAND ? MESSAGE_PROCESS_COMMAND : MESSAGE_PROCESS_TITLE;
    message.text = event->text;
    if (message.slot != NO_INDEX)
        post(tracker, message);
}

static void count_lost(struct tracker *tracker, uint64_t lost, enum loss_cause cause)
{
    tracker->counts.lost += lost;
    tracker->counts.losses[cause] += lost;
    post(tracker, (struct message){ .kind = MESSAGE_LOST, .lost = lost });
}

static void post_code(void *context, const struct thread_snapshot *snapshot, uint64_t pc,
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
    struct code_context code = code_of(tracker, thread->process_slot);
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

static void take_sample(struct tracker *tracker, const struct event *event)
{
    const struct sample_event *sample = &event->sample;
    // A wait that an exec ended still belongs to the earlier program.
    uint32_t slot = sample->same_stack
                        ? map_get(&tracker->thread_slots, thread_key(event->pid, event->tid))
                        : find_thread(tracker, event);
    if (sample->same_stack &&
        (slot == NO_INDEX || tracker->threads.items[slot].stack.frames.count == 0)) {
        count_lost(tracker, sample->weight, LOSS_UNKNOWN);
        return;
    }
    if (slot == NO_INDEX)
        slot = start_thread(tracker, event, NULL);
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

static void take_allocation(struct tracker *tracker, const struct event *event)
{
    uint32_t slot = find_thread(tracker, event);
    if (slot == NO_INDEX)
        slot = start_thread(tracker, event, NULL);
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

static void take_span(struct tracker *tracker, const struct event *event)
{
    struct message message = { MESSAGE_SPAN, find_thread(tracker, event), .span = event->span };
    message.text = event->span.name;
    if (message.slot == NO_INDEX)
        message.slot = start_thread(tracker, event, NULL);
    post(tracker, message);
}

// A waker that is no thread of ours has only the kernel's frames.
static bool walk_waker(struct tracker *tracker, uint32_t slot, const struct event *event)
{
    if (slot == NO_INDEX)
        return raw_stack_fill_kernel(&tracker->waker_stack, &event->sample);
    tracker->walked_slot = tracker->threads.items[slot].process_slot;
    struct code_context code = code_of(tracker, tracker->walked_slot);
    bool mid_exec = tracker->processes.items[tracker->walked_slot].mid_exec;
    return process_code_walk(&code, event, mid_exec, &tracker->scratch, &tracker->waker_stack);
}

static void take_wakeup(struct tracker *tracker, const struct event *event)
{
    const struct ended_wait *ended = &event->sample.ended;
    struct message message = { .kind = MESSAGE_WAKEUP, .slot = find_thread(tracker, event) };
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

bool tracker_handle(struct tracker *tracker, const struct event *event)
{
    if (tracker->failed)
        return false;
    tracker->now_ns = event->time_ns;
    // A free or a span may be ahead of the other events, and must not age what they have yet to
    // reach.
    if (event->time_ns >= tracker->next_sweep_ns && event->time_ns > REMEMBER_NS &&
        event->kind != EVENT_FREE && event->kind != EVENT_SPAN) {
        sweep(tracker, event->time_ns - REMEMBER_NS, false);
        close_idle_modules(tracker);
        tracker->next_sweep_ns = event->time_ns + REMEMBER_NS / 2;
    }

    switch (event->kind) {
    case EVENT_PROCESS_START:
    case EVENT_PROCESS_EXEC:
        start_process(tracker, event->pid, &event->process, event->kind == EVENT_PROCESS_EXEC);
        break;
    case EVENT_PROCESS_VIEW:
        change_view(tracker, event);
        break;
    case EVENT_PROCESS_COMMAND:
    case EVENT_PROCESS_TITLE:
        pass_on_arguments(tracker, event);
        break;
    case EVENT_PROCESS_EXIT:
        end_process(tracker, map_get(&tracker->process_slots, event->pid));
        break;
    case EVENT_THREAD_START:
    case EVENT_THREAD_NAME:
        name_thread(tracker, event);
        break;
    case EVENT_THREAD_EXIT:
        end_thread(tracker, find_thread(tracker, event));
        break;
    case EVENT_MODULE_MAP:
        map_module(tracker, event);
        break;
    case EVENT_MODULE_UNMAP:
        unmap_module(tracker, event);
        break;
    case EVENT_JITDUMP:
        add_jitdump(tracker, event);
        break;
    case EVENT_LOST:
        count_lost(tracker, event->lost, event->loss_cause);
        break;
    case EVENT_SAMPLE:
        take_sample(tracker, event);
        break;
    case EVENT_WAKEUP:
        take_wakeup(tracker, event);
        break;
    case EVENT_ALLOCATION:
        take_allocation(tracker, event);
        break;
    case EVENT_FREE:
        post(tracker, (struct message){ .kind = MESSAGE_FREE, .freed = event->freed });
        break;
    case EVENT_SPAN:
        take_span(tracker, event);
        break;
    case EVENT_SPAN_LOSS:
        post(tracker, (struct message){ .kind = MESSAGE_SPAN_LOSS, .span_loss = event->span_loss });
        break;
    case EVENT_MARKER_FILE:
    case EVENT_DEBUG_TEXT:
    case EVENT_EXCEPTION:
        break; // these are for the log, and may hold secrets
    }
    return !tracker->failed;
}

bool tracker_forget_processes(struct tracker *tracker)
{
    if (!tracker->failed)
        sweep(tracker, 0, true);
    return !tracker->failed;
}

const struct tracker_counts *tracker_counts(const struct tracker *tracker)
{
    return &tracker->counts;
}

struct recipe_table *tracker_recipes(struct tracker *tracker)
{
    return &tracker->scripts.recipes;
}

struct tracker *tracker_new(struct message_sink sink, const struct symbol_search *search,
                            bool is_replay)
{
    struct tracker *tracker = calloc(1, sizeof *tracker);
    if (!tracker)
        return NULL;
    tracker->sink = sink;
    tracker->scratch.code_reader.on_new_code = post_code;
    tracker->scratch.code_reader.context = tracker;
    tracker->modules.search = search;
    tracker->modules.is_replay = is_replay;
    return tracker;
}

void tracker_free(struct tracker *tracker)
{
    if (!tracker)
        return;
    for (size_t i = 0; i < tracker->processes.count; i++) {
        process_code_fini(&tracker->processes.items[i].code);
        held_memory_release(tracker->processes.items[i].memory);
    }
    for (size_t i = 0; i < tracker->threads.count; i++) {
        raw_stack_fini(&tracker->threads.items[i].stack);
        raw_stack_fini(&tracker->threads.items[i].allocation_stack);
    }
    vector_fini(&tracker->processes);
    vector_fini(&tracker->threads);
    vector_fini(&tracker->free_process_slots);
    vector_fini(&tracker->free_thread_slots);
    map_fini(&tracker->process_slots);
    map_fini(&tracker->thread_slots);
    module_table_fini(&tracker->modules);
    scripts_fini(&tracker->scripts);
    raw_stack_fini(&tracker->spare_stack);
    raw_stack_fini(&tracker->waker_stack);
    string_pool_fini(&tracker->kernel_names);
    stack_scratch_fini(&tracker->scratch);
    free(tracker);
}
