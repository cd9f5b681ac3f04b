// A limit on optional work, which a target could otherwise cause without end: a token bucket.
// Zeroed, it is full.
#pragma once

#include <stdbool.h>

#include "os/clock.h"

enum { TOKEN_BUCKET_REFILL_SECONDS = 16 };

struct token_bucket {
    uint64_t full_ns; // when all that has been spent will have been made up for
};

static inline bool token_bucket_has_tokens(const struct token_bucket *bucket)
{
    return bucket->full_ns < os_now_ns() + TOKEN_BUCKET_REFILL_SECONDS * NS_PER_SECOND;
}

static inline void token_bucket_spend(struct token_bucket *bucket, uint64_t size, uint64_t capacity)
{
    uint64_t now_ns = os_now_ns();
    if (bucket->full_ns < now_ns)
        bucket->full_ns = now_ns;
    bucket->full_ns +=
        (uint64_t)((double)size / (double)capacity * TOKEN_BUCKET_REFILL_SECONDS * NS_PER_SECOND);
}
