// Adds up the time that one thread has been ready for a processor, from looks at it.
#pragma once

#include "capture/stop_loop/stop_loop.h"

// It starts zeroed.
struct ready_time {
    uint64_t looked_ns;
    uint64_t ran_ns; // when it was last seen to have run
    struct thread_status first;
    struct thread_status latest;
    uint64_t runnable_ns;
};

// Takes in a look, and gives the total since the first. That is an estimate, and may go back.
uint64_t ready_time_update(struct ready_time *time, const struct stop_loop_options *options,
                           const struct thread_status *status, uint64_t now_ns);
