// When a virtual machine's caches are dropped, over minutes of samples that take no time here.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/time_units.h"
#include "runtimes/virtual_machine.h"

// Its program runs the same functions all the time, and new ones that it runs only once.
struct fake_machine {
    struct virtual_machine machine;
    size_t lasting_count;
    size_t new_per_second;
    uint64_t dropped_ns;
    size_t drop_count;
};

static size_t new_count_by(const struct fake_machine *fake, uint64_t time_ns)
{
    return (size_t)((time_ns - fake->dropped_ns) / NS_PER_SECOND) * fake->new_per_second;
}

static struct cache_census take_census(const struct virtual_machine *machine, uint64_t since_ns)
{
    const struct fake_machine *fake = (const struct fake_machine *)machine;
    return (struct cache_census){ fake->lasting_count, new_count_by(fake, since_ns) };
}

static void drop_caches(struct virtual_machine *machine)
{
    struct fake_machine *fake = (struct fake_machine *)machine;
    fake->dropped_ns = machine->time_ns;
    fake->drop_count++;
}

// Gives the most new functions that were held at once.
static size_t sample_for_an_hour(struct fake_machine *fake)
{
    static const struct machine_type type = { .take_census = take_census,
                                              .drop_caches = drop_caches };
    static const struct runtime runtime = { .machine_type = &type };
    struct interpreter interpreter = { &runtime };
    struct runtime_instance instance = { &interpreter, .machine = &fake->machine };
    struct script_stack stack = { 0 };
    size_t most = 0;
    fake->dropped_ns = NS_PER_SECOND;
    for (uint64_t second = 1; second <= 3600; second++) {
        size_t count = new_count_by(fake, second * NS_PER_SECOND);
        most = count > most ? count : most;
        virtual_machine_prepare(&instance, NULL, &stack, second * NS_PER_SECOND);
    }
    return most;
}

static void test_code_that_runs_once_is_held_for_under_a_minute(void **state)
{
    (void)state;
    struct fake_machine fake = { .lasting_count = 100, .new_per_second = 50 };
    assert_true(sample_for_an_hour(&fake) < 60 * fake.new_per_second);
}

static void test_a_large_program_is_seldom_read_again(void **state)
{
    (void)state;
    struct fake_machine fake = { .lasting_count = 5000, .new_per_second = 10 };
    assert_true(sample_for_an_hour(&fake) < 5 * fake.lasting_count);
    assert_int_equal(fake.drop_count, 1);
}

static void test_a_steady_program_is_read_once(void **state)
{
    (void)state;
    struct fake_machine fake = { 0 };
    sample_for_an_hour(&fake);
    assert_int_equal(fake.drop_count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_code_that_runs_once_is_held_for_under_a_minute),
        cmocka_unit_test(test_a_large_program_is_seldom_read_again),
        cmocka_unit_test(test_a_steady_program_is_read_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
