// How long a source is left to sample between two looks at it. Waking costs as much as ten samples
// do, so at a low rate the turns are longer.
#pragma once

#include "capture/source.h"
#include "os/clock.h"

#define SHORTEST_TURN_NS (50 * NS_PER_MS)
#define LONGEST_TURN_NS (200 * NS_PER_MS)

static inline uint64_t source_turn_ns(const struct source_options *options)
{
    enum { SAMPLES_PER_TURN = 20 };
    if (!options->rate_hz || options->event)
        return SHORTEST_TURN_NS;
    uint64_t turn_ns = SAMPLES_PER_TURN * NS_PER_SECOND / options->rate_hz;
    if (turn_ns < SHORTEST_TURN_NS)
        return SHORTEST_TURN_NS;
    return turn_ns < LONGEST_TURN_NS ? turn_ns : LONGEST_TURN_NS;
}
