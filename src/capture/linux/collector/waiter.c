// Counts a thread's waits, and emits them as samples.
//
// A wait that is over before its stack can be read still has a known length. That time is owed to
// the thread's next wait of about the same length whose stack is known: a stratified sample, which
// stays fair between a thread's short and long waits. Time spent preempted is likewise owed to a
// preemption whose stack is known, or where switches bring none, to the next running sample, as far
// as that stands for the running around it. What stays owed for long is emitted with no stack.
// The time from a wake-up to a processor is owed in the same way, by the length of the wait before.
#include "capture/linux/collector/waiter.h"

#define SHORTEST_GROUP_NS (16 * NS_PER_US)

enum { GROUP_GROWTH = 4, PERIODS_NEAR_SAMPLE = 2 };

void waiter_drop_stack(struct waiter *waiter)
{
    free(waiter->stack);
    waiter->stack = NULL;
    waiter->kernel_chain.count = 0;
    waiter->is_read_as_ready = false;
}

void waiter_list_pending(struct waits *waits, struct waiter *waiter)
{
    waiter->attempts = 0;
    if (!waiter->listed)
        waiter->listed = vector_append(&waits->pending, waiter->tid);
}

void waiter_set_state(struct waits *waits, struct waiter *waiter, uint64_t time_ns,
                      enum wait_state state)
{
    waiter_drop_stack(waiter);
    if (waiter->latest == LATEST_THIS_WAIT)
        waiter->latest = LATEST_OTHER;
    if (waiter->state == WAIT_NONE && waiter->began_ns && waiter->began_ns < time_ns)
        waiter->ran_ns += time_ns - waiter->began_ns;
    waiter->state = state;
    waiter->woken_by_ns = 0;
    waiter->tried_as_ready = false;
    waiter->has_blocked_sample = false;
    waiter->began_ns = waiter->counted_ns = time_ns;
    if (state == WAIT_BLOCKED || state == WAIT_UNKNOWN)
        waiter_list_pending(waits, waiter);
}

static unsigned group_of_wait(const struct waiter *waiter, uint64_t time_ns)
{
    if (waiter->state == WAIT_WOKEN)
        return waiter->woken_group;
    if (waiter->state != WAIT_BLOCKED)
        return waiter->state == WAIT_UNSTARTED ? GROUP_UNSTARTED : GROUP_PREEMPTED;
    // On a busy machine a short sleep is often followed by a long wait for a processor.
    if (waiter->woken_by_ns && waiter->woken_by_ns < time_ns)
        time_ns = waiter->woken_by_ns;
    unsigned group = 0;
    uint64_t bound_ns = SHORTEST_GROUP_NS;
    for (; group + 1 < BLOCKED_GROUP_COUNT && time_ns > waiter->began_ns + bound_ns; group++)
        bound_ns *= GROUP_GROWTH;
    return group;
}

// The whole periods that a group is owed.
static uint64_t withdraw(const struct waits *waits, struct waiter *waiter, unsigned group)
{
    uint64_t periods = waiter->owed_ns[group] / waits->period_ns;
    waiter->owed_ns[group] %= waits->period_ns;
    if (group == GROUP_PREEMPTED)
        waiter->preempted_ns = 0;
    waiter->overdue &= ~(1U << group);
    return periods;
}

static void emit_sample(struct waits *waits, const struct waiter *waiter, uint64_t time_ns,
                        struct sample_event sample)
{
    if (sample.weight == 0)
        return;
    sample.waiting = true;
    waits->total_weight += sample.weight;
    struct event event = { .kind = EVENT_SAMPLE,
                           .time_ns = time_ns,
                           .pid = waiter->pid,
                           .tid = waiter->tid,
                           .sample = sample };
    waits->sink.emit(waits->sink.context, &event);
}

struct periods {
    uint64_t blocked;
    uint64_t ready;
};

// Emits both parts at the stack of `sample`, and gives their sum.
static uint64_t emit_wait(struct waits *waits, const struct waiter *waiter, uint64_t time_ns,
                          struct sample_event sample, struct periods periods)
{
    sample.wait_kind = waits->expects_wakeups ? WAITING_BLOCKED : WAITING_BLOCKED_OR_WOKEN;
    sample.weight = periods.blocked;
    emit_sample(waits, waiter, time_ns, sample);
    sample.same_stack |= periods.blocked > 0;
    sample.wait_kind = WAITING_READY;
    sample.weight = periods.ready;
    emit_sample(waits, waiter, time_ns, sample);
    return periods.blocked + periods.ready;
}

// For a blocked wait that is over.
static void share_out(struct waiter *waiter, unsigned group, uint64_t time_ns, bool is_known)
{
    uint64_t length_ns = time_ns > waiter->began_ns ? time_ns - waiter->began_ns : 0;
    if (!is_known)
        wait_shares_add_unseen(&waiter->shares[group], length_ns);
    else if (waiter->read_ns == waiter->began_ns)
        wait_shares_add_seen(&waiter->shares[group], length_ns, &waiter->owed_ns[group]);
    else // a read from outside is already more likely to find a longer wait
        wait_shares_release(&waiter->shares[group], &waiter->owed_ns[group]);
}

void waiter_count_wait(struct waits *waits, struct waiter *waiter, uint64_t time_ns, bool is_over)
{
    bool has_stack = waiter->stack && waiter->read_ns <= time_ns;
    bool is_known = has_stack || waiter->latest == LATEST_THIS_WAIT;
    unsigned group = is_known && !is_over ? GROUP_LASTING : group_of_wait(waiter, time_ns);
    if (time_ns > waiter->counted_ns) {
        waiter->owed_ns[group] += time_ns - waiter->counted_ns;
        if (group == GROUP_PREEMPTED && !waiter->shows_preemption)
            waiter->preempted_ns += time_ns - waiter->counted_ns;
        waiter->counted_ns = time_ns;
    }
    if (is_over && group < BLOCKED_GROUP_COUNT)
        share_out(waiter, group, time_ns, is_known);
    if (!is_known)
        return;
    struct periods periods = { .ready = withdraw(waits, waiter, GROUP_UNSTARTED) };
    if (waiter->state == WAIT_BLOCKED)
        periods.blocked = withdraw(waits, waiter, group);
    else
        periods.ready += withdraw(waits, waiter, group);
    waiter->has_blocked_sample |= periods.blocked > 0;
    struct sample_event sample = { .same_stack = !has_stack };
    if (has_stack) {
        sample.snapshot = *waiter->stack;
        sample.kernel_chain = waiter->kernel_chain.items;
        sample.kernel_depth = waiter->kernel_chain.count;
    }
    if (emit_wait(waits, waiter, time_ns, sample, periods)) {
        waiter_drop_stack(waiter);
        waiter->latest = LATEST_THIS_WAIT;
    }
}

uint64_t waiter_sure_until(const struct waits *waits, const struct waiter *waiter, uint64_t time_ns)
{
    const struct gap *gap = &waits->gap;
    if (!gap->is_open || time_ns <= gap->from_ns || waiter->counted_ns >= gap->until_ns)
        return time_ns;
    return gap->from_ns > waiter->counted_ns ? gap->from_ns : waiter->counted_ns;
}

void waiter_count_open_wait(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
    waiter_count_wait(waits, waiter, waiter_sure_until(waits, waiter, time_ns), false);
}

void waiter_lose_rest_of_wait(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
    uint64_t sure_ns = waiter_sure_until(waits, waiter, time_ns);
    if (sure_ns >= time_ns)
        return;
    if (waiter_is_waiting(waiter))
        waiter_count_wait(waits, waiter, sure_ns, true);
    waits->lost_ns += time_ns - sure_ns;
    struct event event = { .kind = EVENT_LOST,
                           .time_ns = time_ns,
                           .lost = waits->lost_ns / waits->period_ns,
                           .loss_cause = LOSS_WAIT_RECORDS };
    waits->lost_ns %= waits->period_ns;
    if (event.lost)
        waits->sink.emit(waits->sink.context, &event);
}

// A sample speaks only for the running near it, and so only for that share of the preemption.
static void set_aside_unsampled(const struct waits *waits, struct waiter *waiter)
{
    uint64_t near_ns = PERIODS_NEAR_SAMPLE * waits->period_ns;
    if (waiter->ran_ns > near_ns && !waiter->shows_preemption) {
        double far_share = 1 - (double)near_ns / (double)waiter->ran_ns;
        uint64_t far_ns = (uint64_t)((double)waiter->preempted_ns * far_share);
        waiter->owed_ns[GROUP_PREEMPTED] -= far_ns;
        waiter->owed_ns[GROUP_UNSAMPLED] += far_ns;
    }
}

void waiter_repay_to_running(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
    set_aside_unsampled(waits, waiter);
    struct periods periods = { .ready = withdraw(waits, waiter, GROUP_PREEMPTED) +
                                        withdraw(waits, waiter, GROUP_UNSTARTED) };
    if (periods.ready)
        emit_wait(waits, waiter, time_ns, (struct sample_event){ .same_stack = true }, periods);
}

static enum stackless_cause why_stackless(const struct waits *waits, const struct waiter *waiter,
                                          uint64_t time_ns)
{
    if (waits->gap.until_ns && time_ns < waits->gap.until_ns + 2 * SWEEP_INTERVAL_NS)
        return STACKLESS_AFTER_LOSS;
    bool is_starved = waiter_is_ready(waiter) && time_ns > waiter->began_ns + STARVED_AT_FINISH_NS;
    return is_starved ? STACKLESS_READY : STACKLESS_BRIEF;
}

void waiter_write_off(struct waits *waits, struct waiter *waiter, uint64_t time_ns, unsigned groups)
{
    if (waiter->latest == LATEST_RUNNING)
        waiter_repay_to_running(waits, waiter, time_ns);
    struct periods periods = { 0 };
    for (unsigned group = 0; group < GROUP_COUNT; group++) {
        if (!(groups >> group & 1))
            continue;
        if (group < BLOCKED_GROUP_COUNT) {
            wait_shares_release(&waiter->shares[group], &waiter->owed_ns[group]);
            periods.blocked += withdraw(waits, waiter, group);
        } else {
            periods.ready += withdraw(waits, waiter, group);
        }
    }
    uint64_t weight = emit_wait(waits, waiter, time_ns, (struct sample_event){ 0 }, periods);
    waits->stackless_weights[why_stackless(waits, waiter, time_ns)] += weight;
    if (weight)
        waiter->latest = LATEST_OTHER;
}

void waiter_read_schedule(struct waiter *waiter)
{
    if (!proc_read_schedule(waiter->pid, waiter->tid, &waiter->schedule))
        waiter->schedule = (struct proc_schedule){ 0 };
    waiter->schedule_ns = os_now_ns();
}

void waiter_end_blocked_part(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
    if (time_ns < waiter->counted_ns)
        time_ns = waiter->counted_ns;
    waiter_count_wait(waits, waiter, time_ns, true);
    waiter->woken_group = (uint8_t)(FIRST_WOKEN_GROUP + group_of_wait(waiter, time_ns));
    waiter->state = WAIT_WOKEN;
}
