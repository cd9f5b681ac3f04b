// The kinds of a page's waits, and their wake-ups, which viewer/src/data/waits.ts reads.
#pragma once

#include "formats/page/payload.h"

// Adds the wakers' stacks to the subset, so it comes before that is written. A profile that tells
// no waits apart gets only empty columns. False when memory runs out.
bool page_add_waits(struct payload *payload, struct subset *subset,
                    const struct thread_samples *sorted);
