// The times of the stop-and-copy loop's ticks: one in each period, at a phase that varies.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct stop_ticks {
    uint64_t due_ns; // of the next tick
    uint64_t period_ns;
    uint64_t period_start_ns; // of the period that the next tick belongs to
    uint64_t random_state;
    uint32_t step; // within the sweep
    uint32_t step_count;
    bool is_backward;
};

// The first tick is due in about a period.
struct stop_ticks stop_ticks_start(uint64_t period_ns, uint64_t now_ns);

// Moves `due_ns` beyond `now_ns`. Missed ticks are skipped.
void stop_ticks_advance(struct stop_ticks *ticks, uint64_t now_ns);
