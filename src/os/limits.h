// What the system lets our process do.
#pragma once

#include <stdbool.h>

// If so, advice to become root is of no use, though root may still lack a right, as in a container.
bool os_user_is_root(void);

// Whether so many more files can be open at once.
bool os_has_spare_descriptors(unsigned count);
