// Advice on what a source missed. A remedy is given only if it would work for this user, here.
#pragma once

#include "record/session.h"

// Each adds whole lines, or nothing. `walks` is the weight of all the session's samples.
void advise_on_depth(const struct session_options *options, const struct session_result *result,
                     uint64_t walks, struct buffer *out);
void advise_on_loss(const struct session_result *result, uint64_t walks, struct buffer *out);
void advise_on_coverage(const struct session_result *result, uint64_t running, struct buffer *out);
void advise_on_few_samples(const struct session_options *options,
                           const struct session_result *result, uint64_t samples,
                           struct buffer *out);

// In percent. Less than this is not worth the user's attention.
enum { NOTABLE_SHARE = 1 };

static inline bool is_notable(uint64_t part, uint64_t whole, unsigned percent)
{
    return part && (double)part * 100 >= (double)whole * percent;
}
