// Reads a target in whole blocks, and keeps the latest. Objects that were made together lie
// together, so checking those of one stack again then takes few reads.
#pragma once

#include "base/target_memory.h"

enum { MAX_BLOCK_SIZE = 4096, CACHED_BLOCK_COUNT = 32, MAX_TRAIL_BLOCKS = 10 };

// The blocks that a check needed, and that it is likely to need the next time. Zeroed, it is empty.
struct block_trail {
    size_t count;
    uint64_t block_addrs[MAX_TRAIL_BLOCKS];
};

struct block_cache {
    struct target_memory memory; // read this; its bytes are no older than the latest reset
    const struct target_memory *target;
    size_t block_size;
    struct block_trail *trail; // is added to, unless it is NULL
    size_t read_count;
    uint64_t block_addrs[CACHED_BLOCK_COUNT];
    uint8_t blocks[CACHED_BLOCK_COUNT * MAX_BLOCK_SIZE];
};

// Empties it. It borrows `target`, and must not move until the next reset. `block_size` is a power
// of two.
void block_cache_reset(struct block_cache *cache, const struct target_memory *target,
                       size_t block_size);

// Reads the trail's blocks with one call, and then makes the trail anew from the reads that follow,
// until it is given NULL.
void block_cache_follow(struct block_cache *cache, struct block_trail *trail);
