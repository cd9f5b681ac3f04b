// A new block takes the place of the oldest.
#include "runtimes/block_cache.h"

#include <string.h>

#define NO_BLOCK UINT64_MAX

static uint8_t *slot_bytes(struct block_cache *cache, size_t slot)
{
    return cache->blocks + slot * cache->block_size;
}

static const uint8_t *find_cached(struct block_cache *cache, uint64_t block_addr)
{
    for (size_t i = 0; i < cache->read_count && i < CACHED_BLOCK_COUNT; i++) {
        if (cache->block_addrs[i] == block_addr)
            return slot_bytes(cache, i);
    }
    return NULL;
}

static void add_to_trail(struct block_trail *trail, uint64_t block_addr)
{
    for (size_t i = 0; i < trail->count; i++) {
        if (trail->block_addrs[i] == block_addr)
            return;
    }
    if (trail->count < MAX_TRAIL_BLOCKS)
        trail->block_addrs[trail->count++] = block_addr;
}

static const uint8_t *find_block(struct block_cache *cache, uint64_t block_addr)
{
    if (cache->trail)
        add_to_trail(cache->trail, block_addr);
    const uint8_t *cached = find_cached(cache, block_addr);
    if (cached)
        return cached;
    size_t slot = cache->read_count++ % CACHED_BLOCK_COUNT;
    uint8_t *bytes = slot_bytes(cache, slot);
    bool is_read = target_memory_read(cache->target, block_addr, bytes, cache->block_size) ==
                   cache->block_size;
    cache->block_addrs[slot] = is_read ? block_addr : NO_BLOCK;
    return is_read ? bytes : NULL;
}

static size_t read_cached(union memory_handle handle, uint64_t start_addr, void *bytes, size_t size)
{
    struct block_cache *cache = handle.pointer;
    for (size_t done = 0; done < size;) {
        size_t offset = (start_addr + done) & (cache->block_size - 1);
        const uint8_t *block = find_block(cache, start_addr + done - offset);
        if (!block)
            return target_memory_read(cache->target, start_addr, bytes, size);
        size_t part = cache->block_size - offset;
        part = part < size - done ? part : size - done;
        memcpy((uint8_t *)bytes + done, block + offset, part);
        done += part;
    }
    return size;
}

void block_cache_reset(struct block_cache *cache, const struct target_memory *target,
                       size_t block_size)
{
    static const struct target_memory_type type = { .read = read_cached };
    cache->memory = (struct target_memory){ &type, { .pointer = cache } };
    cache->target = target;
    cache->block_size = block_size;
    cache->read_count = 0;
}

static void read_ahead(struct block_cache *cache, const struct block_trail *trail)
{
    const struct target_memory *target = cache->target;
    struct memory_piece pieces[MAX_TRAIL_BLOCKS];
    size_t count = 0;
    for (size_t i = 0; i < trail->count; i++) {
        size_t slot = (cache->read_count + count) % CACHED_BLOCK_COUNT;
        if (!find_cached(cache, trail->block_addrs[i]))
            pieces[count++] =
                (struct memory_piece){ trail->block_addrs[i], slot_bytes(cache, slot) };
    }
    if (!count || !target->type || !target->type->read_pieces)
        return;
    size_t read_count = target->type->read_pieces(target->handle, pieces, count, cache->block_size);
    for (size_t i = 0; i < count; i++) {
        size_t slot = cache->read_count++ % CACHED_BLOCK_COUNT;
        cache->block_addrs[slot] = i < read_count ? pieces[i].start_addr : NO_BLOCK;
    }
}

void block_cache_follow(struct block_cache *cache, struct block_trail *trail)
{
    cache->trail = trail;
    if (!trail)
        return;
    read_ahead(cache, trail);
    trail->count = 0;
}
