// Says which spans a profile lacks, and why.
#pragma once

#include "base/buffer.h"
#include "profile/span.h"

// Adds a sentence, with no full stop, for one of the counts, which is not 0.
void span_loss_describe(enum span_loss cause, uint64_t count, struct buffer *out);

// Adds them all, as the member "span_losses".
void span_losses_add_json(const uint64_t *losses, struct buffer *out);
