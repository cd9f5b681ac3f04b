// intrude PROGRAM ARG...: prints what it has got from its parent, and then execs the program.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static unsigned capabilities(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, sets) != 0)
        return ~0U;
    return sets[0].permitted | sets[1].permitted | sets[0].inheritable | sets[1].inheritable;
}

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

// The first takes the same right as ptrace.
static int count_ways_into_parent(void)
{
    static const char *const files[] = { "mem", "environ", "fd" };
    int count = 0;
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/%s", (int)getppid(), files[i]);
        count += open(path, O_RDONLY | O_CLOEXEC) >= 0;
    }
    return count;
}

int main(int argc, char **argv)
{
    printf("capabilities %u\n", capabilities());
    printf("descriptors %d\n", count_descriptors());
    printf("ways_into_parent %d\n", count_ways_into_parent());
    fflush(stdout);
    if (argc > 1)
        execvp(argv[1], argv + 1);
    return 1;
}
