// Only Windows's critical sections are known here, from the thread's stack.
#include "capture/thread_wait.h"

enum thread_activity thread_activity_now(uint32_t pid, uint32_t tid)
{
    (void)pid;
    (void)tid;
    return ACTIVITY_UNKNOWN;
}

uint32_t thread_inner_id(uint32_t tid)
{
    return tid;
}

struct thread_wait thread_wait_read(const struct event *sample)
{
    const struct thread_snapshot *snapshot = &sample->sample.snapshot;
    struct thread_wait wait = { .arch = snapshot->registers.arch };
    if (snapshot->system_format == IMAGE_PE)
        wait.lock = critical_section_find(snapshot, sample->tid);
    return wait;
}

// The section may have passed to the waiter and back, but not without a change in its counts.
bool thread_wait_has_lasted(uint32_t pid, uint32_t tid, const struct target_memory *memory,
                            const struct thread_wait *wait)
{
    (void)pid;
    (void)tid;
    struct lock_wait now = critical_section_read(memory, wait->arch, wait->lock.runtime_addr);
    return now.owner_id == wait->lock.owner_id && now.wait_counts == wait->lock.wait_counts;
}
