// Files with no name, and extended attributes, on Linux.
#include "os/posix/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/text.h"
#include "os/replacement.h"

enum { ATTRIBUTE_LIST_SIZE = 1024 };

int os_open_unnamed(const char *folder)
{
    return open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
}

bool os_file_give_name(FILE *unnamed, const char *path)
{
    // Linking the descriptor itself, with AT_EMPTY_PATH, takes a capability.
    char link[sizeof "/proc/self/fd/2147483647"];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fileno(unnamed));
    return linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

bool os_has_extended_attributes(const char *path)
{
    char names[ATTRIBUTE_LIST_SIZE];
    ssize_t size = listxattr(path, names, sizeof names);
    if (size < 0)
        return errno == ERANGE;
    // A security module labels every file by itself.
    for (const char *name = names; name < names + size; name += strlen(name) + 1)
        if (!text_starts_with(name, "security."))
            return true;
    return false;
}
