// relay [cpu]: two threads on one CPU wake each other in turn. Prints the microseconds of a round
// trip in the median stretch, by the clock or in CPU time.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <sys/eventfd.h>

#include "work.h"

enum { STRETCHES = 151, TRIPS = 600 };

static int ping_fd;
static int pong_fd;

static void *answer(void *unused)
{
    eventfd_t value = 0;
    while (eventfd_read(ping_fd, &value) == 0)
        eventfd_write(pong_fd, 1);
    return unused;
}

static double time_stretch(clockid_t clock)
{
    eventfd_t value = 0;
    double start = clock_seconds(clock);
    for (int trip = 0; trip < TRIPS; trip++) {
        eventfd_write(ping_fd, 1);
        eventfd_read(pong_fd, &value);
    }
    return (clock_seconds(clock) - start) * 1e6 / TRIPS;
}

int main(int argc, char **argv)
{
    clockid_t clock = argc > 1 && argv[1][0] == 'c' ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC;
    cpu_set_t cpus = { 0 };
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    ping_fd = eventfd(0, 0);
    pong_fd = eventfd(0, 0);
    pthread_t partner;
    if (pthread_create(&partner, NULL, answer, NULL) != 0)
        return 1;

    double sorted[STRETCHES];
    for (int done = 0; done < STRETCHES; done++) {
        double time_us = time_stretch(clock);
        int place = done;
        for (; place > 0 && sorted[place - 1] > time_us; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = time_us;
    }
    printf("%f\n", sorted[STRETCHES / 2]);
    return 0;
}
