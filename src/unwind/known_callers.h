// Most of a stack is as it was at the thread's previous sample. So a walk leaves behind its outer
// frames, with the words that led from each to the next. If those words still stand, the next walk
// ends at the first of these frames that it meets, since from there it would take the same steps.
#pragma once

#include "unwind/unwind.h"

// A frame that a known step reached, and from which only such steps led to the root.
struct known_call {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    uint64_t until_ns; // as in `struct known_step`
    uint32_t depth;    // for the caller to set: its own frames, from the root through this one

    // From `sp`. A common step read `pc` at the first. A stepper's read nothing below it.
    int16_t first_offset;
    int16_t frame_offset; // where a common step read `fp`; 0 if it did not, or that is not needed
    bool needs_fp;        // some step from here on uses this value
};

// All but the stack that a walk depends on.
struct walk_conditions {
    uint64_t map_change_count;
    const struct stepper *stepper;
    uint64_t generation; // the stepper's
    uint64_t time_ns;
};

// Zeroed, it is empty.
struct known_callers {
    VECTOR(struct known_call) calls; // root first
    struct walk_conditions conditions;

    // The stack that a stepper's steps went through, as it was.
    VECTOR(uint8_t) copy;
    uint64_t copy_addr;
};

void known_callers_fini(struct known_callers *known);

// What a walk is told of those, and what it found.
struct known_join {
    const struct known_call *calls;
    size_t count;        // of the first calls, from which the words to the root still stand
    uint64_t generation; // of the stepper; none stands once that has changed
    bool is_joined;      // the walk's last frame is one of them
    size_t kept;         // that frame's callers, which the walk has left out
    bool ends_at_root_rule;
};

// For one walk of `snapshot`, which was taken at `time_ns`. `stepper` may be NULL.
struct known_join known_callers_check(struct known_callers *known, const struct code_map *code,
                                      const struct stepper *stepper,
                                      const struct thread_snapshot *snapshot, uint64_t time_ns);

// Brings `known` up to date with that walk, whose frames are leaf first. The calls from
// `join->kept` on are then its frames, from the last. False when memory runs out.
bool known_callers_learn(struct known_callers *known, const struct known_join *join,
                         const struct thread_snapshot *snapshot, const struct unwind_frame *frames,
                         size_t count);

// Whether the walk can end at a frame that a known step has reached. It is asked about frames in
// the order of the walk.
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
