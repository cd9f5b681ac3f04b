// Runs the stop-and-copy loop on a made-up system, whose threads work and sleep in fixed turns.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capture/stop_loop/stop_loop.h"
#include "os/clock.h"

#define PERIOD_NS NS_PER_MS
#define START_NS (1000 * NS_PER_SECOND)
#define RUN_NS (10 * NS_PER_SECOND)

enum { PERIODS = RUN_NS / PERIOD_NS, MAX_THREADS = 301, PHASES = 8 };

// A thread's pc says what it is doing.
enum place { NO_STACK, AT_WORK, IN_SLEEP, PLACE_COUNT };

struct fake_thread {
    uint64_t work_ns;
    uint64_t sleep_ns;
    bool unreadable;
    unsigned rivals; // that share its processor while it works

    bool stopped;
    uint64_t echo_ns;
    unsigned inspections;
    unsigned stops;
    unsigned stops_in_sleep;
    unsigned copies;
    unsigned copies_early_in_lap;
    uint64_t weight_by_phase[PHASES];

    enum place last_place;
    unsigned samples;
    uint64_t running[PLACE_COUNT];
    uint64_t waiting[PLACE_COUNT];
    uint64_t by_wait_kind[WAIT_KIND_COUNT];
    uint64_t last_sample_ns;
    uint64_t longest_gap_ns;
};

struct fake_system {
    bool wall;
    bool can_peek;
    bool hides_states;
    bool stops_later;
    enum ready_clock ready_clock;
    uint64_t cpu_step_ns;
    uint64_t copy_ns;         // how long a copy takes
    uint64_t max_lateness_ns; // of a tick
    uint64_t echo_ns;         // CPU time that a stop costs the thread
    uint64_t lap_ns;          // of a loop that the threads run; 0 for none
    size_t thread_count;
    struct fake_thread threads[MAX_THREADS];

    struct stop_loop *loop;
    uint64_t now_ns;
    uint64_t waits;
};

static uint64_t fake_now(void *system)
{
    return ((struct fake_system *)system)->now_ns;
}

static uint64_t true_cpu_ns(const struct fake_system *fake, const struct fake_thread *thread)
{
    uint64_t age_ns = fake->now_ns - START_NS;
    uint64_t cycle_ns = thread->work_ns + thread->sleep_ns;
    uint64_t part_ns = age_ns % cycle_ns;
    uint64_t runnable_ns = age_ns / cycle_ns * thread->work_ns +
                           (part_ns < thread->work_ns ? part_ns : thread->work_ns);
    return runnable_ns / (thread->rivals + 1);
}

static bool is_asleep(const struct fake_system *fake, const struct fake_thread *thread)
{
    return (fake->now_ns - START_NS) % (thread->work_ns + thread->sleep_ns) >= thread->work_ns;
}

static bool fake_wait(void *system, uint64_t deadline_ns)
{
    struct fake_system *fake = system;
    for (size_t i = 0; fake->stops_later && i < fake->thread_count; i++) {
        if (fake->threads[i].stopped)
            stop_loop_collect(fake->loop, stop_loop_find(fake->loop, (uint32_t)i + 1));
    }
    if (deadline_ns > fake->now_ns)
        fake->now_ns = deadline_ns;
    fake->now_ns += hash_u64(++fake->waits) % (fake->max_lateness_ns + 1);
    return true;
}

static bool fake_inspect(void *system, struct stop_thread *entry, struct thread_status *status)
{
    struct fake_system *fake = system;
    struct fake_thread *thread = entry->handle;
    thread->inspections++;
    status->cpu_ns = true_cpu_ns(fake, thread) + thread->echo_ns;
    if (fake->cpu_step_ns)
        status->cpu_ns -= status->cpu_ns % fake->cpu_step_ns;
    status->ready_ns = true_cpu_ns(fake, thread) * thread->rivals;
    if (!fake->hides_states)
        status->state = is_asleep(fake, thread) ? THREAD_BLOCKED : THREAD_RUNNING;
    return true;
}

static enum stop_result fake_stop(void *system, struct stop_thread *entry)
{
    struct fake_system *fake = system;
    struct fake_thread *thread = entry->handle;
    assert_false(thread->stopped);
    thread->stopped = true;
    thread->stops++;
    thread->stops_in_sleep += is_asleep(fake, thread);
    return fake->stops_later ? STOP_PENDING : STOP_DONE;
}

static enum copy_result take_copy(struct fake_system *fake, struct fake_thread *thread,
                                  struct stack_copy *copy)
{
    bool asleep = is_asleep(fake, thread);
    assert_int_equal(copy->snapshot.registers.pc, 0);
    thread->copies++;
    thread->copies_early_in_lap += fake->lap_ns && fake->now_ns % fake->lap_ns < fake->lap_ns / 2;
    fake->now_ns += fake->copy_ns;
    if (thread->unreadable)
        return COPY_FAILED;
    copy->snapshot.registers.pc = asleep ? IN_SLEEP : AT_WORK;
    return asleep ? COPY_ASLEEP : COPY_DONE;
}

static enum copy_result fake_copy(void *system, struct stop_thread *entry, struct stack_copy *copy)
{
    assert_true(((struct fake_thread *)entry->handle)->stopped);
    return take_copy(system, entry->handle, copy);
}

static bool fake_peek(void *system, struct stop_thread *entry, struct stack_copy *copy)
{
    return take_copy(system, entry->handle, copy) == COPY_ASLEEP;
}

static void fake_resume(void *system, struct stop_thread *entry)
{
    struct fake_thread *thread = entry->handle;
    assert_true(thread->stopped);
    thread->stopped = false;
    thread->echo_ns += ((struct fake_system *)system)->echo_ns;
}

static void take_sample(void *context, const struct event *event)
{
    struct fake_system *fake = context;
    struct fake_thread *thread = &fake->threads[event->tid - 1];
    const struct sample_event *sample = &event->sample;
    assert_int_equal(event->kind, EVENT_SAMPLE);
    assert_false(thread->stopped);
    assert_true(sample->weight >= 1);
    assert_true(event->time_ns >= thread->last_sample_ns && event->time_ns <= fake->now_ns);
    if (sample->same_stack)
        assert_int_not_equal(thread->last_place, NO_STACK);
    else
        thread->last_place = (enum place)sample->snapshot.registers.pc;
    (sample->waiting ? thread->waiting : thread->running)[thread->last_place] += sample->weight;
    thread->by_wait_kind[sample->wait_kind] += sample->waiting ? sample->weight : 0;
    if (fake->lap_ns)
        thread->weight_by_phase[event->time_ns % fake->lap_ns * PHASES / fake->lap_ns] +=
            sample->weight;
    if (event->time_ns - thread->last_sample_ns > thread->longest_gap_ns)
        thread->longest_gap_ns = event->time_ns - thread->last_sample_ns;
    thread->last_sample_ns = event->time_ns;
    thread->samples++;
}

static struct fake_thread *add_thread(struct fake_system *fake, uint64_t work_ns, uint64_t sleep_ns)
{
    struct fake_thread *thread = &fake->threads[fake->thread_count++];
    *thread = (struct fake_thread){ work_ns, sleep_ns, .last_sample_ns = START_NS };
    return thread;
}

static void run(struct fake_system *fake)
{
    struct stop_operations operations = {
        .wait = fake_wait,
        .inspect = fake_inspect,
        .stop = fake_stop,
        .copy = fake_copy,
        .resume = fake_resume,
        .peek = fake->can_peek ? fake_peek : NULL,
    };
    fake->now_ns = START_NS;
    fake->loop = stop_loop_new(&(struct stop_loop_options){
        .operations = &operations,
        .system = fake,
        .sink = { take_sample, fake },
        .period_ns = PERIOD_NS,
        .wall = fake->wall,
        .stack_limit_bytes = 64,
        .cpu_step_ns = fake->cpu_step_ns,
        .ready_clock = fake->ready_clock,
        .now_ns = fake_now,
    });
    assert_non_null(fake->loop);
    for (uint32_t i = 0; i < fake->thread_count; i++)
        assert_non_null(stop_loop_add(fake->loop, 1, i + 1, &fake->threads[i], 0));
    while (fake->now_ns < START_NS + RUN_NS)
        stop_loop_run(fake->loop, 50 * NS_PER_MS);
    fake_wait(fake, 0);
    stop_loop_remove(fake->loop, stop_loop_find(fake->loop, 1));
    assert_null(stop_loop_find(fake->loop, 1));
    assert_int_equal(stop_loop_count(fake->loop), fake->thread_count - 1);
    stop_loop_flush(fake->loop);
    stop_loop_free(fake->loop);
    for (size_t i = 0; i < fake->thread_count; i++)
        assert_false(fake->threads[i].stopped);
}

static void assert_near(uint64_t value, uint64_t wanted, uint64_t tolerance)
{
    assert_in_range(value, wanted > tolerance ? wanted - tolerance : 0, wanted + tolerance);
}

static void assert_work_is_charged(const struct fake_system *fake, const struct fake_thread *thread,
                                   uint64_t tolerance)
{
    assert_near(thread->running[AT_WORK], true_cpu_ns(fake, thread) / PERIOD_NS, tolerance);
    assert_int_equal(thread->running[IN_SLEEP], 0);
}

static void assert_life_is_charged(const struct fake_system *fake, const struct fake_thread *thread)
{
    uint64_t sum = 0;
    for (int place = 0; place < PLACE_COUNT; place++)
        sum += thread->running[place] + thread->waiting[place];
    assert_near(sum, (fake->now_ns - START_NS) / PERIOD_NS, 1);
    assert_true(thread->longest_gap_ns <= NS_PER_SECOND);
}

static void deadlines_do_not_drift(void **state)
{
    struct fake_system *fake = *state;
    fake->copy_ns = 50 * NS_PER_US;
    fake->max_lateness_ns = 200 * NS_PER_US;
    struct fake_thread *busy = add_thread(fake, RUN_NS, 0);
    run(fake);
    assert_near(busy->inspections, PERIODS, 60);
    assert_work_is_charged(fake, busy, 1);
}

static void ticks_do_not_keep_step_with_a_loop(void **state)
{
    const uint64_t laps_ns[] = { PERIOD_NS, PERIOD_NS / 2, 2 * PERIOD_NS, 3 * PERIOD_NS };
    struct fake_system *fake = *state;
    for (size_t i = 0; i < sizeof laps_ns / sizeof *laps_ns; i++) {
        *fake = (struct fake_system){ .lap_ns = laps_ns[i] };
        struct fake_thread *looping = add_thread(fake, RUN_NS, 0);
        run(fake);
        assert_near(looping->inspections, PERIODS, 1);
        assert_work_is_charged(fake, looping, 2);
        for (size_t phase = 0; phase < PHASES; phase++)
            assert_near(looping->weight_by_phase[phase], PERIODS / PHASES, PERIODS / 50);
    }
}

static void late_ticks_weigh_more(void **state)
{
    struct fake_system *fake = *state;
    fake->max_lateness_ns = 20 * NS_PER_MS;
    struct fake_thread *busy = add_thread(fake, RUN_NS, 0);
    run(fake);
    assert_true(busy->samples < PERIODS / 5);
    assert_work_is_charged(fake, busy, 20);
}

static void short_bursts_keep_their_time(void **state)
{
    struct fake_system *fake = *state;
    fake->stops_later = true;
    struct fake_thread *bursts = add_thread(fake, 310 * NS_PER_US, 4100 * NS_PER_US);
    run(fake);
    assert_work_is_charged(fake, bursts, 5);
    assert_int_equal(bursts->stops_in_sleep, 0);
    assert_int_equal(bursts->waiting[IN_SLEEP] + bursts->waiting[AT_WORK], 0);
}

static void sleepers_are_left_alone(void **state)
{
    struct fake_system *fake = *state;
    struct fake_thread *late = add_thread(fake, 2 * NS_PER_SECOND, 3 * NS_PER_SECOND);
    while (fake->thread_count < MAX_THREADS)
        add_thread(fake, 0, RUN_NS);
    run(fake);
    assert_work_is_charged(fake, late, 60); // its third turn begins as the run ends
    for (size_t i = 1; i < MAX_THREADS; i++) {
        assert_int_equal(fake->threads[i].stops + fake->threads[i].samples, 0);
        assert_in_range(fake->threads[i].inspections, 40, PERIODS / 20);
    }
}

static void slow_copies_lower_the_rate(void **state)
{
    struct fake_system *fake = *state;
    fake->copy_ns = 700 * NS_PER_US;
    struct fake_thread *deep = add_thread(fake, RUN_NS, 0);
    run(fake);
    assert_in_range(deep->copies * fake->copy_ns, RUN_NS / 20, RUN_NS * 101 / 1000);
    assert_work_is_charged(fake, deep, 10);
}

static void slow_copies_do_not_keep_step_with_a_loop(void **state)
{
    struct fake_system *fake = *state;
    fake->copy_ns = 700 * NS_PER_US;
    fake->lap_ns = 10 * fake->copy_ns; // a copy and its rest
    struct fake_thread *looping = add_thread(fake, RUN_NS, 0);
    run(fake);
    assert_near(looping->copies_early_in_lap, looping->copies / 2, looping->copies / 10);
}

static void coarse_clock_keeps_the_rate(void **state)
{
    struct fake_system *fake = *state;
    fake->hides_states = true;
    fake->cpu_step_ns = 10 * NS_PER_MS;
    struct fake_thread *busy = add_thread(fake, RUN_NS, 0);
    struct fake_thread *turns = add_thread(fake, 33 * NS_PER_MS, 70 * NS_PER_MS);
    struct fake_thread *sleeper = add_thread(fake, 0, RUN_NS);
    run(fake);
    assert_near(busy->samples, PERIODS, PERIODS / 50);
    assert_work_is_charged(fake, busy, 10);
    assert_work_is_charged(fake, turns, 10);
    assert_int_equal(sleeper->samples, 0);
    assert_in_range(sleeper->stops, 0, 1);
}

static void check_wall(struct fake_system *fake, uint64_t tolerance)
{
    fake->wall = true;
    struct fake_thread *turns = add_thread(fake, 7100 * NS_PER_US, 23 * NS_PER_MS);
    struct fake_thread *busy = add_thread(fake, RUN_NS, 0);
    struct fake_thread *sleeper = add_thread(fake, 0, RUN_NS);
    run(fake);
    for (size_t i = 0; i < fake->thread_count; i++) {
        assert_life_is_charged(fake, &fake->threads[i]);
        assert_int_equal(fake->threads[i].waiting[NO_STACK], 0);
    }
    assert_work_is_charged(fake, busy, tolerance);
    assert_work_is_charged(fake, turns, tolerance);
    assert_near(turns->waiting[AT_WORK], 0, 10 * tolerance);
    assert_near(sleeper->waiting[IN_SLEEP], PERIODS, tolerance + 50);
    assert_in_range(sleeper->samples, 10, fake->cpu_step_ns ? 1000 : 50);
}

static void wall_peeks_once_at_a_sleeper(void **state)
{
    struct fake_system *fake = *state;
    fake->can_peek = true;
    check_wall(fake, 2);
    assert_int_equal(fake->threads[2].copies, 1);
    assert_int_equal(fake->threads[0].stops_in_sleep + fake->threads[2].stops, 0);
}

static void wall_adds_up_on_a_busy_machine(void **state)
{
    struct fake_system *fake = *state;
    fake->can_peek = true;
    fake->max_lateness_ns = 15 * NS_PER_MS;
    check_wall(fake, 40);
}

static void wall_ignores_the_echo_of_its_stops(void **state)
{
    struct fake_system *fake = *state;
    fake->echo_ns = 300;
    check_wall(fake, 5);
    assert_in_range(fake->threads[2].stops, 1, 12);
}

static void wall_works_with_a_coarse_clock(void **state)
{
    struct fake_system *fake = *state;
    fake->hides_states = true;
    fake->cpu_step_ns = 10 * NS_PER_MS;
    check_wall(fake, 30);
}

static void unreadable_threads_resume_and_count(void **state)
{
    struct fake_system *fake = *state;
    fake->wall = true;
    struct fake_thread *hidden = add_thread(fake, RUN_NS, 0);
    hidden->unreadable = true;
    run(fake);
    assert_life_is_charged(fake, hidden);
    assert_near(hidden->running[NO_STACK], PERIODS, 20);
}

static int new_system(void **state)
{
    *state = calloc(1, sizeof(struct fake_system));
    return *state == NULL;
}

static int free_system(void **state)
{
    free(*state);
    return 0;
}

static void assert_ready_is_told(struct fake_system *fake, enum ready_clock clock)
{
    fake->wall = fake->can_peek = true;
    fake->ready_clock = clock;
    struct fake_thread *crowded = add_thread(fake, 40 * NS_PER_MS, 60 * NS_PER_MS);
    struct fake_thread *alone = add_thread(fake, 700 * NS_PER_US, 600 * NS_PER_US);
    crowded->rivals = 3;
    run(fake);
    assert_life_is_charged(fake, crowded);
    assert_near(crowded->by_wait_kind[WAITING_READY], PERIODS * 3 / 10, PERIODS / 50);
    assert_near(crowded->by_wait_kind[WAITING_BLOCKED], PERIODS * 6 / 10, PERIODS / 50);
    assert_near(alone->by_wait_kind[WAITING_READY], 0, PERIODS / 50);
}

static void ready_time_comes_from_the_systems_clock(void **state)
{
    assert_ready_is_told(*state, READY_CLOCK_EXACT);
}

static void ready_time_is_estimated_from_states(void **state)
{
    assert_ready_is_told(*state, READY_CLOCK_FROM_STATES);
}

static void with_no_clock_nothing_is_called_ready(void **state)
{
    struct fake_system *fake = *state;
    fake->wall = fake->can_peek = true;
    struct fake_thread *crowded = add_thread(fake, 40 * NS_PER_MS, 60 * NS_PER_MS);
    crowded->rivals = 3;
    run(fake);
    assert_int_equal(crowded->by_wait_kind[WAITING_READY], 0);
    assert_int_equal(crowded->by_wait_kind[WAITING_BLOCKED], 0);
    assert_near(crowded->by_wait_kind[WAITING_UNTOLD], PERIODS * 3 / 10, PERIODS / 30);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, new_system, free_system)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(deadlines_do_not_drift),
        TEST(late_ticks_weigh_more),
        TEST(short_bursts_keep_their_time),
        TEST(sleepers_are_left_alone),
        TEST(slow_copies_lower_the_rate),
        TEST(slow_copies_do_not_keep_step_with_a_loop),
        TEST(coarse_clock_keeps_the_rate),
        TEST(wall_peeks_once_at_a_sleeper),
        TEST(wall_adds_up_on_a_busy_machine),
        TEST(wall_ignores_the_echo_of_its_stops),
        TEST(wall_works_with_a_coarse_clock),
        TEST(ready_time_comes_from_the_systems_clock),
        TEST(ready_time_is_estimated_from_states),
        TEST(with_no_clock_nothing_is_called_ready),
        TEST(unreadable_threads_resume_and_count),
        TEST(ticks_do_not_keep_step_with_a_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
