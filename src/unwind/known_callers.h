// Most of a stack is as it was at the thread's previous sample. So a walk leaves behind its outer
// frames, with the words that led from each to the next. If those words still stand, the next walk
// ends at the first of these frames that it meets, since from there it would take the same steps.
#pragma once

#include "unwind/unwind.h"

// A frame that a common step reached, and from which only common steps led to the root.
struct known_call {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    int16_t return_offset; // from `sp`: where `pc` was read
    int16_t frame_offset;  // the same for `fp`; 0 if it was not read, or is not needed
    bool needs_fp;         // some step from here on uses this value
};

// Zeroed, it is empty.
struct known_callers {
    VECTOR(struct known_call) calls; // root first
    uint64_t map_change_count;
};

// What a walk is told of those, and what it found.
struct known_join {
    const struct known_call *calls;
    size_t count;   // of the first calls, whose words still stand
    bool is_joined; // the walk's last frame is one of them
    size_t kept;    // that frame's callers, which the walk has left out
    bool ends_at_root_rule;
};

// For one walk of `snapshot`.
struct known_join known_callers_check(const struct known_callers *known,
                                      const struct code_map *code,
                                      const struct thread_snapshot *snapshot);

// Sets `known` from that walk, whose frames are leaf first. False when memory runs out.
bool known_callers_learn(struct known_callers *known, const struct code_map *code,
                         const struct known_join *join, const struct unwind_frame *frames,
                         size_t count);

// Whether the walk can end at a frame. It is asked about frames in the order of the walk.
static inline bool known_join_meets(struct known_join *join, uint64_t pc, uint64_t sp,
                                    bool knows_fp, uint64_t fp)
{
    while (join->count && join->calls[join->count - 1].sp < sp)
        join->count--;
    if (!join->count)
        return false;
    const struct known_call *call = &join->calls[join->count - 1];
    if (call->sp != sp || call->pc != pc || (call->needs_fp && (!knows_fp || call->fp != fp)))
        return false;
    join->is_joined = true;
    join->kept = join->count - 1;
    return true;
}
