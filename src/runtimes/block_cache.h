// Reads a target in whole blocks, and keeps the latest. Objects that were made together lie
// together, so checking those of one stack again then takes few reads.
#pragma once

#include "base/target_memory.h"

enum { CACHED_BLOCK_SIZE = 4096, CACHED_BLOCK_COUNT = 32 };

struct block_cache {
    struct target_memory memory; // read this; its bytes are no older than the latest reset
    const struct target_memory *target;
    size_t read_count;
    uint64_t block_addrs[CACHED_BLOCK_COUNT];
    uint8_t blocks[CACHED_BLOCK_COUNT][CACHED_BLOCK_SIZE];
};

// Empties it. It borrows `target`, and must not move until the next reset.
void block_cache_reset(struct block_cache *cache, const struct target_memory *target);
