// The container of the profile file: checksummed chunks, each some rows of a table, stored as
// separately compressed columns.
#pragma once

#include "base/buffer.h"

#define FILE_MAGIC "\x89HST\r\n\x1a\n"

enum {
    FILE_MAGIC_SIZE = 8,
    FILE_VERSION = 1,
    // The same, but it may hold required chunks, which hotstack 0.1.0 would skip.
    FILE_VERSION_WITH_REQUIRED_CHUNKS = 2,
    FILE_HEADER_SIZE = 12,
    CHUNK_HEADER_SIZE = 24,
    MAX_CHUNK_ROWS = 1 << 16,
    MAX_CHUNK_SIZE = 1 << 28, // once expanded
    KNOWN_COLUMNS = 16,       // any further ones are of a later version
};

// These values are stored in profiles. Each table refers only to itself and to earlier ones.
enum chunk_type {
    CHUNK_STRINGS = 1,
    CHUNK_INFO,
    CHUNK_RUNS,
    CHUNK_PROCESSES,
    CHUNK_THREADS,
    CHUNK_MODULES,
    CHUNK_MAPPINGS,
    CHUNK_FUNCTIONS,
    CHUNK_FRAMES,
    CHUNK_STACKS,
    CHUNK_SAMPLES,
    CHUNK_END,
    CHUNK_RENAMED_FRAMES,
    CHUNK_SERIES,
    CHUNK_SERIES_SAMPLES,
    CHUNK_FREES,
    CHUNK_RESIDENT,
    CHUNK_WAKEUPS,
    CHUNK_SPANS = 21,
    CHUNK_SPAN_LOSSES,
    CHUNK_TYPE_COUNT,
};

// In the stored type of a chunk without which the others would be misread.
#define CHUNK_REQUIRED_FLAG UINT32_C(0x80000000)

struct chunk {
    uint32_t type;
    bool is_required;
    uint32_t rows;
    uint32_t expanded_size;
    uint32_t checksum;
    struct bytes stored;
};

// Zeroed, it is ready for use, and it can be used for one chunk after another.
struct chunk_packer {
    struct buffer columns[KNOWN_COLUMNS];
    struct buffer scratch;
    struct z_stream_s *deflater;
};

// Adds the columns to `out` as one chunk, and empties them. A failure shows in `out`.
void chunk_pack(struct chunk_packer *packer, enum chunk_type type, bool is_required, size_t rows,
                struct buffer *out);
size_t chunk_packer_size(const struct chunk_packer *packer);
void chunk_packer_fini(struct chunk_packer *packer);

enum chunk_state { CHUNK_WHOLE, CHUNK_CUT, CHUNK_DAMAGED };

// Reads a chunk's header, and steps past the chunk if it is whole. Its contents are not yet
// checked.
enum chunk_state chunk_next(struct cursor *file, struct chunk *chunk);
bool chunk_is_intact(const struct chunk *chunk);

// Zeroed, it is ready for use. Its columns last until the next chunk is unpacked.
struct chunk_unpacker {
    struct cursor columns[KNOWN_COLUMNS];
    struct buffer expanded;
    struct z_stream_s *inflater;
};

// Gives HST_CORRUPT or HST_NO_MEMORY on failure.
hst_status chunk_unpack(struct chunk_unpacker *unpacker, const struct chunk *chunk);
bool chunk_was_overrun(const struct chunk_unpacker *unpacker);
void chunk_unpacker_fini(struct chunk_unpacker *unpacker);

// An empty column stands for zeros. That is also how a field added later reads in an older file.
static inline uint64_t column_number(struct cursor *column)
{
    return column->size ? cursor_uleb(column) : 0;
}

// Differences are taken modulo 2^64, and folded so that small ones of either sign are short.
static inline uint64_t fold_sign(uint64_t difference)
{
    return difference << 1 ^ (0 - (difference >> 63));
}

static inline uint64_t unfold_sign(uint64_t folded)
{
    return folded >> 1 ^ (0 - (folded & 1));
}
