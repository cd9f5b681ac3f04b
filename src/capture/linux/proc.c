// Reads what /proc tells about processes and threads. The formats are those of proc(5).
#include "capture/linux/proc.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/map.h"
#include "os/clock.h"
#include "os/file.h"

enum {
    PATH_SIZE = 96,
    STAT_SIZE = 1024,
    AUXILIARY_VECTOR_SIZE = 1024,
    MAX_IDS_TRIED = 1024,
    USUAL_STATUS_SIZE = 4096,
    MAX_LONG_TEXT_SIZE = 256 << 20,
    EXITING_FLAG = 0x00000004,       // PF_EXITING
    KERNEL_THREAD_FLAG = 0x00200000, // PF_KTHREAD
};

// The fields of "stat", numbered as in the manual.
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_CHILDREN_USER_TIME = 16,
    STAT_CHILDREN_SYSTEM_TIME = 17,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_CODE_START = 26,
    STAT_CODE_END = 27,
    STAT_STACK_START = 28,
    STAT_EXIT_SIGNAL = 38,
    STAT_PROCESSOR = 39,
    STAT_ARGUMENTS_START = 48,
    STAT_ARGUMENTS_END = 49,
    STAT_ENVIRONMENT_START = 50,
    STAT_ENVIRONMENT_END = 51,
};

int proc_open(uint32_t pid, uint32_t tid, const char *name)
{
    char path[PATH_SIZE];
    if (tid)
        snprintf(path, sizeof path, "/proc/%" PRIu32 "/task/%" PRIu32 "/%s", pid, tid, name);
    else
        snprintf(path, sizeof path, "/proc/%" PRIu32 "/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool proc_reread_text(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

static bool read_and_close(int fd, char *text, size_t size)
{
    if (fd < 0)
        return false;
    bool done = proc_reread_text(fd, text, size);
    close(fd);
    return done;
}

bool proc_read_text(uint32_t pid, uint32_t tid, const char *name, char *text, size_t size)
{
    return read_and_close(proc_open(pid, tid, name), text, size);
}

bool proc_read_setting(const char *path, long *value)
{
    char text[32];
    if (!read_and_close(open(path, O_RDONLY | O_CLOEXEC), text, sizeof text))
        return false;
    char *end;
    *value = strtol(text, &end, 10);
    return end != text;
}

bool proc_read_long_text(uint32_t pid, uint32_t tid, const char *name, struct buffer *text)
{
    enum { STEP = 16384 };
    int fd = proc_open(pid, tid, name);
    if (fd < 0)
        return false;
    ssize_t length = 1;
    while (length > 0 && text->size < MAX_LONG_TEXT_SIZE) {
        uint8_t *room = buffer_reserve(text, STEP);
        length = room ? read(fd, room, STEP) : -1;
        text->size += length > 0 ? (size_t)length : 0;
    }
    close(fd);
    return length == 0;
}

static uint64_t ticks_to_ns(uint64_t ticks)
{
    return ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static bool parse_stat(char *text, struct proc_stat *stat)
{
    // A name may hold anything, parentheses too, but no later field holds one.
    char *name = strchr(text, '(');
    char *name_end = strrchr(text, ')');
    if (!name || !name_end || name_end < name || strlen(name_end) < sizeof ") R")
        return false;
    uint64_t fields[STAT_ENVIRONMENT_END + 1] = { 0 };
    char *next = name_end + strlen(") R");
    for (size_t field = STAT_PARENT; field < COUNT_OF(fields); field++)
        fields[field] = strtoull(next, &next, 10);
    *stat = (struct proc_stat){
        .state = name_end[2],
        .kernel_thread = (fields[STAT_FLAGS] & KERNEL_THREAD_FLAG) != 0,
        .exiting = (fields[STAT_FLAGS] & EXITING_FLAG) != 0,
        .exit_signal = (int)fields[STAT_EXIT_SIGNAL],
        .processor = (int)fields[STAT_PROCESSOR],
        .parent_pid = (uint32_t)fields[STAT_PARENT],
        .thread_count = (uint32_t)fields[STAT_THREADS],
        .faults = fields[STAT_MINOR_FAULTS] + fields[STAT_MAJOR_FAULTS],
        .cpu_ns = ticks_to_ns(fields[STAT_USER_TIME] + fields[STAT_SYSTEM_TIME]),
        .children_cpu_ns =
            ticks_to_ns(fields[STAT_CHILDREN_USER_TIME] + fields[STAT_CHILDREN_SYSTEM_TIME]),
        .start_ticks = fields[STAT_START_TIME],
        .stack_start_addr = fields[STAT_STACK_START],
        .arguments_start_addr = fields[STAT_ARGUMENTS_START],
        .arguments_end_addr = fields[STAT_ARGUMENTS_END],
        .environment_start_addr = fields[STAT_ENVIRONMENT_START],
        .environment_end_addr = fields[STAT_ENVIRONMENT_END],
    };
    if (fields[STAT_CODE_START] && fields[STAT_CODE_END] && fields[STAT_STACK_START]) {
        for (size_t field = STAT_CODE_START; field <= STAT_STACK_START; field++)
            stat->program_key = hash_combine(stat->program_key, fields[field]);
    }
    size_t length = (size_t)(name_end - name - 1);
    memcpy(stat->name, name + 1, length < PROC_NAME_SIZE ? length : PROC_NAME_SIZE - 1);
    return true;
}

bool proc_reread_stat(int fd, struct proc_stat *stat)
{
    char text[STAT_SIZE];
    return proc_reread_text(fd, text, sizeof text) && parse_stat(text, stat);
}

bool proc_read_stat(uint32_t pid, uint32_t tid, struct proc_stat *stat)
{
    char text[STAT_SIZE];
    return proc_read_text(pid, tid, "stat", text, sizeof text) && parse_stat(text, stat);
}

// The last number on the line that `label` begins, or 0.
static uint64_t status_value(const char *text, const char *label, int base)
{
    const char *next = strstr(text, label);
    uint64_t value = 0;
    for (next = next ? next + strlen(label) : ""; *next == '\t';) {
        char *end;
        value = strtoull(next + 1, &end, base);
        next = end;
    }
    return value;
}

bool proc_parse_status(const char *text, struct proc_status *status)
{
    *status = (struct proc_status){
        .pid = (uint32_t)status_value(text, "\nTgid:", 10),
        .inner_pid = (uint32_t)status_value(text, "\nNStgid:", 10),
        .inner_tid = (uint32_t)status_value(text, "\nNSpid:", 10),
        .parent_pid = (uint32_t)status_value(text, "\nPPid:", 10),
        .tracer_pid = (uint32_t)status_value(text, "\nTracerPid:", 10),
        .capabilities = status_value(text, "\nCapEff:", 16),
        .sleeps = status_value(text, "\nvoluntary_ctxt_switches:", 10),
    };
    if (status->inner_pid == 0)
        status->inner_pid = status->pid;
    if (status->inner_tid == 0)
        status->inner_tid = (uint32_t)status_value(text, "\nPid:", 10);
    return status->pid != 0;
}

bool proc_read_status(uint32_t tid, struct proc_status *status)
{
    char text[USUAL_STATUS_SIZE];
    if (!proc_read_text(tid, 0, "status", text, sizeof text))
        return false;
    if (strlen(text) < sizeof text - 1)
        return proc_parse_status(text, status);
    struct buffer file = { 0 };
    bool done = proc_read_long_text(tid, 0, "status", &file) &&
                proc_parse_status(buffer_string(&file), status);
    buffer_fini(&file);
    return done;
}

bool proc_reread_schedule(int fd, struct proc_schedule *schedule)
{
    char text[80];
    if (!proc_reread_text(fd, text, sizeof text))
        return false;
    char *next;
    schedule->cpu_ns = strtoull(text, &next, 10);
    schedule->ready_ns = strtoull(next, &next, 10);
    schedule->runs = strtoull(next, NULL, 10);
    return true;
}

bool proc_read_schedule(uint32_t pid, uint32_t tid, struct proc_schedule *schedule)
{
    int fd = proc_open(pid, tid, "schedstat");
    if (fd >= 0) {
        bool done = proc_reread_schedule(fd, schedule);
        close(fd);
        return done;
    }
    // A kernel without CONFIG_SCHED_INFO has only the coarse figure.
    struct proc_stat stat;
    if (!proc_read_stat(pid, tid, &stat))
        return false;
    *schedule = (struct proc_schedule){ .cpu_ns = stat.cpu_ns };
    return true;
}

bool proc_process_cpu_ns(uint32_t pid, uint64_t *cpu_ns)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid((pid_t)pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return false;
    *cpu_ns = (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
    return true;
}

uint64_t proc_reread_program_key(int fd)
{
    uint64_t words[AUXILIARY_VECTOR_SIZE / sizeof(uint64_t)];
    ssize_t length = pread(fd, words, sizeof words, 0);
    bool is_empty = length < (ssize_t)sizeof *words || words[0] == AT_NULL;
    return is_empty ? 0 : hash_bytes(words, (size_t)length);
}

uint64_t proc_program_key(uint32_t tid)
{
    int fd = proc_open(tid, 0, "auxv");
    if (fd < 0)
        return 0;
    uint64_t key = proc_reread_program_key(fd);
    close(fd);
    return key;
}

struct proc_features proc_find_features(void)
{
    uint32_t pid = (uint32_t)getpid();
    struct proc_stat stat;
    struct proc_schedule schedule;
    return (struct proc_features){
        .has_addresses = proc_read_stat(pid, 0, &stat) && stat.program_key != 0,
        .has_schedule = proc_read_schedule(pid, pid, &schedule) && schedule.runs != 0,
        .has_system_calls = access("/proc/self/syscall", F_OK) == 0,
    };
}

enum arch proc_arch(uint32_t tid)
{
    int fd = proc_open(tid, 0, "exe");
    if (fd < 0)
        return ARCH_UNKNOWN;
    Elf32_Ehdr header; // the machine has the same place in both classes
    bool is_elf = read(fd, &header, sizeof header) == sizeof header &&
                  memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    close(fd);
    switch (is_elf ? header.e_machine : EM_NONE) {
    case EM_X86_64:
        return ARCH_X86_64;
    case EM_386:
        return ARCH_X86;
    case EM_AARCH64:
        return ARCH_ARM64;
    default:
        return ARCH_UNKNOWN;
    }
}

hst_status proc_check_process(uint32_t pid, hst_error *err)
{
    struct proc_status status;
    struct proc_stat stat;
    if (!proc_read_status(pid, &status) || !proc_read_stat(pid, 0, &stat))
        return hst_fail(err, HST_NOT_FOUND, "process %" PRIu32 ": no such process", pid);
    if (status.pid != pid)
        return hst_fail(err, HST_INVALID,
                        "%" PRIu32 " is a thread of process %" PRIu32 "; give that id instead", pid,
                        status.pid);
    if (stat.state == 'Z' && stat.thread_count <= 1)
        return hst_fail(err, HST_NOT_FOUND, "process %" PRIu32 " has already exited", pid);
    return HST_OK;
}

struct id_collector {
    id_list *ids;
    bool failed;
};

static void collect_id(void *context, const char *name)
{
    struct id_collector *collector = context;
    char *end;
    uint32_t id = (uint32_t)strtoul(name, &end, 10);
    if (id != 0 && *end == '\0' && !vector_append(collector->ids, id))
        collector->failed = true;
}

static bool list_ids(const char *folder, id_list *ids)
{
    struct id_collector collector = { .ids = ids };
    return os_folder_list(folder, collect_id, &collector) && !collector.failed;
}

bool proc_list_processes(id_list *ids)
{
    return list_ids("/proc", ids);
}

// gVisor cannot list the threads of a process whose main thread has exited. It hands out ids in
// order, so the next ones are tried, with a signal of 0 that sends nothing.
static bool search_for_threads(uint32_t pid, id_list *ids)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, 0, &stat) || stat.state != 'Z')
        return false;
    uint32_t left = stat.thread_count;
    for (uint32_t tid = pid; left > 0 && tid - pid < MAX_IDS_TRIED; tid++) {
        if (tid != pid && syscall(SYS_tgkill, pid, tid, 0) != 0)
            continue;
        if (!vector_append(ids, tid))
            return false;
        left--;
    }
    return left == 0;
}

bool proc_list_threads(uint32_t pid, id_list *ids)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/task", pid);
    size_t count = ids->count;
    bool done = list_ids(path, ids);
    return ids->count > count ? done : search_for_threads(pid, ids);
}

// False only when memory runs out: the thread may well have gone.
static bool list_children_of_thread(uint32_t pid, uint32_t tid, id_list *ids)
{
    struct buffer file = { 0 };
    bool done = true;
    if (proc_read_long_text(pid, tid, "children", &file)) {
        char *end;
        for (const char *next = buffer_string(&file); done; next = end) {
            uint32_t id = (uint32_t)strtoul(next, &end, 10);
            if (id == 0)
                break;
            done = vector_append(ids, id);
        }
    }
    buffer_fini(&file);
    return done;
}

// For a kernel without CONFIG_PROC_CHILDREN.
static bool search_for_children(uint32_t pid, id_list *ids)
{
    id_list all = { 0 };
    bool done = proc_list_processes(&all);
    for (size_t i = 0; done && i < all.count; i++) {
        struct proc_stat stat;
        if (proc_read_stat(all.items[i], 0, &stat) && stat.parent_pid == pid)
            done = vector_append(ids, all.items[i]);
    }
    vector_fini(&all);
    return done;
}

bool proc_list_children(uint32_t pid, id_list *ids)
{
    if (access("/proc/thread-self/children", F_OK) != 0)
        return search_for_children(pid, ids);
    id_list threads = { 0 };
    bool done = proc_list_threads(pid, &threads);
    for (size_t i = 0; done && i < threads.count; i++)
        done = list_children_of_thread(pid, threads.items[i], ids);
    vector_fini(&threads);
    return done;
}

bool proc_list_tree(uint32_t pid, id_list *ids)
{
    // A child whose parent exits meanwhile can turn up again under its new one.
    struct map seen = { 0 };
    id_list children = { 0 };
    size_t next = ids->count;
    bool done = vector_append(ids, pid) && map_put(&seen, pid, 0);
    for (; done && next < ids->count; next++) {
        children.count = 0;
        proc_list_children(ids->items[next], &children);
        for (size_t i = 0; done && i < children.count; i++) {
            uint32_t child = children.items[i];
            if (map_get(&seen, child) == NO_INDEX)
                done = vector_append(ids, child) && map_put(&seen, child, 0);
        }
    }
    vector_fini(&children);
    map_fini(&seen);
    return done;
}
