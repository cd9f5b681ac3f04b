// Sets the calling thread's nice value and time slice.
#include "capture/linux/scheduling.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// The first version of the kernel's struct sched_attr, which libc has declared only since 2025.
struct scheduling {
    uint32_t size;
    uint32_t policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice_ns;
    uint64_t deadline_ns;
    uint64_t period_ns;
};

int scheduling_nice(void)
{
    return getpriority(PRIO_PROCESS, 0); // on Linux, of the calling thread
}

bool scheduling_set(int nice, uint64_t slice_ns)
{
    struct scheduling wanted = {
        .size = sizeof wanted,
        .policy = SCHED_OTHER,
        .nice = nice,
        .slice_ns = slice_ns,
    };
    // musl's sched_getscheduler always fails, since POSIX means a process and Linux a thread.
    return syscall(SYS_sched_getscheduler, 0) == SCHED_OTHER &&
           syscall(SYS_sched_setattr, 0, &wanted, 0) == 0;
}
