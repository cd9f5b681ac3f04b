// What Linux does its own way.
#include "os/posix/system.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/linux/kernel_abi.h"
#include "os/process.h"

const char *os_name(void)
{
    return "linux";
}

bool os_executable_path(struct buffer *out)
{
    char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path);
    if (length <= 0)
        return false;
    buffer_add(out, path, (size_t)length);
    return !out->failed;
}

bool os_may_read_more_than_user(void)
{
    if (!getauxval(AT_SECURE))
        return false;
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };
    if (getuid() != geteuid() || getgid() != getegid() || syscall(SYS_capget, &header, data) != 0)
        return true;
    uint64_t held = (uint64_t)data[1].effective << 32 | data[0].effective;
    uint64_t for_sampling =
        UINT64_C(1) << CAP_BPF | UINT64_C(1) << CAP_PERFMON | UINT64_C(1) << CAP_SYSLOG;
    return geteuid() != 0 && (held & ~for_sampling);
}

int64_t os_modified_ns(const struct stat *status)
{
    // A file's owner can set any time at all, so this may wrap.
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND +
                     (uint64_t)status->st_mtim.tv_nsec);
}

int64_t os_changed_ns(const struct stat *status)
{
    return (int64_t)((uint64_t)status->st_ctim.tv_sec * NS_PER_SECOND +
                     (uint64_t)status->st_ctim.tv_nsec);
}

bool os_socket_pair(int fds[2])
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) == 0;
}

bool os_pipe(int fds[2])
{
    return pipe2(fds, O_CLOEXEC) == 0;
}

const char *os_desktop_opener(void)
{
    return getenv("DISPLAY") || getenv("WAYLAND_DISPLAY") ? "xdg-open" : NULL;
}

const char *os_cache_folder_name(void)
{
    return ".cache";
}
