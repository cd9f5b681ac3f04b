// The accounting of waits, with switches made up by the test. A stack is told by its pc.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#include <cmocka.h>

#include "capture/linux/collector/counter.h"
#include "capture/linux/collector/waits.h"
#include "capture/linux/system_call_names.h"
#include "os/clock.h"

// No thread has this id, so no stack can be read from outside.
enum { TID = 5 << 20 };
enum { NO_STACK, FIRST, SECOND, RUNNING, STACK_COUNT };

struct fixture {
    struct announcer *announcer;
    struct waits *waits;
    uint64_t now_ns;
    uint64_t latest;
    uint64_t lost;
    uint64_t weights[STACK_COUNT];
    uint64_t by_kind[WAIT_KIND_COUNT];
};

static void add_up(void *context, const struct event *event)
{
    struct fixture *f = context;
    if (event->kind == EVENT_LOST) {
        assert_int_equal(event->loss_cause, LOSS_WAIT_RECORDS);
        f->lost += event->lost;
        return;
    }
    assert_true(event->sample.waiting && event->sample.weight > 0);
    if (!event->sample.same_stack)
        f->latest = event->sample.snapshot.registers.pc;
    f->weights[f->latest] += event->sample.weight;
    f->by_kind[event->sample.wait_kind] += event->sample.weight;
}

static int set_up(void **state)
{
    struct fixture *f = *state = calloc(1, sizeof *f);
    if (!f)
        return -1;
    struct event_sink sink = { add_up, f };
    f->announcer = announcer_new(sink, NULL);
    f->waits = waits_new(sink, f->announcer, NS_PER_MS, 4096);
    f->now_ns = NS_PER_SECOND;
    waits_add_thread(f->waits, f->now_ns, TID, TID, WAIT_NONE);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;
    waits_free(f->waits);
    announcer_free(f->announcer);
    free(f);
    return 0;
}

static void block(struct fixture *f, uint64_t stack)
{
    struct thread_snapshot snapshot = { .registers = { .arch = ARCH_X86_64, .pc = stack } };
    waits_switch_out(f->waits, f->now_ns, TID, false, stack == NO_STACK ? NULL : &snapshot);
}

static void wait_for(struct fixture *f, uint64_t duration_us, uint64_t stack)
{
    block(f, stack);
    f->now_ns += duration_us * NS_PER_US;
    waits_switch_in(f->waits, f->now_ns, TID);
}

static void sample_running(struct fixture *f)
{
    f->latest = RUNNING;
    waits_note_sample(f->waits, f->now_ns, TID);
}

static void unseen_waits_go_to_seen_ones_of_their_length(void **state)
{
    struct fixture *f = *state;
    for (int turn = 0; turn < 100; turn++) {
        for (int i = 0; i < 50; i++)
            wait_for(f, 100, i == 49 ? FIRST : NO_STACK);
        wait_for(f, 10000, SECOND);
    }
    waits_finish(f->waits, f->now_ns);
    assert_in_range(f->weights[FIRST], 499, 501);
    assert_in_range(f->weights[SECOND], 999, 1001);
    assert_int_equal(f->weights[NO_STACK], 0);
}

static void a_wait_that_goes_on_takes_nothing_from_shorter_ones(void **state)
{
    struct fixture *f = *state;
    for (int i = 0; i < 10; i++)
        wait_for(f, 2000, NO_STACK);
    block(f, SECOND);
    waits_look(f->waits, f->now_ns + 2 * NS_PER_MS, 0);
    waits_switch_in(f->waits, f->now_ns += 30 * NS_PER_MS, TID);
    wait_for(f, 2000, FIRST);
    assert_int_equal(f->weights[FIRST], 22);
    assert_int_equal(f->weights[SECOND], 30);
}

static void waits_never_seen_get_no_stack(void **state)
{
    struct fixture *f = *state;
    for (int i = 0; i < 1000; i++)
        wait_for(f, 10, NO_STACK);
    wait_for(f, 50000, SECOND);
    waits_finish(f->waits, f->now_ns);
    assert_int_equal(f->weights[NO_STACK], 10);
    assert_int_equal(f->weights[SECOND], 50);
}

static void preemption_goes_to_the_next_running_sample(void **state)
{
    struct fixture *f = *state;
    wait_for(f, 5000, FIRST);
    waits_switch_out(f->waits, f->now_ns, TID, true, NULL);
    waits_switch_in(f->waits, f->now_ns += 7 * NS_PER_MS, TID);
    sample_running(f);
    assert_int_equal(f->weights[FIRST], 5);
    assert_int_equal(f->weights[RUNNING], 7);
}

static void share_a_processor(struct fixture *f, int turns)
{
    for (int turn = 0; turn < turns; turn++) {
        waits_switch_out(f->waits, f->now_ns += 4 * NS_PER_MS, TID, true, NULL);
        waits_switch_in(f->waits, f->now_ns += 4 * NS_PER_MS, TID);
    }
}

static void preemption_far_from_any_sample_gets_no_stack(void **state)
{
    struct fixture *f = *state;
    sample_running(f);
    share_a_processor(f, 50);
    sample_running(f);
    share_a_processor(f, 50);
    waits_finish(f->waits, f->now_ns);
    assert_in_range(f->weights[RUNNING], 3, 5);
    assert_in_range(f->weights[NO_STACK], 395, 397);
}

static void a_long_wait_is_never_a_second_behind(void **state)
{
    struct fixture *f = *state;
    block(f, FIRST);
    for (uint64_t elapsed_ms = 50; elapsed_ms <= 5000; elapsed_ms += 50) {
        waits_look(f->waits, f->now_ns += 50 * NS_PER_MS, 0);
        assert_in_range(elapsed_ms - f->weights[FIRST], 0, 600);
    }
    waits_finish(f->waits, f->now_ns);
    assert_in_range(f->weights[FIRST], 4999, 5001);
}

static void threads_that_wait_less_than_a_period_get_their_share(void **state)
{
    struct fixture *f = *state;
    for (int i = 0; i < 10000; i++) {
        waits_add_thread(f->waits, f->now_ns, TID, TID, WAIT_NONE);
        wait_for(f, 300, FIRST);
        waits_end_thread(f->waits, f->now_ns, TID);
    }
    assert_in_range(f->weights[FIRST], 2800, 3200);
    assert_int_equal(f->weights[NO_STACK], 0);
}

static void lose_records(struct fixture *f, enum lost_records kind, uint64_t duration_ms)
{
    waits_note_loss(f->waits, kind, f->now_ns, f->now_ns + duration_ms * NS_PER_MS);
    f->now_ns += duration_ms * NS_PER_MS;
}

static void a_wait_whose_exit_was_lost_ends_with_the_records(void **state)
{
    struct fixture *f = *state;
    block(f, FIRST);
    f->now_ns += 20 * NS_PER_MS;
    lose_records(f, LOST_EXITS, 1000);
    waits_look(f->waits, f->now_ns, 0);
    waits_finish(f->waits, f->now_ns + NS_PER_SECOND);
    assert_int_equal(f->weights[FIRST], 20);
    assert_int_equal(f->weights[NO_STACK], 0);
}

static void a_wait_across_lost_switches_is_lost_from_there(void **state)
{
    struct fixture *f = *state;
    block(f, FIRST);
    f->now_ns += 20 * NS_PER_MS;
    lose_records(f, LOST_SWITCHES, 1000);
    waits_switch_in(f->waits, f->now_ns, TID);
    wait_for(f, 30000, SECOND);
    assert_int_equal(f->weights[FIRST], 20);
    assert_int_equal(f->lost, 1000);
    assert_int_equal(f->weights[SECOND], 30);
}

static void lost_exits_take_nothing_from_a_wait_that_is_seen_to_end(void **state)
{
    struct fixture *f = *state;
    block(f, FIRST);
    lose_records(f, LOST_EXITS, 1000);
    waits_switch_in(f->waits, f->now_ns, TID);
    assert_int_equal(f->weights[FIRST], 1000);
    assert_int_equal(f->lost, 0);
}

static void a_long_preemption_waits_for_a_running_sample(void **state)
{
    struct fixture *f = *state;
    waits_switch_out(f->waits, f->now_ns, TID, true, NULL);
    for (int look = 0; look < 60; look++)
        waits_look(f->waits, f->now_ns += 50 * NS_PER_MS, 0);
    waits_switch_in(f->waits, f->now_ns, TID);
    sample_running(f);
    assert_int_equal(f->weights[RUNNING], 3000);
    assert_int_equal(f->weights[NO_STACK], 0);
}

static void a_wakeup_turns_blocked_into_ready_at_the_same_stack(void **state)
{
    struct fixture *f = *state;
    struct ended_wait ended;
    waits_expect_wakeups(f->waits);
    block(f, FIRST);
    assert_true(waits_wake(f->waits, f->now_ns + 10 * NS_PER_MS, TID, &ended));
    assert_int_equal(ended.began_ns, f->now_ns);
    waits_switch_in(f->waits, f->now_ns += 40 * NS_PER_MS, TID);
    assert_int_equal(f->by_kind[WAITING_BLOCKED], 10);
    assert_int_equal(f->by_kind[WAITING_READY], 30);
    assert_int_equal(f->weights[FIRST], 40);

    block(f, NO_STACK);
    assert_false(waits_wake(f->waits, f->now_ns + 10 * NS_PER_MS, TID, &ended));
}

static void seen_waits_of_one_group_share_by_their_lengths(void **state)
{
    struct fixture *f = *state;
    for (uint64_t turn = 0; turn < 400000; turn++) {
        uint64_t stack = turn % 2 ? FIRST : SECOND;
        wait_for(f, stack == FIRST ? 60 : 20, hash_u64(turn) % 25 == 0 ? stack : NO_STACK);
    }
    assert_in_range(100 * f->weights[FIRST] / (f->weights[FIRST] + f->weights[SECOND]), 73, 76);
}

static void assert_named(enum arch arch, uint64_t number, const char *name)
{
    struct bytes found = system_call_name(arch, number);
    assert_int_equal(found.size, strlen(name));
    assert_true(!found.size || memcmp(found.data, name, found.size) == 0);
}

static void system_calls_have_their_names(void **state)
{
    (void)state;
    assert_named(HOST_ARCH, SYS_read, "read");
    assert_named(HOST_ARCH, SYS_futex, "futex");
    assert_named(HOST_ARCH, SYS_sendmmsg, "sendmmsg");
    assert_named(ARCH_ARM64, 22, "epoll_pwait");
    assert_named(ARCH_ARM64, 260, "wait4");
    assert_named(ARCH_ARM64, 250, "");
    assert_named(ARCH_X86_64, 426, "io_uring_enter");
    assert_named(ARCH_X86_64, 400, "");
    assert_named(ARCH_X86_64, UINT64_MAX, "");
    assert_named(ARCH_X86, 3, "");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(unseen_waits_go_to_seen_ones_of_their_length),
        TEST(a_wait_that_goes_on_takes_nothing_from_shorter_ones),
        TEST(waits_never_seen_get_no_stack),
        TEST(preemption_goes_to_the_next_running_sample),
        TEST(preemption_far_from_any_sample_gets_no_stack),
        TEST(a_long_wait_is_never_a_second_behind),
        TEST(threads_that_wait_less_than_a_period_get_their_share),
        TEST(a_wait_whose_exit_was_lost_ends_with_the_records),
        TEST(a_wait_across_lost_switches_is_lost_from_there),
        TEST(lost_exits_take_nothing_from_a_wait_that_is_seen_to_end),
        TEST(a_long_preemption_waits_for_a_running_sample),
        TEST(a_wakeup_turns_blocked_into_ready_at_the_same_stack),
        TEST(seen_waits_of_one_group_share_by_their_lengths),
        cmocka_unit_test(system_calls_have_their_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
