// Samples with ptrace, in the stop-and-copy loop: for the ptrace source, and for the processes that
// the perf source hands over.
#pragma once

#include "capture/linux/ptrace/hold.h"
#include "capture/linux/ptrace/reaper.h"
#include "capture/linux/ptrace/target.h"
#include "capture/linux/wait_site.h"
#include "capture/posix/launch.h"
#include "os/clock.h"

enum { PTRACE_MAX_RATE_HZ = 10000, PTRACE_DEFAULT_STACK_LIMIT = 8 << 20 };

// Without so short a slice, on a busy processor, a tick waits until the target sleeps, and short
// bursts of work are never seen.
#define PTRACE_SLICE_NS (100 * NS_PER_US)

// A thread that is asked to stop does so when it next has a processor. These say how long we wait
// for that: before going back to a caller who will soon call again, for its last stack, and before
// leaving it to stop with nobody to let it go.
#define BRIEF_TIMEOUT_NS (5 * NS_PER_MS)
#define LAST_STACK_TIMEOUT_NS (3 * NS_PER_SECOND)
#define FINAL_TIMEOUT_NS (10 * NS_PER_SECOND)

// The `system` of the operations.
struct sampler {
    struct source source;
    struct stop_operations operations;
    struct target target;
    struct wait_site_reader wait_sites;
    struct launch *launch; // the source's, with no pid if nothing was launched
    VECTOR(struct hold) holds;
    struct reaper *reaper; // NULL until a thread other than a main one is held
    uint64_t swept_ns;     // when every hold was last checked
    uint64_t next_exit_look_ns;
    struct hold_listener listener;
    struct source_state reported; // the state that the caller last saw
    bool is_sampling;

    // Of the sample that is being taken.
    const struct hold *current;
    bool released;
    bool has_fresh_layout;
};

// The caller has set `launch`, and the period and the stack limit in the source's facts. False when
// memory runs out. Either way `sampler_close` follows, which waits for the threads still asked to
// stop.
bool sampler_open(struct sampler *sampler, const struct source_options *options,
                  struct proc_features features);
void sampler_close(struct sampler *sampler);

bool sampler_holds(const struct sampler *sampler, uint32_t tid);
bool sampler_awaits_stop(const struct sampler *sampler); // of any thread

// Deals with the held threads as they stop, until none can any more or `deadline_ns` has come.
// False if a signal handler has run.
bool sampler_serve_holds(struct sampler *sampler, uint64_t deadline_ns);

// The same for a caller that is not listening for stops already, and that no signal may hurry.
void sampler_serve_holds_for(struct sampler *sampler, uint64_t duration_ns);

// The same while waiting for the command. True if that may now be waited for: a thread that may yet
// stop must not be left waiting meanwhile.
bool sampler_clear_holds(struct sampler *sampler, uint64_t duration_ns);

// Reaps the launched command if it has exited, or does so within `duration_ns`.
void sampler_reap_command(struct sampler *sampler, uint64_t duration_ns);

// Updates the source's state between ticks, for a rate so low that the next is far off.
void sampler_look_for_exits(struct sampler *sampler);
