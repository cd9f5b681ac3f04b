// The page's tracks of spans, marks and pauses, which viewer/src/data/spans.ts reads.
#pragma once

#include "formats/page/payload.h"

// `sorted` says which threads the page has. False when memory runs out.
bool page_add_span_tracks(struct payload *payload, const struct profile *profile,
                          const struct thread_samples *sorted);
