// Links, owners and permissions of the files that we replace, on Linux and macOS.
#include "os/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/posix/replacement.h"

enum { MAX_LINKS = 40, PERMISSION_BITS = S_IRWXU | S_IRWXG | S_IRWXO };

static size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

static const char *folder_of(const char *path, struct buffer *folder)
{
    buffer_printf(folder, "%.*s.", (int)folder_length(path), path);
    return buffer_string(folder);
}

static bool describe_folder(const char *path, struct stat *status)
{
    struct buffer folder = { 0 };
    bool exists = stat(folder_of(path, &folder), status) == 0;
    buffer_fini(&folder);
    return exists;
}

bool os_path_is_descriptor(const char *path)
{
    static const char *const patterns[] = { "/dev/std*", "/dev/fd/*", "/proc/*/fd/*",
                                            "/proc/*/task/*/fd/*" };
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], path, FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}

static bool is_trusted(uid_t user)
{
    return user == 0 || user == geteuid();
}

// False if another user could make the name lead elsewhere.
static bool is_fixed(const char *path)
{
    struct stat entry;
    struct stat folder;
    if (lstat(path, &entry) != 0 || !describe_folder(path, &folder) || !is_trusted(folder.st_uid))
        return false;
    if (folder.st_mode & (S_IWGRP | S_IWOTH))
        return (folder.st_mode & S_ISVTX) && is_trusted(entry.st_uid);
    return !S_ISLNK(entry.st_mode) || is_trusted(entry.st_uid);
}

// Looks at each folder that the path names after `start`.
static bool has_fixed_folders(const char *path, size_t start)
{
    struct buffer folder = { 0 };
    bool fixed = true;
    for (const char *end = path + start; fixed && (end = strchr(end + 1, '/')) != NULL;) {
        folder.size = 0;
        buffer_add(&folder, path, (size_t)(end - path));
        fixed = is_fixed(buffer_string(&folder));
    }
    buffer_fini(&folder);
    return fixed;
}

// Another user's link may lead only to what that user could have written anyway, and by a way that
// stays the same until we write. Otherwise a link planted in /tmp, or by a target, would have root
// write over any file. The link's own text begins at `start`.
static bool may_follow(uid_t link_owner, const char *destination, size_t start)
{
    struct stat status;
    if (is_trusted(link_owner))
        return true;
    return has_fixed_folders(destination, start) &&
           (lstat(destination, &status) == 0 || describe_folder(destination, &status)) &&
           status.st_uid == link_owner;
}

// Replaces the path of a link with that of its destination.
static bool follow_link(struct buffer *path, uid_t link_owner)
{
    char destination[PATH_MAX];
    ssize_t length = readlink(buffer_string(path), destination, sizeof destination);
    if (length <= 0)
        return false;
    size_t start = destination[0] == '/' ? 0 : folder_length(buffer_string(path));
    path->size = start;
    buffer_add(path, destination, (size_t)length);
    if (path->failed || may_follow(link_owner, buffer_string(path), start))
        return true;
    errno = EPERM;
    return false;
}

bool os_path_follow(const char *path, struct buffer *out)
{
    buffer_add_string(out, path);
    for (int links = 0; links < MAX_LINKS; links++) {
        struct stat link;
        const char *current = buffer_string(out);
        if (os_path_is_descriptor(current) || lstat(current, &link) != 0 || !S_ISLNK(link.st_mode))
            return true;
        if (!follow_link(out, link.st_uid))
            return false;
    }
    errno = ELOOP;
    return false;
}

bool os_path_shares_stream(const char *path, FILE *stream)
{
    struct stat named;
    struct stat opened;
    if (stat(path, &named) != 0 || fstat(fileno(stream), &opened) != 0)
        return false;
    bool is_sink = S_ISCHR(opened.st_mode) && !isatty(fileno(stream)); // such as /dev/null
    return !is_sink && named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

bool os_file_is_writable(const char *path)
{
    return access(path, W_OK) == 0;
}

static FILE *stream_over(int fd)
{
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "r+");
    if (fd >= 0 && !stream) {
        close(fd);
        errno = ENOMEM;
    }
    return stream;
}

FILE *os_file_create(const char *path)
{
    return stream_over(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
}

FILE *os_file_open_existing(const char *path)
{
    return stream_over(open(path, O_RDWR | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC));
}

FILE *os_file_create_unnamed(const char *path)
{
    struct buffer folder = { 0 };
    int fd = os_open_unnamed(folder_of(path, &folder));
    buffer_fini(&folder);
    if (fd >= 0)
        return stream_over(fd);
    FILE *stream = os_file_create(path);
    if (stream)
        unlink(path);
    return stream;
}

// Anybody can leave a file in a folder such as /tmp, in the hope of being handed our output.
static bool may_be_planted(const char *path, const struct stat *file)
{
    struct stat folder;
    return file->st_uid != geteuid() && describe_folder(path, &folder) &&
           (folder.st_mode & S_ISVTX) && (folder.st_mode & S_IWOTH) &&
           file->st_uid != folder.st_uid;
}

bool os_file_take_attributes(FILE *stream, const char *path)
{
    int fd = fileno(stream);
    struct stat old;
    struct stat fresh;
    if (lstat(path, &old) != 0 || !S_ISREG(old.st_mode) || fstat(fd, &fresh) != 0)
        return true;
    mode_t mode = old.st_mode & PERMISSION_BITS;
    if (may_be_planted(path, &old)) {
        fchmod(fd, mode & fresh.st_mode);
        return true;
    }

    bool has_group = fresh.st_gid == old.st_gid || fchown(fd, (uid_t)-1, old.st_gid) == 0;
    bool has_attributes = os_has_extended_attributes(path);
    // The group's bits must not pass to another group. With an access list they are only its mask.
    if (!has_group || has_attributes)
        mode &= ~(mode_t)S_IRWXG;
    bool has_mode = fchmod(fd, mode) == 0;
    bool has_owner = fresh.st_uid == old.st_uid || fchown(fd, old.st_uid, (gid_t)-1) == 0;
    return has_group && has_mode && has_owner && !has_attributes && old.st_nlink == 1;
}

bool os_stream_identify(FILE *stream, struct os_file_identity *identity)
{
    struct stat status;
    if (fstat(fileno(stream), &status) != 0)
        return false;
    *identity = (struct os_file_identity){
        .device = (uint64_t)status.st_dev,
        .inode = status.st_ino,
        .size = (uint64_t)status.st_size,
    };
    return true;
}

bool os_stream_seek(FILE *stream, uint64_t offset)
{
    return fseeko(stream, (off_t)offset, SEEK_SET) == 0;
}

bool os_stream_truncate(FILE *stream, uint64_t size)
{
    return ftruncate(fileno(stream), (off_t)size) == 0;
}
