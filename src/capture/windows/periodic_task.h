// Schedules recurring work of unknown cost, so that it takes a small part of the sampler's time.
#pragma once

#include <stdbool.h>

#include "os/clock.h"

enum { CHORE_PAUSE_PER_COST = 50, CHORE_MAX_PAUSE_PER_INTERVAL = 10 };

// Zeroed, it is due.
struct chore {
    uint64_t started_ns;
    uint64_t due_ns;
};

// If it is due, the caller does the work and then calls `chore_finish`.
static inline bool chore_start(struct chore *chore, uint64_t now_ns)
{
    if (now_ns < chore->due_ns)
        return false;
    chore->started_ns = os_now_ns();
    return true;
}

// The pause has a bound, since on a busy machine work may seem slow only because we were preempted.
static inline void chore_finish(struct chore *chore, uint64_t interval_ns)
{
    uint64_t now_ns = os_now_ns();
    uint64_t pause_ns = (now_ns - chore->started_ns) * CHORE_PAUSE_PER_COST;
    if (pause_ns > interval_ns * CHORE_MAX_PAUSE_PER_INTERVAL)
        pause_ns = interval_ns * CHORE_MAX_PAUSE_PER_INTERVAL;
    chore->due_ns = now_ns + (pause_ns > interval_ns ? pause_ns : interval_ns);
}
