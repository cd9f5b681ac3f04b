// What Linux and macOS each supply to os/posix/replacement.c.
#pragma once

#include <stdbool.h>

// Opens a file that has no name from the start. -1 if the file system has no such files.
int os_open_unnamed(const char *folder);

// True if the file has an access list or other extended attributes of its user's.
bool os_has_extended_attributes(const char *path);
