// locks hung | contended | crowd COUNT
//
// Threads that wait for locks, or for what only looks like one. Each names itself, and
// the main thread prints "ready" once all are about to wait.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))

enum { FUTEX_WAIT_PRIVATE = 128, RING_SIZE = 3 };

static sem_t started;
static pthread_barrier_t all_hold;
static pthread_mutex_t ring[RING_SIZE];
static pthread_mutex_t signalled;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

struct job {
    const char *name;
    void (*run)(void *argument);
    void *argument;
};

static void *run_job(void *context)
{
    struct job job = *(struct job *)context;
    prctl(PR_SET_NAME, job.name);
    sem_post(&started);
    job.run(job.argument);
    return NULL;
}

static pthread_t start(const char *name, void (*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run_job, &(struct job){ name, run, argument });
    sem_wait(&started);
    return thread;
}

static pthread_mutex_t *make(pthread_mutex_t *mutex, int type, const char *trait)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    if (strcmp(trait, "robust") == 0)
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if (strcmp(trait, "inheriting") == 0)
        pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    if (strcmp(trait, "shared") == 0)
        pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    mutex = mutex ? mutex : malloc(sizeof *mutex);
    pthread_mutex_init(mutex, &attributes);
    return mutex;
}

static FRAME pthread_mutex_t *held(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static FRAME void take(void *mutex)
{
    pthread_mutex_lock(mutex);
}

static FRAME void take_twice(void *mutex)
{
    take(held(mutex));
}

static FRAME void take_within_an_hour(void *mutex)
{
    pthread_mutex_timedlock(mutex, &(struct timespec){ time(NULL) + 3600 });
}

static FRAME void take_next(void *own)
{
    pthread_mutex_t *mutex = held(own);
    pthread_barrier_wait(&all_hold);
    take(&ring[(mutex - ring + 1) % RING_SIZE]);
}

static FRAME void await_condition(void *mutex)
{
    held(mutex);
    sem_post(&started);
    pthread_cond_wait(&condition, mutex);
}

// The bytes are those of a real mutex that the main thread holds, and that is contended.
static FRAME void wait_on_copy(void *mutex)
{
    pthread_mutex_t copy = *(pthread_mutex_t *)mutex;
    uint32_t *word = (uint32_t *)&copy;
#ifdef __GLIBC__
    *word = 2;
#else
    *++word |= 0x80000000;
#endif
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, *word, NULL);
}

static FRAME void wait_on_semaphore(void *unused)
{
    sem_t never;
    sem_init(&never, 0, 0);
    sem_wait(&never);
}

static FRAME void wait_on_stream(void *stream)
{
    flockfile(stream);
}

static void start_ring(void)
{
    static const char *const names[RING_SIZE] = { "ring0", "ring1", "ring2" };
    pthread_barrier_init(&all_hold, NULL, RING_SIZE + 1);
    for (int i = 0; i < RING_SIZE; i++)
        start(names[i], take_next, make(&ring[i], PTHREAD_MUTEX_RECURSIVE, ""));
    pthread_barrier_wait(&all_hold);
    start("behind_ring", take, &ring[1]);
}

static void start_waiters(void)
{
    start("normal", take, held(make(NULL, PTHREAD_MUTEX_NORMAL, "")));
    start("recursive", take, held(held(make(NULL, PTHREAD_MUTEX_RECURSIVE, ""))));
    start("checking", take, held(make(NULL, PTHREAD_MUTEX_ERRORCHECK, "")));
    start("robust", take, held(make(NULL, PTHREAD_MUTEX_NORMAL, "robust")));
    start("inheriting", take, held(make(NULL, PTHREAD_MUTEX_NORMAL, "inheriting")));
    start("timed", take_within_an_hour, held(make(NULL, PTHREAD_MUTEX_ERRORCHECK, "")));
    start("itself", take_twice, make(NULL, PTHREAD_MUTEX_NORMAL, ""));

    start("signalled", await_condition, make(&signalled, PTHREAD_MUTEX_ERRORCHECK, ""));
    sem_wait(&started);
    held(&signalled);
    pthread_cond_signal(&condition);

    pthread_mutex_t *abandoned = make(NULL, PTHREAD_MUTEX_ERRORCHECK, "");
    pthread_join(start("ended", take, abandoned), NULL);
    start("abandoned", take, abandoned);

    void *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    start("shared", take, held(make(shared, PTHREAD_MUTEX_ERRORCHECK, "shared")));
}

static void start_lookalikes(void)
{
    start("copy", wait_on_copy, held(make(NULL, PTHREAD_MUTEX_ERRORCHECK, "")));
    start("semaphore", wait_on_semaphore, NULL);
    flockfile(stderr);
    start("stream", wait_on_stream, stderr);
    start("condition", await_condition, make(NULL, PTHREAD_MUTEX_ERRORCHECK, ""));
    sem_wait(&started);
}

// These always take the ring's mutexes in one order, so they never deadlock.
static FRAME void contend(void *first)
{
    for (;;) {
        held(first);
        held(&ring[RING_SIZE - 1]);
        sched_yield();
        pthread_mutex_unlock(&ring[RING_SIZE - 1]);
        pthread_mutex_unlock(first);
        usleep(1);
    }
}

int main(int argc, char **argv)
{
    sem_init(&started, 0, 0);
    if (strcmp(argv[1], "hung") == 0) {
        start_ring();
        start_waiters();
        start_lookalikes();
    }
    for (int i = 0; strcmp(argv[1], "contended") == 0 && i < 6; i++)
        start("contender", contend, &ring[i % 2]);
    pthread_mutex_t *gate = held(make(NULL, PTHREAD_MUTEX_NORMAL, ""));
    for (int i = 0; strcmp(argv[1], "crowd") == 0 && i < atoi(argv[2]); i++)
        start("worker", i % 2 ? take : wait_on_semaphore, gate);
    puts("ready");
    fflush(stdout);
    pause();
}
