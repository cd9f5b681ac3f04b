// On Linux a segment is a sealed memfd, which is opened through /proc.
#include "capture/marks/system.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "capture/linux/announcer.h"
#include "capture/linux/proc.h"
#include "capture/linux/remote_memory.h"

// Old kernel headers lack these.
enum { GET_SEALS = 1034, SEAL_SHRINK = 2, TMPFS_TYPE = 0x01021994 };

enum { PATH_SIZE = 96 };

bool marks_system_read(struct marks_target target, uint64_t start_addr, void *bytes, size_t size)
{
    return remote_read(target.pid, start_addr, bytes, size) == size ||
           remote_read(announcer_live_thread(target.pid), start_addr, bytes, size) == size;
}

static bool link_is(const char *path, const char *expected)
{
    char found[PATH_SIZE] = "";
    return readlink(path, found, sizeof found - 1) > 0 && strcmp(found, expected) == 0;
}

// The target chose the path, and merely opening a device can have effects. A file that could shrink
// would raise SIGBUS.
static int open_segment(const char *path)
{
    int place = open(path, O_PATH | O_CLOEXEC);
    if (place < 0)
        return -1;
    char own_path[PATH_SIZE];
    snprintf(own_path, sizeof own_path, "/proc/self/fd/%d", place);
    struct stat status;
    bool is_memfd = link_is(own_path, "/memfd:" HST_MARKS_FILE_NAME " (deleted)") &&
                    fstat(place, &status) == 0 && S_ISREG(status.st_mode);
    int fd = is_memfd ? open(own_path, O_RDWR | O_CLOEXEC | O_NONBLOCK) : -1;
    close(place);
    if (fd < 0)
        return -1;
    int seals = fcntl(fd, GET_SEALS);
    struct statfs system;
    if (seals > 0 && (seals & SEAL_SHRINK) && fstat(fd, &status) == 0 &&
        status.st_size == sizeof(struct hst_marks_segment) && fstatfs(fd, &system) == 0 &&
        system.f_type == TMPFS_TYPE)
        return fd;
    close(fd);
    return -1;
}

// A time namespace moves the monotonic clock.
static bool has_our_clock(uint32_t tid)
{
    char theirs[PATH_SIZE * 2];
    char ours[PATH_SIZE * 2];
    return !proc_read_text(tid, 0, "timens_offsets", theirs, sizeof theirs) ||
           !proc_read_text((uint32_t)getpid(), 0, "timens_offsets", ours, sizeof ours) ||
           strcmp(theirs, ours) == 0;
}

struct hst_marks_segment *marks_system_map(struct marks_target target,
                                           const struct hst_marks_anchor *anchor,
                                           const char **cause)
{
    uint32_t tid = announcer_live_thread(target.pid);
    *cause = "its clock differs from hotstack's, by a time namespace";
    if (!has_our_clock(tid))
        return NULL;

    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/fd/%" PRIu64, tid, anchor->handle);
    int fd = open_segment(path);
    if (fd < 0) {
        uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
        uint64_t size = (sizeof(struct hst_marks_segment) + page_size - 1) / page_size * page_size;
        snprintf(path, sizeof path, "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, tid,
                 anchor->segment_addr, anchor->segment_addr + size);
        fd = open_segment(path);
    }
    *cause = "it has closed the descriptor of its marks, which only root can do without";
    if (fd < 0)
        return NULL;
    struct hst_marks_segment *segment =
        mmap(NULL, sizeof *segment, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    *cause = "its shared memory cannot be mapped, or is damaged";
    if (segment == MAP_FAILED)
        return NULL;
    if (segment->magic == HST_MARKS_MAGIC)
        return segment;
    marks_system_unmap(segment);
    return NULL;
}

void marks_system_unmap(struct hst_marks_segment *segment)
{
    munmap(segment, sizeof *segment);
}

uint32_t marks_system_inner_pid(uint32_t pid)
{
    struct proc_status status;
    return proc_read_status(pid, &status) && status.inner_pid ? status.inner_pid : pid;
}

uint32_t marks_system_outer_tid(uint32_t pid, uint32_t inner_tid)
{
    id_list tids = { 0 };
    uint32_t found = 0;
    proc_list_threads(pid, &tids);
    // The newest thread is the likeliest.
    for (size_t i = tids.count; !found && i-- > 0;) {
        struct proc_status status;
        if (proc_read_status(tids.items[i], &status) && status.inner_tid == inner_tid)
            found = tids.items[i];
    }
    vector_fini(&tids);
    return found;
}
