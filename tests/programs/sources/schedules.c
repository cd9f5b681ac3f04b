// Workloads whose timing or scheduling is hard on a sampler.
#include "sources/scene.h"

#include <sched.h>

static inline __attribute__((always_inline)) void spin_until(double end)
{
    while (clock_seconds(CLOCK_MONOTONIC) < end)
        continue;
}

KEPT void early_part(double end)
{
    spin_until(end);
}

KEPT void late_part(double end)
{
    spin_until(end);
}

// RATE TURNS: a loop that keeps to the clock, with 30% of each turn in its early part. Turns that
// pass while it has no processor are not counted.
static void paced(char **words)
{
    double period = 1 / atof(words[0]);
    for (int left = atoi(words[1]); left > 0; left--) {
        double turn = (double)(long long)(clock_seconds(CLOCK_MONOTONIC) / period + 0.01) * period;
        early_part(turn + 0.3 * period);
        late_part(turn + period);
    }
}

// RATE: wakes by the clock, and works for 40% of each period.
static void waking(char **words)
{
    long long period_ns = 1000000000 / atoi(words[0]);
    puts("ready");
    for (;;) {
        long long due_ns = clock_seconds(CLOCK_MONOTONIC) * 1e9 + period_ns;
        due_ns -= due_ns % period_ns;
        struct timespec due = { due_ns / 1000000000, due_ns % 1000000000 };
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        spin_until((due_ns + 0.4 * period_ns) * 1e-9);
    }
}

KEPT void *in_sleeper(void *unused)
{
    pause();
    return unused;
}

// COUNT: between two gates, has that many children, one at a time. Another thread sleeps
// throughout.
static void forks(char **words)
{
    start_thread(in_sleeper, NULL);
    pass_gate();
    for (int left = atoi(words[0]); left > 0; left--) {
        pid_t child = fork();
        require(child >= 0, "fork");
        if (child == 0)
            _exit(0);
        waitpid(child, NULL, 0);
    }
    pass_gate();
}

static volatile int has_started;

KEPT void *in_starved(void *unused)
{
    struct sched_param none = { 0 };
    require(sched_setscheduler(0, SCHED_IDLE, &none) == 0, "sched_setscheduler");
    for (;;)
        has_started = 1;
    return unused;
}

// Two threads spin on one processor, of which one gets a turn only every second or so.
static void starved(char **words)
{
    (void)words;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    require(sched_setaffinity(0, sizeof one, &one) == 0, "sched_setaffinity");
    start_thread(in_starved, NULL);
    while (!has_started)
        usleep(1000);
    puts("ready");
    for (;;)
        spend(1);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {
        { "paced", paced },     { "waking", waking }, { "forks", forks },
        { "starved", starved }, { NULL, NULL },
    };
    return play_scene(scenes, argv);
}
