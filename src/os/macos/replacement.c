// macOS has no files without a name, and keeps access lists apart from other attributes.
#include "os/posix/replacement.h"

#include <errno.h>
#include <sys/acl.h>

#include "os/replacement.h"

int os_open_unnamed(const char *folder)
{
    (void)folder;
    errno = ENOTSUP;
    return -1;
}

bool os_file_give_name(FILE *unnamed, const char *path)
{
    (void)unnamed;
    (void)path;
    errno = ENOTSUP;
    return false;
}

bool os_has_extended_attributes(const char *path)
{
    acl_t list = acl_get_file(path, ACL_TYPE_EXTENDED);
    if (list)
        acl_free(list);
    return list != NULL;
}
