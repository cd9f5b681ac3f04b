// Passes each event to its handler, and follows what processes map.
#include "record/tracker.h"

#include "record/tracker_state.h"

static void map_module(struct tracker *tracker, const struct event *event)
{
    uint32_t slot = tracker_find_or_start_process(tracker, event->pid);
    if (slot == NO_INDEX)
        return;
    struct code_context code = tracker_code_of(tracker, slot);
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
    struct code_context code = tracker_code_of(tracker, slot);
    check(tracker, process_code_unmap(&code, &event->module));
}

static void add_jitdump(struct tracker *tracker, const struct event *event)
{
    uint32_t slot = tracker_find_or_start_process(tracker, event->pid);
    post(tracker, (struct message){ .kind = MESSAGE_JITDUMP, .slot = slot, .text = event->text });
}

static void change_view(struct tracker *tracker, const struct event *event)
{
    struct message message = { .kind = MESSAGE_PROCESS_VIEW };
    message.slot = tracker_find_or_start_process(tracker, event->pid);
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

bool tracker_handle(struct tracker *tracker, const struct event *event)
{
    if (tracker->failed)
        return false;
    tracker->now_ns = event->time_ns;
    // A free or a span may be ahead of the other events, and must not age what they have yet to
    // reach.
    if (event->kind != EVENT_FREE && event->kind != EVENT_SPAN)
        tracker_forget_ended(tracker);

    switch (event->kind) {
    case EVENT_PROCESS_START:
    case EVENT_PROCESS_EXEC:
        tracker_start_process(tracker, event->pid, &event->process,
                              event->kind == EVENT_PROCESS_EXEC);
        break;
    case EVENT_PROCESS_VIEW:
        change_view(tracker, event);
        break;
    case EVENT_PROCESS_COMMAND:
    case EVENT_PROCESS_TITLE:
        pass_on_arguments(tracker, event);
        break;
    case EVENT_PROCESS_EXIT:
        tracker_end_process(tracker, map_get(&tracker->process_slots, event->pid));
        break;
    case EVENT_THREAD_START:
    case EVENT_THREAD_NAME:
        tracker_name_thread(tracker, event);
        break;
    case EVENT_THREAD_EXIT:
        tracker_end_thread(tracker, tracker_find_thread(tracker, event));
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
        tracker_count_lost(tracker, event->lost, event->loss_cause);
        break;
    case EVENT_SAMPLE:
        tracker_take_sample(tracker, event);
        break;
    case EVENT_WAKEUP:
        tracker_take_wakeup(tracker, event);
        break;
    case EVENT_ALLOCATION:
        tracker_take_allocation(tracker, event);
        break;
    case EVENT_FREE:
        post(tracker, (struct message){ .kind = MESSAGE_FREE, .freed = event->freed });
        break;
    case EVENT_SPAN:
        tracker_take_span(tracker, event);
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
    tracker->scratch.code_reader.on_new_code = tracker_post_code;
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
