// When one process had sampling paused, and what that leaves of its samples.
#pragma once

#include "capture/marks/output.h"

struct pause {
    uint64_t start_ns;
    uint64_t end_ns; // UINT64_MAX until it is resumed
};

// Zeroed but for the first two fields, there has been none.
struct pauses {
    struct marks_output *output;
    uint32_t pid;

    uint32_t tid;                 // its latest thread, to list pauses under; 0 until one is known
    VECTOR(struct pause) history; // the latest ones, in order
    uint64_t changed_ns;
    uint64_t total_ns; // of those that have ended
};

// A change that is older than the last one is ignored.
void pauses_change(struct pauses *pauses, bool is_paused, uint64_t time_ns);
bool pauses_are_open(const struct pauses *pauses);
bool pauses_include(const struct pauses *pauses, uint64_t time_ns);
void pauses_emit_open(const struct pauses *pauses, uint64_t time_ns);

// Emits the parts of a sample that lie outside them. `period_ns` is 0 if weights are not time.
void pauses_pass_sample(struct pauses *pauses, struct event event, uint64_t period_ns);
