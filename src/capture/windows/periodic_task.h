// Schedules recurring work of unknown cost, so that it takes a small part of the sampler's time.
#pragma once

#include <stdbool.h>

#include "os/clock.h"

enum { TASK_PAUSE_PER_COST = 50, TASK_MAX_PAUSE_PER_INTERVAL = 10 };

// Zeroed, it is due.
struct periodic_task {
    uint64_t started_ns;
    uint64_t due_ns;
};

// If it is due, the caller does the work and then calls `periodic_task_finish`.
static inline bool periodic_task_start(struct periodic_task *task, uint64_t now_ns)
{
    if (now_ns < task->due_ns)
        return false;
    task->started_ns = os_now_ns();
    return true;
}

// The pause has a bound, since on a busy machine work may seem slow only because we were preempted.
static inline void periodic_task_finish(struct periodic_task *task, uint64_t interval_ns)
{
    uint64_t now_ns = os_now_ns();
    uint64_t pause_ns = (now_ns - task->started_ns) * TASK_PAUSE_PER_COST;
    if (pause_ns > interval_ns * TASK_MAX_PAUSE_PER_INTERVAL)
        pause_ns = interval_ns * TASK_MAX_PAUSE_PER_INTERVAL;
    task->due_ns = now_ns + (pause_ns > interval_ns ? pause_ns : interval_ns);
}
