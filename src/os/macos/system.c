// What macOS does its own way.
#include "os/posix/system.h"

#include <fcntl.h>
#include <limits.h>
#include <mach-o/dyld.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/process.h"

const char *os_name(void)
{
    return "macos";
}

bool os_executable_path(struct buffer *out)
{
    char path[PATH_MAX];
    uint32_t size = sizeof path;
    return _NSGetExecutablePath(path, &size) == 0 && os_path_absolute(path, out);
}

bool os_may_read_more_than_user(void)
{
    return getuid() != geteuid() || getgid() != getegid();
}

int64_t os_modified_ns(const struct stat *status)
{
    // A file's owner can set any time at all, so this may wrap.
    return (int64_t)((uint64_t)status->st_mtimespec.tv_sec * NS_PER_SECOND +
                     (uint64_t)status->st_mtimespec.tv_nsec);
}

int64_t os_changed_ns(const struct stat *status)
{
    return (int64_t)((uint64_t)status->st_ctimespec.tv_sec * NS_PER_SECOND +
                     (uint64_t)status->st_ctimespec.tv_nsec);
}

bool os_socket_pair(int fds[2])
{
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds) != 0)
        return false;
    int yes = 1;
    for (int i = 0; i < 2; i++) {
        fcntl(fds[i], F_SETFD, FD_CLOEXEC);
        setsockopt(fds[i], SOL_SOCKET, SO_NOSIGPIPE, &yes, sizeof yes);
    }
    return true;
}

bool os_pipe(int fds[2])
{
    if (pipe(fds) != 0)
        return false;
    fcntl(fds[0], F_SETFD, FD_CLOEXEC);
    fcntl(fds[1], F_SETFD, FD_CLOEXEC);
    return true;
}

const char *os_desktop_opener(void)
{
    return "/usr/bin/open";
}

const char *os_cache_folder_name(void)
{
    return "Library/Caches";
}
