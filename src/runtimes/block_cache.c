// A new block takes the place of the oldest.
#include "runtimes/block_cache.h"

#include <string.h>

#define NO_BLOCK UINT64_MAX

static const uint8_t *find_block(struct block_cache *cache, uint64_t block_addr)
{
    for (size_t i = 0; i < cache->read_count && i < CACHED_BLOCK_COUNT; i++) {
        if (cache->block_addrs[i] == block_addr)
            return cache->blocks[i];
    }
    size_t slot = cache->read_count++ % CACHED_BLOCK_COUNT;
    size_t size =
        target_memory_read(cache->target, block_addr, cache->blocks[slot], CACHED_BLOCK_SIZE);
    cache->block_addrs[slot] = size == CACHED_BLOCK_SIZE ? block_addr : NO_BLOCK;
    return size == CACHED_BLOCK_SIZE ? cache->blocks[slot] : NULL;
}

static size_t read_cached(union memory_handle handle, uint64_t start_addr, void *bytes, size_t size)
{
    struct block_cache *cache = handle.pointer;
    for (size_t done = 0; done < size;) {
        size_t offset = (start_addr + done) % CACHED_BLOCK_SIZE;
        const uint8_t *block = find_block(cache, start_addr + done - offset);
        if (!block)
            return target_memory_read(cache->target, start_addr, bytes, size);
        size_t part = CACHED_BLOCK_SIZE - offset;
        part = part < size - done ? part : size - done;
        memcpy((uint8_t *)bytes + done, block + offset, part);
        done += part;
    }
    return size;
}

void block_cache_reset(struct block_cache *cache, const struct target_memory *target)
{
    static const struct target_memory_type type = { .read = read_cached };
    cache->memory = (struct target_memory){ &type, { .pointer = cache } };
    cache->target = target;
    cache->read_count = 0;
}
