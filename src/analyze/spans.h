// Which samples lie in which spans. A sample lies where its time does. A wait is cut into its
// periods, each of which lies where it ends.
#pragma once

#include "profile/profile.h"

// A time in which one thread's innermost span stayed the same. Its start is not part of it.
struct span_stretch {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t thread;
    uint32_t inner; // these two index the profile's spans
    uint32_t outer;
};

typedef VECTOR(struct span_stretch) span_stretches; // by thread, and then by time

// Of the spans that are `chosen`, or of all with NULL. False when memory runs out.
bool span_stretches_find(const struct profile *profile, const bool *chosen,
                         span_stretches *stretches);

// Takes the earliest periods off `rest`, as many as lie alike, and makes them `part`. Gives their
// stretch, or NULL if they are in no span.
const struct span_stretch *span_stretches_cut(const span_stretches *stretches, uint64_t period_ns,
                                              struct profile_sample *rest,
                                              struct profile_sample *part);

bool profile_has_spans(const struct profile *profile); // other than pauses

// Keeps the samples in the chosen spans, and the spans and marks in those. False when memory runs
// out.
bool filter_spans(struct profile *profile, const bool *chosen);

// Adds up, for each of `run_count` runs, its spans that are in no other. False when memory runs
// out.
bool spans_count_outermost(const struct profile *profile, size_t run_count, double *counts);

// Each rotated file lists a span that was open at its end. This keeps only the longest account of
// each.
void spans_drop_repeats(struct profile *profile);
