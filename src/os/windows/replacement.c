// Links and permissions of the files that we replace, on Windows.
#include "os/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>

#include "os/file.h"
#include "os/windows/win32.h"

enum { SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

// NULL, with errno, on failure.
static HANDLE open_path(const char *path, DWORD access, DWORD disposition, DWORD flags)
{
    wchar_t *wide = win32_wide_path(path);
    HANDLE file = wide ? CreateFileW(wide, access, SHARE_ALL, NULL, disposition, flags, NULL)
                       : INVALID_HANDLE_VALUE;
    if (file == INVALID_HANDLE_VALUE)
        win32_set_errno();
    free(wide);
    return file == INVALID_HANDLE_VALUE ? NULL : file;
}

static bool has_attribute(const char *path, DWORD wanted)
{
    wchar_t *wide = os_path_kind(path) == OS_PATH_FILE ? win32_wide_path(path) : NULL;
    DWORD attributes = wide ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
    free(wide);
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & wanted);
}

// Making a link takes a privilege here, so whose it is need not be asked.
bool os_path_follow(const char *path, struct buffer *out)
{
    if (!has_attribute(path, FILE_ATTRIBUTE_REPARSE_POINT)) {
        buffer_add_string(out, path);
        return true;
    }
    HANDLE file = open_path(path, 0, OPEN_EXISTING, 0);
    if (!file)
        return false;
    wchar_t destination[WIN32_MAX_TEXT + 1];
    DWORD length = GetFinalPathNameByHandleW(file, destination, COUNT_OF(destination), 0);
    bool found = (length > 0 && length < COUNT_OF(destination)) || win32_set_errno();
    if (found)
        win32_add_text(out, destination, length);
    CloseHandle(file);
    return found;
}

bool os_path_is_descriptor(const char *path)
{
    (void)path; // CON and its kin are devices
    return false;
}

static HANDLE handle_of(FILE *stream)
{
    return (HANDLE)_get_osfhandle(_fileno(stream));
}

bool os_path_shares_stream(const char *path, FILE *stream)
{
    DWORD mode;
    if (!_stricmp(path, "CON") || !_stricmp(path, "CONOUT$"))
        return GetConsoleMode(handle_of(stream), &mode);
    struct os_file_identity opened = { 0 };
    struct os_file_identity named;
    return GetFileType(handle_of(stream)) == FILE_TYPE_DISK &&
           os_stream_identify(stream, &opened) && os_file_identify(NULL, path, &named) &&
           named.device == opened.device && named.inode == opened.inode;
}

bool os_file_is_writable(const char *path)
{
    errno = EACCES;
    return !has_attribute(path, FILE_ATTRIBUTE_READONLY);
}

static FILE *open_stream(const char *path, DWORD disposition, DWORD flags)
{
    HANDLE file = open_path(path, GENERIC_READ | GENERIC_WRITE, disposition, flags);
    return win32_stream_over(file, 0, "r+b");
}

FILE *os_file_create(const char *path)
{
    return open_stream(path, CREATE_NEW, FILE_FLAG_OPEN_REPARSE_POINT);
}

FILE *os_file_open_existing(const char *path)
{
    return open_stream(path, OPEN_EXISTING, 0);
}

FILE *os_file_create_unnamed(const char *path)
{
    return open_stream(path, CREATE_NEW, FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_DELETE_ON_CLOSE);
}

bool os_file_give_name(FILE *unnamed, const char *path)
{
    (void)unnamed; // a file that is to be deleted on closing stays so under any name
    (void)path;
    errno = ENOSYS;
    return false;
}

// Every file has an access list here, which is kept by writing into the file itself.
bool os_file_take_attributes(FILE *stream, const char *path)
{
    (void)stream;
    return os_path_kind(path) != OS_PATH_FILE;
}

bool os_stream_identify(FILE *stream, struct os_file_identity *identity)
{
    BY_HANDLE_FILE_INFORMATION facts;
    if (!GetFileInformationByHandle(handle_of(stream), &facts))
        return win32_set_errno();
    *identity = (struct os_file_identity){
        .device = facts.dwVolumeSerialNumber,
        .inode = (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow,
        .size = (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow,
    };
    return true;
}

bool os_stream_seek(FILE *stream, uint64_t offset)
{
    return _fseeki64(stream, (int64_t)offset, SEEK_SET) == 0;
}

bool os_stream_truncate(FILE *stream, uint64_t size)
{
    return _chsize_s(_fileno(stream), (int64_t)size) == 0;
}
