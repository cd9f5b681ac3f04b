// Runs the symbolic machine along the paths that lead from one address, depth first. No instruction
// is run twice, so loops end.
#pragma once

#include "unwind/infer/symbolic_machine.h"

enum { MAX_PATH_STEPS = 4096, MAX_PENDING_PATHS = 64 };

struct path {
    struct machine machine;
    bool has_called;
    // The stack pointer at the last call that may never return, if it is followed by what could be
    // the next function.
    struct value doubtful_call;
};

// About 60 KB, so it lives on the heap.
struct paths {
    struct path current;
    struct path pending[MAX_PENDING_PATHS];
    size_t pending_count;
    uint64_t start_addr; // jumps out of this range are not followed
    uint64_t end_addr;
    bool has_ended; // the current path has
    size_t steps_left;
    uint32_t visited[2 * MAX_PATH_STEPS]; // a hash set of addresses' low halves
};

struct paths *paths_new(const struct image *image, uint64_t link_addr); // NULL when memory runs out
void paths_free(struct paths *paths);

// Moves to the next instruction to be run, on another path if need be. False when none is left.
bool paths_advance(struct paths *paths);

bool paths_have_visited(const struct paths *paths, uint64_t link_addr);

// Runs that instruction. The machine then shows its effect, and is at the address that comes next.
struct flow paths_execute(struct paths *paths);
