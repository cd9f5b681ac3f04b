// What is known of each thread's waiting. Only the files behind waits.h use this.
#pragma once

#include "capture/linux/collector/wait_shares.h"
#include "capture/linux/collector/waits.h"
#include "capture/linux/proc.h"
#include "os/clock.h"

#define SWEEP_INTERVAL_NS (500 * NS_PER_MS)
#define STARVED_AT_FINISH_NS (20 * NS_PER_MS)

enum {
    BLOCKED_GROUP_COUNT = 7, // the last is for waits over 16 ms
    GROUP_PREEMPTED = BLOCKED_GROUP_COUNT,
    GROUP_UNSTARTED,   // owed to the thread's first stack of any kind
    GROUP_LASTING,     // for a wait that goes on, and so must not draw on any group of a length
    GROUP_UNSAMPLED,   // preempted in code that gets no samples, as a user's kernel time does not
    FIRST_WOKEN_GROUP, // one for each blocked group
    GROUP_COUNT = FIRST_WOKEN_GROUP + BLOCKED_GROUP_COUNT,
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
    uint64_t woken_by_ns; // when a read first failed, as it does once a thread is ready; or 0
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

static inline struct waiter *waiter_find(const struct waits *waits, uint32_t tid)
{
    uint32_t index = waits ? map_get(&waits->by_tid, tid) : NO_INDEX;
    return index == NO_INDEX ? NULL : &waits->waiters.items[index];
}

static inline bool waiter_is_waiting(const struct waiter *waiter)
{
    return waiter->state != WAIT_NONE && waiter->state != WAIT_UNKNOWN;
}

static inline bool waiter_is_ready(const struct waiter *waiter)
{
    return waiter_is_waiting(waiter) && waiter->state != WAIT_BLOCKED;
}

void waiter_drop_stack(struct waiter *waiter);
void waiter_list_pending(struct waits *waits, struct waiter *waiter);
void waiter_set_state(struct waits *waits, struct waiter *waiter, uint64_t time_ns,
                      enum wait_state state);

// Counts the current wait up to `time_ns`, and emits what its group is owed if its stack is known.
void waiter_count_wait(struct waits *waits, struct waiter *waiter, uint64_t time_ns, bool is_over);

// How far the current wait is sure to have lasted, if no record has ended it by `time_ns`.
uint64_t waiter_sure_until(const struct waits *waits, const struct waiter *waiter,
                           uint64_t time_ns);

void waiter_count_open_wait(struct waits *waits, struct waiter *waiter, uint64_t time_ns);

// For a thread that is known to live at `time_ns`, though not what it did in the gap.
void waiter_lose_rest_of_wait(struct waits *waits, struct waiter *waiter, uint64_t time_ns);

void waiter_repay_to_running(struct waits *waits, struct waiter *waiter, uint64_t time_ns);

// Emits what is owed to the groups in the mask `groups`, for lack of a better stack.
void waiter_write_off(struct waits *waits, struct waiter *waiter, uint64_t time_ns,
                      unsigned groups);

void waiter_read_schedule(struct waiter *waiter);

// The thread stays at its stack. A wake-up can come just before the switch that it undoes.
void waiter_end_blocked_part(struct waits *waits, struct waiter *waiter, uint64_t time_ns);
