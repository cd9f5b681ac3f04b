// What Linux and macOS each supply to the code that they share.
#pragma once

#include <sys/stat.h>

#include "os/file.h"

// Opens a regular file for reading, as the view sees it, and describes it. Anything else fails with
// EISDIR or ENODEV, without blocking. Gives a descriptor that no child inherits, or -1 with errno.
int os_view_open_regular(struct os_view *view, const char *path, struct stat *status);

// False if descriptors are too scarce to keep this one open for what we can do without.
bool os_may_hold_descriptor(int fd);

// True if the program was given rights over files or processes that its user lacks.
bool os_may_read_more_than_user(void);

int64_t os_modified_ns(const struct stat *status);
int64_t os_changed_ns(const struct stat *status);

// A pair of connected sockets that no child inherits. False, with errno, on failure.
bool os_socket_pair(int fds[2]);
bool os_pipe(int fds[2]); // the same for a pipe

// Looks where execvp would for a file that `access` allows in `mode`. With X_OK, it is the one that
// execvp would run.
bool os_find_program(const char *name, int mode, struct buffer *path);

// The program that opens a file on the user's desktop, or NULL if there is no desktop.
const char *os_desktop_opener(void);

// Under the user's home folder.
const char *os_cache_folder_name(void);
