// Borrows SIGINT.
#include "os/interrupt_trap.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_bool was_hit;
static struct sigaction earlier_action;

static void on_interrupt(int number)
{
    (void)number;
    was_hit = true;
}

void os_interrupt_trap_set(void)
{
    was_hit = false;
    struct sigaction action = { .sa_handler = on_interrupt, .sa_flags = SA_RESTART };
    // What is ignored, as in a background job, stays so.
    if (sigaction(SIGINT, NULL, &earlier_action) == 0 && earlier_action.sa_handler != SIG_IGN)
        sigaction(SIGINT, &action, NULL);
}

bool os_interrupt_trap_was_hit(void)
{
    return was_hit;
}

void os_interrupt_trap_clear(void)
{
    sigaction(SIGINT, &earlier_action, NULL);
}
