// Works through descriptors, so that a folder that has been checked cannot be swapped for another.
#include "os/private_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "os/posix/system.h"

enum { PARENT_MODE = 0755, FOLDER_MODE = 0700, FILE_MODE = 0600, MAX_MADE_PARENTS = 2 };
enum { FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

struct os_private_folder {
    int fd;
};

static bool is_private(const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IRWXG | S_IRWXO));
}

// Gives a descriptor, or -1 with errno. `flags` apply to the last part of the path.
static int open_or_make(char *path, mode_t mode, int flags, int parents_left)
{
    int fd = open(path, flags);
    char *slash = strrchr(path, '/');
    if (fd >= 0 || errno != ENOENT || !slash || parents_left < 0)
        return fd;
    *slash = '\0';
    int parent = open_or_make(path, PARENT_MODE, FOLDER_FLAGS, parents_left - 1);
    *slash = '/';
    if (parent < 0)
        return -1;
    struct stat status;
    if (fstat(parent, &status) != 0 || (status.st_uid != geteuid() && status.st_uid != 0))
        errno = EACCES;
    else if (mkdirat(parent, slash + 1, mode) == 0 || errno == EEXIST)
        fd = openat(parent, slash + 1, flags);
    int number = errno;
    close(parent);
    errno = number;
    return fd;
}

hst_status os_private_folder_open(const char *path, hst_error *err,
                                  struct os_private_folder **folder)
{
    *folder = NULL;
    if (os_may_read_more_than_user())
        return hst_fail(err, HST_DENIED, "this program may read files that its user may not");
    if (path[0] != '/')
        return hst_fail(err, HST_INVALID, "%s is not an absolute path", path);
    char *copy = strdup(path);
    if (!copy)
        return hst_fail_memory(err);
    int fd = open_or_make(copy, FOLDER_MODE, FOLDER_FLAGS | O_NOFOLLOW, MAX_MADE_PARENTS);
    int number = errno;
    free(copy);
    if (fd < 0 && number == EACCES)
        return hst_fail(err, HST_DENIED, "%s lies in a folder that is not this user's", path);
    if (fd < 0)
        return hst_fail_errno(err, number, path);
    struct stat status;
    if (fstat(fd, &status) != 0 || !is_private(&status)) {
        close(fd);
        return hst_fail(err, HST_DENIED, "%s is not this user's alone", path);
    }
    *folder = malloc(sizeof **folder);
    if (!*folder) {
        close(fd);
        return hst_fail_memory(err);
    }
    (*folder)->fd = fd;
    return HST_OK;
}

void os_private_folder_close(struct os_private_folder *folder)
{
    if (folder)
        close(folder->fd);
    free(folder);
}

uint64_t os_private_folder_free_size(const struct os_private_folder *folder)
{
    struct statvfs system;
    return fstatvfs(folder->fd, &system) == 0 ? (uint64_t)system.f_bavail * system.f_frsize : 0;
}

void os_private_folder_list(const struct os_private_folder *folder, os_private_file_visitor *visit,
                            void *context)
{
    int fd = openat(folder->fd, ".", FOLDER_FLAGS);
    DIR *list = fd >= 0 ? fdopendir(fd) : NULL;
    if (!list) {
        os_file_let_go(fd);
        return;
    }
    for (struct dirent *entry = readdir(list); entry; entry = readdir(list)) {
        struct stat status;
        if (fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode))
            visit(context, entry->d_name, (uint64_t)status.st_size, os_modified_ns(&status));
    }
    closedir(list);
}

bool os_private_folder_rename(const struct os_private_folder *folder, const char *from,
                              const char *to)
{
    // If a rename replaces a file, ext4 first writes the new one to the disk.
    os_private_folder_remove(folder, to);
    return renameat(folder->fd, from, folder->fd, to) == 0;
}

bool os_private_folder_remove(const struct os_private_folder *folder, const char *name)
{
    return unlinkat(folder->fd, name, 0) == 0;
}

bool os_private_file_open(const struct os_private_folder *folder, const char *name,
                          enum os_private_access access, struct os_private_file *file)
{
    static const int flags[] = {
        [OS_PRIVATE_READ] = O_RDONLY,
        [OS_PRIVATE_CREATE] = O_RDWR | O_CREAT | O_EXCL,
        [OS_PRIVATE_UPDATE_OR_CREATE] = O_RDWR | O_CREAT,
    };
    int fd = openat(folder->fd, name,
                    flags[access] | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, FILE_MODE);
    if (fd < 0)
        return false;
    struct stat status;
    if (os_may_hold_descriptor(fd) && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        is_private(&status)) {
        *file = (struct os_private_file){ fd, (uint64_t)status.st_size, os_modified_ns(&status) };
        return true;
    }
    close(fd);
    if (access == OS_PRIVATE_CREATE)
        os_private_folder_remove(folder, name);
    return false;
}

void os_private_file_close(struct os_private_file *file)
{
    close((int)file->handle);
}

bool os_private_file_read(const struct os_private_file *file, uint64_t offset, size_t size,
                          void *data)
{
    return pread((int)file->handle, data, size, (off_t)offset) == (ssize_t)size;
}

bool os_private_file_write(const struct os_private_file *file, uint64_t offset, struct bytes bytes)
{
    // Past this limit, a write would end us with SIGXFSZ.
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || offset + bytes.size > limit.rlim_cur)
        return false;
    return pwrite((int)file->handle, bytes.data, bytes.size, (off_t)offset) == (ssize_t)bytes.size;
}

void os_private_file_touch(const struct os_private_file *file)
{
    futimens((int)file->handle, NULL);
}
