// What triggers a sample, a timer, a named counter or a tracepoint, and how often. Also opens perf
// events and words the kernel's refusals.
#pragma once

#include "capture/source.h"
#include "os/linux/kernel_abi.h"

#if defined(__x86_64__)
#define HOST_ARCH ARCH_X86_64
#elif defined(__aarch64__)
#define HOST_ARCH ARCH_ARM64
#else
#define HOST_ARCH ARCH_UNKNOWN
#endif

enum { EVERY_TASK = -1, OWN_TASK = 0 };

struct counter {
    const char *name; // NULL for time
    uint32_t type;
    uint64_t config;
    uint64_t period;  // in nanoseconds or in events
    uint32_t rate_hz; // for a named counter, only what a typical program would give
    bool only_in_kernel;
};

// `name` is NULL for time. The rate is lowered to what the system can give.
hst_status counter_choose(const char *name, uint32_t rate_hz, hst_error *err,
                          struct counter *counter);

// An event that counts nothing, stamps its records with our clock and is blind to the kernel.
struct perf_event_attr counter_plain_attr(void);

// The same, but overflowing once in each period, and disabled.
struct perf_event_attr counter_attr(const struct counter *counter, bool with_kernel);

// Opens an event for a thread, or for EVERY_TASK, on one processor or with -1 on any. Options
// that this kernel is too old for are cleared from `attr`. -1 on failure, with errno.
int counter_open(struct perf_event_attr *attr, int tid, int cpu);

// Tries the counter on ourselves.
hst_status counter_check(const struct counter *counter, bool with_kernel, hst_error *err);

// Why `counter_open` failed with `number`, and what would help.
hst_status counter_fail(hst_error *err, int number, bool every_task);

// Whether CAP_PERFMON may not be enough to open an event here.
bool counter_needs_admin(void);
