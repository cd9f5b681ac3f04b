// Pairs one process's beginnings and ends, thread by thread.
#pragma once

#include "capture/marks/segment.h"

struct open_span {
    const char *name;
    uint64_t start_ns;
};

struct span_thread {
    uint32_t inner_tid;
    uint32_t tid;
    uint64_t excess_depth;          // of open spans that are too deep to keep
    VECTOR(struct open_span) spans; // outermost first
};

// Zeroed but for the first three fields, it is empty.
struct open_spans {
    struct marks_output *output;
    uint32_t pid;
    uint32_t inner_pid;

    VECTOR(struct span_thread) threads;
    struct map indexes; // by inner id
    uint64_t gap_end_ns[HST_MARKS_THREAD_RINGS];
};

// Takes a beginning, an end, a mark or a gap in a threads' ring, in order of time.
void open_spans_handle(struct open_spans *open, const struct marks_record *record);

// Our id for a thread; 0 if it has none.
uint32_t open_spans_outer_tid(const struct open_spans *open, uint32_t inner_tid);

// The same for a thread that is known to run. It is remembered, since in another pid namespace the
// search reads a file of each thread.
uint32_t open_spans_note_thread(struct open_spans *open, uint32_t inner_tid);

// These two emit what is open, as having lasted until then.
void open_spans_emit(const struct open_spans *open, uint64_t time_ns);
void open_spans_end_thread(struct open_spans *open, uint32_t tid, uint64_t time_ns);

void open_spans_fini(struct open_spans *open);
