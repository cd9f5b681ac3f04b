// A source is the only code that knows how an operating system is sampled. All its functions are
// called on one thread, and it emits events only from within them.
#pragma once

#include "capture/event.h"
#include "capture/image_cache.h"
#include "capture/selector.h"

// Exactly one of `command`, `pids`, `all` and `selector` is set. It outlives the source.
struct source_options {
    const char *const *command; // ends with NULL; searched for on PATH
    const uint32_t *pids;
    size_t pid_count;
    bool all;
    struct process_selector selector; // every process that matches, now or later

    uint32_t rate_hz;
    bool wall;
    bool once; // with `wall`, for the stop-and-copy loop: take one sample of each thread
    bool follow_children;
    bool no_arguments;        // read no command line or title
    bool all_arguments;       // read them with `all` too
    const char *event;        // a counter's name; NULL for time
    size_t stack_limit_bytes; // 0 for the source's default
    bool debug_events;        // the caller wants debug text and exceptions
    bool new_console;         // Windows: launch in a console of its own
    bool detach_streams;      // launch with the null device as its standard streams
    bool may_stop_scripts;    // a source that cannot read script frames may stop threads for them
    bool exits_after;         // our process ends soon after the source is freed

    // Linux: each NAME=VALUE goes at the front of that variable of the command's, with a colon
    // between. The list ends with NULL, and may be NULL.
    const char *const *prepended_variables;

    struct image_cache *images;
    struct event_sink sink;
};

// Fixed once the source has started.
struct source_facts {
    uint32_t rate_hz;         // lower than was asked if the system cannot give that
    uint64_t period;          // the worth of a weight of 1, in nanoseconds or in counted events
    bool covers_kernel;       // time spent in the kernel is sampled
    bool hears_of_mappings;   // as they happen, rather than by looking now and then
    size_t stack_limit_bytes; // the most that one sample copies
    char note[256];           // something that the user should know, or ""

    // These two are known once it has stopped, and are "" if they do not apply.
    char stop_note[256];    // that interpreters were stopped for their frames, and what that can do
    char native_cause[256]; // why an interpreter was not, as a clause
};

// Of the processes that have matched a selector so far.
struct match_counts {
    bool has_looked;
    uint32_t followed; // without those that were followed as children
    uint32_t refused;  // that this user may not profile
};

struct source_state {
    bool finished;       // every process of the target has gone, and all events are out
    bool command_exited; // the launched command has, though its children may run on
    int exit_status;     // the command's, or 128 + the signal that killed it
    uint64_t ended_ns;   // when sampling ended, if `stop` went on to wait; else 0
    struct match_counts matches;
    uint64_t reached_ns; // with `hears_of_mappings`: every event up to this time is out
};

// The first member of each source's own struct.
struct source {
    const struct source_type *type;
    struct source_facts facts;
    struct source_state state;
};

struct source_type {
    const char *name;
    const char *benefit; // what it adds over the sources after it, as a clause

    // Says whether this user could use the source here, and if not, why and what would allow it.
    hst_status (*probe)(hst_error *err);

    // Launches or attaches, and starts sampling. HST_DENIED and HST_UNSUPPORTED mean that no
    // command has run and no event is out, so that the next source can be tried.
    hst_status (*start)(const struct source_options *options, hst_error *err,
                        struct source **source);

    // Samples and emits events for about `duration_ns`, or until `state` changes, a signal
    // arrives or the sink ends the poll.
    hst_status (*poll)(struct source *source, uint64_t duration_ns, hst_error *err);

    // The CPU time that the target and the children that we follow have used since `start`, the
    // kernel's part included; 0 if unknown. Also valid after `stop`, where it stays as it was then.
    uint64_t (*cpu_time_ns)(struct source *source);

    // Emits the waits that are still open, as far as they are known to have lasted.
    void (*emit_waits)(struct source *source);

    // Ends sampling, emits what remains (waits that are still open too) and lets the target run on.
    void (*stop)(struct source *source);

    // May be NULL. After `stop`, for a caller that is busy for long: lets go of each thread that
    // has only now obeyed a request to stop.
    void (*release_threads)(struct source *source);

    // After `stop`: waits up to `duration_ns` for the launched command, and updates `state`.
    void (*wait)(struct source *source, uint64_t duration_ns);

    // Never ends the target.
    void (*free)(struct source *source);
};

// This system's sources, best first, ending with NULL.
extern const struct source_type *const source_types[];
