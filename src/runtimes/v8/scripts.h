// The scripts of one process: their files, and where their lines start.
#pragma once

#include "runtimes/v8/objects.h"

struct v8_script {
    uint64_t addr;
    uint64_t id;
    uint64_t checked_ns; // when it was last seen at its address; for the caller to keep
    struct buffer file;
    bool is_module; // it has a path or a URL, unlike most that a program makes as it runs
    int32_t line_offset;
    VECTOR(uint32_t) line_starts; // empty if the source could not be read
};

// Zeroed, it is empty.
struct v8_scripts {
    VECTOR(struct v8_script) list;
    struct map by_identity;
    size_t size; // about what they take, in bytes
};

// The number of the script that a SharedFunctionInfo is in; NO_INDEX if it cannot be read.
uint32_t v8_scripts_find(struct v8_scripts *scripts, struct v8_heap *heap,
                         const struct v8_object *shared);
// The same, but it gives NO_INDEX for one that has not been read.
uint32_t v8_scripts_find_known(const struct v8_scripts *scripts, struct v8_heap *heap,
                               const struct v8_object *shared);

// `position` counts UTF-16 units. 0 if the line is unknown.
uint32_t v8_script_line(const struct v8_script *script, uint32_t position);

void v8_scripts_fini(struct v8_scripts *scripts);
