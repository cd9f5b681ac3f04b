// Files and folders on Linux and macOS.
#include "os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/posix/map_guard.h"
#include "os/posix/system.h"

static struct os_file_identity identity_of(const struct stat *status)
{
    return (struct os_file_identity){
        .device = (uint64_t)status->st_dev,
        .inode = status->st_ino,
        .size = (uint64_t)status->st_size,
        .modified_ns = os_modified_ns(status),
        .changed_ns = os_changed_ns(status),
    };
}

hst_status os_file_map(struct os_view *view, const char *path, hst_error *err,
                       struct os_mapping *mapping)
{
    *mapping = (struct os_mapping){ 0 };
    struct stat status;
    int fd = os_view_open_regular(view, path, &status);
    if (fd < 0 && errno == ENODEV)
        return hst_fail(err, HST_INVALID, "%s: not a regular file", path);
    if (fd < 0)
        return hst_fail_errno(err, errno, path);

    size_t size = (size_t)status.st_size;
    void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    int number = errno;
    close(fd);
    if (data == MAP_FAILED)
        return hst_fail_errno(err, number, path);

    struct bytes bytes = { data, size };
    struct guarded_range *guard = size ? map_guard_add(bytes) : NULL;
    if (size && !guard) {
        munmap(data, size);
        return hst_fail_memory(err);
    }
    *mapping = (struct os_mapping){ bytes, identity_of(&status), status.st_uid, guard };
    return HST_OK;
}

void os_file_unmap(struct os_mapping *mapping)
{
    if (mapping->bytes.size) {
        map_guard_remove(mapping->guard);
        munmap((void *)mapping->bytes.data, mapping->bytes.size);
    }
    *mapping = (struct os_mapping){ 0 };
}

void os_file_forget(struct bytes mapped)
{
    // On memory that is not a mapped file, the advice would discard the contents.
    if (!map_guard_covers(mapped))
        return;
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t start = (uintptr_t)mapped.data & ~(page_size - 1);
    madvise((void *)start, (uintptr_t)mapped.data + mapped.size - start, MADV_DONTNEED);
}

bool os_file_identify(struct os_view *view, const char *path, struct os_file_identity *identity)
{
    struct stat status;
    int fd = os_view_open_regular(view, path, &status);
    if (fd < 0)
        return false;
    close(fd);
    *identity = identity_of(&status);
    return true;
}

bool os_may_hold_descriptor(int fd)
{
    enum { USABLE_FRACTION = 4 }; // of the limit on descriptors
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / USABLE_FRACTION;
}

int os_file_hold(struct os_view *view, const char *path)
{
    struct stat status;
    int fd = os_view_open_regular(view, path, &status);
    if (fd >= 0 && os_may_hold_descriptor(fd))
        return fd;
    os_file_let_go(fd);
    return OS_NOT_HELD;
}

bool os_file_identify_held(int held, struct os_file_identity *identity)
{
    struct stat status;
    if (held < 0 || fstat(held, &status) != 0)
        return false;
    *identity = identity_of(&status);
    return true;
}

void os_file_let_go(int held)
{
    if (held >= 0)
        close(held);
}

static FILE *stream_of(int fd, const char *mode)
{
    if (fd < 0)
        return NULL;
    FILE *stream = fdopen(fd, mode);
    if (!stream) {
        close(fd);
        errno = ENOMEM;
    }
    return stream;
}

FILE *os_file_open(const char *path, const char *mode)
{
    if (mode[0] == 'r')
        return stream_of(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), "r");
    int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
    flags |= mode[0] == 'a' ? O_APPEND : O_TRUNC;
    flags |= strchr(mode, 'x') ? O_EXCL : 0;
    // A pipe with no reader then fails at once, where it would block past any signal.
    int fd = open(path, flags | O_NONBLOCK, 0666);
    if (fd >= 0)
        fcntl(fd, F_SETFL, flags & O_APPEND);
    return stream_of(fd, mode[0] == 'a' ? "a" : "w");
}

void os_stream_set_binary(FILE *stream)
{
    (void)stream; // no stream translates here
}

enum os_path_kind os_path_kind(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return OS_PATH_MISSING;
    if (S_ISREG(status.st_mode))
        return OS_PATH_FILE;
    return S_ISDIR(status.st_mode) ? OS_PATH_FOLDER : OS_PATH_OTHER;
}

bool os_file_is_pinned(const char *path)
{
    uid_t user = geteuid();
    struct stat status;
    if (user == 0 || lstat(path, &status) != 0 || status.st_uid == user)
        return false;
    const char *slash = strrchr(path, '/');
    struct buffer folder = { 0 };
    buffer_printf(&folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    bool pinned = stat(buffer_string(&folder), &status) == 0 && (status.st_mode & S_ISVTX) &&
                  status.st_uid != user;
    buffer_fini(&folder);
    return pinned;
}

bool os_file_rename(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

bool os_file_remove(const char *path)
{
    return unlink(path) == 0;
}

bool os_folder_make(const char *path)
{
    char *parent = strdup(path);
    if (!parent)
        return false;
    for (char *slash = strchr(parent, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(parent, 0777);
        *slash = '/';
    }
    free(parent);
    return mkdir(path, 0777) == 0 || (errno == EEXIST && os_path_kind(path) == OS_PATH_FOLDER);
}

bool os_folder_list(const char *path, void (*visit)(void *context, const char *name), void *context)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            visit(context, entry->d_name);
    closedir(folder);
    return true;
}

bool os_path_absolute(const char *path, struct buffer *out)
{
    char *absolute = realpath(path, NULL);
    if (!absolute)
        return false;
    buffer_add_string(out, absolute);
    free(absolute);
    return !out->failed;
}
