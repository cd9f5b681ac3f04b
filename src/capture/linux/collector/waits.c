// Turns context switches into waiting samples.
//
// A wait that is over before its stack can be read still has a known length. That time is owed to
// the thread's next wait of about the same length whose stack is known: a stratified sample, which
// stays fair between a thread's short and long waits. Time spent preempted is likewise owed to a
// preemption whose stack is known, or where switches bring none, to the next running sample, as far
// as that stands for the running around it. What stays owed for long is emitted with no stack.
// The time from a wake-up to a processor is owed in the same way, by the length of the wait before.
#include "capture/linux/collector/waits.h"

#include "capture/linux/collector/kept_snapshot.h"
#include "capture/linux/collector/wait_shares.h"
#include "capture/linux/proc.h"
#include "os/clock.h"
#include "runtimes/chain/recipe_table.h"

#define SWEEP_INTERVAL_NS (500 * NS_PER_MS)
#define SHORTEST_GROUP_NS (16 * NS_PER_US)
#define SHORTEST_RECHECK_INTERVAL_NS (50 * NS_PER_MS)
#define CPU_TIME_LAG_NS (15 * NS_PER_MS) // more than the longest scheduler tick

// A thread that is ready for less than this will soon show its stack by running.
#define STARVED_NS (100 * NS_PER_MS)
#define STARVED_AT_FINISH_NS (20 * NS_PER_MS)
#define LONGEST_WAIT_FOR_RUN_NS (10 * NS_PER_SECOND) // where its stack cannot be read before

enum {
    GROUP_GROWTH = 4,
    BLOCKED_GROUP_COUNT = 7, // the last is for waits over 16 ms
    GROUP_PREEMPTED = BLOCKED_GROUP_COUNT,
    GROUP_UNSTARTED,   // owed to the thread's first stack of any kind
    GROUP_LASTING,     // for a wait that goes on, and so must not draw on any group of a length
    GROUP_UNSAMPLED,   // preempted in code that gets no samples, as a user's kernel time does not
    FIRST_WOKEN_GROUP, // one for each blocked group
    GROUP_COUNT = FIRST_WOKEN_GROUP + BLOCKED_GROUP_COUNT,
    PERIODS_NEAR_SAMPLE = 2,
    LEAST_WEIGHT_TO_MENTION = 10,
    MAX_READ_ATTEMPTS = 3, // between two sweeps
};

// The thread's latest sample, which one with `same_stack` would repeat.
enum latest { LATEST_OTHER, LATEST_RUNNING, LATEST_THIS_WAIT };

struct waiter {
    uint32_t pid;
    uint32_t tid;
    enum wait_state state;
    enum latest latest;
    bool shows_preemption; // a switch has brought the stack at which it was preempted
    bool listed;           // in `pending`
    bool tried_as_ready;
    bool is_read_as_ready; // `stack` was
    uint8_t attempts;
    bool has_blocked_sample; // of this wait
    uint8_t woken_group;
    uint32_t overdue; // bit N: group N was already owed a period at the last sweep
    uint64_t began_ns;
    uint64_t counted_ns;           // the wait is emitted or owed up to here
    struct thread_snapshot *stack; // not yet emitted; it is this wait's if that lasts to `read_ns`
    VECTOR(uint64_t) kernel_chain; // of `stack`
    uint64_t read_ns;
    uint64_t
        woken_by_ns; // when a read first failed, as it does once a thread is ready to run; or 0
    uint64_t owed_ns[GROUP_COUNT];
    struct wait_shares shares[BLOCKED_GROUP_COUNT];
    uint64_t ran_ns;       // since the latest running sample, up to `began_ns`
    uint64_t preempted_ns; // since a running sample was last repaid
    // As read at `schedule_ns`, but with our own count of its runs since. If the kernel's count is
    // the same, we have missed none.
    struct proc_schedule schedule;
    uint64_t schedule_ns;
    struct thread_hints hints;
    uint32_t recipe_id; // of the latest stack of a wait, emitted or not; 0 if it has no chain
    uint64_t plan_id;   // the same for its stack plan
};

// A stretch of time from which records are missing.
struct gap {
    bool is_open; // threads have not been checked since its end
    bool lacks_switches;
    uint64_t from_ns;
    uint64_t until_ns;
    uint64_t next_recheck_ns;
};

struct waits {
    struct event_sink sink;
    uint64_t period_ns;
    VECTOR(struct waiter) waiters;
    struct map by_tid;
    id_list pending; // threads whose wait has no sample yet, in the order of their turns
    uint64_t next_sweep_ns;
    bool is_finishing;
    bool expects_wakeups;
    struct gap gap;
    uint64_t lost_ns; // under a period, and not yet emitted
    uint64_t total_weight;
    uint64_t stackless_weights[STACKLESS_COUNT];
    struct outside_reader reader;
    uint64_t recipe_change_count; // at the latest look
};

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

static struct waiter *find_waiter(const struct waits *waits, uint32_t tid)
{
    uint32_t index = waits ? map_get(&waits->by_tid, tid) : NO_INDEX;
    return index == NO_INDEX ? NULL : &waits->waiters.items[index];
}

static void drop_stack(struct waiter *waiter)
{
    free(waiter->stack);
    waiter->stack = NULL;
    waiter->kernel_chain.count = 0;
    waiter->is_read_as_ready = false;
}

static void list_pending(struct waits *waits, struct waiter *waiter)
{
    waiter->attempts = 0;
    if (!waiter->listed)
        waiter->listed = vector_append(&waits->pending, waiter->tid);
}

static void set_state(struct waits *waits, struct waiter *waiter, uint64_t time_ns,
                      enum wait_state state)
{
    drop_stack(waiter);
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
        list_pending(waits, waiter);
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

// Counts the current wait up to `time_ns`, and emits what its group is owed if its stack is known.
static void count_wait(struct waits *waits, struct waiter *waiter, uint64_t time_ns, bool is_over)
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
        drop_stack(waiter);
        waiter->latest = LATEST_THIS_WAIT;
    }
}

// How far the current wait is sure to have lasted, if no record has ended it by `time_ns`.
static uint64_t sure_until(const struct waits *waits, const struct waiter *waiter, uint64_t time_ns)
{
    const struct gap *gap = &waits->gap;
    if (!gap->is_open || time_ns <= gap->from_ns || waiter->counted_ns >= gap->until_ns)
        return time_ns;
    return gap->from_ns > waiter->counted_ns ? gap->from_ns : waiter->counted_ns;
}

static void count_open_wait(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
    count_wait(waits, waiter, sure_until(waits, waiter, time_ns), false);
}

static bool is_waiting(const struct waiter *waiter)
{
    return waiter->state != WAIT_NONE && waiter->state != WAIT_UNKNOWN;
}

// For a thread that is known to live at `time_ns`, though not what it did in the gap.
static void lose_rest_of_wait(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
    uint64_t sure_ns = sure_until(waits, waiter, time_ns);
    if (sure_ns >= time_ns)
        return;
    if (is_waiting(waiter))
        count_wait(waits, waiter, sure_ns, true);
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

static void repay_to_running(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
    set_aside_unsampled(waits, waiter);
    struct periods periods = { .ready = withdraw(waits, waiter, GROUP_PREEMPTED) +
                                        withdraw(waits, waiter, GROUP_UNSTARTED) };
    if (periods.ready)
        emit_wait(waits, waiter, time_ns, (struct sample_event){ .same_stack = true }, periods);
}

static bool is_ready(const struct waiter *waiter)
{
    return is_waiting(waiter) && waiter->state != WAIT_BLOCKED;
}

static enum stackless_cause why_stackless(const struct waits *waits, const struct waiter *waiter,
                                          uint64_t time_ns)
{
    if (waits->gap.until_ns && time_ns < waits->gap.until_ns + 2 * SWEEP_INTERVAL_NS)
        return STACKLESS_AFTER_LOSS;
    bool is_starved = is_ready(waiter) && time_ns > waiter->began_ns + STARVED_AT_FINISH_NS;
    return is_starved ? STACKLESS_READY : STACKLESS_BRIEF;
}

// Emits what is owed to the groups in the mask `groups`, for lack of a better stack.
static void write_off(struct waits *waits, struct waiter *waiter, uint64_t time_ns, unsigned groups)
{
    if (waiter->latest == LATEST_RUNNING)
        repay_to_running(waits, waiter, time_ns);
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

static void read_schedule(struct waiter *waiter)
{
    if (!proc_read_schedule(waiter->pid, waiter->tid, &waiter->schedule))
        waiter->schedule = (struct proc_schedule){ 0 };
    waiter->schedule_ns = os_now_ns();
}

void waits_add_thread(struct waits *waits, uint64_t time_ns, uint32_t pid, uint32_t tid,
                      enum wait_state state)
{
    if (!waits || find_waiter(waits, tid))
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
        read_schedule(waiter);
    set_state(waits, waiter, time_ns, state);
}

void waits_end_thread(struct waits *waits, uint64_t time_ns, uint32_t tid)
{
    struct waiter *waiter = find_waiter(waits, tid);
    if (!waiter)
        return;
    if (is_waiting(waiter))
        count_wait(waits, waiter, sure_until(waits, waiter, time_ns), true);
    write_off(waits, waiter, time_ns, UINT32_MAX);
    drop_stack(waiter);
    vector_fini(&waiter->kernel_chain);
    *waiter = waits->waiters.items[--waits->waiters.count];
    map_put(&waits->by_tid, waiter->tid, (uint32_t)(waiter - waits->waiters.items));
    map_remove(&waits->by_tid, tid);
}

void waits_switch_out(struct waits *waits, uint64_t time_ns, uint32_t tid, bool preempted,
                      const struct thread_snapshot *snapshot)
{
    struct waiter *waiter = find_waiter(waits, tid);
    if (!waiter)
        return;
    if (is_waiting(waiter))
        lose_rest_of_wait(waits, waiter, time_ns);
    set_state(waits, waiter, time_ns, preempted ? WAIT_PREEMPTED : WAIT_BLOCKED);
    if (snapshot) {
        waiter->stack = kept_snapshot_new(snapshot);
        waiter->read_ns = time_ns;
        waiter->recipe_id = snapshot->chain.end == CHAIN_MISSING ? 0 : snapshot->chain.recipe_id;
        waiter->plan_id = snapshot->plan_id;
        waits_note_thread_pointer(waits, tid, snapshot->thread_pointer);
        waiter->shows_preemption |= preempted;
        list_pending(waits, waiter);
    }
}

void waits_add_kernel_chain(struct waits *waits, uint32_t tid, const uint64_t *chain, size_t depth)
{
    struct waiter *waiter = depth ? find_waiter(waits, tid) : NULL;
    if (!waiter || !waiter->stack || !vector_reserve(&waiter->kernel_chain, depth))
        return;
    memcpy(waiter->kernel_chain.items, chain, depth * sizeof *chain);
    waiter->kernel_chain.count = depth;
}

// The thread stays at its stack. A wake-up can come just before the switch that it undoes.
static void end_blocked_part(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
    if (time_ns < waiter->counted_ns)
        time_ns = waiter->counted_ns;
    count_wait(waits, waiter, time_ns, true);
    waiter->woken_group = (uint8_t)(FIRST_WOKEN_GROUP + group_of_wait(waiter, time_ns));
    waiter->state = WAIT_WOKEN;
}

bool waits_wake(struct waits *waits, uint64_t time_ns, uint32_t tid, struct ended_wait *ended)
{
    struct waiter *waiter = find_waiter(waits, tid);
    if (!waiter || waiter->state != WAIT_BLOCKED || sure_until(waits, waiter, time_ns) < time_ns)
        return false;
    end_blocked_part(waits, waiter, time_ns);
    *ended = (struct ended_wait){ waiter->pid, tid, waiter->began_ns, WAKER_UNKNOWN };
    return waiter->has_blocked_sample;
}

void waits_switch_in(struct waits *waits, uint64_t time_ns, uint32_t tid)
{
    struct waiter *waiter = find_waiter(waits, tid);
    if (waiter && time_ns > waiter->schedule_ns)
        waiter->schedule.runs++;
    if (!waiter || waiter->state == WAIT_NONE)
        return;
    if (waits->gap.lacks_switches && sure_until(waits, waiter, time_ns) < time_ns)
        lose_rest_of_wait(waits, waiter, time_ns);
    else
        count_wait(waits, waiter, time_ns, true);
    set_state(waits, waiter, time_ns, WAIT_NONE);
}

void waits_note_sample(struct waits *waits, uint64_t time_ns, uint32_t tid)
{
    struct waiter *waiter = find_waiter(waits, tid);
    if (!waiter)
        return;
    if (is_waiting(waiter)) {
        drop_stack(waiter);
        waiter->latest = LATEST_OTHER; // so that nothing is emitted under the sample's stack
        lose_rest_of_wait(waits, waiter, time_ns);
    }
    set_state(waits, waiter, time_ns, WAIT_NONE);
    waiter->latest = LATEST_RUNNING;
    if (!waiter->shows_preemption)
        repay_to_running(waits, waiter, time_ns);
    waiter->ran_ns = 0;
}

void waits_note_stop(struct waits *waits, uint32_t tid)
{
    struct waiter *waiter = find_waiter(waits, tid);
    if (!waiter || waiter->state != WAIT_BLOCKED)
        return;
    drop_stack(waiter);
    waiter->state = WAIT_PREEMPTED;
}

void waits_note_stopped_sample(struct waits *waits, uint64_t time_ns, uint32_t tid)
{
    struct waiter *waiter = find_waiter(waits, tid);
    if (!waiter)
        return;
    drop_stack(waiter);
    waiter->latest = LATEST_RUNNING;
    waiter->ran_ns = 0;
    repay_to_running(waits, waiter, time_ns);
}

void waits_note_thread_pointer(struct waits *waits, uint32_t tid, uint64_t thread_pointer)
{
    struct waiter *waiter = thread_pointer ? find_waiter(waits, tid) : NULL;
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

// Finds out whether the thread's state held through the gap, and if not, what it is now.
static void recheck(struct waits *waits, struct waiter *waiter, uint64_t time_ns)
{
    uint64_t known_runs = waiter->schedule.runs;
    read_schedule(waiter);
    if (is_waiting(waiter) && known_runs && waiter->schedule.runs == known_runs)
        return;
    struct proc_stat stat;
    if (!proc_read_stat(waiter->pid, waiter->tid, &stat) || stat.exiting) {
        if (is_waiting(waiter))
            count_wait(waits, waiter, sure_until(waits, waiter, time_ns), true);
        set_state(waits, waiter, time_ns, WAIT_NONE);
    } else if (waits->gap.lacks_switches && sure_until(waits, waiter, time_ns) < time_ns) {
        if (is_waiting(waiter) || stat.state != 'R')
            lose_rest_of_wait(waits, waiter, time_ns);
        set_state(waits, waiter, time_ns, stat.state == 'R' ? WAIT_UNKNOWN : WAIT_BLOCKED);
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
    if (is_waiting(waiter) && !may_yet_get_stack(waiter, time_ns))
        count_open_wait(waits, waiter, time_ns);
    if (waiter->latest == LATEST_THIS_WAIT)
        return;
    write_off(waits, waiter, time_ns, waiter->overdue);
    for (unsigned group = 0; group < GROUP_COUNT; group++) {
        if (waiter->owed_ns[group] >= waits->period_ns)
            waiter->overdue |= 1U << group;
    }
    if (is_waiting(waiter))
        list_pending(waits, waiter);
}

// If the thread has run meanwhile, its wait ends before `read_ns`, and the copy is not used.
static void keep_copied_stack(struct waiter *waiter, const struct thread_snapshot *snapshot)
{
    drop_stack(waiter);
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
            end_blocked_part(waits, waiter, latest_wakeup_ns(waits, waiter, waiter->read_ns));
        count_open_wait(waits, waiter, time_ns);
        return waiter->stack != NULL;
    }
    if (waiter->state == WAIT_UNKNOWN) {
        if (time_ns < waiter->schedule_ns + CPU_TIME_LAG_NS)
            return true;
        if (has_not_run(waiter))
            waiter->state = WAIT_PREEMPTED;
    }
    if (!is_waiting(waiter) || waiter->latest == LATEST_THIS_WAIT)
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
            list_pending(waits, &waits->waiters.items[i]);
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
        struct waiter *waiter = find_waiter(waits, waits->pending.items[i]);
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

void waits_emit_open(struct waits *waits, uint64_t time_ns)
{
    for (size_t i = 0; waits && i < waits->waiters.count; i++) {
        struct waiter *waiter = &waits->waiters.items[i];
        if (is_waiting(waiter) && waiter->latest == LATEST_THIS_WAIT)
            count_open_wait(waits, waiter, time_ns);
    }
}

void waits_prepare_finish(struct waits *waits)
{
    if (!waits)
        return;
    waits->is_finishing = true;
    for (size_t i = 0; i < waits->waiters.count; i++) {
        if (is_ready(&waits->waiters.items[i]))
            list_pending(waits, &waits->waiters.items[i]);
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
