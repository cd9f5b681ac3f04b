// Walks its own stack again and again, by our unwinder and by the C library's backtrace(). Prints
// the depth, then the nanoseconds per frame of a first walk, of a cached one, and of backtrace().
#include <stdio.h>

#if defined(__linux__) && defined(__x86_64__)

#include <execinfo.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "capture/linux/maps.h"
#include "unwind/unwind.h"

enum { DEPTH = 60, MAX_FRAMES = 128, WALKS = 20000, ROUNDS = 9 };

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

// Gives the end of the stack.
static uint64_t map_own_code(struct code_map *code)
{
    struct buffer text = { 0 };
    struct mapping mapping;
    uint64_t stack_end_addr = 0;
    if (!maps_read((uint32_t)getpid(), &text))
        exit(1);
    for (char *line = (char *)text.data; maps_next(&line, &mapping);) {
        struct code_region region = { mapping.start_addr, mapping.end_addr, 0, NULL, 0 };
        struct image *image;
        if (strcmp(mapping.path, "[stack]") == 0)
            stack_end_addr = mapping.end_addr;
        if (!mapping.executable ||
            image_open(NULL, mapping.path, ARCH_X86_64, NULL, &image) != HST_OK)
            continue;
        image_mapping_bias(image, mapping.start_addr, mapping.end_addr - mapping.start_addr,
                           mapping.file_off, &region.bias);
        region.table = unwind_table_new(image);
        image_release(image);
        if (!code_map_add(code, region))
            exit(1);
    }
    buffer_fini(&text);
    return stack_end_addr;
}

static void keep_least(double *least, double value)
{
    if (*least == 0 || value < *least)
        *least = value;
}

__attribute__((noinline)) static int time_walks(void)
{
    struct code_map code = { 0 };
    uint64_t stack_end_addr = map_own_code(&code);
    ucontext_t context;
    getcontext(&context);
    uint64_t sp = (uint64_t)context.uc_mcontext.gregs[REG_RSP];
    struct stack_range range = { sp, { (const uint8_t *)sp, stack_end_addr - sp } };
    struct thread_snapshot snapshot = { { ARCH_X86_64 }, &range, 1 };
    snapshot.registers.pc = (uint64_t)context.uc_mcontext.gregs[REG_RIP];
    registers_set(&snapshot.registers, X64_RSP, sp);
    registers_set(&snapshot.registers, X64_RBP, (uint64_t)context.uc_mcontext.gregs[REG_RBP]);

    struct unwind_frame frames[MAX_FRAMES];
    void *addresses[MAX_FRAMES];
    size_t count;
    double start_ns = cpu_ns();
    enum unwind_end end = unwind_walk(&code, &snapshot, NULL, frames, MAX_FRAMES, &count);
    double first_ns = cpu_ns() - start_ns;
    if (end != UNWIND_ROOT || backtrace(addresses, MAX_FRAMES) != (int)count)
        exit(1);

    double cached_ns = 0;
    double peer_ns = 0;
    for (int round = 0; round < ROUNDS; round++) {
        start_ns = cpu_ns();
        for (int i = 0; i < WALKS; i++)
            unwind_walk(&code, &snapshot, NULL, frames, MAX_FRAMES, &count);
        keep_least(&cached_ns, (cpu_ns() - start_ns) / WALKS);
        start_ns = cpu_ns();
        for (int i = 0; i < WALKS / 20; i++)
            backtrace(addresses, MAX_FRAMES);
        keep_least(&peer_ns, (cpu_ns() - start_ns) * 20 / WALKS);
    }
    double depth = (double)count;
    printf("%zu %f %f %f\n", count, first_ns / depth, cached_ns / depth, peer_ns / depth);
    return 0;
}

// Functions that call each other in a ring, with frames of fixed or of varying size.
#define LEVEL(name, next, size)                                                                    \
    __attribute__((noinline)) static int name(int depth)                                           \
    {                                                                                              \
        volatile char *locals = __builtin_alloca(size);                                            \
        locals[0] = 0;                                                                             \
        return (depth > 0 ? next(depth - 1) : time_walks()) + locals[0];                           \
    }

static int first(int depth);
LEVEL(fifth, first, 700)
LEVEL(fourth, fifth, depth + 1)
LEVEL(third, fourth, 24)
LEVEL(second, third, 1200)
LEVEL(first, second, 100)

int main(int argc, char **argv)
{
    (void)argv;
    return first(DEPTH + argc - 1);
}

#else

int main(void)
{
    fputs("time_walks: only for x86-64 Linux\n", stderr);
    return 1;
}

#endif
