// Self and total weights of functions, or of anything else that locations can be grouped by.
// A stack counts once towards a total, however often it recurses.
#pragma once

#include "analyze/tally.h"

struct flat_row {
    uint32_t key;  // a function, unless the options say otherwise
    uint32_t part; // the thread or run, if they are split; else 0
    struct weight self;
    struct weight total;
};

typedef VECTOR(struct flat_row) flat_rows;

struct flat_options {
    enum split split;
    const uint32_t *location_keys; // one for each location; NULL gives their functions
    size_t key_count;              // more than any of those
};

// One row for each part and key that has samples, hottest first by self. `options` may be NULL.
// False when memory runs out; the caller frees the vector either way.
bool flat_profile(const struct profile *profile, const struct flat_options *options,
                  flat_rows *rows);

// The same for threads, or else processes; `part` is the index of each. `keys` has one for each,
// counting up from the first, except that a task may share the row and key of an earlier one.
bool flat_tasks(const struct profile *profile, bool by_thread, const uint32_t *keys,
                flat_rows *rows);

int flat_compare_self(const void *left, const void *right);
int flat_compare_total(const void *left, const void *right);
