// Follows each thread from its switch out to its switch in.
#include "formats/perf_data/switches.h"

void perf_switches_fini(struct perf_switches *switches)
{
    vector_fini(&switches->threads);
    map_fini(&switches->by_tid);
}

// Starting each sum at a random part of a period makes rounding down fair to short threads.
static bool add_thread(struct perf_switches *switches, uint32_t tid)
{
    struct switching_thread thread = { .owed_ns = { hash_combine(tid, 0) % PERF_WAIT_PERIOD_NS,
                                                    hash_combine(tid, 1) % PERF_WAIT_PERIOD_NS } };
    return vector_append(&switches->threads, thread) &&
           map_put(&switches->by_tid, tid, (uint32_t)switches->threads.count - 1);
}

static bool end_wait(struct switching_thread *thread, struct perf_events *events,
                     const struct perf_record *record, struct event_sink sink)
{
    uint64_t *owed_ns = &thread->owed_ns[thread->is_preempted];
    if (thread->out_ns && record->time_ns > thread->out_ns)
        *owed_ns += record->time_ns - thread->out_ns;
    struct event event = {
        .kind = EVENT_SAMPLE, .time_ns = record->time_ns, .pid = record->pid, .tid = record->tid
    };
    event.sample = (struct sample_event){
        .same_stack = thread->has_stack,
        .waiting = true,
        .wait_kind = thread->is_preempted ? WAITING_READY : WAITING_BLOCKED_OR_WOKEN,
        .weight = *owed_ns / PERF_WAIT_PERIOD_NS,
    };
    *owed_ns %= PERF_WAIT_PERIOD_NS;
    thread->out_ns = 0;
    thread->has_stack = false;
    if (event.sample.weight == 0)
        return true;
    if (!perf_events_count_wait(events, &event.sample))
        return false;
    sink.emit(sink.context, &event);
    return true;
}

bool perf_switches_play(struct perf_switches *switches, struct perf_events *events, uint32_t event,
                        const struct perf_record *record, struct event_sink sink)
{
    // With records missing, the next switch in may be that of a later wait.
    if (record->kind == PERF_KIND_LOST) {
        switches->threads.count = 0;
        map_fini(&switches->by_tid);
    }
    bool is_at_switch =
        record->kind == PERF_KIND_SAMPLE && record->tid && perf_events_is_switch(events, event);
    if (is_at_switch && map_get(&switches->by_tid, record->tid) == NO_INDEX &&
        !add_thread(switches, record->tid))
        return false;
    uint32_t index = map_get(&switches->by_tid, record->tid);
    if (index == NO_INDEX)
        return true;
    struct switching_thread *thread = &switches->threads.items[index];
    if (record->kind == PERF_KIND_SAMPLE)
        thread->has_stack = is_at_switch;
    if (record->kind == PERF_KIND_EXIT)
        map_remove(&switches->by_tid, record->tid);
    if (record->kind != PERF_KIND_SWITCH && record->kind != PERF_KIND_SWITCH_CPU_WIDE)
        return true;
    if (!record->context_switch.out)
        return end_wait(thread, events, record, sink);
    thread->out_ns = record->time_ns;
    thread->is_preempted = record->context_switch.preempted;
    return true;
}
