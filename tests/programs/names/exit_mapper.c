// A runtime that writes its perf map at exit, with only the code that is left. call_a runs the
// first code, and call_b what is there after a change. It prints its pid.
//
//     exit_mapper CHANGE
//
// CHANGE is what happens to the first code, jit_a:
//     replaced   jit_b takes its place, and loops at the same addresses
//     covered    the same, but jit_b never spends time at those addresses
//     patched    it gets another constant
//     followed   other code is put right after it
//     listed     it is replaced, but only after a map that lists it has been written
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define ENTER "\x55\x48\x89\xe5"                                // push %rbp; mov %rsp,%rbp
#define LEAVE "\x5d\xc3"                                        // pop %rbp; ret
#define LOOP_A "\x48\xff\xcf\x75\xfb"                           // back: dec %rdi; jnz back
#define LOOP_B "\x83\xef\x01\x7f\xfb"                           // back: sub $1,%edi; jg back
#define LOAD(constant) "\x48\xb8" constant                      // movabs $constant,%rax
#define SKIP(size) "\xeb" size                                  // jmp
#define WORK "\x31\xc0\x01\xf8\x29\xd0\xf7\xd8\x21\xc8\x09\xf0" // arithmetic on %eax

#define PUT(page, text) put(page, text, sizeof(text) - 1)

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

static void run_for_a_while(void (*call)(code *), void *page)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
        call((code *)page);
}

static size_t put(char *page, const char *bytes, size_t size)
{
    memcpy(page, bytes, size);
    return size;
}

static void write_map(const void *page, size_t size, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (!map)
        _exit(1);
    fprintf(map, "%p %zx %s\n", page, size, name);
    fclose(map);
}

int main(int argc, char **argv)
{
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (argc != 2 || page == MAP_FAILED)
        return 1;
    printf("%d\n", getpid());
    size_t size = PUT(page, ENTER LOOP_A LOAD("abcdefgh") LEAVE);
    run_for_a_while(call_a, page);
    if (strcmp(argv[1], "listed") == 0) {
        write_map(page, size, "jit_a");
        run_for_a_while(call_a, page);
    }

    const char *name = "jit_a";
    if (strcmp(argv[1], "patched") == 0) {
        PUT(page, ENTER LOOP_A LOAD("12345678") LEAVE);
    } else if (strcmp(argv[1], "followed") == 0) {
        PUT(page + size, ENTER WORK WORK WORK WORK LEAVE);
    } else if (strcmp(argv[1], "covered") == 0) {
        size = PUT(page, ENTER SKIP("\x18") WORK WORK LOOP_B LEAVE);
        name = "jit_b";
    } else {
        size = PUT(page, ENTER LOOP_B WORK LEAVE);
        name = "jit_b";
    }
    run_for_a_while(call_b, page);
    write_map(page, size, name);
    return 0;
}
