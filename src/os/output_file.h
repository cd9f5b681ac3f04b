// A file that takes its name only when we say so, so that a failure never costs an earlier one and
// a kill leaves nothing behind. Like cp, it writes through a symbolic link, and keeps the owner and
// the permissions of the file that it replaces.
#pragma once

#include <stdio.h>

#include "base/buffer.h"

struct output_file {
    FILE *stream;
    const char *name;   // for messages
    struct buffer path; // with links followed
    bool is_regular;    // not a device or a pipe, so that the stream can be read back too
    bool is_unnamed;
    int folder_error; // why no file can be made beside `path`; 0 if one can
};

// Borrows `path`. NULL and "-" are standard output.
hst_status output_file_open(const char *path, hst_error *err, struct output_file *file);

// Finds out now whether publishing with `keep_old` would fail. An earlier file stays as it is.
hst_status output_file_check_keeping(struct output_file *file, hst_error *err);

// Gives the file its name while it stays open, perhaps as another `stream`. With `keep_old`, a file
// of that name becomes NAME.old. Without, that file is refused if it is write-protected, and its
// hard links get the new contents too.
hst_status output_file_publish(struct output_file *file, bool keep_old, hst_error *err);

// Checks that everything was written, publishes the file if that is still to do, and closes it.
hst_status output_file_finish(struct output_file *file, hst_error *err);

// The same for a file of our own making, which is always replaced in one step.
hst_status output_file_finish_atomically(struct output_file *file, hst_error *err);

// Closes the file, which is gone if it was never published. Safe when zeroed or finished.
void output_file_fini(struct output_file *file);
