// Borrows Ctrl+C. The console asks the latest handler first.
#include "os/interrupt_trap.h"

#include <stdatomic.h>

#include "os/windows/win32.h"

static atomic_bool was_hit;

static BOOL WINAPI on_console_event(DWORD kind)
{
    bool is_interrupt = kind == CTRL_C_EVENT || kind == CTRL_BREAK_EVENT;
    if (is_interrupt)
        was_hit = true;
    return is_interrupt;
}

void os_interrupt_trap_set(void)
{
    was_hit = false;
    SetConsoleCtrlHandler(on_console_event, TRUE);
}

bool os_interrupt_trap_was_hit(void)
{
    return was_hit;
}

void os_interrupt_trap_clear(void)
{
    SetConsoleCtrlHandler(on_console_event, FALSE);
}
