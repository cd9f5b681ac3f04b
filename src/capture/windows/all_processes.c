// Scans by Toolhelp, since only an administrator can be told of each new process.
#include "capture/windows/all_processes.h"

#include <ctype.h>
#include <tlhelp32.h>
#include <wchar.h>

#include "base/text.h"

#define SCAN_INTERVAL_NS (30 * NS_PER_MS)

enum { IDLE_PROCESS_ID = 0 };

// Our watchdog must be free to act at any moment, and two profilers that suspended each other would
// never resume. So every process of our own program is left alone.
static bool is_profiler(const PROCESSENTRY32W *entry, const wchar_t *own_path)
{
    const wchar_t *separator = wcsrchr(own_path, L'\\');
    return entry->th32ProcessID == GetCurrentProcessId() ||
           _wcsicmp(entry->szExeFile, separator ? separator + 1 : own_path) == 0;
}

static const char *in_lower_case(struct buffer *text)
{
    for (size_t i = 0; i < text->size; i++)
        text->data[i] = (uint8_t)tolower(text->data[i]);
    return buffer_string(text);
}

// As Windows takes a program's name: in any case, and with or without its ending.
static bool is_selected(const struct process_selector *selector, const PROCESSENTRY32W *entry)
{
    bool fits = selector->name_count == 0;
    struct buffer name = { 0 };
    struct buffer pattern = { 0 };
    win32_add_string(&name, entry->szExeFile);
    for (size_t i = 0; i < 2 * selector->name_count && !fits; i++) {
        pattern.size = 0;
        buffer_printf(&pattern, "%s%s", selector->names[i / 2], i % 2 ? ".exe" : "");
        fits = text_fits_pattern(in_lower_case(&name), in_lower_case(&pattern));
    }
    buffer_fini(&name);
    buffer_fini(&pattern);
    return fits;
}

// We hold no handle to a process that refused, so its id may pass to another.
static uint64_t identity_of(const PROCESSENTRY32W *entry)
{
    uint64_t ids = (uint64_t)entry->th32ParentProcessID << 32 | entry->th32ProcessID;
    return hash_combine(ids,
                        hash_bytes(entry->szExeFile, wcslen(entry->szExeFile) * sizeof(wchar_t)));
}

// False if it refuses. One that has no program yet is tried again at the next scan.
static bool adopt(struct process_table *table, uint32_t pid)
{
    HANDLE process = OpenProcess(PROCESS_ACCESS, FALSE, pid);
    if (!process)
        return GetLastError() != ERROR_ACCESS_DENIED;
    if (!win32_has_ended(process) && win32_has_program(process))
        process_table_add_process(table, process);
    else
        CloseHandle(process);
    return true;
}

static void scan(struct all_processes *all, struct process_table *table, HANDLE snapshot)
{
    wchar_t own_path[WIN32_MAX_TEXT + 1];
    if (!GetModuleFileNameW(NULL, own_path, COUNT_OF(own_path)))
        return;
    struct map refused = { 0 };
    size_t count_before = table->processes.count;
    PROCESSENTRY32W entry = { .dwSize = sizeof entry };
    for (BOOL more = Process32FirstW(snapshot, &entry); more;
         more = Process32NextW(snapshot, &entry)) {
        uint32_t pid = entry.th32ProcessID;
        if (pid == IDLE_PROCESS_ID || process_table_find(table, pid) ||
            is_profiler(&entry, own_path) || !is_selected(&table->options->selector, &entry))
            continue;
        bool has_refused = map_get(&all->refused, identity_of(&entry)) != NO_INDEX;
        if (!has_refused && adopt(table, pid))
            continue;
        if (map_put(&refused, identity_of(&entry), pid) && !has_refused)
            all->refused_count++;
    }
    map_fini(&all->refused);
    all->refused = refused;
    all->added_count += (uint32_t)(table->processes.count - count_before);
    if (table->options->all || !table->options->follow_children)
        table->departed.count = 0; // nobody asks whose children they had
}

void all_processes_poll(struct all_processes *all, struct process_table *table)
{
    if (!periodic_task_start(&all->scanning, os_now_ns()))
        return;
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    if (snapshot != INVALID_HANDLE_VALUE)
        scan(all, table, snapshot);
    win32_close(snapshot);
    periodic_task_finish(&all->scanning, SCAN_INTERVAL_NS);
}

void all_processes_fini(struct all_processes *all)
{
    map_fini(&all->refused);
}
