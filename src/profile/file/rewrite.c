// Takes a profile file apart, chunk by chunk. The samples refer to the other tables only by number,
// so they can pass from one file to another as they are, and never lie in memory.
#include <errno.h>

#include "os/replacement.h"
#include "profile/file.h"
#include "profile/file/chunk.h"

// Adds the next chunk to `out`. Gives its type, or 0 at the end of the file or on failure.
static uint32_t read_chunk(FILE *stream, struct buffer *out)
{
    uint8_t header[CHUNK_HEADER_SIZE];
    if (fread(header, 1, sizeof header, stream) != sizeof header)
        return 0;
    struct cursor c = cursor_over((struct bytes){ header, sizeof header });
    uint32_t type = cursor_u32(&c);
    cursor_u32(&c); // the rows
    size_t size = cursor_u32(&c);
    uint8_t *room = size <= MAX_CHUNK_SIZE ? buffer_reserve(out, sizeof header + size) : NULL;
    if (!room || fread(room + sizeof header, 1, size, stream) != size)
        return 0;
    memcpy(room, header, sizeof header);
    out->size += sizeof header + size;
    return type;
}

static bool holds_samples(uint32_t type)
{
    return type == CHUNK_SAMPLES || type == CHUNK_SERIES_SAMPLES || type == CHUNK_FREES ||
           type == CHUNK_RESIDENT || type == CHUNK_SPANS || type == CHUNK_WAKEUPS;
}

static hst_status check_ending(uint32_t last_type, const char *name, hst_error *err)
{
    if (last_type == CHUNK_END)
        return HST_OK;
    return hst_fail(err, HST_CORRUPT, "%s: cannot read back all that was written to it", name);
}

hst_status profile_file_read_tables(FILE *stream, const char *name, hst_error *err,
                                    struct profile **profile)
{
    if (!os_stream_seek(stream, FILE_HEADER_SIZE))
        return hst_fail_errno(err, errno, name);
    struct buffer tables = { 0 };
    buffer_add(&tables, FILE_MAGIC, FILE_MAGIC_SIZE);
    buffer_add_uint(&tables, FILE_VERSION, FILE_HEADER_SIZE - FILE_MAGIC_SIZE);
    uint32_t last_type = 0;
    size_t kept_size = tables.size;
    for (uint32_t type; (type = read_chunk(stream, &tables)) != 0; last_type = type) {
        if (holds_samples(type))
            tables.size = kept_size;
        kept_size = tables.size;
    }
    hst_status status = check_ending(last_type, name, err);
    if (status == HST_OK)
        status = profile_file_read(buffer_bytes(&tables), name, err, profile);
    buffer_fini(&tables);
    return status;
}

static hst_status copy_samples(FILE *from, FILE *to, const char *name, hst_error *err)
{
    if (!os_stream_seek(from, FILE_HEADER_SIZE))
        return hst_fail_errno(err, errno, name);
    struct buffer chunk = { 0 };
    uint32_t last_type = 0;
    bool written = true;
    for (uint32_t type; written && (type = read_chunk(from, &chunk)) != 0; last_type = type) {
        if (holds_samples(type))
            written = fwrite(chunk.data, 1, chunk.size, to) == chunk.size;
        chunk.size = 0;
    }
    hst_status status =
        written ? check_ending(last_type, name, err) : hst_fail_errno(err, errno, name);
    buffer_fini(&chunk);
    return status;
}

hst_status profile_file_rewrite(const struct profile *profile, FILE *from, FILE *to,
                                const char *name, hst_error *err)
{
    struct profile_writer *writer = profile_writer_new(to, name);
    if (!writer)
        return hst_fail_memory(err);
    struct profile tables = *profile;
    tables.samples.count = 0;
    tables.info.complete = false;
    hst_status status = profile_writer_flush(writer, &tables, err);
    if (status == HST_OK)
        status = copy_samples(from, to, name, err);
    tables.info.complete = true;
    if (status == HST_OK)
        status = profile_writer_flush(writer, &tables, err);
    profile_writer_free(writer);
    return status;
}
