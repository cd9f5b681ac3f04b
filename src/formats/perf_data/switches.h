// Makes a series of waits from a perf.data file that has both records of context switches
// (--switch-events) and a sample at each switch (-e context-switches -c 1, or sched:sched_switch).
// The records give a wait's length and kind, and the sample just before gives its stack.
#pragma once

#include "formats/perf_data/events.h"

struct switching_thread {
    uint64_t out_ns; // 0 unless it is off its processor
    bool is_preempted;
    bool has_stack;      // its latest sample was taken at this switch
    uint64_t owed_ns[2]; // under a period; by `is_preempted`
};

// Zeroed, it is ready.
struct perf_switches {
    VECTOR(struct switching_thread) threads;
    struct map by_tid;
};

void perf_switches_fini(struct perf_switches *switches);

// Takes each record once it has been played, and emits the wait that it ends. `event` is the index
// of the record's event. False when memory runs out.
bool perf_switches_play(struct perf_switches *switches, struct perf_events *events, uint32_t event,
                        const struct perf_record *record, struct event_sink sink);
