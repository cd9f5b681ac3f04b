// Chooses how fast a timer runs, and which of its ticks are surplus.
#include "capture/linux/collector/tick_drift.h"

#include <stdbool.h>

#include "base/map.h"
#include "os/clock.h"

// A run of a few sweeps is as good as one of random ticks. So a low rate, whose ticks cost little,
// has sweeps of few ticks.
enum { SHORT_SWEEP = 12, SHORTEST_SWEEP = 4, SWEEPS_PER_SECOND = 8 };

// With this part of a tick in a sweep, each sweep falls in the widest gaps of those before it.
#define GOLDEN_FRACTION 0.381966

// The scheduler ticks at 100, 250, 300 or 1,000 Hz, and much other work is paced at round rates.
#define ROUND_RATE_HZ 50.0
#define CLEARANCE_HZ 3.0

static uint64_t next_random(struct tick_drift *drift, uint64_t limit)
{
    return hash_u64(++drift->random) % limit;
}

static bool is_near_round_rate(uint64_t period_ns)
{
    double rate_hz = (double)NS_PER_SECOND / (double)period_ns;
    double round_hz = ROUND_RATE_HZ * (double)(uint64_t)(rate_hz / ROUND_RATE_HZ + 0.5);
    return round_hz > 0 && rate_hz > round_hz - CLEARANCE_HZ && rate_hz < round_hz + CLEARANCE_HZ;
}

static uint64_t gain_for(uint64_t period_ns, uint64_t sweep)
{
    return (uint64_t)((double)period_ns / ((double)sweep + GOLDEN_FRACTION));
}

struct tick_drift tick_drift_choose(uint64_t period_ns, enum longest_sweep longest, uint64_t seed)
{
    struct tick_drift drift = { .period_ns = period_ns, .random = hash_u64(seed) };
    uint64_t sweep = NS_PER_SECOND / period_ns / SWEEPS_PER_SECOND;
    if (sweep > longest)
        sweep = longest;
    if (sweep < SHORT_SWEEP)
        sweep = SHORT_SWEEP;
    sweep -= next_random(&drift, sweep / 4);
    while (sweep > SHORTEST_SWEEP && is_near_round_rate(period_ns - gain_for(period_ns, sweep)))
        sweep--;
    drift.gain_ns = gain_for(period_ns, sweep);
    drift.drop_at_ns = next_random(&drift, period_ns);
    return drift;
}

// Dropping at even intervals would leave out the same phase on every sweep.
uint64_t tick_drift_keep(struct tick_drift *drift, uint64_t count)
{
    drift->gained_ns += count * drift->gain_ns;
    for (; count > 0 && drift->gained_ns > drift->drop_at_ns; count--) {
        drift->drop_period_ns += drift->period_ns;
        drift->drop_at_ns = drift->drop_period_ns + next_random(drift, drift->period_ns);
    }
    return count;
}
