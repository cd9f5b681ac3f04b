// Threads of our own, and a lock that can also be waited on.
#pragma once

#include <stdint.h>

// NULL on failure. The new thread takes no asynchronous signal.
struct os_thread *os_thread_start(void (*run)(void *context), void *context);
void os_thread_join(struct os_thread *thread);   // and frees it
void os_thread_detach(struct os_thread *thread); // frees it; for the thread itself, as it ends

// The calling thread's priority, in the system's own terms. Setting it may be refused in silence.
int os_thread_priority(void);
void os_thread_set_priority(int priority);

uint64_t os_thread_cpu_ns(void); // that the calling thread has used

// A mutex with one condition.
struct os_monitor *os_monitor_new(void);
void os_monitor_free(struct os_monitor *monitor);
void os_monitor_lock(struct os_monitor *monitor);
void os_monitor_unlock(struct os_monitor *monitor);
void os_monitor_wait(struct os_monitor *monitor, uint64_t timeout_ns); // may wake early
void os_monitor_wake_all(struct os_monitor *monitor);
