// A virtual machine keeps its frames on the native stack, so a sample needs no chain. It steps the
// walk through its own code, and names each frame as it passes.
#pragma once

#include "runtimes/block_cache.h"
#include "runtimes/step_cache.h"
#include "unwind/stepper.h"

// The first member of each runtime's own struct. A process has one, with its addresses and caches.
struct virtual_machine {
    struct stepper stepper; // its functions are set by `virtual_machine_prepare`
    const struct machine_type *type;
    struct step_cache steps; // invalidated whenever code is found to have changed
    uint64_t reviewed_ns;    // when its caches were last looked through; 0 before the first sample

    // For the walk in hand.
    enum language language;
    struct script_names *names;
    struct script_stack *stack;
    uint64_t time_ns; // of the sample, on the clock of `os_now_ns`
    uint64_t now_ns;  // as the walk starts, and so before anything that it reads
    size_t frame_index;
    size_t first_added;    // of the script frames that this step has added
    size_t repeated_index; // the frame from which cached steps may be repeated
    bool is_in_image;
    bool met_new_code; // a new function sets it too; the next samples are then read sooner
    bool failed;       // memory has run out
    struct block_cache blocks;
};

// Of what a machine had read by some time, how much samples have needed since, and how much not.
struct cache_census {
    size_t used_count;
    size_t unused_count;
};

struct machine_type {
    size_t block_size; // of `blocks`

    // Asked at each sample until the target is far enough on to be read; NULL until then. It sets
    // only the stepper's range and `least_reuse_ns` in the shared struct. A forked child starts its
    // own.
    struct virtual_machine *(*start)(const struct runtime_instance *instance,
                                     const struct target_memory *memory);
    void (*free)(struct virtual_machine *machine);

    // Both are called between walks.
    struct cache_census (*take_census)(const struct virtual_machine *machine, uint64_t since_ns);
    void (*drop_caches)(struct virtual_machine *machine);

    // As a stepper's, and `begin` is optional. The target's memory is in the walk's snapshot.
    // Before it returns, `step` adds the script frames that `frame` stands for, innermost first.
    void (*begin)(struct virtual_machine *machine, const struct walk *walk);
    bool (*step)(struct virtual_machine *machine, const struct walk *walk,
                 const struct frame *frame, struct frame *caller, enum outcome *outcome);
};

// The number of a function, which holds for the whole recording. It copies the text. NO_INDEX if
// the name is empty or there is no room, which `virtual_machine_add_frame` accepts.
uint32_t virtual_machine_function(struct virtual_machine *machine, const char *name,
                                  const char *file, uint32_t start_line);
// The same for generated code that is the machine's own plumbing.
uint32_t virtual_machine_stub(struct virtual_machine *machine, const char *name);

// The frames that are added take the place of a native frame that is in no image, and follow one
// that is. A function of NO_INDEX is "[unknown java]" or the like.
void virtual_machine_add_frame(struct virtual_machine *machine, struct script_place place);
// Says that frames may be missing outside the latest one.
void virtual_machine_add_gap(struct virtual_machine *machine);

// Says that the script frames of this step hold for any frame of the same shape and words. See
// `step_cache_add`.
void virtual_machine_cache_step(struct virtual_machine *machine, const struct walk *walk,
                                const struct frame *frame, const struct frame_shape *shape,
                                struct step_lifetime lifetime);

// Adds the script frames that were cached for the frame, if any were, and sets `step_until_ns`.
bool virtual_machine_recall_step(struct virtual_machine *machine, const struct walk *walk,
                                 const struct frame *frame);

void virtual_machine_fini(struct virtual_machine *machine); // for its type's `free`

// For the recorder. Gives the stepper for one sample, whose walk then fills `stack`.
struct stepper *virtual_machine_prepare(const struct runtime_instance *instance,
                                        struct script_names *names, struct script_stack *stack,
                                        uint64_t time_ns);
