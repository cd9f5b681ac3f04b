// The two ways to know how long a thread has been ready.
#include "capture/stop_loop/ready_time.h"

static uint64_t excess(uint64_t value, uint64_t base)
{
    return value > base ? value - base : 0;
}

// The system adds a wait only once it is over.
static uint64_t read_exact_clock(struct ready_time *time, const struct thread_status *status,
                                 uint64_t now_ns)
{
    if (status->state != THREAD_RUNNING || time->latest.state != THREAD_RUNNING ||
        status->cpu_ns != time->latest.cpu_ns || status->runs != time->latest.runs)
        time->ran_ns = now_ns;
    return excess(status->ready_ns, time->first.ready_ns) + excess(now_ns, time->ran_ns);
}

// A look stands for the time since the last one. But an idle thread is looked at rarely, so one
// that has just woken gets only a period.
static uint64_t estimate_from_states(struct ready_time *time, const struct thread_status *status,
                                     uint64_t period_ns, uint64_t now_ns)
{
    uint64_t passed_ns = excess(now_ns, time->looked_ns);
    if (time->latest.state != THREAD_RUNNING && passed_ns > period_ns)
        passed_ns = period_ns;
    if (status->state == THREAD_RUNNING)
        time->runnable_ns += passed_ns;
    return excess(time->runnable_ns, excess(status->cpu_ns, time->first.cpu_ns));
}

uint64_t ready_time_update(struct ready_time *time, const struct stop_loop_options *options,
                           const struct thread_status *status, uint64_t now_ns)
{
    if (!time->looked_ns)
        *time = (struct ready_time){ now_ns, now_ns, *status, *status };
    uint64_t total_ns = options->ready_clock == READY_CLOCK_EXACT
                            ? read_exact_clock(time, status, now_ns)
                            : estimate_from_states(time, status, options->period_ns, now_ns);
    time->looked_ns = now_ns;
    time->latest = *status;
    return total_ns;
}
