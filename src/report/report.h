// The views of `hotstack report`, as tables or as JSON.
#pragma once

#include "report/table.h"

enum report_by {
    BY_FUNCTION,
    BY_LINE,
    BY_FILE,
    BY_MODULE,
    BY_THREAD,
    BY_PROCESS,
    BY_THREAD_NAME,
    BY_PROCESS_NAME,
    BY_SPAN,
};

static inline bool report_is_by_task(enum report_by by)
{
    return by >= BY_THREAD && by <= BY_PROCESS_NAME;
}

struct report_options {
    enum report_by by;
    bool per_thread;
    bool tree;
    bool inverted;
    const char *callers; // a name for analyze/match.h, or NULL
    const char *wakers;  // the name whose waits have been through wakers_replace_waits, or NULL
    bool sort_by_total;
    bool full_names;
    bool json;
    bool hides_interpreter; // the profile has been through FRAMES_MIXED
    bool hides_libraries;   // and this, through filter_mine
    bool hides_kernel;      // and this has lost the kernel's frames
    uint64_t depth;         // levels of a tree; 0 for all
    size_t limit;           // rows of each table
    double min_percent;     // of a tree's entries
    struct table_style style;
};

// `out` must be empty.
hst_status report_print(const struct profile *profile, const struct report_options *options,
                        hst_error *err, struct buffer *out);
