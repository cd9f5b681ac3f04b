// Ticks at a fixed phase would always find a loop of the same period in one place. So the phase
// sweeps across the period and back, each time in a random number of steps.
//
// An independent random phase for each tick would not do: a late phase would follow a longer gap on
// average, and so get a heavier sample. In a sweep the gaps are the same at every phase.
#include "capture/stop_loop/ticks.h"

#include "base/map.h"

// Shorter sweeps make the gaps differ more from the period; longer ones suit short recordings less.
enum { MIN_STEPS = 16, MAX_STEPS = 48 };

static uint64_t random_below(struct stop_ticks *ticks, uint64_t limit)
{
    return hash_u64(++ticks->random_state) % limit;
}

static void begin_sweep(struct stop_ticks *ticks)
{
    ticks->step = 0;
    ticks->step_count = MIN_STEPS + (uint32_t)random_below(ticks, MAX_STEPS - MIN_STEPS + 1);
}

static void place_tick(struct stop_ticks *ticks)
{
    uint64_t part = ticks->is_backward ? ticks->step_count - 1 - ticks->step : ticks->step;
    uint64_t phase_ns =
        (part * ticks->period_ns + random_below(ticks, ticks->period_ns)) / ticks->step_count;
    ticks->due_ns = ticks->period_start_ns + phase_ns;
}

struct stop_ticks stop_ticks_start(uint64_t period_ns, uint64_t now_ns)
{
    struct stop_ticks ticks = {
        .period_ns = period_ns,
        .period_start_ns = now_ns + period_ns,
        .random_state = hash_u64(now_ns),
    };
    begin_sweep(&ticks);
    place_tick(&ticks);
    return ticks;
}

void stop_ticks_advance(struct stop_ticks *ticks, uint64_t now_ns)
{
    if (++ticks->step == ticks->step_count) {
        ticks->is_backward = !ticks->is_backward;
        begin_sweep(ticks);
    }
    ticks->period_start_ns += ticks->period_ns;
    place_tick(ticks);
    if (ticks->due_ns > now_ns)
        return;
    uint64_t missed_ns = ((now_ns - ticks->due_ns) / ticks->period_ns + 1) * ticks->period_ns;
    ticks->period_start_ns += missed_ns;
    ticks->due_ns += missed_ns;
}
