// A blocked thread's system call and its arguments are in /proc.
#include "capture/thread_wait.h"

#include "capture/linux/maps.h"
#include "capture/linux/proc.h"

enum { FUTEX_ON_X86_64 = 202, FUTEX_ON_ARM64 = 98, FUTEX_ON_X86 = 240, FUTEX_TIME64_ON_X86 = 422 };

// The words of /proc/PID/syscall.
enum { NUMBER, WORD_ADDR, OPERATION, VALUE, TIMEOUT, STACK_POINTER = 7, PC, WORD_COUNT };

enum thread_activity thread_activity_now(uint32_t pid, uint32_t tid)
{
    struct proc_stat stat;
    switch (proc_read_stat(pid, tid, &stat) ? stat.state : 0) {
    case 'R':
        return ACTIVITY_RUNNING;
    case 'S':
        return ACTIVITY_BLOCKED;
    case 'D':
        return ACTIVITY_UNINTERRUPTIBLE;
    case 'T':
        return ACTIVITY_STOPPED;
    case 't':
        return ACTIVITY_TRACED;
    default:
        return ACTIVITY_UNKNOWN;
    }
}

uint32_t thread_inner_id(uint32_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) ? status.inner_tid : 0;
}

static bool is_futex(enum arch arch, uint64_t number)
{
    if (arch == ARCH_X86)
        return number == FUTEX_ON_X86 || number == FUTEX_TIME64_ON_X86;
    return number == (arch == ARCH_ARM64 ? FUTEX_ON_ARM64 : FUTEX_ON_X86_64);
}

static bool read_futex_call(uint32_t pid, uint32_t tid, enum arch arch, struct futex_call *call)
{
    char text[256];
    uint64_t words[WORD_COUNT];
    if (!proc_read_text(pid, tid, "syscall", text, sizeof text))
        return false;
    char *next = text;
    for (size_t i = 0; i < WORD_COUNT; i++)
        words[i] = strtoull(next, &next, 0);
    *call = (struct futex_call){ words[WORD_ADDR], (uint32_t)words[OPERATION],
                                 (uint32_t)words[VALUE], words[TIMEOUT] != 0 };
    return words[PC] != 0 && is_futex(arch, words[NUMBER]);
}

// A line reads "START-END rwxp ...", with an s in place of the p for shared memory.
static bool is_in_private_memory(uint32_t tid, uint64_t runtime_addr)
{
    enum { SHARING_COLUMN = 4 };
    struct buffer text = { 0 };
    bool is_private = false;
    char *rest = maps_read(tid, &text) ? (char *)text.data : NULL;
    for (char *line; (line = strsep(&rest, "\n")) != NULL && *line;) {
        uint64_t start_addr = strtoull(line, &line, 16);
        uint64_t end_addr = *line == '-' ? strtoull(line + 1, &line, 16) : 0;
        if (runtime_addr >= start_addr && runtime_addr < end_addr)
            is_private = strlen(line) > SHARING_COLUMN && line[SHARING_COLUMN] == 'p';
    }
    buffer_fini(&text);
    return is_private;
}

// Unless the thread has stayed off the processors since its sample, the call may be a later one.
static struct lock_wait find_lock(uint32_t pid, uint32_t tid, const struct target_memory *memory,
                                  const struct thread_wait *wait)
{
    struct futex_call call;
    struct proc_schedule schedule;
    if (!wait->runs || !read_futex_call(pid, tid, wait->arch, &call))
        return (struct lock_wait){ 0 };
    struct lock_wait lock = mutex_find(memory, wait->arch, call);
    bool has_stayed =
        lock.kind && proc_read_schedule(pid, tid, &schedule) && schedule.runs == wait->runs;
    return has_stayed ? lock : (struct lock_wait){ 0 };
}

struct thread_wait thread_wait_read(const struct event *sample)
{
    const struct thread_snapshot *snapshot = &sample->sample.snapshot;
    struct thread_wait wait = { .arch = snapshot->registers.arch, .runs = sample->sample.runs };
    wait.lock = find_lock(sample->pid, sample->tid, &snapshot->memory, &wait);
    // glibc waits for any robust mutex as if it were shared.
    if (wait.lock.may_be_shared && is_in_private_memory(sample->tid, wait.lock.runtime_addr))
        wait.lock.may_be_shared = false;
    return wait;
}

bool thread_wait_has_lasted(uint32_t pid, uint32_t tid, const struct target_memory *memory,
                            const struct thread_wait *wait)
{
    return find_lock(pid, tid, memory, wait).owner_id == wait->lock.owner_id;
}
