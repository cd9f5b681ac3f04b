// Our user and our limit on open files, on Linux and macOS.
#include "os/limits.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

bool os_user_is_root(void)
{
    return geteuid() == 0;
}

// Opening them to find out could make another thread's open fail.
bool os_has_spare_descriptors(unsigned count)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return true;
    for (int fd = 0; count > 0 && (rlim_t)fd < limit.rlim_cur; fd++)
        count -= fcntl(fd, F_GETFD) < 0;
    return count == 0;
}
