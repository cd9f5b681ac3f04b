// The collector's workers mark on the system stack, and take much of many programs' time. The
// goroutine that each has left always holds the same calls, so the program's code shows them where
// that stack was not copied.
#pragma once

#include "unwind/unwind.h"

enum { MAX_WORKER_CALLERS = 3 };

// One image's. It starts zeroed.
struct go_mark_worker {
    uint64_t closure_addr; // that it runs on the system stack; 0 until a walk has met one
    size_t caller_count;   // 0 if they could not be found
    uint64_t return_addrs[MAX_WORKER_CALLERS]; // link addresses, innermost first
};

// If `frames` end where a worker has switched stacks, adds the rest of them and gives true.
bool go_add_worker_callers(struct unwind_frame *frames, size_t *count, size_t capacity);
