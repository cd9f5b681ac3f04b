// killer HOTSTACK KILLS [OPTION]: starts workers, has them profiled, kills the profiler at a random
// moment, and checks that they run on; again and again. One further worker it keeps suspended.
#include "work.h"

#include <winternl.h>

enum { PARKED = 2, WORKERS = 3, SETTLE_MS = 5, TIMEOUT_MS = 20000, SUSPEND_COUNT_CLASS = 35 };

static PROCESS_INFORMATION workers[WORKERS];

static PROCESS_INFORMATION start(char *line)
{
    STARTUPINFOA startup = { .cb = sizeof startup };
    PROCESS_INFORMATION child;
    if (!CreateProcessA(NULL, line, NULL, NULL, FALSE, 0, NULL, NULL, &startup, &child))
        ExitProcess(1);
    return child;
}

static ULONG suspend_count(int worker)
{
    ULONG count = 0;
    NtQueryInformationThread(workers[worker].hThread, (THREADINFOCLASS)SUSPEND_COUNT_CLASS, &count,
                             sizeof count, NULL);
    return count;
}

static BOOL any_held(void)
{
    return suspend_count(0) > 0 || suspend_count(1) > 0 || suspend_count(PARKED) > 1;
}

static BOOL comes_to(BOOL held)
{
    for (ULONGLONG end = GetTickCount64() + TIMEOUT_MS; GetTickCount64() < end; Sleep(1)) {
        if (any_held() == held)
            return TRUE;
    }
    return FALSE;
}

// Freezes the sampler at random until it is holding a thread: the worst moment for a kill.
static void freeze_while_holding(HANDLE sampler)
{
    for (ULONGLONG end = GetTickCount64() + TIMEOUT_MS; GetTickCount64() < end; Sleep(rand() % 3)) {
        SuspendThread(sampler);
        if (any_held()) {
            Sleep(SETTLE_MS); // a call that resumes the thread may be under way
            if (any_held())
                return;
        }
        ResumeThread(sampler);
    }
}

int main(int argc, char **argv)
{
    for (; argc == 1; Sleep(10))
        work(1);

    for (int i = 0; i < WORKERS; i++)
        workers[i] = start(argv[0]);
    Sleep(500);
    SuspendThread(workers[PARKED].hThread);
    char line[1024];
    snprintf(line, sizeof line, "\"%s\" record -q --wall --no-children %s -p %lu,%lu,%lu", argv[1],
             argc > 3 ? argv[3] : "", workers[0].dwProcessId, workers[1].dwProcessId,
             workers[PARKED].dwProcessId);

    unsigned long caught = 0, stuck = 0, sampled = 0;
    for (int kill = 0; kill < atoi(argv[2]) && !stuck; kill++) {
        PROCESS_INFORMATION profiler = start(line);
        if (kill % 6 == 5) {
            Sleep(rand() % 150); // while it is starting
        } else if (comes_to(TRUE)) {
            sampled++;
            Sleep(rand() % 30);
            if (kill % 2 == 0)
                freeze_while_holding(profiler.hThread);
        }
        caught += any_held();
        TerminateProcess(profiler.hProcess, 1);
        WaitForSingleObject(profiler.hProcess, INFINITE);
        stuck += !comes_to(FALSE);
        CloseHandle(profiler.hThread);
        CloseHandle(profiler.hProcess);
    }
    say("sampled", sampled);
    say("caught", caught);
    say("stuck", stuck);
    say("parked", suspend_count(PARKED));
    unsigned long alive = 0;
    for (int i = 0; i < WORKERS; i++) {
        alive += WaitForSingleObject(workers[i].hProcess, 0) == WAIT_TIMEOUT;
        TerminateProcess(workers[i].hProcess, 0);
    }
    say("alive", alive);
    return 0;
}
