// A limit on optional work, which a target could otherwise cause without end: a token bucket.
// Zeroed, it is full.
#pragma once

#include <stdbool.h>

#include "os/clock.h"

enum { ALLOWANCE_REFILL_SECONDS = 16 };

struct allowance {
    uint64_t full_ns; // when all that has been spent will have been made up for
};

static inline bool allowance_is_left(const struct allowance *allowance)
{
    return allowance->full_ns < os_now_ns() + ALLOWANCE_REFILL_SECONDS * NS_PER_SECOND;
}

static inline void allowance_spend(struct allowance *allowance, uint64_t size, uint64_t capacity)
{
    uint64_t now_ns = os_now_ns();
    if (allowance->full_ns < now_ns)
        allowance->full_ns = now_ns;
    allowance->full_ns +=
        (uint64_t)((double)size / (double)capacity * ALLOWANCE_REFILL_SECONDS * NS_PER_SECOND);
}
