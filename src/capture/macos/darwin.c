// What the mach source asks of the BSD side of macOS. Nothing here can run on another system, so
// it only fetches.
#include "capture/macos/darwin.h"

#include <libproc.h>
#include <mach/mach_time.h>
#include <sys/proc.h>
#include <sys/resource.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include "image/image.h"
#include "image/macho_signature.h"
#include "os/macos/view.h"
#include "os/process.h"

enum { DEFAULT_ADDRESS_BITS = 47, US_PER_SECOND = 1000000, MAX_OPEN_FILES = 4096 };

#if defined(__arm64__)
#define OWN_ARCH ARCH_ARM64
#else
#define OWN_ARCH ARCH_X86_64
#endif

_Static_assert(DARWIN_PATH_SIZE == PROC_PIDPATHINFO_MAXSIZE, "proc_pidpath refuses more");

static unsigned read_setting(const char *name, unsigned fallback)
{
    unsigned value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, NULL, 0) == 0 ? value : fallback;
}

struct darwin_machine darwin_describe_machine(void)
{
    return (struct darwin_machine){
        .arch = OWN_ARCH,
        .translated = read_setting("sysctl.proc_translated", 0) != 0,
        .address_bits = read_setting("machdep.virtual_address_size", DEFAULT_ADDRESS_BITS),
    };
}

bool darwin_describe_process(uint32_t pid, struct darwin_process *process)
{
    int name[] = { CTL_KERN, KERN_PROC, KERN_PROC_PID, (int)pid };
    struct kinfo_proc info;
    size_t size = sizeof info;
    // For a process that does not exist, the call succeeds and gives no bytes.
    if (sysctl(name, COUNT_OF(name), &info, &size, NULL, 0) != 0 || size != sizeof info ||
        info.kp_proc.p_stat == SZOMB)
        return false;
    process->parent_pid = (uint32_t)info.kp_eproc.e_ppid;
    process->user_id = info.kp_eproc.e_ucred.cr_uid;
    process->group_id = info.kp_eproc.e_ucred.cr_groups[0];
    process->started_us = (uint64_t)info.kp_proc.p_starttime.tv_sec * US_PER_SECOND +
                          (uint64_t)info.kp_proc.p_starttime.tv_usec;
    process->translated = info.kp_proc.p_flag & P_TRANSLATED;
    if (proc_pidpath((int)pid, process->path, sizeof process->path) <= 0)
        process->path[0] = 0;
    return true;
}

bool darwin_read_arguments(uint32_t pid, struct buffer *area)
{
    int name[] = { CTL_KERN, KERN_PROCARGS2, (int)pid };
    size_t capacity = read_setting("kern.argmax", 0);
    size_t size = capacity;
    uint8_t *room = buffer_reserve(area, capacity);
    // Given too little room, the kernel fills it with the end of the area, and not its start.
    if (!room || sysctl(name, COUNT_OF(name), room, &size, NULL, 0) != 0 || size >= capacity)
        return false;
    area->size += size;
    return true;
}

uint64_t darwin_cpu_time_ns(uint32_t pid)
{
    struct rusage_info_v0 usage;
    mach_timebase_info_data_t tick;
    if (proc_pid_rusage((int)pid, RUSAGE_INFO_V0, (rusage_info_t *)&usage) != 0 ||
        mach_timebase_info(&tick) != KERN_SUCCESS)
        return 0;
    // These count ticks, which are nanoseconds only on Intel.
    return (usage.ri_user_time + usage.ri_system_time) * tick.numer / tick.denom;
}

size_t darwin_list_processes(uint32_t *pids, size_t capacity)
{
    int size = proc_listpids(PROC_ALL_PIDS, 0, pids, (int)(capacity * sizeof *pids));
    return size > 0 ? (size_t)size / sizeof *pids : 0;
}

size_t darwin_list_children(uint32_t pid, uint32_t *pids, size_t capacity)
{
    int size = proc_listpids(PROC_PPID_ONLY, pid, pids, (int)(capacity * sizeof *pids));
    return size > 0 ? (size_t)size / sizeof *pids : 0;
}

void darwin_visit_open_files(uint32_t pid, void (*visit)(void *context, const char *path),
                             void *context)
{
    struct proc_fdinfo files[MAX_OPEN_FILES];
    int size = proc_pidinfo((int)pid, PROC_PIDLISTFDS, 0, files, sizeof files);
    for (int i = 0; i < size / (int)sizeof *files; i++) {
        struct vnode_fdinfowithpath file;
        if (files[i].proc_fdtype != PROX_FDTYPE_VNODE ||
            proc_pidfdinfo((int)pid, files[i].proc_fd, PROC_PIDFDVNODEPATHINFO, &file,
                           sizeof file) != sizeof file)
            continue;
        file.pvip.vip_path[sizeof file.pvip.vip_path - 1] = 0;
        visit(context, file.pvip.vip_path);
    }
}

struct os_view *darwin_view_of(const struct darwin_process *process)
{
    return process->user_id == geteuid() ? NULL : os_view_new(process->user_id, process->group_id);
}

bool darwin_is_root(void)
{
    return geteuid() == 0;
}

bool darwin_is_debugger(void)
{
    struct buffer path = { 0 };
    struct image *image = NULL;
    bool entitled = os_executable_path(&path) &&
                    image_open(NULL, buffer_string(&path), OWN_ARCH, NULL, &image) == HST_OK &&
                    macho_read_signature(image->bytes).is_debugger;
    image_release(image);
    buffer_fini(&path);
    return entitled;
}
