// Linux reads memory by a task's id, which no handle reserves. So a memory that is kept checks that
// the id still means the same program. An open /proc/PID/mem would need no check, but it costs a
// descriptor for each process, and reads even a device's registers, which process_vm_readv refuses.
#include "capture/linux/remote_memory.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "capture/linux/proc.h"
#include "os/clock.h"

// The kernel gives out ids in turn, and cannot get through them all in this time.
#define IDENTITY_LIFETIME_NS (10 * NS_PER_MS)

struct identified_task {
    uint32_t tid;
    uint64_t start_ticks;
    uint64_t program_key;
    _Atomic uint64_t checked_ns;
};

size_t remote_read(uint32_t tid, uint64_t start_addr, void *bytes, size_t size)
{
    struct iovec local = { bytes, size };
    struct iovec remote = { (void *)(uintptr_t)start_addr, size };
    ssize_t length = process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0);
    if (length < 0 && (errno == ENOSYS || errno == EPERM)) {
        // Some kernels are built without the call, and some containers' profiles leave it out.
        int fd = proc_open(tid, 0, "mem");
        if (fd >= 0) {
            length = pread(fd, bytes, size, (off_t)start_addr);
            close(fd);
        }
    }
    return length > 0 ? (size_t)length : 0;
}

static bool is_same_program(struct identified_task *task)
{
    uint64_t now_ns = os_now_ns();
    if (now_ns < task->checked_ns + IDENTITY_LIFETIME_NS)
        return true;
    struct proc_stat stat;
    if (!proc_read_stat(task->tid, task->tid, &stat) || stat.start_ticks != task->start_ticks ||
        stat.program_key != task->program_key)
        return false;
    task->checked_ns = now_ns;
    return true;
}

static size_t read_identified(union memory_handle handle, uint64_t start_addr, void *bytes,
                              size_t size)
{
    struct identified_task *task = handle.pointer;
    return is_same_program(task) ? remote_read(task->tid, start_addr, bytes, size) : 0;
}

static void free_identified(union memory_handle handle)
{
    free(handle.pointer);
}

static const struct target_memory_type identified_type = {
    .read = read_identified,
    .close = free_identified,
};

static bool read_live_stat(uint32_t tid, struct proc_stat *stat)
{
    return proc_read_stat(tid, tid, stat) && !stat->exiting && stat->state != 'Z';
}

// The main thread usually lasts longest, but nothing can be read through it once it has exited.
static bool identify(union memory_handle handle, struct target_memory *lasting)
{
    struct proc_status status;
    struct proc_stat stat;
    uint64_t now_ns = os_now_ns();
    if (!proc_read_status(handle.id, &status))
        return false;
    uint32_t tid = status.pid;
    if (!read_live_stat(tid, &stat)) {
        tid = handle.id;
        if (!read_live_stat(tid, &stat))
            return false;
    }
    struct identified_task *task = malloc(sizeof *task);
    if (!task)
        return false;
    *task = (struct identified_task){ tid, stat.start_ticks, stat.program_key, now_ns };
    *lasting = (struct target_memory){ &identified_type, { .pointer = task } };
    return true;
}

static size_t read_thread(union memory_handle handle, uint64_t start_addr, void *bytes, size_t size)
{
    return remote_read(handle.id, start_addr, bytes, size);
}

static size_t read_pieces(union memory_handle handle, const struct memory_piece *pieces,
                          size_t count, size_t size)
{
    struct iovec local[MAX_MEMORY_PIECES];
    struct iovec remote[MAX_MEMORY_PIECES];
    size_t remote_count = 0;
    for (size_t i = 0; i < count; i++) {
        local[i] = (struct iovec){ pieces[i].bytes, size };
        // The kernel looks up the mapping and pins the pages once for each remote range.
        if (i > 0 && pieces[i].start_addr == pieces[i - 1].start_addr + size)
            remote[remote_count - 1].iov_len += size;
        else
            remote[remote_count++] =
                (struct iovec){ (void *)(uintptr_t)pieces[i].start_addr, size };
    }
    ssize_t length = process_vm_readv((pid_t)handle.id, local, count, remote, remote_count, 0);
    return length > 0 ? (size_t)length / size : 0;
}

static const struct target_memory_type thread_type = {
    .read = read_thread,
    .read_pieces = read_pieces,
    .duplicate = identify,
};

struct target_memory remote_memory(uint32_t tid)
{
    return (struct target_memory){ &thread_type, { .id = tid } };
}
