// What the SVG's script searches and zooms into: every call, also those that are too narrow to
// draw.
#pragma once

#include "analyze/labels.h"

// Adds it as an element, which viewer/src/svg/calls.ts reads. Calls that weigh more than
// `max_undrawn` are those with boxes.
void svg_add_call_data(struct buffer *out, const struct profile *profile,
                       const struct labelled_tree *labelled, uint64_t max_undrawn);
