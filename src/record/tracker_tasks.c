// A process or thread that has ended is remembered for a while, since its last samples follow the
// news of its end. After that its slot is free.
#include "os/clock.h"
#include "record/tracker_state.h"

#define REMEMBER_NS (2 * NS_PER_SECOND)

void tracker_end_thread(struct tracker *tracker, uint32_t slot)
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

void tracker_end_process(struct tracker *tracker, uint32_t slot)
{
    if (slot == NO_INDEX || tracker->processes.items[slot].life != LIFE_LIVE)
        return;
    for (uint32_t i = 0; i < tracker->threads.count; i++)
        if (tracker->threads.items[i].process_slot == slot)
            tracker_end_thread(tracker, i);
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

uint32_t tracker_start_process(struct tracker *tracker, uint32_t pid,
                               const struct process_event *event, bool execed)
{
    uint32_t same_pid = map_get(&tracker->process_slots, pid);
    uint32_t earlier =
        event->parent_pid ? map_get(&tracker->process_slots, event->parent_pid) : NO_INDEX;
    if (execed && same_pid != NO_INDEX)
        earlier = same_pid;
    tracker_end_process(tracker, same_pid);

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

uint32_t tracker_find_or_start_process(struct tracker *tracker, uint32_t pid)
{
    uint32_t slot = map_get(&tracker->process_slots, pid);
    return slot != NO_INDEX
               ? slot
               : tracker_start_process(tracker, pid, &(struct process_event){ 0 }, false);
}

uint32_t tracker_start_thread(struct tracker *tracker, const struct event *event, const char *name)
{
    uint64_t key = thread_key(event->pid, event->tid);
    tracker_end_thread(tracker, map_get(&tracker->thread_slots, key));
    uint32_t process_slot = tracker_find_or_start_process(tracker, event->pid);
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

uint32_t tracker_find_thread(const struct tracker *tracker, const struct event *event)
{
    uint32_t slot = map_get(&tracker->thread_slots, thread_key(event->pid, event->tid));
    if (slot == NO_INDEX || tracker->threads.items[slot].life == LIFE_LIVE)
        return slot;
    bool is_current =
        tracker->threads.items[slot].process_slot == map_get(&tracker->process_slots, event->pid);
    return is_current ? slot : NO_INDEX;
}

// Also serves for a thread that is announced twice, as one that starts during an attach may be.
void tracker_name_thread(struct tracker *tracker, const struct event *event)
{
    uint32_t slot = tracker_find_thread(tracker, event);
    bool restarts = event->kind == EVENT_THREAD_START && slot != NO_INDEX &&
                    tracker->threads.items[slot].life == LIFE_ENDED;
    if (slot == NO_INDEX || restarts)
        tracker_start_thread(tracker, event, event->text);
    else if (event->text)
        post(tracker,
             (struct message){ .kind = MESSAGE_THREAD_NAME, .slot = slot, .text = event->text });
}

struct code_context tracker_code_of(struct tracker *tracker, uint32_t slot)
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

void tracker_forget_ended(struct tracker *tracker)
{
    if (tracker->now_ns < tracker->next_sweep_ns || tracker->now_ns <= REMEMBER_NS)
        return;
    sweep(tracker, tracker->now_ns - REMEMBER_NS, false);
    close_idle_modules(tracker);
    tracker->next_sweep_ns = tracker->now_ns + REMEMBER_NS / 2;
}

bool tracker_forget_processes(struct tracker *tracker)
{
    if (!tracker->failed)
        sweep(tracker, 0, true);
    return !tracker->failed;
}
