// Spends most of its time in the kernel, on the way into a signal handler or out of it.
#include <signal.h>

#include "work.h"

static void on_signal(int number)
{
    (void)number;
}

KEPT static void storm(void)
{
    while (clock_seconds(CLOCK_THREAD_CPUTIME_ID) < 0.3) {
        for (int i = 0; i < 100; i++)
            raise(SIGUSR1);
    }
}

int main(void)
{
    signal(SIGUSR1, on_signal);
    storm();
    return 0;
}
