// wakers SCENE: waits whose ends are known. Some scenes print the seconds that they measured.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static int ends[2];
static int back[2];
static volatile double answered_at;

static void put(int fd)
{
    if (write(fd, "x", 1) != 1)
        exit(1);
}

static int take(int fd)
{
    char byte;
    return read(fd, &byte, 1) == 1;
}

static void stay_on_one_processor(void)
{
    cpu_set_t cpus = { 0 };
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

KEPT static void consumer(void)
{
    while (take(ends[0]))
        continue;
}

KEPT static void slow_producer(void)
{
    usleep(30000);
    put(ends[1]);
}

KEPT static void quick_producer(void)
{
    usleep(10000);
    put(ends[1]);
}

static void connect_on_loopback(void)
{
    struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &size) || connect(ends[1], (void *)&address, size))
        exit(1);
    ends[0] = accept(listener, NULL, NULL);
}

// A child process waits for its parent.
static void produce(void)
{
    if (fork() == 0) {
        close(ends[1]);
        consumer();
        exit(0);
    }
    double slow = 0;
    double quick = 0;
    for (int i = 0; i < 10; i++) {
        double start = clock_seconds(CLOCK_MONOTONIC);
        slow_producer();
        double middle = clock_seconds(CLOCK_MONOTONIC);
        quick_producer();
        slow += middle - start;
        quick += clock_seconds(CLOCK_MONOTONIC) - middle;
    }
    close(ends[1]);
    wait(NULL);
    printf("slow_producer %f\nquick_producer %f\n", slow, quick);
}

static void spin(double seconds)
{
    for (double end = clock_seconds(CLOCK_MONOTONIC) + seconds;
         clock_seconds(CLOCK_MONOTONIC) < end;)
        continue;
}

KEPT static void long_answer(void)
{
    spin(220e-6);
    answered_at = clock_seconds(CLOCK_MONOTONIC);
    put(ends[1]);
}

KEPT static void short_answer(void)
{
    spin(70e-6);
    answered_at = clock_seconds(CLOCK_MONOTONIC);
    put(ends[1]);
}

static void *answer(void *unused)
{
    for (int turn = 0; take(back[0]); turn++)
        (turn % 2 ? long_answer : short_answer)();
    return unused;
}

// Two waits in turn, both far shorter than a period, and of about one length.
KEPT static void asker(void)
{
    pthread_t thread;
    stay_on_one_processor();
    // So that a wake-up does not preempt the asker, which must block for each answer.
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
    pthread_create(&thread, NULL, answer, NULL);
    double waited[2] = { 0 };
    for (int turn = 0; turn < 8000; turn++) {
        put(back[1]);
        double asked_at = clock_seconds(CLOCK_MONOTONIC);
        take(ends[0]);
        waited[turn % 2] += answered_at > asked_at ? answered_at - asked_at : 0;
    }
    printf("%f\n", waited[1] / (waited[0] + waited[1]));
}

KEPT static void *spinner(void *unused)
{
    spend(0.08);
    return unused;
}

// It is woken on time, but lets the spinners go first.
KEPT static void *meek_napper(void *unused)
{
    sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 });
    double start = clock_seconds(CLOCK_MONOTONIC);
    for (int i = 0; i < 5; i++)
        usleep(10000);
    printf("%f\n", clock_seconds(CLOCK_MONOTONIC) - start - 0.05);
    return unused;
}

static void crowd(void)
{
    pthread_t threads[4];
    stay_on_one_processor();
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, spinner, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void nap_in_crowd(void)
{
    pthread_t thread;
    stay_on_one_processor();
    pthread_create(&thread, NULL, meek_napper, NULL);
    usleep(5000);
    crowd();
    pthread_join(thread, NULL);
}

KEPT static void secret_writer(void)
{
    for (int i = 0; i < 10; i++) {
        spend(0.01);
        put(STDOUT_FILENO);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2 || pipe(ends) != 0 || pipe(back) != 0)
        return 1;
    if (strcmp(argv[1], "loopback") == 0)
        connect_on_loopback();
    if (strcmp(argv[1], "pipe") == 0 || strcmp(argv[1], "loopback") == 0)
        produce();
    if (strcmp(argv[1], "brief") == 0)
        asker();
    if (strcmp(argv[1], "crowd") == 0)
        crowd();
    if (strcmp(argv[1], "meek") == 0)
        nap_in_crowd();
    if (strcmp(argv[1], "write") == 0 && take(STDIN_FILENO))
        secret_writer();
    if (strcmp(argv[1], "read") == 0) {
        ends[0] = STDIN_FILENO;
        consumer();
    }
    return 0;
}
