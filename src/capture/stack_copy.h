// Room for one thread's registers and stack, made once so that taking a sample never allocates.
#pragma once

#include <stdint.h>

#include "runtimes/stacks/plan.h"
#include "unwind/unwind.h"

// A thread's own stack, the alternate one that a signal handler may be on, and those it has left.
enum { MAX_STACK_RANGES = 2 + MAX_LEFT_STACKS };

// It points into itself, so it must stay in place.
struct stack_copy {
    struct thread_snapshot snapshot;
    struct stack_range ranges[MAX_STACK_RANGES];
    uint8_t *bytes;
    size_t size;
    size_t capacity;

    // On Linux, of a blocked thread: one more than the number of its system call, or 0.
    uint64_t system_call;
};

bool stack_copy_init(struct stack_copy *copy, size_t capacity); // false when memory runs out
void stack_copy_fini(struct stack_copy *copy);

// Forgets the registers and the ranges.
void stack_copy_clear(struct stack_copy *copy);

// Says that the caller has put `size` bytes from the target's `start_addr` at `bytes + size`.
void stack_copy_add_range(struct stack_copy *copy, uint64_t start_addr, size_t size);
