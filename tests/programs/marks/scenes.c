// Uses hotstack_marks.h in the way that its argument names.
#include <dlfcn.h>
#include <hotstack_marks.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

void begin_elsewhere(const char *name); // in another translation unit

KEPT static void set_up(void)
{
    spend(0.05);
}

KEPT static void fast_path(void)
{
    spend(0.001);
}

KEPT static void slow_path(void)
{
    spend(0.04);
}

KEPT static void between(void)
{
    spend(0.02);
}

// A profiler must have found the process before it ends, however busy the machine is.
static void await_profiler(void)
{
    const volatile struct hst_marks_segment *segment =
        (void *)(uintptr_t)hst_marks_anchor_1.segment_addr;
    for (int i = 0; i < 5000 && !segment->reader; i++)
        spend(0.001);
}

// Two of the 20 are slow.
static void *serve(void *unused)
{
    for (int i = 0; i < 20; i++) {
        hst_span_begin("request");
        begin_elsewhere(i % 10 ? "hit" : "miss");
        if (i % 10)
            fast_path();
        else
            slow_path();
        hst_span_end();
        hst_span_end();
    }
    hst_mark("served");
    return unused;
}

static void requests(void)
{
    hst_sampling_pause();
    await_profiler();
    set_up();
    hst_sampling_resume();
    pthread_t thread;
    pthread_create(&thread, NULL, serve, NULL);
    between();
    serve(NULL);
    pthread_join(thread, NULL);
}

static void forks(void)
{
    await_profiler();
    hst_span_begin("parent");
    hst_sampling_pause();
    if (fork() == 0) {
        set_up();
        hst_sampling_resume();
        serve(NULL);
        hst_span_end(); // the parent's
        _exit(0);
    }
    hst_sampling_resume();
    between();
    wait(NULL);
    hst_span_end();
}

// Each load has a segment of its own. Ends the last span in the library.
static void plugins(const char *path)
{
    await_profiler();
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(path, RTLD_NOW);
        void (*work)(void) = (void (*)(void))dlsym(library, "work_and_end");
        hst_span_begin("host");
        work();
        dlclose(library);
        between();
    }
}

static void reloads(const char *path)
{
    for (int i = 0; i < 2000; i++)
        dlclose(dlopen(path, RTLD_NOW));
    printf("%d %d\n", dup(0), access("/proc/self/fd/51", F_OK));
}

static void sleeps(void)
{
    await_profiler();
    hst_span_begin("first");
    usleep(60000);
    hst_span_end();
    hst_sampling_pause();
    usleep(150000);
    hst_sampling_resume();
}

static void long_span(void)
{
    await_profiler();
    hst_span_begin("whole");
    for (int i = 0; i < 3; i++)
        serve(NULL);
    hst_span_end();
}

static void unbalanced(const char *name)
{
    char long_name[300] = "";
    memset(long_name, 'x', sizeof long_name - 1);
    await_profiler();
    hst_span_end();
    hst_span_end();
    hst_span_begin(name);
    between();
    hst_span_end();
    hst_mark(name);
    hst_mark(long_name);
    hst_mark(NULL);
    for (int i = 0; i < 300; i++)
        hst_span_begin("deep");
    for (int i = 0; i < 300; i++)
        hst_span_end();
    hst_span_begin("endless");
    between();
}

// Far more than a ring holds.
static void floods(void)
{
    await_profiler();
    for (int i = 0; i < 50000; i++) {
        hst_span_begin("outer");
        hst_span_begin("inner");
        hst_span_end();
        hst_span_end();
    }
}

// A ring holds 80 ms of these. It sleeps too much to be sampled.
static void trickles(void)
{
    await_profiler();
    for (int i = 0; i < 8000; i++) {
        hst_span_begin("step");
        hst_span_end();
        if (i % 100 == 0)
            usleep(2000);
    }
}

static void scribbles(void)
{
    await_profiler();
    struct hst_marks_segment *segment = (void *)(uintptr_t)hst_marks_anchor_1.segment_addr;
    for (int round = 0; round < 50; round++) {
        hst_span_begin("request");
        unsigned char *bytes = round % 2 ? (void *)segment->rings : (void *)segment->records;
        for (size_t i = 0; i < sizeof segment->rings; i++)
            bytes[i] = (unsigned char)rand();
        spend(0.002);
        hst_span_end();
    }
}

// Its calls have long been off when a profiler comes.
static void waits(void)
{
    for (int i = 0; i < 100000; i++)
        hst_mark("early");
    hst_span_begin("early");
    hst_sampling_pause();
    puts("ready");
    fflush(stdout);
    await_profiler();
    set_up();
    hst_sampling_resume();
    hst_span_end();
    serve(NULL);
}

static void *churn(void *sum)
{
    for (unsigned i = 0; i < 20000; i++) {
        hst_span_begin("turn");
        for (volatile int step = 0; step < 200; step++)
            *(unsigned *)sum = *(unsigned *)sum * 31 + i;
        if (i % 1000 == 0)
            (i % 2000 ? hst_sampling_resume : hst_sampling_pause)();
        hst_span_end();
    }
    return NULL;
}

static void churns(void)
{
    puts("started");
    fflush(stdout);
    pid_t child = fork();
    unsigned sums[2] = { 1, 2 };
    pthread_t thread;
    pthread_create(&thread, NULL, churn, &sums[0]);
    churn(&sums[1]);
    pthread_join(thread, NULL);
    int status = 0;
    if (child)
        wait(&status);
    printf("%u %u %d\n", sums[0], sums[1], status);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*plain)(void);
        void (*with_text)(const char *text);
    } scenes[] = {
        { "requests", requests },     { "forks", forks },
        { "plugins", NULL, plugins }, { "reloads", NULL, reloads },
        { "sleeps", sleeps },         { "long", long_span },
        { "floods", floods },         { "unbalanced", NULL, unbalanced },
        { "scribbles", scribbles },   { "waits", waits },
        { "churns", churns },         { "trickles", trickles },
    };
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) != 0)
            continue;
        if (scenes[i].plain)
            scenes[i].plain();
        else
            scenes[i].with_text(argv[2]);
        return 0;
    }
    return 2;
}
