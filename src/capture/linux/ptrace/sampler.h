// The ptrace source's operations for the stop-and-copy loop.
#pragma once

#include "capture/linux/ptrace/hold.h"
#include "capture/linux/ptrace/reaper.h"
#include "capture/linux/ptrace/target.h"
#include "capture/posix/launch.h"

// The `system` of the operations.
struct sampler {
    struct source source;
    struct stop_operations operations;
    struct target target;
    struct launch launch;
    VECTOR(struct hold) holds;
    struct reaper *reaper; // NULL until a thread other than a main one is held
    uint64_t swept_ns;     // when every hold was last checked
    struct hold_listener listener;
    struct source_state reported; // the state that the caller last saw
    bool is_sampling;

    // Of the sample that is being taken.
    const struct hold *current;
    bool released;
    bool has_fresh_layout;
};

// Without `peek` on a system that does not show a blocked thread's registers.
struct stop_operations sampler_operations(struct proc_features features);

// Deals with the held threads as they stop, until none can any more or `deadline_ns` has come.
// False if a signal handler has run.
bool sampler_serve_holds(struct sampler *sampler, uint64_t deadline_ns);

// The target's `on_exit`.
bool sampler_note_exit(void *context, uint32_t pid, struct exit_event *exit);

// Reaps the launched command if it has exited, or does so within `duration_ns`.
void sampler_reap_command(struct sampler *sampler, uint64_t duration_ns);

// Updates the source's state between ticks, for a rate so low that the next is far off.
void sampler_look_for_exits(struct sampler *sampler);
