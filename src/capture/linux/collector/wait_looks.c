// Looks at waiting threads from outside: for the stacks that their switches did not bring, and for
// their states after records have been lost.
#include "capture/linux/collector/kept_snapshot.h"
#include "capture/linux/collector/waiter.h"
#include "runtimes/chain/recipe_table.h"

#define SHORTEST_RECHECK_INTERVAL_NS (50 * NS_PER_MS)
#define CPU_TIME_LAG_NS (15 * NS_PER_MS) // more than the longest scheduler tick

// A thread that is ready for less than this will soon show its stack by running.
#define STARVED_NS (100 * NS_PER_MS)
#define LONGEST_WAIT_FOR_RUN_NS (10 * NS_PER_SECOND) // where its stack cannot be read before

enum { MAX_READ_ATTEMPTS = 3 }; // between two sweeps

// Finds out whether the thread's state held through the gap, and if not, what it is now.
static void recheck(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
    uint64_t known_runs = waiter->schedule.runs;
    waiter_read_schedule(waiter);
    if (waiter_is_waiting(waiter) && known_runs && waiter->schedule.runs == known_runs)
        return;
    struct proc_stat stat;
    if (!proc_read_stat(waiter->pid, waiter->tid, &stat) || stat.exiting) {
        if (waiter_is_waiting(waiter))
            waiter_count_wait(waits, waiter, waiter_sure_until(waits, waiter, time_ns), true);
        waiter_set_state(waits, waiter, time_ns, WAIT_NONE);
    } else if (waits->gap.lacks_switches && waiter_sure_until(waits, waiter, time_ns) < time_ns) {
        if (waiter_is_waiting(waiter) || stat.state != 'R')
            waiter_lose_rest_of_wait(waits, waiter, time_ns);
        waiter_set_state(waits, waiter, time_ns, stat.state == 'R' ? WAIT_UNKNOWN : WAIT_BLOCKED);
    }
}

// It waits for the gap's end, but not for ever, since losses may go on.
static void recheck_after_gap(struct waits *waits, uint64_t time_ns)
{
    struct gap *gap = &waits->gap;
    bool is_due = waits->is_finishing || time_ns >= waits->next_sweep_ns ||
                  (time_ns >= gap->until_ns && time_ns >= gap->next_recheck_ns);
    if (!gap->is_open || time_ns <= gap->from_ns || !is_due)
        return;
    for (size_t i = 0; i < waits->waiters.count; i++)
        recheck(waits, &waits->waiters.items[i], time_ns);
    gap->next_recheck_ns = time_ns + SHORTEST_RECHECK_INTERVAL_NS;
    gap->from_ns = time_ns;
    gap->is_open = time_ns < gap->until_ns;
    gap->lacks_switches &= gap->is_open;
}

// Time that is counted before its wait has a stack goes to other waits, or gets no stack at all.
static bool may_yet_get_stack(const struct waiter *waiter, uint64_t time_ns)
{
    if (waiter->latest == LATEST_THIS_WAIT)
        return false;
    if (waiter->state == WAIT_BLOCKED)
        return waiter->listed || time_ns < waiter->counted_ns + SWEEP_INTERVAL_NS;
    return waiter->latest != LATEST_RUNNING &&
           time_ns < waiter->counted_ns + LONGEST_WAIT_FOR_RUN_NS;
}

// Whether a blocked thread's stack was copied before its process had its present recipe or plan.
static bool predates_recipe(const struct waits *waits, const struct waiter *waiter)
{
    if (waiter->state != WAIT_BLOCKED || (!waiter->stack && waiter->latest != LATEST_THIS_WAIT))
        return false;
    const struct stack_plan *plan = recipe_table_find_plan(waits->sink.recipes, waiter->pid);
    if (plan && plan->id != waiter->plan_id)
        return true;
    const struct process_recipe *recipe = outside_reader_recipe(&waits->reader, waiter->pid);
    return recipe && recipe->id != waiter->recipe_id;
}

static void sweep(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
    if (waiter_is_waiting(waiter) && !may_yet_get_stack(waiter, time_ns))
        waiter_count_open_wait(waits, waiter, time_ns);
    if (waiter->latest == LATEST_THIS_WAIT)
        return;
    waiter_write_off(waits, waiter, time_ns, waiter->overdue);
    for (unsigned group = 0; group < GROUP_COUNT; group++) {
        if (waiter->owed_ns[group] >= waits->period_ns)
            waiter->overdue |= 1U << group;
    }
    if (waiter_is_waiting(waiter))
        waiter_list_pending(waits, waiter);
}

// If the thread has run meanwhile, its wait ends before `read_ns`, and the copy is not used.
static void keep_copied_stack(struct waiter *waiter, const struct thread_snapshot *snapshot)
{
    waiter_drop_stack(waiter);
    if (waiter->latest == LATEST_THIS_WAIT)
        waiter->latest = LATEST_OTHER;
    waiter->recipe_id = snapshot->chain.recipe_id;
    waiter->plan_id = snapshot->plan_id;
    waiter->read_ns = os_now_ns();
    waiter->stack = kept_snapshot_new(snapshot);
}

static void read_blocked_stack(struct waits *waits, struct waiter *waiter)
{
    waiter->attempts++;
    uint64_t began_ns = os_now_ns();
    const struct thread_snapshot *snapshot =
        outside_read_blocked(&waits->reader, waiter->pid, waiter->tid, &waiter->hints);
    if (snapshot) {
        waiter->woken_by_ns = 0;
        keep_copied_stack(waiter, snapshot);
    } else if (!waiter->woken_by_ns) {
        waiter->woken_by_ns = began_ns;
    }
}

// For a thread that blocked, and has been found ready: the latest that it can have been woken.
static uint64_t latest_wakeup_ns(const struct waits *waits, const struct waiter *waiter,
                                 uint64_t time_ns)
{
    uint64_t bound_ns =
        waits->expects_wakeups ? waiter->began_ns + waits->period_ns : waiter->woken_by_ns;
    return bound_ns && bound_ns < time_ns ? bound_ns : time_ns;
}

static void read_ready_stack(struct waits *waits, struct waiter *waiter)
{
    waiter->tried_as_ready = true;
    const struct thread_snapshot *snapshot =
        outside_read_ready(&waits->reader, waiter->pid, waiter->tid, &waiter->hints);
    if (snapshot)
        keep_copied_stack(waiter, snapshot);
    waiter->is_read_as_ready = snapshot;
}

// /proc says the same of a thread that is running and of one that is ready. The second gains no
// CPU time, and it brings no switch for as long as it stays so.
static bool has_not_run(const struct waiter *waiter)
{
    struct proc_schedule now;
    return proc_read_schedule(waiter->pid, waiter->tid, &now) && now.runs &&
           now.runs == waiter->schedule.runs && now.cpu_ns == waiter->schedule.cpu_ns;
}

static bool look_at_ready(struct waits *waits, struct waiter *waiter, uint64_t time_ns,
                          uint64_t deadline_ns)
{
    bool has_other_stack = waiter->state == WAIT_UNSTARTED ||
                           (waiter->state == WAIT_PREEMPTED && waiter->latest == LATEST_RUNNING);
    if (has_other_stack || waiter->tried_as_ready)
        return false;
    uint64_t starved_ns = waits->is_finishing ? STARVED_AT_FINISH_NS : STARVED_NS;
    if (time_ns >= waiter->began_ns + starved_ns && os_now_ns() < deadline_ns)
        read_ready_stack(waits, waiter);
    return true;
}

// False once the thread needs no further look.
static bool look_at(struct waits *waits, struct waiter *waiter, uint64_t time_ns,
                    uint64_t deadline_ns)
{
    if (predates_recipe(waits, waiter) && waiter->attempts < MAX_READ_ATTEMPTS) {
        if (os_now_ns() < deadline_ns)
            read_blocked_stack(waits, waiter);
        return true;
    }
    if (waiter->stack) {
        if (waiter->is_read_as_ready && waiter->state == WAIT_BLOCKED && waiter->read_ns <= time_ns)
            waiter_end_blocked_part(waits, waiter,
                                    latest_wakeup_ns(waits, waiter, waiter->read_ns));
        waiter_count_open_wait(waits, waiter, time_ns);
        return waiter->stack != NULL;
    }
    if (waiter->state == WAIT_UNKNOWN) {
        if (time_ns < waiter->schedule_ns + CPU_TIME_LAG_NS)
            return true;
        if (has_not_run(waiter))
            waiter->state = WAIT_PREEMPTED;
    }
    if (!waiter_is_waiting(waiter) || waiter->latest == LATEST_THIS_WAIT)
        return false;
    if (waiter->state != WAIT_BLOCKED || waiter->attempts >= MAX_READ_ATTEMPTS)
        return look_at_ready(waits, waiter, time_ns, deadline_ns);
    // A younger wait could end with no word of its waker.
    bool is_too_young = waits->expects_wakeups && time_ns < waiter->began_ns + waits->period_ns &&
                        !waits->is_finishing;
    if (!is_too_young && os_now_ns() < deadline_ns)
        read_blocked_stack(waits, waiter);
    return true;
}

static void list_outdated(struct waits *waits)
{
    const struct recipe_table *recipes = waits->sink.recipes;
    if (!recipes || recipes->change_count == waits->recipe_change_count)
        return;
    waits->recipe_change_count = recipes->change_count;
    for (size_t i = 0; i < waits->waiters.count; i++) {
        if (predates_recipe(waits, &waits->waiters.items[i]))
            waiter_list_pending(waits, &waits->waiters.items[i]);
    }
}

static void reverse(uint32_t *ids, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        uint32_t id = ids[i];
        ids[i] = ids[count - 1 - i];
        ids[count - 1 - i] = id;
    }
}

static void move_to_end(id_list *ids, size_t count)
{
    reverse(ids->items, count);
    reverse(ids->items + count, ids->count - count);
    reverse(ids->items, ids->count);
}

void waits_look(struct waits *waits, uint64_t time_ns, uint64_t budget_ns)
{
    if (!waits)
        return;
    recheck_after_gap(waits, time_ns);
    list_outdated(waits);
    if (time_ns >= waits->next_sweep_ns) {
        waits->next_sweep_ns = time_ns + SWEEP_INTERVAL_NS;
        for (size_t i = 0; i < waits->waiters.count; i++)
            sweep(waits, &waits->waiters.items[i], time_ns);
    }
    uint64_t deadline_ns = os_now_ns() + budget_ns;
    size_t kept = 0;
    size_t served_count = 0; // of those kept
    for (size_t i = 0; i < waits->pending.count; i++) {
        struct waiter *waiter = waiter_find(waits, waits->pending.items[i]);
        if (!waiter)
            continue;
        uint8_t attempts = waiter->attempts;
        waiter->listed = look_at(waits, waiter, time_ns, deadline_ns);
        if (waiter->listed)
            waits->pending.items[kept++] = waiter->tid;
        if (waiter->attempts != attempts)
            served_count = kept;
    }
    waits->pending.count = kept;
    // Or a thread that blocks again and again could use up every budget, ahead of a long sleeper.
    if (served_count)
        move_to_end(&waits->pending, served_count);
}
