// A process's memory mappings, from /proc/PID/maps.
#pragma once

#include "base/text.h"
#include "image/image.h"

#define MAPPING_DELETED_SUFFIX " (deleted)"

// One line of that file, or one mmap2 record of a perf event.
struct mapping {
    uint64_t start_addr;
    uint64_t end_addr;
    uint64_t file_off;
    uint64_t device; // as by makedev; it and `inode` are 0 if unknown, or if there is no file
    uint64_t inode;
    struct build_id build_id; // if the kernel tells it
    // As the kernel spells it: "/a/b", "/a/b (deleted)", "[vdso]", "//anon", "" and so on.
    const char *path;
    bool executable;
    bool readable;
};

static inline bool mapping_is_deleted(const struct mapping *mapping)
{
    return text_ends_with(mapping->path, MAPPING_DELETED_SUFFIX);
}

// Replaces `text` with the file's, terminated. A thread's id serves after the main thread has
// exited, when the process's own file is empty. False if there is nothing to read.
bool maps_read(uint32_t pid, struct buffer *text);

// Parses the line at `*text`, which it changes, and moves on to the next. False at the end.
bool maps_next(char **text, struct mapping *mapping);

// The one of our own mappings that begins at `runtime_addr`, without its path.
bool maps_find_own(uint64_t runtime_addr, struct mapping *mapping);
