// Works until a line or the end of its input comes, or Ctrl+C, and then exits with 9.
#include "work.h"

static volatile BOOL done;

static BOOL WINAPI on_interrupt(DWORD kind)
{
    say("interrupted", kind);
    done = TRUE;
    return TRUE;
}

static DWORD WINAPI listen_for_line(void *unused)
{
    (void)unused;
    await_line();
    done = TRUE;
    // Wine's server kills a process that lingers after its exit, as one may that is ending a
    // thread.
    Sleep(INFINITE);
    return 0;
}

KEPT void keep_busy(void)
{
    work(200);
    say("warm", 1);
    while (!done)
        work(1);
}

int main(void)
{
    SetConsoleCtrlHandler(on_interrupt, TRUE);
    CreateThread(NULL, 0, listen_for_line, NULL, 0, NULL);
    say("pid", GetCurrentProcessId());
    keep_busy();
    say("debugger", IsDebuggerPresent());
    ExitProcess(9);
}
