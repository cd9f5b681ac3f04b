// Simulated timers, sampling a loop that is paced at their rate.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "capture/linux/collector/tick_drift.h"
#include "os/clock.h"

enum { SEED_COUNT = 100 };

static const uint64_t rates_hz[] = { 1, 19, 49, 99, 100, 240, 250, 985, 997, 1000, 4000, 40000 };

static struct tick_drift any_drift(uint64_t period_ns, uint64_t seed)
{
    return tick_drift_choose(period_ns, seed % 2 ? SWEEP_OF_PROCESSOR_TIMER : SWEEP_OF_THREAD_TIMER,
                             seed);
}

// The percentage of samples that fall in one quarter of a loop.
static uint64_t share_of_quarter(struct tick_drift drift, uint64_t loop_ns, uint64_t tick_count)
{
    uint64_t kept = 0;
    uint64_t hits = 0;
    for (uint64_t tick = 0; tick < tick_count; tick++) {
        uint64_t weight = tick_drift_keep(&drift, 1);
        kept += weight;
        if (tick * (drift.period_ns - drift.gain_ns) % loop_ns < loop_ns / 4)
            hits += weight;
    }
    return kept ? (100 * hits + kept / 2) / kept : 0;
}

static void a_loop_at_the_rate_gets_its_share(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(rates_hz); i++) {
        uint64_t period_ns = NS_PER_SECOND / rates_hz[i];
        for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
            struct tick_drift drift = any_drift(period_ns, seed);
            assert_in_range(share_of_quarter(drift, period_ns, 700), 20, 30);
            assert_in_range(share_of_quarter(drift, period_ns / 2, 700), 20, 30);
            assert_in_range(share_of_quarter(drift, period_ns * 2, 1400), 20, 30);
        }
    }
}

static void the_timer_keeps_clear_of_round_rates(void **state)
{
    (void)state;
    for (uint64_t rate_hz = 950; rate_hz <= 1000; rate_hz++) {
        struct tick_drift drift = any_drift(NS_PER_SECOND / rate_hz, rate_hz);
        assert_in_range(share_of_quarter(drift, NS_PER_MS, 2000), 21, 29);
    }
}

static void the_kept_ticks_are_never_two_from_the_rate(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(rates_hz); i++) {
        uint64_t period_ns = NS_PER_SECOND / rates_hz[i];
        struct tick_drift drift = any_drift(period_ns, i);
        uint64_t elapsed_ns = 0;
        uint64_t kept = 0;
        for (uint64_t step = 0; step < 10000; step++) {
            uint64_t count = step % 100 ? 1 : step / 10;
            elapsed_ns += count * (period_ns - drift.gain_ns);
            kept += tick_drift_keep(&drift, count);
            assert_in_range(kept + 1, elapsed_ns / period_ns, elapsed_ns / period_ns + 3);
        }
    }
}

static void the_surplus_at_the_default_rate_is_small(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        struct tick_drift drift =
            tick_drift_choose(NS_PER_SECOND / 997, SWEEP_OF_PROCESSOR_TIMER, seed);
        assert_in_range(drift.gain_ns, 1, drift.period_ns / 50);
        drift = tick_drift_choose(NS_PER_SECOND / 997, SWEEP_OF_THREAD_TIMER, seed);
        assert_in_range(drift.gain_ns, 1, drift.period_ns / 20);
    }
}

static void a_counter_of_events_loses_no_tick(void **state)
{
    (void)state;
    assert_int_equal(tick_drift_keep(&(struct tick_drift){ 0 }, 1000), 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_at_the_rate_gets_its_share),
        cmocka_unit_test(the_timer_keeps_clear_of_round_rates),
        cmocka_unit_test(the_kept_ticks_are_never_two_from_the_rate),
        cmocka_unit_test(the_surplus_at_the_default_rate_is_small),
        cmocka_unit_test(a_counter_of_events_loses_no_tick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
