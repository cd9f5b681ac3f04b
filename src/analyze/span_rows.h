// For each name of a span or a mark: how many there were, how long they took, and their samples.
#pragma once

#include "analyze/tally.h"

struct span_row {
    string_id name;
    bool is_mark;
    uint64_t count;      // that ended
    uint64_t open_count; // these have samples, but no part in the lengths
    uint64_t median_ns;  // each of these three is the length of one of them
    uint64_t p99_ns;
    uint64_t longest_ns;
    struct weight self; // in no span within it
    struct weight total;
};

typedef VECTOR(struct span_row) span_rows;

// In no order. False when memory runs out.
bool span_rows_find(const struct profile *profile, span_rows *rows);

// For how long the process that paused longest had sampling paused, summed over runs.
uint64_t profile_paused_ns(const struct profile *profile);
