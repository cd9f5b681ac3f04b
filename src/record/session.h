// One whole recording: picks a source, runs it through the recorder, and writes the file.
#pragma once

#include "capture/marks/marks_facts.h"
#include "capture/memory/allocation_facts.h"
#include "capture/source.h"
#include "profile/profile.h"
#include "record/defaults.h"
#include "record/runtime_use.h"
#include "symbols/symbolizer.h"

struct session_progress {
    uint64_t elapsed_ns;
    uint64_t samples;
    uint64_t lost;
    bool sampling;       // false while it only waits for the launched command
    bool command_exited; // only its children remain
    struct match_counts matches;
    const hst_error *failure; // what ended the sampling, which `session_run` will give; or NULL
};

// What the caller wants next.
enum session_request {
    SESSION_GO_ON,
    SESSION_LAST_RUN, // start no further repeat, and do not wait for the command's children
    SESSION_STOP,     // stop sampling and waiting now
};

// Which rotated files remain. Each limit is 0 for none, and the newest complete file always stays.
struct retention {
    uint32_t count;
    uint64_t bytes;
    uint64_t age_ns;
};

// Everything that it points to is borrowed for the call.
struct session_options {
    struct source_options capture; // less `images` and `sink`; a rate of 0 is the default
    const char *source;            // NULL or "auto" for the best that works
    const char *output;            // NULL keeps the samples in the result's profile instead
    struct symbol_search search;
    uint64_t duration_ns; // 0 for no limit
    uint64_t delay_ns;
    uint32_t repeat;    // 0 is 1
    uint64_t rotate_ns; // 0 for one file
    struct retention keep;
    bool is_live; // nothing is kept, so downloads are not waited for at the end

    uint64_t allocation_interval_bytes; // 0 leaves allocations unsampled

    // Each may be NULL. The first two run on the caller's thread, `on_tick` about 20 times a
    // second.
    void (*on_event)(void *context, const struct event *event);
    enum session_request (*on_tick)(void *context, const struct session_progress *progress);
    // Runs on the recorder's thread a few times a second. With `output`, the profile's samples are
    // only those since the last call; without, the callee may drop samples that it does not want.
    void (*on_profile)(void *context, struct profile *profile);
    void *context;
};

struct session_result {
    // With `output`, it has one sample for each stack and state, with their summed weight.
    struct profile *profile;
    struct buffer path;               // of the file, or of the last rotated one
    const struct source_type *source; // NULL if none started
    struct source_facts facts;
    hst_error passed_over; // why the next better source was not used; HST_OK if there is none
    uint64_t ends[UNWIND_END_COUNT];   // the weight of the stacks that ended for each reason
    uint64_t losses[LOSS_CAUSE_COUNT]; // the samples lost to each cause
    uint64_t stalled_ns;               // for which the source went unattended
    uint64_t lost_in_stalls;           // of LOSS_FULL_RING, while we were not running
    struct runtime_uses runtimes;
    struct match_counts matches;
    struct allocation_facts allocations;
    struct marks_facts marks;
    bool command_exited;
    int exit_status;
};

// The result is to be finished even after a failure.
hst_status session_run(const struct session_options *options, hst_error *err,
                       struct session_result *result);
void session_result_fini(struct session_result *result);
