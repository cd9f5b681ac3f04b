// Threads on Linux and macOS.
#include "os/thread.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

#include "os/clock.h"

// macOS would give 512 KB, too little for demangling deeply nested names.
enum { THREAD_STACK_SIZE = 8 * 1024 * 1024 };

#define LONGEST_WAIT_NS (3600 * NS_PER_SECOND)

struct os_thread {
    pthread_t handle;
    void (*run)(void *context);
    void *context;
};

static void *run_thread(void *context)
{
    struct os_thread *thread = context;
    thread->run(thread->context);
    return NULL;
}

struct os_thread *os_thread_start(void (*run)(void *context), void *context)
{
    struct os_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (struct os_thread){ .run = run, .context = context };

    // A thread starts with its creator's mask. A fault that is blocked kills without its handler.
    sigset_t blocked;
    sigset_t earlier;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &earlier);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    int failure = pthread_create(&thread->handle, &attributes, run_thread, thread);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    if (failure) {
        free(thread);
        return NULL;
    }
    return thread;
}

void os_thread_join(struct os_thread *thread)
{
    if (thread)
        pthread_join(thread->handle, NULL);
    free(thread);
}

void os_thread_detach(struct os_thread *thread)
{
    pthread_detach(thread->handle);
    free(thread);
}

// Linux keeps a nice value for each thread, and these calls mean the caller's.
int os_thread_priority(void)
{
    return getpriority(PRIO_PROCESS, 0);
}

void os_thread_set_priority(int priority)
{
    setpriority(PRIO_PROCESS, 0, priority);
}

uint64_t os_thread_cpu_ns(void)
{
    struct timespec used = { 0 };
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}

struct os_monitor {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
};

struct os_monitor *os_monitor_new(void)
{
    struct os_monitor *monitor = malloc(sizeof *monitor);
    if (monitor)
        *monitor = (struct os_monitor){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };
    return monitor;
}

void os_monitor_free(struct os_monitor *monitor)
{
    if (!monitor)
        return;
    pthread_cond_destroy(&monitor->condition);
    pthread_mutex_destroy(&monitor->mutex);
    free(monitor);
}

void os_monitor_lock(struct os_monitor *monitor)
{
    pthread_mutex_lock(&monitor->mutex);
}

void os_monitor_unlock(struct os_monitor *monitor)
{
    pthread_mutex_unlock(&monitor->mutex);
}

void os_monitor_wait(struct os_monitor *monitor, uint64_t timeout_ns)
{
    if (timeout_ns > LONGEST_WAIT_NS)
        timeout_ns = LONGEST_WAIT_NS;
    uint64_t deadline_ns = (uint64_t)os_unix_time_ns() + timeout_ns;
    struct timespec deadline = {
        .tv_sec = (time_t)(deadline_ns / NS_PER_SECOND),
        .tv_nsec = (long)(deadline_ns % NS_PER_SECOND),
    };
    pthread_cond_timedwait(&monitor->condition, &monitor->mutex, &deadline);
}

void os_monitor_wake_all(struct os_monitor *monitor)
{
    pthread_cond_broadcast(&monitor->condition);
}
