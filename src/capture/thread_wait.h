// What the system tells of a thread's wait, beyond its stack. Nothing here disturbs the thread.
#pragma once

#include "capture/event.h"
#include "runtimes/locks/lock.h"

enum thread_activity {
    ACTIVITY_UNKNOWN,
    ACTIVITY_RUNNING, // on a processor, or ready for one
    ACTIVITY_READY,   // of a goroutine
    ACTIVITY_BLOCKED,
    ACTIVITY_UNINTERRUPTIBLE,
    ACTIVITY_STOPPED, // by a signal
    ACTIVITY_TRACED,  // held by a debugger
};

enum thread_activity thread_activity_now(uint32_t pid, uint32_t tid);

// The id by which the thread knows itself; 0 if it has gone.
uint32_t thread_inner_id(uint32_t tid);

// Zeroed, it is for no lock that is known.
struct thread_wait {
    struct lock_wait lock;
    enum arch arch;
    uint64_t runs; // as in the sample
};

// Is called from the event of a thread that the stop-and-copy loop has found waiting.
struct thread_wait thread_wait_read(const struct event *sample);

// Whether the thread is still in that wait, and the lock has the same owner.
bool thread_wait_has_lasted(uint32_t pid, uint32_t tid, const struct target_memory *memory,
                            const struct thread_wait *wait);
