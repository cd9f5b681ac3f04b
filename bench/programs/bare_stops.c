// bare_stops COMMAND...: stops a command with ptrace a thousand times a second, reads nothing, and
// lets it go at once. Each has a processor of its own, and the tracer spins until the stop, which
// is the quickest way. After the command's output it prints the number of stops.
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PERIOD_NS = 1000000, NS_PER_SECOND = 1000000000 };

static void sleep_a_period(struct timespec *due)
{
    due->tv_nsec += PERIOD_NS;
    due->tv_sec += due->tv_nsec / NS_PER_SECOND;
    due->tv_nsec %= NS_PER_SECOND;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, due, NULL);
}

static void keep_to_processor(int processor)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(processor, &set);
    sched_setaffinity(0, sizeof set, &set);
}

static int wait_for_stop(pid_t pid)
{
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0)
        continue;
    return WIFSTOPPED(status);
}

int main(int argc, char **argv)
{
    pid_t pid = argc > 1 ? fork() : -1;
    if (pid < 0)
        return 2;
    keep_to_processor(pid == 0);
    if (pid == 0) {
        execvp(argv[1], argv + 1);
        _exit(127);
    }
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    long stop_count = 0;
    for (;; stop_count++) {
        sleep_a_period(&due);
        if (ptrace(PTRACE_SEIZE, pid, NULL, NULL) != 0)
            break;
        ptrace(PTRACE_INTERRUPT, pid, NULL, NULL);
        if (!wait_for_stop(pid))
            break;
        ptrace(PTRACE_DETACH, pid, NULL, NULL);
    }
    wait(NULL);
    printf("%ld\n", stop_count);
    return 0;
}
