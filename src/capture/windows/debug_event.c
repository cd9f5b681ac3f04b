// The target is stopped during all of this, which is why its memory can be trusted to stay put.
#include "capture/windows/debug_event.h"

#include <wchar.h>

#include "base/text.h"
#include "capture/windows/process_table.h"

#define EXCEPTION_BREAKPOINT_32_BIT 0x4000001F // STATUS_WX86_BREAKPOINT
#define EXCEPTION_THREAD_NAME 0x406D1388
#define EXCEPTION_GCC_THROW 0x20474343
#define EXCEPTION_GCC_UNWIND 0x21474343
#define EXCEPTION_GCC_FORCED_UNWIND 0x22474343

enum { THREAD_NAME_RECORD = 0x1000, MAX_THREAD_NAME = 256, MAX_DEBUG_TEXT = 32768, PAGE = 4096 };

void notice_fini(struct notice *notice)
{
    win32_close(notice->handle);
    loaded_module_fini(&notice->module);
    buffer_fini(&notice->text);
}

static void post(const struct debug_reader *reader, const DEBUG_EVENT *event, struct notice notice)
{
    notice.pid = event->dwProcessId;
    if (!notice.tid)
        notice.tid = event->dwThreadId;
    reader->post(reader->context, &notice);
}

// Reads by pages, since the text's length is not to be trusted. Gives the number of bytes.
static size_t read_up_to(HANDLE process, uint64_t runtime_addr, void *out, size_t limit)
{
    size_t size = 0;
    while (size < limit) {
        size_t part = PAGE - (runtime_addr + size) % PAGE;
        if (part > limit - size)
            part = limit - size;
        if (!win32_read(process, runtime_addr + size, (char *)out + size, part))
            break;
        size += part;
    }
    return size;
}

// Narrow text is in the system's code page by contract, but in UTF-8 often enough.
static void add_narrow_text(struct buffer *out, const char *text, size_t size)
{
    wchar_t wide[MAX_DEBUG_TEXT];
    int length = (int)strnlen(text, size);
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, length, NULL, 0) > 0)
        buffer_add(out, text, (size_t)length);
    else
        win32_add_text(out, wide,
                       MultiByteToWideChar(CP_ACP, 0, text, length, wide, COUNT_OF(wide)));
}

static struct notice read_debug_text(HANDLE process, const OUTPUT_DEBUG_STRING_INFO *string)
{
    wchar_t text[MAX_DEBUG_TEXT / sizeof(wchar_t)];
    size_t limit = string->nDebugStringLength * (string->fUnicode ? sizeof *text : 1);
    size_t size = read_up_to(process, (uintptr_t)string->lpDebugStringData, text,
                             limit < sizeof text ? limit : sizeof text);
    struct notice notice = { .kind = NOTICE_TEXT };
    if (string->fUnicode)
        win32_add_text(&notice.text, text, wcsnlen(text, size / sizeof *text));
    else
        add_narrow_text(&notice.text, (const char *)text, size);
    return notice;
}

// The record holds a type, the name's address, and a thread id that is -1 for the caller.
static void read_thread_name(const DEBUG_EVENT *event, HANDLE process,
                             const struct debug_reader *reader)
{
    const EXCEPTION_RECORD *record = &event->u.Exception.ExceptionRecord;
    if (record->NumberParameters < 3 ||
        (DWORD)record->ExceptionInformation[0] != THREAD_NAME_RECORD)
        return;
    BOOL is_32_bit = FALSE;
    IsWow64Process(process, &is_32_bit);
    uint64_t name_addr = record->ExceptionInformation[1];
    DWORD tid = (DWORD)record->ExceptionInformation[2];

    char name[MAX_THREAD_NAME];
    size_t size =
        read_up_to(process, is_32_bit ? (uint32_t)name_addr : name_addr, name, sizeof name);
    struct notice notice = { .kind = NOTICE_NAME, .tid = tid == (DWORD)-1 ? 0 : tid };
    add_narrow_text(&notice.text, name, size);
    post(reader, event, notice);
}

static bool is_greeting(const EXCEPTION_RECORD *record, struct debuggee *debuggee)
{
    bool *greeted = record->ExceptionCode == EXCEPTION_BREAKPOINT ? &debuggee->greeted
                                                                  : &debuggee->greeted_32_bit;
    if (*greeted)
        return false;
    struct buffer path = { 0 };
    *greeted = mapped_file_path(debuggee->process, (uintptr_t)record->ExceptionAddress, &path) &&
               _stricmp(text_base_name(buffer_string(&path)), "ntdll.dll") == 0;
    buffer_fini(&path);
    return *greeted;
}

// Windows skips a program's SetUnhandledExceptionFilter while it is being debugged. After a fault
// that nothing else handled we therefore leave, and the instruction faults again without us.
static bool will_fault_again(const EXCEPTION_RECORD *record)
{
    DWORD code = record->ExceptionCode;
    return !(record->ExceptionFlags & EXCEPTION_NONCONTINUABLE) &&
           ((code == EXCEPTION_ACCESS_VIOLATION && record->NumberParameters == 2) ||
            code == EXCEPTION_ILLEGAL_INSTRUCTION || code == EXCEPTION_PRIV_INSTRUCTION ||
            code == EXCEPTION_INT_DIVIDE_BY_ZERO);
}

static enum debug_verdict read_exception(const DEBUG_EVENT *event, struct debuggee *debuggee,
                                         const struct debug_reader *reader)
{
    const EXCEPTION_RECORD *record = &event->u.Exception.ExceptionRecord;
    bool first_chance = event->u.Exception.dwFirstChance;
    switch (first_chance ? record->ExceptionCode : 0) {
    case EXCEPTION_BREAKPOINT:
    case EXCEPTION_BREAKPOINT_32_BIT:
        if (is_greeting(record, debuggee))
            return DEBUG_RESUME;
        break;
    case EXCEPTION_INVALID_HANDLE: // CloseHandle raises this only under a debugger
        return DEBUG_RESUME;
    case EXCEPTION_THREAD_NAME: // raised without a handler by programs that see a debugger
        read_thread_name(event, debuggee->process, reader);
        return DEBUG_RESUME;
    case EXCEPTION_GCC_THROW:
    case EXCEPTION_GCC_UNWIND:
    case EXCEPTION_GCC_FORCED_UNWIND:
        return DEBUG_PASS_ON;
    default:
        break;
    }
    struct exception_event exception = { .code = record->ExceptionCode,
                                         .runtime_addr = (uintptr_t)record->ExceptionAddress,
                                         .first_chance = first_chance };
    post(reader, event, (struct notice){ .kind = NOTICE_EXCEPTION, .exception = exception });
    return !first_chance && will_fault_again(record) ? DEBUG_LEAVE : DEBUG_PASS_ON;
}

static void read_load(const DEBUG_EVENT *event, HANDLE process, const struct debug_reader *reader,
                      const void *base, HANDLE file)
{
    struct notice notice = { .kind = NOTICE_LOAD };
    if (loaded_module_init(&notice.module, process, (uintptr_t)base))
        post(reader, event, notice);
    win32_close(file);
}

static void post_handle(const struct debug_reader *reader, const DEBUG_EVENT *event,
                        enum notice_kind kind, HANDLE handle)
{
    DWORD access = kind == NOTICE_PROCESS ? PROCESS_ACCESS : reader->thread_access;
    struct notice notice = { .kind = kind, .handle = win32_duplicate(handle, access) };
    if (notice.handle)
        post(reader, event, notice);
}

enum debug_verdict debug_event_read(const DEBUG_EVENT *event, struct debuggee *debuggee,
                                    const struct debug_reader *reader)
{
    const CREATE_PROCESS_DEBUG_INFO *created = &event->u.CreateProcessInfo;
    switch (event->dwDebugEventCode) {
    case EXCEPTION_DEBUG_EVENT:
        return read_exception(event, debuggee, reader);
    case CREATE_PROCESS_DEBUG_EVENT:
        debuggee->process = created->hProcess;
        post_handle(reader, event, NOTICE_PROCESS, created->hProcess);
        post_handle(reader, event, NOTICE_THREAD, created->hThread);
        read_load(event, debuggee->process, reader, created->lpBaseOfImage, created->hFile);
        break;
    case CREATE_THREAD_DEBUG_EVENT:
        post_handle(reader, event, NOTICE_THREAD, event->u.CreateThread.hThread);
        break;
    case LOAD_DLL_DEBUG_EVENT:
        read_load(event, debuggee->process, reader, event->u.LoadDll.lpBaseOfDll,
                  event->u.LoadDll.hFile);
        break;
    case UNLOAD_DLL_DEBUG_EVENT:
        post(reader, event,
             (struct notice){ .kind = NOTICE_UNLOAD,
                              .module.base_addr = (uintptr_t)event->u.UnloadDll.lpBaseOfDll });
        break;
    case OUTPUT_DEBUG_STRING_EVENT:
        post(reader, event, read_debug_text(debuggee->process, &event->u.DebugString));
        break;
    default: // endings are seen through handles, with or without a debugger
        break;
    }
    return DEBUG_RESUME;
}
