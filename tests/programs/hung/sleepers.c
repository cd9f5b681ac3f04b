// sleepers [WORD...]: threads in the waits that a stop would end with EINTR, which ends the
// program. "spin" adds a busy thread, "vfork" one that cannot be interrupted, "churn" a stream of
// short ones, and "headless" ends the main thread. Any other word is a name for one more sleeper.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

static pthread_barrier_t started;
static volatile unsigned long turns;

static FRAME void *polls(void *name)
{
    struct epoll_event event;
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&started);
    epoll_wait(epoll_create1(0), &event, 1, 3600 * 1000);
    _exit(1);
}

static FRAME void *awaits_signal(void *name)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&started);
    sigtimedwait(&signals, NULL, &(struct timespec){ 3600 });
    _exit(1);
}

static FRAME void *spins(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&started);
    for (;;)
        turns++;
}

static FRAME void *vforks(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&started);
    if (vfork() == 0)
        pause();
    _exit(1);
}

static void *ends(void *unused)
{
    return unused;
}

static FRAME void *churns(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&started);
    for (pthread_t thread; pthread_create(&thread, NULL, ends, NULL) == 0;)
        pthread_join(thread, NULL);
    _exit(1);
}

static void start(void *(*run)(void *), char *name)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, name);
    pthread_barrier_wait(&started);
}

int main(int argc, char **argv)
{
    int is_headless = 0;
    pthread_barrier_init(&started, NULL, 2);
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "spin") == 0)
            start(spins, argv[i]);
        else if (strcmp(argv[i], "vfork") == 0)
            start(vforks, argv[i]);
        else if (strcmp(argv[i], "churn") == 0)
            start(churns, argv[i]);
        else if (strcmp(argv[i], "headless") == 0)
            is_headless = 1;
        else
            start(i % 2 ? polls : awaits_signal, argv[i]);
    }
    puts("ready");
    fflush(stdout);
    if (is_headless)
        pthread_exit(NULL);
    pause();
}
