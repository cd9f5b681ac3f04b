// Reads the profile file: first the chunks' headers, to refuse what is too large, then their rows.
#include <inttypes.h>

#include "os/file.h"
#include "profile/file.h"
#include "profile/file/tables.h"

// A file may take this much memory once read. Real ones expand about tenfold.
#define BASE_MEMORY_ALLOWANCE (UINT64_C(384) << 20)
enum { MEMORY_PER_FILE_BYTE = 128, MAX_TABLE_ROWS = INT32_MAX, STRING_OVERHEAD = 32 };

struct reader {
    const char *name;
    struct profile *profile;
    struct prediction prediction;
    struct prediction renaming;
    struct chunk_unpacker unpacker;
    size_t locations_left;
    uint64_t series_weights[MAX_SERIES];
};

bool profile_file_matches(struct bytes bytes)
{
    size_t size = bytes.size < FILE_MAGIC_SIZE ? bytes.size : FILE_MAGIC_SIZE;
    return size > 0 && bytes_start_with(bytes, FILE_MAGIC, size);
}

static bool is_table(uint32_t type)
{
    if (type > CHUNK_WAKEUPS && type < CHUNK_SPANS)
        return false;
    return type >= CHUNK_STRINGS && type < CHUNK_TYPE_COUNT && type != CHUNK_END;
}

static size_t memory_per_row(enum chunk_type type)
{
    switch (type) {
    case CHUNK_STRINGS:
        return STRING_OVERHEAD;
    case CHUNK_FRAMES:
    case CHUNK_RENAMED_FRAMES:
        return sizeof(struct profile_frame) + sizeof(struct recent_callees);
    case CHUNK_STACKS:
        return sizeof(struct profile_stack);
    case CHUNK_SAMPLES:
    case CHUNK_SERIES_SAMPLES:
        return sizeof(struct profile_sample);
    case CHUNK_FREES:
        return sizeof(struct profile_free);
    case CHUNK_RESIDENT:
        return sizeof(struct profile_resident);
    case CHUNK_WAKEUPS:
        return sizeof(struct profile_wakeup);
    case CHUNK_SPANS:
        return sizeof(struct profile_span);
    case CHUNK_SPAN_LOSSES:
    case CHUNK_SERIES:
        return 0; // each chunk replaces the last
    default:
        return record_size(type);
    }
}

static hst_status fail_limit(const struct reader *reader, hst_error *err)
{
    return hst_fail(err, HST_LIMIT,
                    "%s: the profile is past the limits on size, which no real recording reaches",
                    reader->name);
}

static hst_status fail_damaged(const struct reader *reader, size_t offset, hst_error *err)
{
    return hst_fail(err, HST_CORRUPT,
                    "%s: the profile is damaged in the chunk at byte %zu; a copy cut to that "
                    "length will open",
                    reader->name, offset);
}

static hst_status check_headers(struct reader *reader, struct cursor file, hst_error *err)
{
    uint64_t allowance = BASE_MEMORY_ALLOWANCE + (uint64_t)file.size * MEMORY_PER_FILE_BYTE;
    uint64_t rows[CHUNK_TYPE_COUNT] = { 0 };
    struct chunk chunk;
    while (chunk_next(&file, &chunk) == CHUNK_WHOLE) {
        bool is_unknown = !is_table(chunk.type) && chunk.type != CHUNK_END;
        reader->profile->lacks_unknown_tables |= is_unknown;
        if (is_unknown && chunk.is_required)
            return hst_fail(err, HST_UNSUPPORTED,
                            "%s: the profile cannot be read without its table %" PRIu32
                            ", which this hotstack does not know; use a newer one",
                            reader->name, chunk.type);
        if (!is_table(chunk.type))
            continue;
        rows[chunk.type] += chunk.rows;
        uint64_t memory = (uint64_t)chunk.rows * memory_per_row(chunk.type) + chunk.expanded_size;
        if (chunk.rows > MAX_CHUNK_ROWS || chunk.expanded_size > MAX_CHUNK_SIZE ||
            rows[chunk.type] >= MAX_TABLE_ROWS || memory > allowance)
            return fail_limit(reader, err);
        allowance -= memory;
    }
    uint64_t locations = allowance / sizeof(struct profile_location);
    reader->locations_left = locations < MAX_TABLE_ROWS ? (size_t)locations : MAX_TABLE_ROWS;
    if (!vector_reserve(&reader->profile->samples, (size_t)rows[CHUNK_SAMPLES]) ||
        !vector_reserve(&reader->profile->stacks, (size_t)rows[CHUNK_STACKS]))
        return hst_fail_memory(err);
    return HST_OK;
}

static hst_status decode_strings(struct cursor *column, size_t rows, struct profile *profile)
{
    for (size_t row = 0; row < rows; row++) {
        size_t expected = profile->strings.strings.count;
        string_id id = profile_intern(profile, cursor_string(column));
        if (id != expected)
            return id == NO_INDEX ? HST_NO_MEMORY : HST_CORRUPT;
    }
    return HST_OK;
}

static hst_status decode_rows(struct reader *reader, const struct chunk *chunk)
{
    struct prediction *prediction = &reader->prediction;
    struct cursor *columns = reader->unpacker.columns;
    struct profile *profile = reader->profile;
    switch (chunk->type) {
    case CHUNK_STRINGS:
        return decode_strings(columns, chunk->rows, profile);
    case CHUNK_FRAMES:
        return frames_decode(prediction, columns, chunk->rows, &reader->locations_left, profile);
    case CHUNK_RENAMED_FRAMES:
        if (!prediction_cover(&reader->renaming, profile))
            return HST_NO_MEMORY;
        return renamed_frames_decode(&reader->renaming, columns, chunk->rows,
                                     &reader->locations_left, profile);
    case CHUNK_STACKS:
        return stacks_decode(prediction, columns, chunk->rows, profile);
    case CHUNK_SAMPLES:
        return samples_decode(prediction, columns, chunk->rows, profile);
    case CHUNK_SERIES:
        return series_decode(columns, chunk->rows, profile);
    case CHUNK_SERIES_SAMPLES:
        return series_samples_decode(reader->series_weights, columns, chunk->rows, profile);
    case CHUNK_WAKEUPS:
        return wakeups_decode(columns, chunk->rows, profile);
    case CHUNK_FREES:
        return frees_decode(columns, chunk->rows, profile);
    case CHUNK_RESIDENT:
        return resident_decode(columns, chunk->rows, profile);
    case CHUNK_SPANS:
        return spans_decode(columns, chunk->rows, profile);
    case CHUNK_SPAN_LOSSES:
        span_losses_decode(columns, chunk->rows, profile);
        return HST_OK;
    default:
        return records_decode(prediction, columns, chunk->type, chunk->rows, profile);
    }
}

static hst_status read_chunk(struct reader *reader, const struct chunk *chunk)
{
    if (!chunk_is_intact(chunk))
        return HST_CORRUPT;
    if (chunk->type == CHUNK_END)
        reader->profile->info.complete = true;
    if (!is_table(chunk->type))
        return HST_OK;

    reader->profile->info.complete = false;
    if (!prediction_cover(&reader->prediction, reader->profile))
        return HST_NO_MEMORY;
    hst_status status = chunk_unpack(&reader->unpacker, chunk);
    if (status == HST_OK)
        status = decode_rows(reader, chunk);
    return status == HST_OK && chunk_was_overrun(&reader->unpacker) ? HST_CORRUPT : status;
}

static hst_status read_chunks(struct reader *reader, struct cursor file, hst_error *err)
{
    while (cursor_left(&file)) {
        size_t offset = file.offset;
        struct chunk chunk;
        enum chunk_state state = chunk_next(&file, &chunk);
        if (state == CHUNK_CUT) {
            reader->profile->info.complete = false;
            break;
        }
        hst_status status = state == CHUNK_WHOLE ? read_chunk(reader, &chunk) : HST_CORRUPT;
        if (status == HST_CORRUPT)
            return fail_damaged(reader, offset, err);
        if (status != HST_OK)
            return status == HST_LIMIT ? fail_limit(reader, err) : hst_fail_memory(err);
    }
    return HST_OK;
}

// A process may name a parent or a run that a cut file lacks.
static bool settle_processes(struct profile *profile)
{
    for (size_t i = 0; i < profile->processes.count; i++) {
        struct profile_process *process = &profile->processes.items[i];
        if (process->parent >= profile->processes.count)
            process->parent = NO_INDEX;
        while (process->run > 0 && process->run >= profile->runs.count) {
            if (!vector_append(&profile->runs, (struct profile_run){ process->start_ns, 0 }))
                return false;
        }
    }
    return true;
}

bool profile_file_is_at(const char *path)
{
    struct os_mapping mapping;
    if (os_file_map(NULL, path, NULL, &mapping) != HST_OK)
        return false;
    bool matches = profile_file_matches(mapping.bytes);
    os_file_unmap(&mapping);
    return matches;
}

hst_status profile_file_read_times(struct bytes bytes, struct profile_info *info)
{
    struct cursor file = cursor_at(bytes, FILE_MAGIC_SIZE);
    uint32_t version = cursor_u32(&file);
    if (!file.failed && version != FILE_VERSION && version != FILE_VERSION_WITH_REQUIRED_CHUNKS)
        return HST_UNSUPPORTED;
    struct chunk last = { 0 };
    struct chunk chunk;
    enum chunk_state state = CHUNK_WHOLE;
    while (cursor_left(&file) && (state = chunk_next(&file, &chunk)) == CHUNK_WHOLE) {
        if (chunk.type == CHUNK_INFO)
            last = chunk;
    }
    if (state != CHUNK_DAMAGED && last.type != CHUNK_INFO)
        return HST_NOT_FOUND;
    struct chunk_unpacker unpacker = { 0 };
    *info = (struct profile_info){ 0 };
    bool ok = state != CHUNK_DAMAGED && last.rows == 1 && last.expanded_size <= MAX_CHUNK_SIZE &&
              chunk_is_intact(&last) && chunk_unpack(&unpacker, &last) == HST_OK &&
              records_decode_info_numbers(unpacker.columns, info) && !chunk_was_overrun(&unpacker);
    chunk_unpacker_fini(&unpacker);
    return ok ? HST_OK : HST_CORRUPT;
}

hst_status profile_file_read(struct bytes bytes, const char *name, hst_error *err,
                             struct profile **profile)
{
    if (!profile_file_matches(bytes))
        return hst_fail(err, HST_CORRUPT, "%s: not a hotstack profile", name);
    struct cursor file = cursor_at(bytes, FILE_MAGIC_SIZE);
    uint32_t version = cursor_u32(&file);
    if (!file.failed && version != FILE_VERSION && version != FILE_VERSION_WITH_REQUIRED_CHUNKS)
        return hst_fail(err, HST_UNSUPPORTED,
                        "%s: the profile has format version %" PRIu32
                        ", and this hotstack reads up to version %d; use a newer one",
                        name, version, FILE_VERSION_WITH_REQUIRED_CHUNKS);

    struct reader reader = { .name = name, .profile = profile_new() };
    if (!reader.profile)
        return hst_fail_memory(err);
    hst_status status = check_headers(&reader, file, err);
    if (status == HST_OK)
        status = read_chunks(&reader, file, err);
    if (status == HST_OK && !settle_processes(reader.profile))
        status = hst_fail_memory(err);
    prediction_fini(&reader.prediction);
    prediction_fini(&reader.renaming);
    chunk_unpacker_fini(&reader.unpacker);
    if (status == HST_OK)
        *profile = reader.profile;
    else
        profile_free(reader.profile);
    return status;
}
