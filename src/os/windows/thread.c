// Threads and locks on Windows.
#include "os/thread.h"

#include <process.h>
#include <stdlib.h>

#include "os/windows/win32.h"

struct os_thread {
    HANDLE handle;
    void (*run)(void *context);
    void *context;
};

struct os_monitor {
    SRWLOCK lock;
    CONDITION_VARIABLE condition;
};

static unsigned __stdcall thread_main(void *argument)
{
    struct os_thread *thread = argument;
    thread->run(thread->context);
    return 0;
}

struct os_thread *os_thread_start(void (*run)(void *context), void *context)
{
    struct os_thread *thread = malloc(sizeof *thread);
    if (!thread)
        return NULL;
    *thread = (struct os_thread){ .run = run, .context = context };
    thread->handle = (HANDLE)_beginthreadex(NULL, 0, thread_main, thread, 0, NULL);
    if (!thread->handle) {
        free(thread);
        return NULL;
    }
    return thread;
}

int os_thread_priority(void)
{
    return GetThreadPriority(GetCurrentThread());
}

void os_thread_set_priority(int priority)
{
    SetThreadPriority(GetCurrentThread(), priority);
}

uint64_t os_thread_cpu_ns(void)
{
    FILETIME unused;
    FILETIME kernel = { 0 };
    FILETIME user = { 0 };
    GetThreadTimes(GetCurrentThread(), &unused, &unused, &kernel, &user);
    return (win32_ticks(kernel) + win32_ticks(user)) * NS_PER_WIN32_TICK;
}

void os_thread_join(struct os_thread *thread)
{
    if (!thread)
        return;
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
    free(thread);
}

void os_thread_detach(struct os_thread *thread)
{
    CloseHandle(thread->handle);
    free(thread);
}

struct os_monitor *os_monitor_new(void)
{
    struct os_monitor *monitor = malloc(sizeof *monitor);
    if (monitor) {
        InitializeSRWLock(&monitor->lock);
        InitializeConditionVariable(&monitor->condition);
    }
    return monitor;
}

void os_monitor_free(struct os_monitor *monitor)
{
    free(monitor);
}

void os_monitor_lock(struct os_monitor *monitor)
{
    AcquireSRWLockExclusive(&monitor->lock);
}

void os_monitor_unlock(struct os_monitor *monitor)
{
    ReleaseSRWLockExclusive(&monitor->lock);
}

void os_monitor_wait(struct os_monitor *monitor, uint64_t timeout_ns)
{
    SleepConditionVariableSRW(&monitor->condition, &monitor->lock, win32_timeout_ms(timeout_ns), 0);
}

void os_monitor_wake_all(struct os_monitor *monitor)
{
    WakeAllConditionVariable(&monitor->condition);
}
