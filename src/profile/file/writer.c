// Writes the profile file as the profile grows.
#include <errno.h>

#include "profile/file.h"
#include "profile/file/tables.h"
#include "profile/series.h"

// A chunk is closed once it holds this much, so that no row can take it past MAX_CHUNK_SIZE.
enum { FULL_CHUNK_SIZE = 1 << 24, ROWS_BETWEEN_SIZE_CHECKS = 64 };

struct profile_writer {
    FILE *stream;
    const char *name;
    bool started;
    bool requires_series;
    bool has_marked_frees;
    uint64_t span_losses[SPAN_LOSS_COUNT]; // as last written
    int write_error;                       // once a write has failed, nothing can follow it
    size_t written[CHUNK_TYPE_COUNT];
    struct buffer copies[CHUNK_END]; // of the records that can change, as last written
    size_t pending_rows;
    struct prediction prediction;
    struct prediction renaming;
    struct chunk_packer packer;
    struct buffer out;
};

struct profile_writer *profile_writer_new(FILE *stream, const char *name)
{
    struct profile_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return NULL;
    writer->stream = stream;
    writer->name = name;
    // The entries that every profile starts with are not stored.
    writer->written[CHUNK_STRINGS] = 2;
    writer->written[CHUNK_MODULES] = 1;
    writer->written[CHUNK_FUNCTIONS] = 1;
    writer->written[CHUNK_FRAMES] = 1;
    return writer;
}

void profile_writer_set_stream(struct profile_writer *writer, FILE *stream)
{
    writer->stream = stream;
}

void profile_writer_free(struct profile_writer *writer)
{
    if (!writer)
        return;
    for (size_t type = 0; type < CHUNK_END; type++)
        buffer_fini(&writer->copies[type]);
    prediction_fini(&writer->prediction);
    prediction_fini(&writer->renaming);
    chunk_packer_fini(&writer->packer);
    buffer_fini(&writer->out);
    free(writer);
}

static void write_chunk(struct profile_writer *writer, enum chunk_type type, size_t rows)
{
    struct buffer *out = &writer->out;
    if (!writer->started) {
        buffer_add(out, FILE_MAGIC, FILE_MAGIC_SIZE);
        uint32_t version =
            writer->requires_series ? FILE_VERSION_WITH_REQUIRED_CHUNKS : FILE_VERSION;
        buffer_add_uint(out, version, 4);
        writer->started = true;
    }
    chunk_pack(&writer->packer, type, type == CHUNK_SERIES && writer->requires_series, rows, out);
    errno = 0;
    if (!out->failed && !writer->write_error &&
        fwrite(out->data, 1, out->size, writer->stream) != out->size)
        writer->write_error = errno ? errno : EIO;
    out->size = 0;
    writer->pending_rows = 0;
}

static void end_row(struct profile_writer *writer, enum chunk_type type)
{
    size_t rows = ++writer->pending_rows;
    if (rows == MAX_CHUNK_ROWS || (rows % ROWS_BETWEEN_SIZE_CHECKS == 0 &&
                                   chunk_packer_size(&writer->packer) >= FULL_CHUNK_SIZE))
        write_chunk(writer, type, rows);
}

static void end_table(struct profile_writer *writer, enum chunk_type type, size_t count)
{
    if (writer->pending_rows)
        write_chunk(writer, type, writer->pending_rows);
    writer->written[type] = count;
}

static void write_strings(struct profile_writer *writer, const struct profile *profile)
{
    struct buffer *column = &writer->packer.columns[0];
    size_t count = profile->strings.strings.count;
    for (size_t i = writer->written[CHUNK_STRINGS]; i < count; i++) {
        const char *text = profile_string(profile, (string_id)i);
        size_t length = strlen(text);
        // Strings must stay distinct, so one that is cut gets its number as an ending.
        buffer_add(column, text, length < MAX_STRING_SIZE ? length : MAX_STRING_SIZE);
        if (length > MAX_STRING_SIZE)
            buffer_printf(column, "...%zu", i);
        buffer_add_byte(column, 0);
        end_row(writer, CHUNK_STRINGS);
    }
    end_table(writer, CHUNK_STRINGS, count);
}

// True if the record is new or has changed since it was written.
static bool update_copy(struct profile_writer *writer, const struct profile *profile,
                        enum chunk_type type, size_t index)
{
    struct buffer *copies = &writer->copies[type];
    const void *record = record_at(profile, type, index);
    size_t size = record_size(type);
    if (index >= copies->size / size) {
        buffer_add(copies, record, size);
        writer->out.failed |= copies->failed;
        return true;
    }
    if (records_equal(type, record, copies->data + index * size))
        return false;
    memcpy(copies->data + index * size, record, size);
    return true;
}

static void write_records(struct profile_writer *writer, const struct profile *profile,
                          enum chunk_type type)
{
    size_t count = record_count(profile, type);
    bool can_change = records_can_change(type);
    for (size_t i = can_change ? 0 : writer->written[type]; i < count; i++) {
        if (can_change && !update_copy(writer, profile, type, i))
            continue;
        record_encode(&writer->prediction, profile, type, i, writer->packer.columns);
        end_row(writer, type);
    }
    end_table(writer, type, count);
}

// A frame that has yet to be written needs no renaming.
static void write_renamed_frames(struct profile_writer *writer, const struct profile *profile)
{
    size_t count = profile->renamed_frames.count;
    for (size_t i = writer->written[CHUNK_RENAMED_FRAMES]; i < count; i++) {
        uint32_t frame = profile->renamed_frames.items[i];
        if (frame >= writer->written[CHUNK_FRAMES])
            continue;
        if (!prediction_cover(&writer->renaming, profile)) {
            writer->out.failed = true;
            return;
        }
        renamed_frame_encode(&writer->renaming, profile, frame, writer->packer.columns);
        end_row(writer, CHUNK_RENAMED_FRAMES);
    }
    end_table(writer, CHUNK_RENAMED_FRAMES, count);
}

static void write_frames_and_stacks(struct profile_writer *writer, const struct profile *profile)
{
    for (size_t i = writer->written[CHUNK_FRAMES]; i < profile->frames.count; i++) {
        frame_encode(&writer->prediction, profile, i, writer->packer.columns);
        end_row(writer, CHUNK_FRAMES);
    }
    end_table(writer, CHUNK_FRAMES, profile->frames.count);
    for (size_t i = writer->written[CHUNK_STACKS]; i < profile->stacks.count; i++) {
        stack_encode(&writer->prediction, profile, i, writer->packer.columns);
        end_row(writer, CHUNK_STACKS);
    }
    end_table(writer, CHUNK_STACKS, profile->stacks.count);
}

static void write_series(struct profile_writer *writer, const struct profile *profile)
{
    const struct profile_series *first = &profile->series.items[0];
    if (profile->series.count == 1 && !first->name && !first->unit)
        return;
    series_encode(profile, writer->packer.columns);
    write_chunk(writer, CHUNK_SERIES, profile->series.count);
}

static void write_samples(struct profile_writer *writer, const struct profile *profile,
                          uint32_t series)
{
    bool is_default = series == profile->chosen_series;
    size_t count = profile_series_view(profile, series).samples.count;
    for (size_t first = 0; first < count; first += MAX_CHUNK_ROWS) {
        size_t rows = count - first < MAX_CHUNK_ROWS ? count - first : MAX_CHUNK_ROWS;
        if (is_default)
            samples_encode(&writer->prediction, profile, first, rows, writer->packer.columns);
        else
            series_samples_encode(profile, series, first, rows, writer->packer.columns);
        write_chunk(writer, is_default ? CHUNK_SAMPLES : CHUNK_SERIES_SAMPLES, rows);
    }
}

typedef void rows_encoder(const struct profile *profile, size_t first, size_t rows,
                          struct buffer *columns);

static void write_rows(struct profile_writer *writer, const struct profile *profile,
                       enum chunk_type type, size_t count, rows_encoder *encode)
{
    for (size_t first = 0; first < count; first += MAX_CHUNK_ROWS) {
        size_t rows = count - first < MAX_CHUNK_ROWS ? count - first : MAX_CHUNK_ROWS;
        encode(profile, first, rows, writer->packer.columns);
        write_chunk(writer, type, rows);
    }
}

// Frees go before their allocations, so that a file that is cut between the two shows no leak.
static void write_memory(struct profile_writer *writer, const struct profile *profile)
{
    if (profile->has_frees && !writer->has_marked_frees)
        write_chunk(writer, CHUNK_FREES, 0);
    writer->has_marked_frees = profile->has_frees;
    write_rows(writer, profile, CHUNK_FREES, profile->frees.count, frees_encode);
    write_rows(writer, profile, CHUNK_RESIDENT, profile->resident.count, resident_encode);
}

static void write_spans(struct profile_writer *writer, const struct profile *profile)
{
    write_rows(writer, profile, CHUNK_SPANS, profile->spans.count, spans_encode);
    if (memcmp(writer->span_losses, profile->span_losses, sizeof writer->span_losses) == 0)
        return;
    memcpy(writer->span_losses, profile->span_losses, sizeof writer->span_losses);
    span_losses_encode(profile, writer->packer.columns);
    write_chunk(writer, CHUNK_SPAN_LOSSES, SPAN_LOSS_COUNT);
}

hst_status profile_writer_flush(struct profile_writer *writer, const struct profile *profile,
                                hst_error *err)
{
    if (!prediction_cover(&writer->prediction, profile))
        return hst_fail_memory(err);
    // Without the series' names, a reader takes any duration for CPU time.
    if (!writer->started)
        writer->requires_series =
            profile_period_ns(profile) && !profile_measures_execution_time(profile);
    write_strings(writer, profile);
    for (enum chunk_type type = CHUNK_INFO; type <= CHUNK_FUNCTIONS; type++)
        write_records(writer, profile, type);
    write_series(writer, profile);
    write_renamed_frames(writer, profile);
    write_frames_and_stacks(writer, profile);
    write_rows(writer, profile, CHUNK_WAKEUPS, profile->wakeups.count, wakeups_encode);
    write_memory(writer, profile);
    write_spans(writer, profile);
    for (uint32_t series = 0; series < profile->series.count; series++)
        write_samples(writer, profile, series);
    if (profile->info.complete)
        write_chunk(writer, CHUNK_END, 0);

    errno = 0;
    if (!writer->write_error && fflush(writer->stream) != 0)
        writer->write_error = errno ? errno : EIO;
    if (writer->write_error)
        return hst_fail_errno(err, writer->write_error, writer->name);
    return writer->out.failed ? hst_fail_memory(err) : HST_OK;
}

hst_status profile_file_write(const struct profile *profile, FILE *stream, const char *name,
                              hst_error *err)
{
    struct profile_writer *writer = profile_writer_new(stream, name);
    if (!writer)
        return hst_fail_memory(err);
    hst_status status = profile_writer_flush(writer, profile, err);
    profile_writer_free(writer);
    return status;
}
