// Compares two profiles by absolute amounts for each run, second or span. docs/diff.md has the
// statistics.
#pragma once

#include "analyze/tally.h"

enum { DIFF_BEFORE, DIFF_AFTER, DIFF_SIDES };

// For one run or second, in nanoseconds, events, or samples if their length is unknown.
struct change {
    double before;
    double after;
    double margin;    // half the width of the confidence interval of after - before
    bool significant; // that interval leaves out zero
};

static inline double change_size(struct change change)
{
    return change.after - change.before;
}

// The functions of one name.
struct diff_row {
    const char *name;
    const char *module; // "" if it is unknown, or there are several
    // For a script function, whose `name` is its label; else NULL.
    const char *script_name;
    const char *file;
    struct change self;
    struct change total;
    bool passes_on; // its total really changed, but only by what the rows of its callees show
};

struct diff_side {
    const struct profile *profile;
    const char *name;
    size_t runs;
    double mean_seconds;       // that a run was recorded for; 0 if unknown
    double span_count;         // of all runs, if amounts are per span
    double unit_per_weight;    // a sample's weight times this is its part of the side's amount
    uint32_t *row_of_function; // NO_INDEX if no function of its name has samples
};

struct diff {
    bool per_second;
    bool per_span; // for each of those that are in no other
    struct diff_side sides[DIFF_SIDES];
    struct change whole;
    VECTOR(struct diff_row) rows; // real changes first, and large ones before small
    struct string_pool names;
    struct arena arena;
};

// The caller zeroes `diff`, sets one of those two or neither, and each side's profile and name, and
// finishes it whatever the result. `by_total` orders the rows by their totals.
hst_status diff_compute(struct diff *diff, bool by_total, hst_error *err);
void diff_fini(struct diff *diff);

// False if both sides are single runs, so that only the sampling error is known.
bool diff_knows_run_noise(const struct diff *diff);

// False if a side holds only sums. With single runs, margins then take each sum for one sample.
bool diff_knows_sampling_error(const struct diff *diff);

// True if the sides were recorded for different times, which were not up to their targets.
bool diff_lengths_differ(const struct diff *diff);

const char *diff_unit(const struct diff *diff); // NULL for nanoseconds

// True if the whole grew by more than `percent`, and that is not noise.
bool diff_is_regression(const struct diff *diff, double percent);

// True if it grew by that much, and nothing tells whether that is noise.
bool diff_cannot_judge(const struct diff *diff, double percent);
