// A runtime that puts two functions at one address in turn. call_a only ever calls jit_a, and
// call_b only jit_b. It prints its pid.
//
//     reuser WHEN PERIOD_MS TURNS
//
// WHEN says when a function's line reaches the perf map: "before" it runs, "after" it has run for a
// while, or when a small stdio buffer is full ("buffered").
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef void code(long);

static volatile int sink;

__attribute__((noinline)) void call_a(code *run)
{
    run(100000);
    sink = 1;
}

__attribute__((noinline)) void call_b(code *run)
{
    run(100000);
    sink = 2;
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void run_for(int turn, code *run, double duration_ms)
{
    for (double end_ms = now_ms() + duration_ms; now_ms() < end_ms;)
        (turn % 2 ? call_b : call_a)(run);
}

int main(int argc, char **argv)
{
    // push %rbp; mov %rsp,%rbp; back: dec %rdi; jnz back; pop %rbp; ret
    static const char loop[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
    static char buffer[128];
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = argc == 4 ? fopen(path, "w") : NULL;
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!map || page == MAP_FAILED)
        return 1;
    printf("%d\n", getpid());
    fflush(stdout);
    setvbuf(map, buffer, strcmp(argv[1], "buffered") == 0 ? _IOFBF : _IOLBF, sizeof buffer);

    double period_ms = strtod(argv[2], NULL);
    double unlisted_ms = strcmp(argv[1], "after") == 0 ? period_ms * 0.8 : 0;
    for (int turn = 0; turn < strtol(argv[3], NULL, 10); turn++) {
        memcpy(page, loop, sizeof loop);
        if (unlisted_ms > 0)
            run_for(turn, (code *)page, unlisted_ms);
        fprintf(map, "%p %zx jit_%c\n", page, sizeof loop, turn % 2 ? 'b' : 'a');
        run_for(turn, (code *)page, period_ms - unlisted_ms);
    }
    return 0;
}
