// Spans, marks and pauses as the Firefox Profiler's markers.
#pragma once

#include <stdio.h>

#include "formats/subset.h"

struct firefox_markers {
    VECTOR(struct profile_span) spans; // by thread and start
    size_t next;
};

// False when memory runs out; the caller finishes it either way.
bool firefox_markers_init(struct firefox_markers *markers, const struct profile *profile);
void firefox_markers_fini(struct firefox_markers *markers);

// Adds "markers" and "pausedRanges" to the open object. Threads must come in order.
void firefox_markers_add(struct firefox_markers *markers, uint32_t thread, struct subset *subset,
                         struct buffer *out, FILE *stream);
