// Cygwin's paths, process ids and settings, as a native program can reach them.
#include "cli/compat/profiler/platform.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "capture/windows/command_line.h"
#include "os/file.h"
#include "os/windows/win32.h"

#define DRIVE_PREFIX "/cygdrive/"

enum { LOOKUP_TIMEOUT_MS = 30000 };

bool profiler_uses_debugger(void)
{
    return true;
}

void profiler_add_path(struct buffer *out, const char *path)
{
    const char *drive = text_starts_with(path, DRIVE_PREFIX) ? path + strlen(DRIVE_PREFIX) : "";
    if (isalpha((unsigned char)drive[0]) && (drive[1] == '/' || drive[1] == 0))
        buffer_printf(out, "%c:%s", toupper((unsigned char)drive[0]), drive[1] ? drive + 1 : "/");
    else
        buffer_add_string(out, path);
}

static bool lies_beside(const char *program, const char *name)
{
    struct buffer path = { 0 };
    buffer_printf(&path, "%.*s%s", (int)(text_base_name(program) - program), program, name);
    bool exists = os_path_kind(buffer_string(&path)) == OS_PATH_FILE;
    buffer_fini(&path);
    return exists;
}

// Gives the process, with its standard output in `output` and no other stream; or NULL.
static HANDLE start_with_output(struct command_line *command, HANDLE output)
{
    wchar_t *program = win32_wide(buffer_string(&command->program));
    wchar_t *line = win32_wide(buffer_string(&command->line));
    STARTUPINFOW startup = { .cb = sizeof startup,
                             .dwFlags = STARTF_USESTDHANDLES,
                             .hStdOutput = output };
    PROCESS_INFORMATION child = { 0 };
    if (program && line &&
        CreateProcessW(program, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child))
        CloseHandle(child.hThread);
    free(program);
    free(line);
    return child.hProcess;
}

// The number that the command prints, or 0.
static uint32_t number_from(struct command_line *command)
{
    SECURITY_ATTRIBUTES inherited = { .nLength = sizeof inherited, .bInheritHandle = TRUE };
    HANDLE reading;
    HANDLE writing;
    if (!CreatePipe(&reading, &writing, &inherited, 0))
        return 0;
    HANDLE process = start_with_output(command, writing);
    CloseHandle(writing);
    char text[16] = "";
    DWORD size;
    if (process && WaitForSingleObject(process, LOOKUP_TIMEOUT_MS) == WAIT_OBJECT_0)
        ReadFile(reading, text, sizeof text - 1, &size, NULL);
    win32_close(process);
    CloseHandle(reading);
    return strtoul(text, NULL, 10);
}

// /proc exists only for Cygwin's own programs, so its `cat` reads it for us. 0 if there is none.
static uint32_t windows_pid_of(uint32_t cygwin_pid)
{
    char path[sizeof "/proc/4294967295/winpid"];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/winpid", cygwin_pid);
    const char *const words[] = { "cat.exe", path, NULL };
    struct command_line command;
    uint32_t pid = 0;
    if (command_line_init(&command, words, NULL) == HST_OK &&
        (lies_beside(buffer_string(&command.program), "cygwin1.dll") ||
         lies_beside(buffer_string(&command.program), "msys-2.0.dll")))
        pid = number_from(&command);
    command_line_fini(&command);
    return pid;
}

bool profiler_find_pid(uint32_t number, bool negated, uint32_t *pid)
{
    uint32_t mapped = negated ? 0 : windows_pid_of(number);
    *pid = mapped ? mapped : number;
    return true;
}

// A Cygwin program that a native one starts expands wildcards, which the shell has done already.
void profiler_prepare_environment(void)
{
    struct buffer value = { 0 };
    buffer_add_string(&value, os_environment("CYGWIN", &value) ? " noglob" : "noglob");
    wchar_t *wide = value.failed ? NULL : win32_wide(buffer_string(&value));
    if (wide)
        SetEnvironmentVariableW(L"CYGWIN", wide);
    free(wide);
    buffer_fini(&value);
}
