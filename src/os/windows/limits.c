// Windows has no root, and no limit on handles that we could reach.
#include "os/limits.h"

bool os_user_is_root(void)
{
    return false;
}

bool os_has_spare_descriptors(unsigned count)
{
    (void)count;
    return true;
}
