// split UNITS [STATUS]: gives `heavy` three times the work of `light`, and says how long each took.
// split -: runs `heavy` until a line comes on standard input.
#include <string.h>

#include "work.h"

KEPT void heavy(int units)
{
    work(units * 3 / 4);
}

KEPT void light(int units)
{
    work(units / 4);
}

static volatile BOOL is_dismissed;

static DWORD WINAPI await_dismissal(void *unused)
{
    (void)unused;
    await_line();
    is_dismissed = TRUE;
    return 0;
}

int main(int argc, char **argv)
{
    say("pid", GetCurrentProcessId());
    if (argc > 1 && strcmp(argv[1], "-") == 0) {
        HANDLE listener = CreateThread(NULL, 0, await_dismissal, NULL, 0, NULL);
        while (!is_dismissed)
            heavy(4);
        return (int)WaitForSingleObject(listener, INFINITE);
    }
    warm_up();
    ULONGLONG start_ms = GetTickCount64();
    heavy(atoi(argv[1]));
    ULONGLONG middle_ms = GetTickCount64();
    light(atoi(argv[1]));
    ULONGLONG end_ms = GetTickCount64();
    say("heavy_ms", (unsigned long)(middle_ms - start_ms));
    say("light_ms", (unsigned long)(end_ms - middle_ms));
    return argc > 2 ? (int)strtoul(argv[2], NULL, 0) : 0;
}
