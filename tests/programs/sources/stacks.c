// stacks SCENE ...: spends its CPU time in `leaf`, on stacks of unusual kinds.
#include "scene.h"

#include <alloca.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { SIDE_STACK_SIZE = 128 << 10 };

static double seconds = 0.2;
static int depth;
static size_t frame_size;

KEPT void leaf(void)
{
    spend(seconds);
}

KEPT int descend(int left)
{
    volatile char *locals = alloca(frame_size);
    locals[0] = 1;
    if (left > 1)
        descend(left - 1);
    else
        leaf();
    return locals[0];
}

KEPT void *descend_in_thread(void *unused)
{
    descend(depth);
    return unused;
}

// deep DEPTH FRAME_BYTES [SECONDS]: only one byte of each frame is touched.
static void read_shape(char **words)
{
    depth = atoi(words[0]);
    frame_size = (size_t)atol(words[1]);
    if (words[2])
        seconds = atof(words[2]);
}

KEPT void deep(char **words)
{
    read_shape(words);
    descend(depth);
}

KEPT void deep_thread(char **words)
{
    read_shape(words);
    pthread_join(start_thread(descend_in_thread, NULL), NULL);
}

// Prints the share of its CPU time that interruptions of over 80 µs took. That leaves out bare
// ticks, which take 20 µs in a virtual machine, and also come from the timers of other tests.
KEPT void timed_leaf(void)
{
    double paused = 0;
    double start = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    double last = start;
    while (last - start < seconds) {
        double now = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
        paused += now - last > 80e-6 ? now - last : 0;
        last = now;
    }
    printf("%f\n", 100 * paused / seconds);
}

KEPT void pauses(char **words)
{
    size_t size = (size_t)atol(words[0]);
    volatile char *locals = alloca(size);
    locals[0] = 1;
    seconds = 0.4;
    timed_leaf();
}

KEPT void on_signal(int number)
{
    (void)number;
    leaf();
}

KEPT void interrupted(int flags)
{
    struct sigaction action = { .sa_handler = on_signal, .sa_flags = flags | SA_SIGINFO };
    require(sigaction(SIGUSR1, &action, NULL) == 0, "sigaction");
    raise(SIGUSR1);
}

KEPT void handler(char **words)
{
    (void)words;
    interrupted(0);
}

static void *map_stack(void)
{
    void *memory =
        mmap(NULL, SIDE_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "mmap");
    return memory;
}

// alternate mapped|local: where the alternate stack is.
KEPT void alternate(char **words)
{
    char local[32 << 10];
    stack_t stack = { .ss_sp = local, .ss_size = sizeof local };
    if (strcmp(words[0], "mapped") == 0)
        stack = (stack_t){ .ss_sp = map_stack(), .ss_size = SIDE_STACK_SIZE };
    require(sigaltstack(&stack, NULL) == 0, "sigaltstack");
    interrupted(SA_ONSTACK);
}

KEPT void coroutine_body(void)
{
    frame_size = 500;
    descend(20);
}

KEPT void coroutine(char **words)
{
    (void)words;
    ucontext_t caller;
    ucontext_t callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){ .ss_sp = map_stack(), .ss_size = SIDE_STACK_SIZE };
    callee.uc_link = &caller;
    makecontext(&callee, coroutine_body, 0);
    swapcontext(&caller, &callee);
}

#if defined(__x86_64__)
// Keeps its return address below the stack pointer while it counts down.
void in_red_zone(long count);
__asm__(".text\n"
        ".type in_red_zone, @function\n"
        "in_red_zone:\n"
        ".cfi_startproc\n"
        "mov (%rsp), %rax\n"
        "mov %rax, -64(%rsp)\n"
        ".cfi_offset rip, -72\n"
        "movq $1, (%rsp)\n"
        "1: dec %rdi\n"
        "jnz 1b\n"
        "mov %rax, (%rsp)\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size in_red_zone, . - in_red_zone\n");

KEPT void red_zone(char **words)
{
    (void)words;
    while (clock_seconds(CLOCK_THREAD_CPUTIME_ID) < seconds)
        in_red_zone(1000000);
}
#endif

KEPT void system_calls(char **words)
{
    (void)words;
    static char bytes[1 << 16];
    FILE *zeros = fopen("/dev/zero", "r");
    while (clock_seconds(CLOCK_THREAD_CPUTIME_ID) < 0.3)
        require(read(fileno(zeros), bytes, sizeof bytes) > 0, "read");
}

KEPT void touch_pages(size_t count)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    char *memory =
        mmap(NULL, count * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, count * page_size, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++)
        memory[i * page_size] = 1;
    munmap(memory, count * page_size);
}

// faults COUNT: takes that many page faults in `touch_pages`, and none in `leaf`.
KEPT void faults(char **words)
{
    touch_pages((size_t)atol(words[0]));
    seconds = 0.05;
    leaf();
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct scene scenes[] = {
        { "deep", deep },
        { "deep-thread", deep_thread },
        { "pauses", pauses },
        { "handler", handler },
        { "alternate", alternate },
        { "coroutine", coroutine },
#if defined(__x86_64__)
        { "red-zone", red_zone },
#endif
        { "system-calls", system_calls },
        { "faults", faults },
        { NULL, NULL },
    };
    return play_scene(scenes, argv);
}
