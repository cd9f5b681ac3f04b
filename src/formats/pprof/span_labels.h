// pprof's samples are sums with labels. So that each sum has one span, a thread is split into one
// for each span that it was sampled in.
#pragma once

#include "profile/profile.h"

struct span_label {
    string_id inner; // 0 outside any span
    string_id outer;
};

struct span_labels {
    struct profile view;               // it borrows all but its threads and samples
    VECTOR(struct span_label) threads; // none if the profile has no spans
};

// False when memory runs out; the caller finishes it either way.
bool span_labels_init(struct span_labels *labels, const struct profile *profile);
void span_labels_fini(struct span_labels *labels);

static inline struct span_label span_labels_of(const struct span_labels *labels, uint32_t thread)
{
    return thread < labels->threads.count ? labels->threads.items[thread]
                                          : (struct span_label){ 0 };
}
