// load_inside FILE OFFSET SIZE FUNCTION_OFFSET SECONDS
// Maps part of a file as code, and calls a function in it. With an OFFSET of -1 it has the loader
// load a copy of the file from a memfd instead.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "work.h"

typedef void work(long);

KEPT void call_in(work *run, double seconds)
{
    while (clock_seconds(CLOCK_THREAD_CPUTIME_ID) < seconds)
        run(200000);
}

static work *load_from_memfd(int fd, size_t size)
{
    int copy = memfd_create("library", 0);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    sendfile(copy, fd, NULL, size);
    return (work *)dlsym(dlopen(path, RTLD_NOW), "count_down");
}

int main(int argc, char **argv)
{
    int fd = open(argv[1], O_RDONLY);
    long offset = atol(argv[2]);
    size_t size = atol(argv[3]);
    work *run =
        offset < 0
            ? load_from_memfd(fd, size)
            : (work *)((char *)mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, offset) +
                       atol(argv[4]));
    printf("%d\n", getpid());
    fflush(stdout);
    call_in(run, argument(argc, argv, 5, 0));
    return 0;
}
