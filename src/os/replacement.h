// What each system supplies to os/output_file.c, to put a new file in the place of another.
// A call that fails sets errno.
#pragma once

#include <stdio.h>

#include "os/file.h"

// Adds the path that `path` leads to through symbolic links; the file there need not exist. Fails
// with EPERM at another user's link that leads, or could be made to lead, to what is not theirs.
bool os_path_follow(const char *path, struct buffer *out);

// True for /dev/stdout and its kin, which stand for whatever a process has open.
bool os_path_is_descriptor(const char *path);

// True if what is written to `path` would mix with what is written to the stream.
bool os_path_shares_stream(const char *path, FILE *stream);

bool os_file_is_writable(const char *path);

// Each opens a file for reading and writing, which no child inherits.
FILE *os_file_create(const char *path); // fails with EEXIST if the name is taken, even by a link
FILE *os_file_open_existing(const char *path);
// It lies in the folder of `path`, and is gone once it is closed, even by a kill. It may need that
// name for a moment.
FILE *os_file_create_unnamed(const char *path);

// Gives such a file a name. Not every system or file system can.
bool os_file_give_name(FILE *unnamed, const char *path);

// Gives the file the owner, group and permissions of the one at `path`, as far as it may. True if
// it can now take that one's place with nothing lost, such as a second name or an access list.
bool os_file_take_attributes(FILE *stream, const char *path);

// These serve files of any length.
bool os_stream_identify(FILE *stream, struct os_file_identity *identity); // leaves out the time
bool os_stream_seek(FILE *stream, uint64_t offset);
bool os_stream_truncate(FILE *stream, uint64_t size);
