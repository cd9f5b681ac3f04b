// Follows each thread's state through its context switches, wake-ups and samples.
#include "capture/linux/collector/waits.h"

#include "capture/linux/collector/kept_snapshot.h"
#include "capture/linux/collector/waiter.h"

enum { LEAST_WEIGHT_TO_MENTION = 10 };

struct waits *waits_new(struct event_sink sink, const struct announcer *announcer,
                        uint64_t period_ns, size_t stack_limit_bytes)
{
    struct waits *waits = calloc(1, sizeof *waits);
    if (!waits)
        return NULL;
    waits->sink = sink;
    waits->reader = (struct outside_reader){ announcer, sink.recipes };
    waits->period_ns = period_ns;
    if (stack_copy_init(&waits->reader.copy, stack_limit_bytes))
        return waits;
    waits_free(waits);
    return NULL;
}

void waits_free(struct waits *waits)
{
    if (!waits)
        return;
    for (size_t i = 0; i < waits->waiters.count; i++) {
        free(waits->waiters.items[i].stack);
        vector_fini(&waits->waiters.items[i].kernel_chain);
    }
    vector_fini(&waits->waiters);
    vector_fini(&waits->pending);
    map_fini(&waits->by_tid);
    outside_reader_fini(&waits->reader);
    free(waits);
}

void waits_read_scripts(struct waits *waits, struct script_policy policy)
{
    if (waits)
        waits->reader.scripts = policy;
}

void waits_expect_wakeups(struct waits *waits)
{
    if (waits)
        waits->expects_wakeups = true;
}

void waits_add_thread(struct waits *waits, uint64_t time_ns, uint32_t pid, uint32_t tid,
                      enum wait_state state)
{
    if (!waits || waiter_find(waits, tid))
        return;
    size_t index = waits->waiters.count;
    if (!vector_reserve(&waits->waiters, index + 1) ||
        !map_put(&waits->by_tid, tid, (uint32_t)index))
        return;
    struct waiter *waiter = &waits->waiters.items[waits->waiters.count++];
    *waiter = (struct waiter){ .pid = pid, .tid = tid };
    // Starting each sum at a random part of a period makes rounding down fair to short threads.
    for (unsigned group = 0; group < GROUP_COUNT; group++)
        waiter->owed_ns[group] = hash_combine(time_ns + tid, group) % waits->period_ns;
    if (state != WAIT_UNSTARTED)
        waiter_read_schedule(waiter);
    waiter_set_state(waits, waiter, time_ns, state);
}

void waits_end_thread(struct waits *waits, uint64_t time_ns, uint32_t tid)
{
    struct waiter *waiter = waiter_find(waits, tid);
    if (!waiter)
        return;
    if (waiter_is_waiting(waiter))
        waiter_count_wait(waits, waiter, waiter_sure_until(waits, waiter, time_ns), true);
    waiter_write_off(waits, waiter, time_ns, UINT32_MAX);
    waiter_drop_stack(waiter);
    vector_fini(&waiter->kernel_chain);
    *waiter = waits->waiters.items[--waits->waiters.count];
    map_put(&waits->by_tid, waiter->tid, (uint32_t)(waiter - waits->waiters.items));
    map_remove(&waits->by_tid, tid);
}

void waits_switch_out(struct waits *waits, uint64_t time_ns, uint32_t tid, bool preempted,
                      const struct thread_snapshot *snapshot)
{
    struct waiter *waiter = waiter_find(waits, tid);
    if (!waiter)
        return;
    if (waiter_is_waiting(waiter))
        waiter_lose_rest_of_wait(waits, waiter, time_ns);
    waiter_set_state(waits, waiter, time_ns, preempted ? WAIT_PREEMPTED : WAIT_BLOCKED);
    if (snapshot) {
        waiter->stack = kept_snapshot_new(snapshot);
        waiter->read_ns = time_ns;
        waiter->recipe_id = snapshot->chain.end == CHAIN_MISSING ? 0 : snapshot->chain.recipe_id;
        waiter->plan_id = snapshot->plan_id;
        waits_note_thread_pointer(waits, tid, snapshot->thread_pointer);
        waiter->shows_preemption |= preempted;
        waiter_list_pending(waits, waiter);
    }
}

void waits_add_kernel_chain(struct waits *waits, uint32_t tid, const uint64_t *chain, size_t depth)
{
    struct waiter *waiter = depth ? waiter_find(waits, tid) : NULL;
    if (!waiter || !waiter->stack || !vector_reserve(&waiter->kernel_chain, depth))
        return;
    memcpy(waiter->kernel_chain.items, chain, depth * sizeof *chain);
    waiter->kernel_chain.count = depth;
}

bool waits_wake(struct waits *waits, uint64_t time_ns, uint32_t tid, struct ended_wait *ended)
{
    struct waiter *waiter = waiter_find(waits, tid);
    if (!waiter || waiter->state != WAIT_BLOCKED ||
        waiter_sure_until(waits, waiter, time_ns) < time_ns)
        return false;
    waiter_end_blocked_part(waits, waiter, time_ns);
    *ended = (struct ended_wait){ waiter->pid, tid, waiter->began_ns, WAKER_UNKNOWN };
    return waiter->has_blocked_sample;
}

void waits_switch_in(struct waits *waits, uint64_t time_ns, uint32_t tid)
{
    struct waiter *waiter = waiter_find(waits, tid);
    if (waiter && time_ns > waiter->schedule_ns)
        waiter->schedule.runs++;
    if (!waiter || waiter->state == WAIT_NONE)
        return;
    if (waits->gap.lacks_switches && waiter_sure_until(waits, waiter, time_ns) < time_ns)
        waiter_lose_rest_of_wait(waits, waiter, time_ns);
    else
        waiter_count_wait(waits, waiter, time_ns, true);
    waiter_set_state(waits, waiter, time_ns, WAIT_NONE);
}

void waits_note_sample(struct waits *waits, uint64_t time_ns, uint32_t tid)
{
    struct waiter *waiter = waiter_find(waits, tid);
    if (!waiter)
        return;
    if (waiter_is_waiting(waiter)) {
        waiter_drop_stack(waiter);
        waiter->latest = LATEST_OTHER; // so that nothing is emitted under the sample's stack
        waiter_lose_rest_of_wait(waits, waiter, time_ns);
    }
    waiter_set_state(waits, waiter, time_ns, WAIT_NONE);
    waiter->latest = LATEST_RUNNING;
    if (!waiter->shows_preemption)
        waiter_repay_to_running(waits, waiter, time_ns);
    waiter->ran_ns = 0;
}

void waits_note_stop(struct waits *waits, uint32_t tid)
{
    struct waiter *waiter = waiter_find(waits, tid);
    if (!waiter || waiter->state != WAIT_BLOCKED)
        return;
    waiter_drop_stack(waiter);
    waiter->state = WAIT_PREEMPTED;
}

void waits_note_stopped_sample(struct waits *waits, uint64_t time_ns, uint32_t tid)
{
    struct waiter *waiter = waiter_find(waits, tid);
    if (!waiter)
        return;
    waiter_drop_stack(waiter);
    waiter->latest = LATEST_RUNNING;
    waiter->ran_ns = 0;
    waiter_repay_to_running(waits, waiter, time_ns);
}

void waits_note_thread_pointer(struct waits *waits, uint32_t tid, uint64_t thread_pointer)
{
    struct waiter *waiter = thread_pointer ? waiter_find(waits, tid) : NULL;
    if (waiter)
        waiter->hints.thread_pointer.addr = thread_pointer;
}

void waits_note_loss(struct waits *waits, enum lost_records kind, uint64_t from_ns,
                     uint64_t until_ns)
{
    if (!waits)
        return;
    struct gap *gap = &waits->gap;
    if (!gap->is_open || from_ns < gap->from_ns)
        gap->from_ns = from_ns;
    gap->until_ns = until_ns;
    gap->is_open = true;
    gap->lacks_switches |= kind == LOST_SWITCHES;
}

void waits_emit_open(struct waits *waits, uint64_t time_ns)
{
    for (size_t i = 0; waits && i < waits->waiters.count; i++) {
        struct waiter *waiter = &waits->waiters.items[i];
        if (waiter_is_waiting(waiter) && waiter->latest == LATEST_THIS_WAIT)
            waiter_count_open_wait(waits, waiter, time_ns);
    }
}

void waits_prepare_finish(struct waits *waits)
{
    if (!waits)
        return;
    waits->is_finishing = true;
    for (size_t i = 0; i < waits->waiters.count; i++) {
        if (waiter_is_ready(&waits->waiters.items[i]))
            waiter_list_pending(waits, &waits->waiters.items[i]);
    }
}

void waits_finish(struct waits *waits, uint64_t time_ns)
{
    while (waits && waits->waiters.count)
        waits_end_thread(waits, time_ns, waits->waiters.items[waits->waiters.count - 1].tid);
}

unsigned waits_stackless_percent(const struct waits *waits)
{
    uint64_t weight = 0;
    for (size_t cause = 0; waits && cause < STACKLESS_COUNT; cause++)
        weight += waits->stackless_weights[cause];
    return weight < LEAST_WEIGHT_TO_MENTION ? 0 : (unsigned)(100 * weight / waits->total_weight);
}

enum stackless_cause waits_stackless_cause(const struct waits *waits)
{
    enum stackless_cause most = 0;
    for (enum stackless_cause cause = 0; cause < STACKLESS_COUNT; cause++) {
        if (waits->stackless_weights[cause] > waits->stackless_weights[most])
            most = cause;
    }
    return most;
}
