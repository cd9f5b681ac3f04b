// Steps through the frames of a virtual machine, whose layout only the machine's own data gives.
#pragma once

#include "unwind/known_callers.h"
#include "unwind/step.h"

// The frames of a walk so far, leaf first.
struct frame_list {
    struct unwind_frame *frames;
    size_t count;
    size_t capacity;
    bool has_gap;
    struct known_join join;
};

struct stepper {
    // Besides all code that is in no image, it is asked about this range of one image's link
    // addresses, wherever that is mapped. The machine's own compiler made the code there.
    const struct unwind_table *table;
    uint64_t start_addr;
    uint64_t end_addr;

    // Code that one sample has on its stack cannot have given way to other code so soon after.
    uint64_t least_reuse_ns;

    // `step` sets it, to 0 unless the step depended only on the frame's pc, its stack and frame
    // pointers, and the stack below its caller's. Then the step, and what the frame stands for,
    // hold for samples up to this time, after a common step or another such step.
    uint64_t step_until_ns;
    const uint64_t *generation; // all that was said so is void once this changes

    // Before the leaf. One sample may be walked more than once.
    void (*begin)(struct stepper *stepper, const struct walk *walk);

    // `index` counts frames from the leaf. False leaves the frame to the usual rules. Otherwise it
    // sets `*outcome`, and with OUTCOME_DONE fills `caller`: its registers, then `frame_enter`.
    // Past native frames, only the stack and frame pointers may be known; OUTCOME_NO_REGISTER has
    // the sample walked again with all that the tables give.
    bool (*step)(struct stepper *stepper, const struct walk *walk, const struct frame *frame,
                 size_t index, struct frame *caller, enum outcome *outcome);

    // Asked after each step, about its caller. Takes any number of further steps that need no
    // thought, until it meets a known call: moves `frame`, and adds each caller to the list.
    void (*repeat_steps)(struct stepper *stepper, const struct walk *walk, struct frame *frame,
                         struct frame_list *list);
};

// `stepper` may be NULL.
static inline bool stepper_holds(const struct stepper *stepper, const struct code_region *region,
                                 uint64_t runtime_addr)
{
    uint64_t link_addr = runtime_addr - region->bias;
    return stepper && stepper->table == region->table && link_addr >= stepper->start_addr &&
           link_addr < stepper->end_addr;
}
