// One file of the cache: a run of bytes under a key. It is read a block at a time, and each block
// is checked. A mapping would be simpler, but brings 64 KB into our resident memory at each touch.
// For one thread at a time.
#pragma once

#include "symbols/cache/cache.h"

enum { CACHE_BLOCK_SIZE = 4096 };

struct cache_entry;

// NULL if there is none.
struct cache_entry *cache_entry_open(struct symbol_cache *cache, const struct buffer *key);

// An empty entry, which others see only once it is committed. NULL if none can be written.
struct cache_entry *cache_entry_create(struct symbol_cache *cache, const struct buffer *key);

void cache_entry_free(struct cache_entry *entry); // accepts NULL

size_t cache_entry_size(const struct cache_entry *entry);

// Fills the blocks that hold these bytes in `copy`, which is laid out like the whole entry and is
// the same at each call. False if they are out of range or damaged, and the entry is then removed.
bool cache_entry_read(struct cache_entry *entry, uint64_t offset, uint64_t size, uint8_t *copy);

// The same into memory that lasts as long as the entry, which must not be a new one. The cursor is
// failed if they cannot be read.
struct cursor cache_entry_cursor(struct cache_entry *entry, uint64_t offset, uint64_t size);

void cache_entry_remove(struct cache_entry *entry);

// These write a new entry. After a failure they do nothing, and the last two give false.
void cache_entry_add(struct cache_entry *entry, struct bytes bytes);
void cache_entry_add_start_of(struct cache_entry *entry, struct cache_entry *other, size_t size);
// Makes all that was added readable. More may be added only after a whole number of blocks.
bool cache_entry_flush(struct cache_entry *entry);
bool cache_entry_commit(struct cache_entry *entry);
