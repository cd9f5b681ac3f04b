// Two threads each own the critical section that the other wants. A third waits on the address of a
// section's field, as they do, but not to enter it. The main thread answers each line of input.
#define _WIN32_WINNT 0x0602
#include "work.h"

static CRITICAL_SECTION sections[2];
static volatile LONG owned;

static KEPT DWORD WINAPI enters_both(void *first)
{
    EnterCriticalSection(first);
    InterlockedIncrement(&owned);
    while (owned < 2)
        Sleep(1);
    EnterCriticalSection(first == sections ? &sections[1] : sections);
    return 0;
}

static KEPT DWORD WINAPI watches(void *unused)
{
    for (HANDLE seen = NULL;; seen = sections[0].LockSemaphore)
        WaitOnAddress(&sections[0].LockSemaphore, &seen, sizeof seen, INFINITE);
    return 0;
}

static void start(const char *word, LPTHREAD_START_ROUTINE run, void *argument)
{
    DWORD id;
    CreateThread(NULL, 0, run, argument, 0, &id);
    say(word, id);
}

int main(void)
{
    InitializeCriticalSection(&sections[0]);
    InitializeCriticalSection(&sections[1]);
    start("first", enters_both, &sections[0]);
    start("second", enters_both, &sections[1]);
    start("watcher", watches, NULL);
    say("pid", GetCurrentProcessId());
    while (await_line())
        say("alive", 1);
    return 0;
}
