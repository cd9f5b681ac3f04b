// The folder takes its access list from its parent. %LOCALAPPDATA% admits only its user, the
// administrators and the system.
#include "os/private_folder.h"

#include <errno.h>
#include <stdlib.h>

#include "os/windows/win32.h"

#include <aclapi.h>

enum { SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

struct os_private_folder {
    char *path;
};

// What an elevated process makes belongs to the administrators.
static bool is_our_user(PSID owner)
{
    union {
        TOKEN_USER token;
        uint8_t room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
    } user;
    HANDLE token = NULL;
    DWORD size;
    bool is_ours = OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token) &&
                   GetTokenInformation(token, TokenUser, &user, sizeof user, &size) &&
                   EqualSid(owner, user.token.User.Sid);
    win32_close(token);
    return is_ours || IsWellKnownSid(owner, WinBuiltinAdministratorsSid);
}

static bool is_own_folder(const char *path)
{
    wchar_t *wide = win32_wide_path(path);
    PSID owner = NULL;
    PSECURITY_DESCRIPTOR descriptor = NULL;
    bool is_own = wide && !(GetFileAttributesW(wide) & FILE_ATTRIBUTE_REPARSE_POINT) &&
                  GetNamedSecurityInfoW(wide, SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION, &owner,
                                        NULL, NULL, NULL, &descriptor) == ERROR_SUCCESS &&
                  owner && is_our_user(owner);
    LocalFree(descriptor);
    free(wide);
    return is_own;
}

hst_status os_private_folder_open(const char *path, hst_error *err,
                                  struct os_private_folder **folder)
{
    *folder = NULL;
    if (!os_folder_make(path))
        return hst_fail_errno(err, errno, path);
    if (!is_own_folder(path))
        return hst_fail(err, HST_DENIED, "%s is not this user's alone", path);
    char *copy = strdup(path);
    *folder = copy ? malloc(sizeof **folder) : NULL;
    if (!*folder) {
        free(copy);
        return hst_fail_memory(err);
    }
    (*folder)->path = copy;
    return HST_OK;
}

void os_private_folder_close(struct os_private_folder *folder)
{
    if (folder)
        free(folder->path);
    free(folder);
}

uint64_t os_private_folder_free_size(const struct os_private_folder *folder)
{
    wchar_t *wide = win32_wide_path(folder->path);
    ULARGE_INTEGER size;
    bool is_known = wide && GetDiskFreeSpaceExW(wide, &size, NULL, NULL);
    free(wide);
    return is_known ? size.QuadPart : 0;
}

static const char *path_in(const struct os_private_folder *folder, const char *name,
                           struct buffer *path)
{
    buffer_printf(path, "%s\\%s", folder->path, name);
    return buffer_string(path);
}

struct listing {
    const struct os_private_folder *folder;
    os_private_file_visitor *visit;
    void *context;
};

static void visit_name(void *context, const char *name)
{
    const struct listing *listing = context;
    struct buffer path = { 0 };
    struct os_file_identity identity;
    if (os_file_identify(NULL, path_in(listing->folder, name, &path), &identity))
        listing->visit(listing->context, name, identity.size, identity.modified_ns);
    buffer_fini(&path);
}

void os_private_folder_list(const struct os_private_folder *folder, os_private_file_visitor *visit,
                            void *context)
{
    os_folder_list(folder->path, visit_name, &(struct listing){ folder, visit, context });
}

bool os_private_folder_rename(const struct os_private_folder *folder, const char *from,
                              const char *to)
{
    // A file that is open can be removed, but not replaced.
    os_private_folder_remove(folder, to);
    struct buffer from_path = { 0 };
    struct buffer to_path = { 0 };
    bool renamed = os_file_rename(path_in(folder, from, &from_path), path_in(folder, to, &to_path));
    buffer_fini(&from_path);
    buffer_fini(&to_path);
    return renamed;
}

bool os_private_folder_remove(const struct os_private_folder *folder, const char *name)
{
    struct buffer path = { 0 };
    bool removed = os_file_remove(path_in(folder, name, &path));
    buffer_fini(&path);
    return removed;
}

bool os_private_file_open(const struct os_private_folder *folder, const char *name,
                          enum os_private_access access, struct os_private_file *file)
{
    static const DWORD dispositions[] = {
        [OS_PRIVATE_READ] = OPEN_EXISTING,
        [OS_PRIVATE_CREATE] = CREATE_NEW,
        [OS_PRIVATE_UPDATE_OR_CREATE] = OPEN_ALWAYS,
    };
    DWORD rights =
        GENERIC_READ | (access == OS_PRIVATE_READ ? FILE_WRITE_ATTRIBUTES : GENERIC_WRITE);
    struct buffer path = { 0 };
    wchar_t *wide = win32_wide_path(path_in(folder, name, &path));
    HANDLE handle = wide ? CreateFileW(wide, rights, SHARE_ALL, NULL, dispositions[access],
                                       FILE_FLAG_OPEN_REPARSE_POINT, NULL)
                         : INVALID_HANDLE_VALUE;
    free(wide);
    buffer_fini(&path);
    BY_HANDLE_FILE_INFORMATION facts;
    if (handle == INVALID_HANDLE_VALUE || !GetFileInformationByHandle(handle, &facts)) {
        win32_close(handle);
        return false;
    }
    *file = (struct os_private_file){
        .handle = (intptr_t)handle,
        .size = (uint64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow,
        .modified_ns = win32_unix_time_ns(facts.ftLastWriteTime),
    };
    return true;
}

void os_private_file_close(struct os_private_file *file)
{
    CloseHandle((HANDLE)file->handle);
}

static OVERLAPPED position_at(uint64_t offset)
{
    return (OVERLAPPED){ .Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32) };
}

bool os_private_file_read(const struct os_private_file *file, uint64_t offset, size_t size,
                          void *data)
{
    OVERLAPPED position = position_at(offset);
    DWORD moved;
    return ReadFile((HANDLE)file->handle, data, (DWORD)size, &moved, &position) && moved == size;
}

bool os_private_file_write(const struct os_private_file *file, uint64_t offset, struct bytes bytes)
{
    OVERLAPPED position = position_at(offset);
    DWORD moved;
    return WriteFile((HANDLE)file->handle, bytes.data, (DWORD)bytes.size, &moved, &position) &&
           moved == bytes.size;
}

void os_private_file_touch(const struct os_private_file *file)
{
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    SetFileTime((HANDLE)file->handle, NULL, NULL, &now);
}
