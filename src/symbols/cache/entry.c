// The file holds our build and the key, the size of the contents and its checksum, and then the
// blocks, each followed by its checksum. It is written under a name of its own, renamed, and never
// changed. So readers need no lock, and a kill leaves no half of an entry.
#include "symbols/cache/entry.h"

#include <inttypes.h>
#include <stdlib.h>

#ifdef HAVE_ISAL
#include <isa-l/crc.h>
#define CRC32 crc32_gzip_refl
#else
#include <zlib.h>
#define CRC32 crc32
#endif

#include "base/map.h"
#include "os/clock.h"
#include "os/process.h"

enum {
    CHECKSUM_SIZE = sizeof(uint32_t),
    STORED_BLOCK_SIZE = CACHE_BLOCK_SIZE + CHECKSUM_SIZE,
    // Linux takes large pages for a write that is aligned to this, which halves its cost.
    WRITE_SIZE = 128 << 10,
    FIRST_RESERVED_SIZE = 128 << 10,
    MAX_HEADER_SIZE = 1024,
};

// An entry's time is that of its last use, give or take this much.
#define TOUCH_INTERVAL_NS (60 * (int64_t)NS_PER_SECOND)

struct cache_entry {
    struct symbol_cache *cache;
    const struct os_private_folder *folder;
    struct os_private_file file;
    char name[MAX_CACHE_NAME_SIZE];
    struct buffer header;
    uint32_t seed; // of the checksums
    size_t size;
    struct buffer is_read; // a byte for each block
    uint8_t *copy;

    char new_name[MAX_CACHE_NAME_SIZE]; // empty unless it is being written
    struct buffer unwritten;            // as stored, but for the last block's checksum
    uint64_t written_size;
    uint64_t reserved_size;
    bool has_failed;
};

static uint32_t checksum_of(const struct cache_entry *entry, size_t block, const uint8_t *data,
                            size_t size)
{
    return (uint32_t)CRC32(entry->seed + (uint32_t)block, data, (unsigned)size);
}

// Puts the size at the end of the header, in place of what was there.
static void set_header_size(struct cache_entry *entry, uint32_t size)
{
    entry->header.size -= sizeof size + CHECKSUM_SIZE;
    buffer_add_uint(&entry->header, size, sizeof size);
    buffer_add_uint(&entry->header, checksum_of(entry, 0, entry->header.data, entry->header.size),
                    CHECKSUM_SIZE);
}

static struct cache_entry *open_file(struct symbol_cache *cache, const struct buffer *key,
                                     enum os_private_access access)
{
    const struct os_private_folder *folder = key->failed ? NULL : symbol_cache_folder(cache);
    struct cache_entry *entry = folder ? calloc(1, sizeof *entry) : NULL;
    if (!entry)
        return NULL;
    entry->cache = cache;
    entry->folder = folder;
    struct buffer *header = &entry->header;
    struct bytes build = symbol_cache_build(cache);
    buffer_add_uint(header, build.size + key->size, sizeof(uint32_t));
    buffer_add(header, build.data, build.size);
    buffer_add(header, key->data, key->size);
    uint64_t hash = hash_bytes(header->data, header->size);
    entry->seed = (uint32_t)hash;
    buffer_add_uint(header, 0, sizeof(uint32_t) + CHECKSUM_SIZE);

    snprintf(entry->name, sizeof entry->name, "%016" PRIx64, hash);
    if (access == OS_PRIVATE_CREATE)
        snprintf(entry->new_name, sizeof entry->new_name, "%016" PRIx64 ".%" PRIu32 ".%" PRIu64,
                 hash, os_process_id(), os_now_ns());
    const char *name = entry->new_name[0] ? entry->new_name : entry->name;
    if (!header->failed && header->size <= MAX_HEADER_SIZE &&
        os_private_file_open(folder, name, access, &entry->file))
        return entry;
    buffer_fini(header);
    free(entry);
    return NULL;
}

static size_t block_count(uint64_t size)
{
    return (size_t)((size + CACHE_BLOCK_SIZE - 1) / CACHE_BLOCK_SIZE);
}

static bool read_header(struct cache_entry *entry)
{
    uint8_t stored[MAX_HEADER_SIZE];
    size_t header_size = entry->header.size;
    if (!os_private_file_read(&entry->file, 0, header_size, stored))
        return false;
    struct cursor c = cursor_at((struct bytes){ stored, header_size },
                                header_size - sizeof(uint32_t) - CHECKSUM_SIZE);
    entry->size = cursor_u32(&c);
    set_header_size(entry, (uint32_t)entry->size);
    return !entry->header.failed && memcmp(stored, entry->header.data, header_size) == 0 &&
           entry->file.size == header_size + entry->size + block_count(entry->size) * CHECKSUM_SIZE;
}

struct cache_entry *cache_entry_open(struct symbol_cache *cache, const struct buffer *key)
{
    struct cache_entry *entry = open_file(cache, key, OS_PRIVATE_READ);
    if (!entry || !read_header(entry)) {
        cache_entry_free(entry);
        return NULL;
    }
    if (entry->file.modified_ns < os_unix_time_ns() - TOUCH_INTERVAL_NS)
        os_private_file_touch(&entry->file);
    return entry;
}

struct cache_entry *cache_entry_create(struct symbol_cache *cache, const struct buffer *key)
{
    struct cache_entry *entry = symbol_cache_reserve(cache, FIRST_RESERVED_SIZE)
                                    ? open_file(cache, key, OS_PRIVATE_CREATE)
                                    : NULL;
    if (entry) {
        // Until the commit, its checksum is wrong.
        buffer_add(&entry->unwritten, entry->header.data, entry->header.size);
        entry->reserved_size = FIRST_RESERVED_SIZE;
    }
    return entry;
}

void cache_entry_free(struct cache_entry *entry)
{
    if (!entry)
        return;
    os_private_file_close(&entry->file);
    if (entry->new_name[0])
        os_private_folder_remove(entry->folder, entry->new_name);
    buffer_fini(&entry->header);
    buffer_fini(&entry->is_read);
    buffer_fini(&entry->unwritten);
    free(entry->copy);
    free(entry);
}

size_t cache_entry_size(const struct cache_entry *entry)
{
    return entry->size;
}

void cache_entry_remove(struct cache_entry *entry)
{
    os_private_folder_remove(entry->folder, entry->name);
    entry->has_failed = true;
}

// Empty if it is damaged.
static struct bytes read_block(struct cache_entry *entry, size_t block,
                               uint8_t stored[STORED_BLOCK_SIZE])
{
    size_t left = entry->size - block * CACHE_BLOCK_SIZE;
    size_t size = left < CACHE_BLOCK_SIZE ? left : CACHE_BLOCK_SIZE;
    uint64_t file_off = entry->header.size + (uint64_t)block * STORED_BLOCK_SIZE;
    struct cursor checksum = cursor_over((struct bytes){ stored + size, CHECKSUM_SIZE });
    if (os_private_file_read(&entry->file, file_off, size + CHECKSUM_SIZE, stored) &&
        cursor_u32(&checksum) == checksum_of(entry, block, stored, size))
        return (struct bytes){ stored, size };
    cache_entry_remove(entry);
    return (struct bytes){ 0 };
}

static bool cover_blocks(struct buffer *is_read, size_t count)
{
    if (count <= is_read->size)
        return true;
    uint8_t *added = buffer_reserve(is_read, count - is_read->size);
    if (!added)
        return false;
    memset(added, false, count - is_read->size);
    is_read->size = count;
    return true;
}

bool cache_entry_read(struct cache_entry *entry, uint64_t offset, uint64_t size, uint8_t *copy)
{
    if (!entry->has_failed && (offset > entry->size || size > entry->size - offset))
        cache_entry_remove(entry);
    size_t end = block_count(offset + size);
    if (entry->has_failed || !cover_blocks(&entry->is_read, end))
        return false;
    for (size_t block = (size_t)offset / CACHE_BLOCK_SIZE; block < end; block++) {
        if (entry->is_read.data[block])
            continue;
        uint8_t stored[STORED_BLOCK_SIZE];
        struct bytes bytes = read_block(entry, block, stored);
        if (!bytes.size)
            return false;
        memcpy(copy + block * CACHE_BLOCK_SIZE, bytes.data, bytes.size);
        entry->is_read.data[block] = true;
    }
    return true;
}

struct cursor cache_entry_cursor(struct cache_entry *entry, uint64_t offset, uint64_t size)
{
    // Pages that are never written cost nothing.
    if (!entry->copy)
        entry->copy = malloc(entry->size + 1);
    if (!entry->copy || !cache_entry_read(entry, offset, size, entry->copy))
        return (struct cursor){ .failed = true };
    return cursor_over((struct bytes){ entry->copy + offset, (size_t)size });
}

static void write_up_to(struct cache_entry *entry, uint64_t end_off)
{
    struct buffer *out = &entry->unwritten;
    size_t size = (size_t)(end_off - entry->written_size);
    uint64_t limit = symbol_cache_entry_limit(entry->cache);
    entry->has_failed |= out->failed || end_off > limit;
    if (!entry->has_failed && entry->reserved_size < end_off) {
        uint64_t wanted_size = 2 * end_off < limit ? 2 * end_off : limit;
        entry->has_failed = !symbol_cache_reserve(entry->cache, wanted_size - entry->reserved_size);
        entry->reserved_size = wanted_size;
    }
    if (entry->has_failed)
        return;
    entry->has_failed = !os_private_file_write(&entry->file, entry->written_size,
                                               (struct bytes){ out->data, size });
    entry->written_size = end_off;
    out->size -= size;
    memmove(out->data, out->data + size, out->size);
}

static void end_block(struct cache_entry *entry, size_t size)
{
    struct buffer *out = &entry->unwritten;
    if (out->failed)
        return;
    uint32_t checksum =
        checksum_of(entry, block_count(entry->size) - 1, out->data + out->size - size, size);
    buffer_add_uint(out, checksum, CHECKSUM_SIZE);
}

void cache_entry_add(struct cache_entry *entry, struct bytes bytes)
{
    if (!entry->unwritten.size)
        buffer_reserve(&entry->unwritten, WRITE_SIZE + STORED_BLOCK_SIZE);
    for (struct cursor c = cursor_over(bytes); cursor_left(&c) && !entry->has_failed;) {
        size_t room = CACHE_BLOCK_SIZE - entry->size % CACHE_BLOCK_SIZE;
        struct bytes part = cursor_bytes(&c, cursor_left(&c) < room ? cursor_left(&c) : room);
        buffer_add(&entry->unwritten, part.data, part.size);
        entry->size += part.size;
        if (part.size < room)
            return;
        end_block(entry, CACHE_BLOCK_SIZE);
        uint64_t aligned_off =
            (entry->written_size + entry->unwritten.size) / WRITE_SIZE * WRITE_SIZE;
        if (aligned_off > entry->written_size)
            write_up_to(entry, aligned_off);
    }
}

void cache_entry_add_start_of(struct cache_entry *entry, struct cache_entry *other, size_t size)
{
    for (size_t block = 0; block < block_count(size) && !entry->has_failed; block++) {
        uint8_t stored[STORED_BLOCK_SIZE];
        struct bytes bytes = read_block(other, block, stored);
        size_t left = size - block * CACHE_BLOCK_SIZE;
        entry->has_failed = !bytes.size;
        cache_entry_add(entry, bytes_slice(bytes, 0, left < bytes.size ? left : bytes.size));
    }
}

bool cache_entry_flush(struct cache_entry *entry)
{
    if (entry->unwritten.size && entry->size % CACHE_BLOCK_SIZE && !entry->has_failed)
        end_block(entry, entry->size % CACHE_BLOCK_SIZE);
    if (entry->unwritten.size || entry->unwritten.failed)
        write_up_to(entry, entry->written_size + entry->unwritten.size);
    buffer_fini(&entry->unwritten);
    return !entry->has_failed;
}

bool cache_entry_commit(struct cache_entry *entry)
{
    if (!entry->new_name[0] || !cache_entry_flush(entry))
        return false;
    set_header_size(entry, (uint32_t)entry->size);
    if (entry->header.failed ||
        !os_private_file_write(&entry->file, 0, buffer_bytes(&entry->header)) ||
        !os_private_folder_rename(entry->folder, entry->new_name, entry->name))
        return false;
    entry->new_name[0] = '\0';
    return true;
}
