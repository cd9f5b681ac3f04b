// Chooses and opens the perf event that triggers samples.
#include "capture/linux/collector/counter.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "capture/linux/collector/tracepoint.h"
#include "capture/linux/proc.h"
#include "os/clock.h"

enum {
    // An interrupt and a copy take 5 to 12 µs, so above this a program would do little else.
    MAX_RATE_HZ = 40000,
    // The kernel throttles by samples in one scheduler tick, whose length varies a little.
    USABLE_PERCENT_OF_LIMIT = 80,
};

struct named_counter {
    const char *name;
    uint32_t type;
    uint64_t config;
    uint64_t typical_per_second; // in a busy thread; with the rate it gives the period
    bool only_in_kernel;
};

#define HARDWARE(name, config, typical)                                                            \
    {                                                                                              \
        name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config, typical, false                           \
    }
#define SOFTWARE(name, config, typical, in_kernel)                                                 \
    {                                                                                              \
        name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##config, typical, in_kernel                       \
    }

static const struct named_counter named_counters[] = {
    HARDWARE("cycles", CPU_CYCLES, 3000000000),
    HARDWARE("instructions", INSTRUCTIONS, 3000000000),
    HARDWARE("ref-cycles", REF_CPU_CYCLES, 3000000000),
    HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND, 1000000000),
    HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND, 1000000000),
    HARDWARE("branches", BRANCH_INSTRUCTIONS, 1000000000),
    HARDWARE("branch-misses", BRANCH_MISSES, 20000000),
    HARDWARE("cache-references", CACHE_REFERENCES, 100000000),
    HARDWARE("cache-misses", CACHE_MISSES, 20000000),
    SOFTWARE("page-faults", PAGE_FAULTS, 50000, false),
    SOFTWARE("minor-faults", PAGE_FAULTS_MIN, 50000, false),
    SOFTWARE("major-faults", PAGE_FAULTS_MAJ, 500, false),
    SOFTWARE("alignment-faults", ALIGNMENT_FAULTS, 500, false),
    SOFTWARE("context-switches", CONTEXT_SWITCHES, 5000, true),
    SOFTWARE("cpu-migrations", CPU_MIGRATIONS, 500, true),
};

static uint32_t possible_rate(uint32_t rate_hz)
{
    uint64_t most = MAX_RATE_HZ;
    long limit;
    if (proc_read_setting("/proc/sys/kernel/perf_event_max_sample_rate", &limit) && limit > 0) {
        uint64_t usable = (uint64_t)limit * USABLE_PERCENT_OF_LIMIT / 100;
        most = usable < most ? usable : most;
    }
    if (rate_hz > most)
        rate_hz = (uint32_t)most;
    return rate_hz ? rate_hz : 1;
}

static hst_status fail_unknown_name(const char *name, hst_error *err)
{
    struct buffer names = { 0 };
    for (size_t i = 0; i < COUNT_OF(named_counters); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", named_counters[i].name);
    error_set(err, HST_INVALID,
              "%s: no such event\nthe events are %s, and tracepoints such as sched:sched_waking",
              name, buffer_string(&names));
    buffer_fini(&names);
    return HST_INVALID;
}

hst_status counter_choose(const char *name, uint32_t rate_hz, hst_error *err,
                          struct counter *counter)
{
    rate_hz = possible_rate(rate_hz);
    *counter = (struct counter){ .type = PERF_TYPE_SOFTWARE,
                                 .config = PERF_COUNT_SW_CPU_CLOCK,
                                 .period = NS_PER_SECOND / rate_hz,
                                 .rate_hz = rate_hz };
    if (!name)
        return HST_OK;
    if (tracepoint_is_meant(name)) {
        counter->name = name;
        counter->type = PERF_TYPE_TRACEPOINT;
        counter->period = 1;
        counter->only_in_kernel = !tracepoint_is_system_call(name);
        return tracepoint_find(name, err, &counter->config);
    }
    for (size_t i = 0; i < COUNT_OF(named_counters); i++) {
        const struct named_counter *named = &named_counters[i];
        if (strcmp(named->name, name) != 0)
            continue;
        counter->name = named->name;
        counter->type = named->type;
        counter->config = named->config;
        // An odd period is less likely to keep step with a loop, and is never 0.
        counter->period = named->typical_per_second / rate_hz | 1;
        counter->only_in_kernel = named->only_in_kernel;
        return HST_OK;
    }
    return fail_unknown_name(name, err);
}

struct perf_event_attr counter_plain_attr(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}

struct perf_event_attr counter_attr(const struct counter *counter, bool with_kernel)
{
    struct perf_event_attr attr = counter_plain_attr();
    attr.type = counter->type;
    attr.config = counter->config;
    attr.sample_period = counter->period;
    attr.disabled = 1;
    attr.exclude_kernel = !with_kernel;
    attr.exclude_hv = !with_kernel;
    // Hardware counters stand still in an idle processor, and some refuse the flag.
    attr.exclude_idle = counter->type == PERF_TYPE_SOFTWARE;
    // Some tracepoints count nanoseconds. Without this, a hit would be a sample for each of them.
    if (counter->type == PERF_TYPE_TRACEPOINT)
        attr.sample_type |= PERF_SAMPLE_PERIOD;
    return attr;
}

// Newest first: Linux 6.0, 5.13 and 5.12.
static bool clear_newest_option(struct perf_event_attr *attr)
{
    if (attr->read_format)
        attr->read_format = 0;
    else if (perf_attr_has(attr, PERF_ATTR_BIT_INHERIT_THREAD))
        perf_attr_set(attr, PERF_ATTR_BIT_INHERIT_THREAD, false);
    else if (perf_attr_has(attr, PERF_ATTR_BIT_BUILD_ID))
        perf_attr_set(attr, PERF_ATTR_BIT_BUILD_ID, false);
    else
        return false;
    return true;
}

int counter_open(struct perf_event_attr *attr, int tid, int cpu)
{
    for (;;) {
        long fd = syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0 || errno != EINVAL || !clear_newest_option(attr))
            return (int)fd;
    }
}

hst_status counter_check(const struct counter *counter, bool with_kernel, hst_error *err)
{
    if (HOST_ARCH == ARCH_UNKNOWN)
        return hst_fail(err, HST_UNSUPPORTED, "this kind of processor is not supported");
    struct perf_event_attr attr = counter_attr(counter, with_kernel);
    int fd = counter_open(&attr, OWN_TASK, -1);
    if (fd >= 0) {
        close(fd);
        return HST_OK;
    }
    bool is_absent = errno == ENOENT || errno == EOPNOTSUPP || errno == ENODEV || errno == EINVAL;
    if (is_absent && counter->type == PERF_TYPE_HARDWARE)
        return hst_fail(err, HST_INVALID,
                        "%s: this machine has no hardware counter for it (virtual machines often "
                        "have no PMU)\nleave out --event to sample by time, or use a software "
                        "event such as page-faults",
                        counter->name);
    return counter_fail(err, errno, false);
}

// Above 2, the patch in Debian's and Ubuntu's kernels asks for CAP_SYS_ADMIN before anything else.
bool counter_needs_admin(void)
{
    long paranoid;
    return proc_read_setting("/proc/sys/kernel/perf_event_paranoid", &paranoid) && paranoid > 2;
}

static hst_status fail_denied(hst_error *err, bool every_task)
{
    long paranoid;
    long needed = every_task ? 0 : 2;
    if (proc_read_setting("/proc/sys/kernel/perf_event_paranoid", &paranoid) && paranoid > needed)
        return hst_fail(err, HST_DENIED,
                        "perf events%s are forbidden: kernel.perf_event_paranoid is %ld; it takes "
                        "%ld or less, or %s",
                        every_task ? " for the whole machine" : "", paranoid, needed,
                        counter_needs_admin() ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
    return hst_fail(err, HST_DENIED,
                    "perf events are forbidden by a seccomp filter or a security module; in a "
                    "container, add CAP_PERFMON");
}

hst_status counter_fail(hst_error *err, int number, bool every_task)
{
    switch (number) {
    case EACCES:
    case EPERM:
        return fail_denied(err, every_task);
    case EMFILE:
    case ENFILE:
        return hst_fail(err, HST_DENIED,
                        "perf events need more file descriptors than are allowed; raise ulimit -n");
    case ENOMEM:
        return hst_fail_memory(err);
    case ENOSYS:
        return hst_fail(err, HST_UNSUPPORTED, "this system has no perf events");
    default:
        return hst_fail(err, HST_UNSUPPORTED, "perf_event_open: %s", strerror(number));
    }
}
