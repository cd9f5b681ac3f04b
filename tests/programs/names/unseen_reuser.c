// A runtime that lists code for 11 s and runs none. Then it puts jit_new where jit_old was, runs
// it, and, with an argument, deletes its perf map first. It prints its pid.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void code(long);

int main(int argc, char **argv)
{
    (void)argv;
    // push %rbp; mov %rsp,%rbp; back: dec %rdi; jnz back; pop %rbp; ret
    static const char loop[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!map || page == MAP_FAILED)
        return 1;
    setvbuf(map, NULL, _IOLBF, 0);
    printf("%d\n", getpid());

    fprintf(map, "%p 10 jit_old\n", page);
    for (size_t i = 1; i <= 110; i++) {
        usleep(100000);
        fprintf(map, "%p 10 jit_other\n", page + 16 * i);
    }
    memcpy(page, loop, sizeof loop);
    fprintf(map, "%p 10 jit_new\n", page);
    usleep(500000);
    if (argc > 1)
        unlink(path);
    ((code *)page)(2000000000);
    return 0;
}
