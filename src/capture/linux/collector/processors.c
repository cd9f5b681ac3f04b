// The list in /sys may be absent, and in a container lxcfs makes it count from 0, whichever
// processors the container has. An affinity mask is true, but a thread can widen its own. So both
// are used.
#include "capture/linux/collector/processors.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "capture/linux/collector/counter.h"

enum { MAX_CPUS = 8192, MOST_LIST_BYTES = 1 << 16, OWN_THREAD = 0, INIT_PID = 1 };

struct cpu_mask {
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
};

static void add_affinity(struct cpu_mask *mask, uint32_t pid)
{
    struct cpu_mask own = { 0 };
    if (sched_getaffinity((pid_t)pid, sizeof own, own.sets) == 0)
        CPU_OR_S(sizeof *mask, mask->sets, mask->sets, own.sets);
}

// The kernel checks the number before the caller's rights.
static bool is_real(unsigned long cpu)
{
    struct perf_event_attr attr = counter_plain_attr();
    attr.disabled = 1;
    int fd = counter_open(&attr, EVERY_TASK, (int)cpu);
    if (fd < 0)
        return errno != EINVAL && errno != ENODEV;
    close(fd);
    return true;
}

static void add_range(struct cpu_mask *mask, unsigned long first, unsigned long last)
{
    for (unsigned long cpu = first; cpu <= last && cpu < MAX_CPUS; cpu++) {
        if (!CPU_ISSET_S(cpu, sizeof *mask, mask->sets) && is_real(cpu))
            CPU_SET_S(cpu, sizeof *mask, mask->sets);
    }
}

// The list reads like "0-3,8".
static void add_listed(struct cpu_mask *mask)
{
    struct buffer text = { 0 };
    if (os_file_read("/sys/devices/system/cpu/online", MOST_LIST_BYTES, NULL, &text) != HST_OK)
        add_range(mask, 0, (unsigned long)sysconf(_SC_NPROCESSORS_ONLN) - 1);
    for (const char *next = buffer_string(&text); *next >= '0' && *next <= '9';) {
        char *end;
        unsigned long first = strtoul(next, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        add_range(mask, first, last);
        next = *end == ',' ? end + 1 : end;
    }
    buffer_fini(&text);
}

bool processors_list(const struct source_options *options, id_list *cpus)
{
    struct cpu_mask mask = { 0 };
    add_affinity(&mask, OWN_THREAD);
    add_affinity(&mask, INIT_PID); // which has all of a container's, even if we are pinned
    for (size_t i = 0; i < options->pid_count; i++)
        add_affinity(&mask, options->pids[i]);
    add_listed(&mask);
    for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++) {
        if (CPU_ISSET_S(cpu, sizeof mask, mask.sets) && !vector_append(cpus, cpu))
            return false;
    }
    return cpus->count;
}
