// What all Windows code shares: the system's header, UTF-16 text, paths and error codes.
#pragma once

#include <stdio.h>
#include <windows.h>

#include "base/buffer.h"
#include "os/process.h"

// Windows counts time in units of 100 ns.
#define NS_PER_WIN32_TICK UINT64_C(100)

// The longest path, command line or variable, in UTF-16 units.
enum { WIN32_MAX_TEXT = 32767 };

// Each gives text that the caller frees, or NULL with the thread's last error set.
wchar_t *win32_wide(const char *text);
wchar_t *win32_wide_path(const char *path); // absolute, and usable beyond MAX_PATH

// Adds text as UTF-8. Half a surrogate pair becomes U+FFFD.
void win32_add_text(struct buffer *out, const wchar_t *text, size_t length);
void win32_add_string(struct buffer *out, const wchar_t *text);

// Sets errno from the thread's last error, and gives false.
bool win32_set_errno(void);

// Fails with "SUBJECT: what `code`, a Win32 error, means", and the status that fits it.
hst_status win32_error_set(hst_error *err, DWORD code, const char *subject);

static inline hst_status win32_fail(hst_error *err, DWORD code, const char *subject)
{
    hst_status status = win32_error_set(err, code, subject);
    return status == HST_OK ? HST_IO : status;
}

static inline uint64_t win32_ticks(FILETIME time)
{
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

int64_t win32_unix_time_ns(FILETIME time);

// Rounded up, and never INFINITE.
DWORD win32_timeout_ms(uint64_t duration_ns);

// A function of a library that is already loaded. NULL if this version of Windows lacks it.
os_function *win32_function(const wchar_t *library, const char *name);

// Wine's version, or NULL on Windows itself.
const char *win32_wine_version(void);

// Takes over `file`, which may be NULL. `flags` are those of _open_osfhandle.
FILE *win32_stream_over(HANDLE file, int flags, const char *mode);

void win32_close(HANDLE handle); // accepts NULL and INVALID_HANDLE_VALUE
