// Most callers on a virtual machine's stack were there in an earlier sample. The machine says which
// words of such a frame its step depended on, and for how long its checks hold. While those words
// are the same, the step is repeated in a tight loop.
#pragma once

#include "runtimes/script_stack.h"
#include "unwind/stepper.h"

enum { MAX_KEY_SLOTS = 4, MAX_CACHED_PLACES = 8 };

// The frames at one return address. Offsets count from the frame pointer, or the stack pointer.
struct frame_shape {
    bool is_from_sp;
    bool has_saved_sp; // the caller's stack pointer is the word at `sp_offset`, not that address
    int32_t return_offset;
    int32_t fp_offset;
    int32_t sp_offset;

    // Besides the return address, these tell what the frame runs.
    uint8_t key_count;
    struct key_slot {
        int16_t offset;
        uint8_t ignored_bits; // so many of the highest
    } keys[MAX_KEY_SLOTS];
};

// Zeroed, it is empty.
struct step_cache {
    VECTOR(struct cached_step) steps;
    struct map steps_by_pc; // the latest at each
    struct map steps_by_key;
    VECTOR(uint64_t) group_ends_ns;
    uint64_t generation; // a step of an earlier one is void
};

// The latest sample for which the checks behind a step hold. Some checks are shared by a group of
// steps, all of which last as long as has been said with any, and for the stepper's
// `least_reuse_ns` after one of them has been taken.
struct step_lifetime {
    uint64_t until_ns;
    uint32_t group; // a small number
    uint64_t group_until_ns;
};

static inline uint64_t step_lifetime_end(struct step_lifetime lifetime)
{
    return lifetime.until_ns < lifetime.group_until_ns ? lifetime.until_ns
                                                       : lifetime.group_until_ns;
}

// What a frame stands for, from the sample at `from_ns` on.
struct frame_meaning {
    const struct script_frame *frames; // innermost first
    size_t count;
    uint64_t from_ns;
    struct step_lifetime lifetime;
};

// `frame` has called a function of the machine's, and may be the caller of any other.
void step_cache_add(struct step_cache *cache, const struct walk *walk, const struct frame *frame,
                    const struct frame_shape *shape, struct frame_meaning meaning);

// Moves `frame` outward while both it and its caller are cached, and adds to `stack` what each that
// it leaves stands for. The rest is as for a stepper's `repeat_steps`.
void step_cache_repeat(struct step_cache *cache, const struct walk *walk, uint64_t time_ns,
                       struct script_stack *stack, struct frame *frame, struct frame_list *list);

// Only adds what one frame stands for, whose number in the walk is `index`. Gives the latest sample
// for which that holds, or 0 if it is not cached.
uint64_t step_cache_recall(struct step_cache *cache, const struct walk *walk, uint64_t time_ns,
                           struct script_stack *stack, const struct frame *frame, size_t index);

// False when memory runs out.
bool step_cache_extend_group(struct step_cache *cache, uint32_t group, uint64_t until_ns);

static inline uint64_t step_cache_group_end(const struct step_cache *cache, uint32_t group)
{
    return group < cache->group_ends_ns.count ? cache->group_ends_ns.items[group] : 0;
}

static inline void step_cache_invalidate(struct step_cache *cache)
{
    cache->generation++;
}

void step_cache_fini(struct step_cache *cache);
