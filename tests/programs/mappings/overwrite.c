// overwrite HOW ROUNDS SECONDS ONE TWO
// Writes the libraries ONE and TWO over ./live.so in turn, keeping its inode and its time of
// modification, and runs each from run_one or run_two. HOW is:
//   reload   load it for each run
//   unlink   the same, and delete the file now and then
//   loaded   keep it loaded throughout
#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "work.h"

enum { MAX_SIZE = 4 << 20, ROUNDS_PER_UNLINK = 7 };

typedef void work(double);

static volatile int last_run;

KEPT void run_one(work *run, double seconds)
{
    run(seconds);
    last_run = 1;
}

KEPT void run_two(work *run, double seconds)
{
    run(seconds);
    last_run = 2;
}

static void copy_over(const char *from, int flags)
{
    static char bytes[MAX_SIZE];
    int in = open(from, O_RDONLY);
    int out = open("live.so", O_WRONLY | O_CREAT | flags, 0755);
    ssize_t size = read(in, bytes, sizeof bytes);
    const struct timespec times[2] = { { 1000000000 }, { 1000000000 } };
    if (size <= 0 || write(out, bytes, size) != size || futimens(out, times) != 0)
        exit(1);
    close(in);
    close(out);
}

int main(int argc, char **argv)
{
    int stays_loaded = strcmp(argv[1], "loaded") == 0;
    void *library = NULL;
    printf("%d\n", getpid());
    fflush(stdout);
    for (int round = 0; round < argument(argc, argv, 2, 0); round++) {
        copy_over(argv[4 + round % 2], stays_loaded ? 0 : O_TRUNC);
        if (!library)
            library = dlopen("./live.so", RTLD_NOW);
        work **entry = dlsym(library, "entry");
        (round % 2 ? run_two : run_one)(*entry, argument(argc, argv, 3, 0));
        if (!stays_loaded) {
            dlclose(library);
            library = NULL;
        }
        if (strcmp(argv[1], "unlink") == 0 && round % ROUNDS_PER_UNLINK == 0)
            unlink("live.so");
    }
    return 0;
}
