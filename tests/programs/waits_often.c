// waits_often: enters epoll_wait many thousand times a second, until its input ends. Then prints
// how often that failed with EINTR.
#include "sources/scene.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

static void watch(int poller, int fd)
{
    struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };
    require(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) == 0, "epoll_ctl");
}

int main(void)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    int poller = epoll_create1(0);
    watch(poller, timer);
    watch(poller, STDIN_FILENO);
    long interrupted = 0;
    struct epoll_event event = { .data.fd = timer };
    while (event.data.fd == timer) {
        for (volatile int i = 0; i < 10000; i = i + 1)
            continue;
        timerfd_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 20000 }, NULL);
        if (epoll_wait(poller, &event, 1, -1) < 0) {
            require(errno == EINTR, "epoll_wait");
            interrupted++;
        }
    }
    printf("%ld\n", interrupted);
    return 0;
}
