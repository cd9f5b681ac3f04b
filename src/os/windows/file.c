// Opening and mapping files on Windows.
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <wchar.h>

#include "os/windows/win32.h"

// Windows lets nobody write over a mapped file, which would break a profiled build that relinks a
// program after running it. So a file up to this size is copied, unless it is part of Windows.
enum { MAX_COPIED_FILE_SIZE = 64 << 20 };

enum { SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

// NULL, with errno, on failure.
static HANDLE open_handle(const char *path, DWORD access, DWORD disposition)
{
    wchar_t *wide = win32_wide_path(path);
    if (!wide) {
        win32_set_errno();
        return NULL;
    }
    // Should the path lead to a pipe, its server may not act as our user.
    DWORD flags = FILE_ATTRIBUTE_NORMAL | SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS;
    if (disposition == CREATE_NEW)
        flags |= FILE_FLAG_OPEN_REPARSE_POINT;
    HANDLE file = CreateFileW(wide, access, SHARE_ALL, NULL, disposition, flags, NULL);
    if (file == INVALID_HANDLE_VALUE) {
        win32_set_errno();
        file = NULL;
    }
    free(wide);
    if (!file && errno == EACCES)
        errno = os_path_kind(path) == OS_PATH_FOLDER ? EISDIR : EACCES;
    return file;
}

// NULL, with errno, on failure; EINVAL stands for a pipe or a device.
static HANDLE open_regular(const char *path, struct os_file_identity *identity)
{
    if (os_path_kind(path) == OS_PATH_OTHER) {
        errno = EINVAL;
        return NULL;
    }
    HANDLE file = open_handle(path, GENERIC_READ, OPEN_EXISTING);
    if (!file)
        return NULL;
    BY_HANDLE_FILE_INFORMATION facts;
    if (GetFileType(file) != FILE_TYPE_DISK || !GetFileInformationByHandle(file, &facts)) {
        CloseHandle(file);
        errno = EINVAL;
        return NULL;
    }
    *identity = (struct os_file_identity){
        .device = facts.dwVolumeSerialNumber,
        .inode = (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow,
        .size = (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow,
        .modified_ns = win32_unix_time_ns(facts.ftLastWriteTime),
    };
    // FAT keeps no time of change.
    FILE_BASIC_INFO times;
    identity->changed_ns = identity->modified_ns;
    if (GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times) &&
        times.ChangeTime.QuadPart)
        identity->changed_ns = win32_unix_time_ns(
            (FILETIME){ times.ChangeTime.LowPart, (DWORD)times.ChangeTime.HighPart });
    return file;
}

static bool is_part_of_windows(const char *path)
{
    wchar_t folder[MAX_PATH];
    UINT length = GetSystemWindowsDirectoryW(folder, COUNT_OF(folder));
    wchar_t *wide = win32_wide_path(path);
    bool inside = wide && length > 0 && length < COUNT_OF(folder) &&
                  !_wcsnicmp(wide, folder, length) && wide[length] == L'\\';
    free(wide);
    return inside;
}

// Takes over `section`, which may be NULL. Gives NULL with the last error set.
static uint8_t *view_of(HANDLE section, DWORD access, uint64_t size)
{
    if (!section)
        return NULL;
    uint8_t *data = MapViewOfFile(section, access, 0, 0, size);
    DWORD error = GetLastError();
    CloseHandle(section);
    SetLastError(error);
    return data;
}

// The copy is a view too, of the paging file, so that both kinds are freed alike.
static uint8_t *copy_of(HANDLE file, DWORD size)
{
    HANDLE section = CreateFileMappingW(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, size, NULL);
    uint8_t *data = view_of(section, FILE_MAP_WRITE, size);
    DWORD got;
    if (data && !ReadFile(file, data, size, &got, NULL)) {
        DWORD error = GetLastError();
        UnmapViewOfFile(data);
        SetLastError(error);
        return NULL;
    }
    return data;
}

hst_status os_file_map(struct os_view *view, const char *path, hst_error *err,
                       struct os_mapping *mapping)
{
    (void)view;
    *mapping = (struct os_mapping){ 0 };
    HANDLE file = open_regular(path, &mapping->identity);
    if (!file && errno == EINVAL)
        return hst_fail(err, HST_INVALID, "%s: not a regular file", path);
    if (!file)
        return hst_fail_errno(err, errno, path);

    hst_status status = HST_OK;
    uint64_t size = mapping->identity.size;
    if (size > 0) {
        const uint8_t *data =
            size <= MAX_COPIED_FILE_SIZE && !is_part_of_windows(path)
                ? copy_of(file, (DWORD)size)
                : view_of(CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL), FILE_MAP_READ,
                          size);
        if (data)
            mapping->bytes = (struct bytes){ data, size };
        else
            status = win32_fail(err, GetLastError(), path);
    }
    CloseHandle(file);
    return status;
}

void os_file_unmap(struct os_mapping *mapping)
{
    if (mapping->bytes.size > 0)
        UnmapViewOfFile(mapping->bytes.data);
    *mapping = (struct os_mapping){ 0 };
}

void os_file_forget(struct bytes mapped)
{
    // Unlocking pages that are not locked takes them out of the working set.
    if (mapped.size > 0)
        VirtualUnlock((void *)mapped.data, mapped.size);
}

// A mapped program cannot be written over here, so nothing needs watching.
int os_file_hold(struct os_view *view, const char *path)
{
    (void)view;
    (void)path;
    return OS_NOT_HELD;
}

bool os_file_identify_held(int held, struct os_file_identity *identity)
{
    (void)held;
    (void)identity;
    return false;
}

void os_file_let_go(int held)
{
    (void)held;
}

bool os_file_identify(struct os_view *view, const char *path, struct os_file_identity *identity)
{
    (void)view;
    HANDLE file = open_regular(path, identity);
    win32_close(file);
    return file != NULL;
}

FILE *win32_stream_over(HANDLE file, int flags, const char *mode)
{
    if (!file)
        return NULL;
    int descriptor = _open_osfhandle((intptr_t)file, flags | _O_BINARY | _O_NOINHERIT);
    if (descriptor < 0) {
        CloseHandle(file);
        return NULL;
    }
    FILE *stream = _fdopen(descriptor, mode);
    if (!stream)
        _close(descriptor);
    return stream;
}

FILE *os_file_open(const char *path, const char *mode)
{
    bool both = strchr(mode, '+') != NULL;
    DWORD access = mode[0] == 'r' ? GENERIC_READ : GENERIC_WRITE;
    if (both)
        access = GENERIC_READ | GENERIC_WRITE;

    DWORD disposition = CREATE_ALWAYS;
    if (strchr(mode, 'x'))
        disposition = CREATE_NEW;
    else if (mode[0] == 'r' || os_path_kind(path) == OS_PATH_OTHER)
        disposition = OPEN_EXISTING;
    else if (mode[0] == 'a')
        disposition = OPEN_ALWAYS;

    const char binary_mode[] = { mode[0], 'b', both ? '+' : 0, 0 };
    int flags = mode[0] == 'a' ? _O_APPEND : 0;
    return win32_stream_over(open_handle(path, access, disposition), flags, binary_mode);
}

void os_stream_set_binary(FILE *stream)
{
    fflush(stream);
    _setmode(_fileno(stream), _O_BINARY);
}
