// Adds up the samples of every series, one stack at a time. pprof spells out the whole stack of
// each sample. In the order of the call tree, each shares most of that with the one before, which
// makes it quick both to encode and to compress.
#pragma once

#include "analyze/tally.h"

struct series_tally {
    uint32_t thread;
    uint32_t stack;
    uint32_t series;
    struct weight weight;
};

struct stack_tallies {
    VECTOR(struct series_tally) group; // of one stack; those of a thread are together, by series
    bool failed;                       // memory ran out

    const struct profile *profile;
    VECTOR(sample_list) series; // not owned
    uint32_t *order;            // of the samples, which are numbered through all the series
    size_t count;
    size_t next;
    uint32_t *latest_of_thread; // a place in `group`, which may be out of date
};

void stack_tallies_init(struct stack_tallies *tallies, const struct profile *profile);
void stack_tallies_fini(struct stack_tallies *tallies);

// Fills `group` for the next stack that has any weight. False after the last, or a failure.
bool stack_tallies_next(struct stack_tallies *tallies);
