// One stack as a sample's packed location ids. Moving to another costs only what differs.
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

struct path_step {
    uint32_t stack;
    size_t size; // of the ids from here to the root
};

// Zeroed, it is the empty stack.
struct location_path {
    struct buffer ids; // leaf first
    struct buffer spare;
    VECTOR(struct path_step) steps; // root first
    VECTOR(struct path_step) added; // leaf first
};

// Marks the stack's frames in `frame_used`. A failure shows in `ids`.
void location_path_move(struct location_path *path, const struct profile *profile, uint32_t stack,
                        bool *frame_used);
void location_path_fini(struct location_path *path);
