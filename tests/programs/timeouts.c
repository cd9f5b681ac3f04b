// timeouts: waits in three places in turn, each until a timeout, with next to no work in between.
// Prints each one's name and seconds. Meanwhile another thread writes to a variable on its stack.
#include "sources/scene.h"

#include <poll.h>
#include <sys/epoll.h>

enum { WAIT_MS = 1000 };

#define TIMED(name, call)                                                                          \
    KEPT void name(void)                                                                           \
    {                                                                                              \
        double start = clock_seconds(CLOCK_MONOTONIC);                                             \
        require((call) == 0, #name);                                                               \
        printf(#name " %f\n", clock_seconds(CLOCK_MONOTONIC) - start);                             \
    }

static struct epoll_event event;

TIMED(in_sleep, usleep(WAIT_MS * 1000))
TIMED(in_poll, poll(NULL, 0, WAIT_MS))
TIMED(in_epoll, epoll_wait(epoll_create1(0), &event, 1, WAIT_MS))

static void *count_naps(void *counter)
{
    while (usleep(50000) == 0)
        ++*(volatile long *)counter;
    return NULL;
}

int main(void)
{
    long counter = 0;
    start_thread(count_naps, &counter);
    in_sleep();
    in_poll();
    in_epoll();
    exit(0);
}
