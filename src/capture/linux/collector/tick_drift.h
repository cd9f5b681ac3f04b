// Keeps a timer's ticks out of step with work that is paced at the sampling rate, or at a multiple
// or a part of it.
//
// The kernel's timer has a fixed period, and nothing can change that of an inherited event. So the
// timer runs a little fast, by a random amount, and its phase sweeps the whole period several times
// a second. The surplus ticks are dropped at random, which leaves the mean rate and the weights as
// they were asked for.
#pragma once

#include <stdint.h>

// Zeroed, it drops nothing.
struct tick_drift {
    uint64_t period_ns;
    uint64_t gain_ns; // by how much the timer's period is shorter
    uint64_t random;
    // One tick is dropped for each period that the timer gains, at a random point of that period.
    uint64_t gained_ns;
    uint64_t drop_period_ns; // the start of the period in which the next drop is due
    uint64_t drop_at_ns;
};

// The most ticks that one sweep takes, of which one is surplus. A thread's timer stops while the
// thread waits, which moves its phase, so it needs sweeps short enough to fit between preemptions.
enum longest_sweep { SWEEP_OF_PROCESSOR_TIMER = 80, SWEEP_OF_THREAD_TIMER = 28 };

struct tick_drift tick_drift_choose(uint64_t period_ns, enum longest_sweep longest, uint64_t seed);

// How many of the timer's next `count` ticks are to be kept.
uint64_t tick_drift_keep(struct tick_drift *drift, uint64_t count);
