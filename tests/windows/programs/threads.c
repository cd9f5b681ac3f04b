// One thread works while another sleeps, first in one place and then in another. The sleeper says
// how long each wait lasted.
#include "work.h"

static HANDLE warm;
static HANDLE half_done;
static HANDLE all_done;

static void set_name(const wchar_t *name)
{
    typedef HRESULT WINAPI setter(HANDLE, const wchar_t *);
    HMODULE library = GetModuleHandleW(L"kernelbase.dll");
    ((setter *)(void (*)(void))GetProcAddress(library, "SetThreadDescription"))(GetCurrentThread(),
                                                                                name);
}

KEPT void first_wait(void)
{
    WaitForSingleObject(half_done, INFINITE);
}

KEPT void second_wait(void)
{
    WaitForSingleObject(all_done, INFINITE);
}

KEPT DWORD WINAPI sleeper(void *unused)
{
    (void)unused;
    set_name(L"sleeper");
    WaitForSingleObject(warm, INFINITE);
    ULONGLONG start_ms = GetTickCount64();
    first_wait();
    ULONGLONG middle_ms = GetTickCount64();
    second_wait();
    ULONGLONG end_ms = GetTickCount64();
    say("first_wait_ms", (unsigned long)(middle_ms - start_ms));
    say("second_wait_ms", (unsigned long)(end_ms - middle_ms));
    return 0;
}

KEPT DWORD WINAPI worker(void *unused)
{
    (void)unused;
    set_name(L"w\u00f6rker \u4e16");
    warm_up();
    SetEvent(warm);
    work(300);
    SetEvent(half_done);
    work(300);
    SetEvent(all_done);
    return 7;
}

int main(void)
{
    warm = CreateEventW(NULL, TRUE, FALSE, NULL);
    half_done = CreateEventW(NULL, TRUE, FALSE, NULL);
    all_done = CreateEventW(NULL, TRUE, FALSE, NULL);
    HANDLE threads[] = { CreateThread(NULL, 0, sleeper, NULL, 0, NULL),
                         CreateThread(NULL, 0, worker, NULL, 0, NULL) };
    WaitForMultipleObjects(2, threads, TRUE, INFINITE);
    return 0;
}
