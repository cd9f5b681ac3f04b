// Follows one of samply's marker files as it grows. Each line is START END NAME, with times in
// nanoseconds of the monotonic clock.
#pragma once

#include "capture/marks/output.h"

struct marker_file {
    char *path;
    struct os_view *view; // counted
    uint32_t pid;
    uint32_t tid;
    uint64_t inode;
    uint64_t read_size; // up to the end of the last whole line
    uint64_t seen_size;
    bool is_missing;
};

// True for marker-PID.txt and marker-PID-TID.txt. The first gives a `tid` of 0.
bool marker_file_parse_name(const char *path, uint32_t *pid, uint32_t *tid);

// Emits the spans of the lines that are new.
void marker_file_read(struct marker_file *file, struct marks_output *output);

// Does that for `text`, and gives the size of its whole lines.
size_t marker_file_parse(const struct marker_file *file, struct bytes text, uint64_t now_ns,
                         struct marks_output *output);

// Counts what it has been unable to read.
void marker_file_finish(const struct marker_file *file, struct marks_output *output);
void marker_file_fini(struct marker_file *file);
