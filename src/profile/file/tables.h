// How each table of a profile is laid out in columns. Encoders add rows to a chunk's columns, and
// decoders add a chunk's rows to a profile, giving HST_CORRUPT, HST_LIMIT or HST_NO_MEMORY on
// failure.
#pragma once

#include "profile/file/chunk.h"
#include "profile/profile.h"

enum {
    MAX_STRING_SIZE = 1 << 20,
    MAX_FRAME_LOCATIONS = 1024,
    RECENT_CALLEES = 8,
};

// The frames that last followed one frame in a stack, latest first.
struct recent_callees {
    uint32_t frames[RECENT_CALLEES];
};

// What the rows so far lead us to expect of the next one. The writer and the reader keep it in
// step, and only the difference is stored. Zeroed at the start of a file.
struct prediction {
    uint32_t next_string;
    uint32_t next_function;
    uint32_t next_frame;
    uint32_t next_stack;
    VECTOR(uint64_t) function_addrs;
    VECTOR(struct recent_callees) callees;
    VECTOR(uint64_t) thread_times_ns;
    uint64_t total_weight;
};

// Makes room for all of the profile's functions, frames and threads. False when memory runs out.
bool prediction_cover(struct prediction *prediction, const struct profile *profile);
void prediction_fini(struct prediction *prediction);

// Tables are mostly referred to in the order in which they grew. So an index at or past `*next` is
// stored as twice its distance from there, and an earlier one as twice itself, plus one.
static inline uint64_t reference_encode(uint32_t *next, uint32_t index)
{
    if (index < *next)
        return (uint64_t)index * 2 + 1;
    uint64_t distance = index - *next;
    *next = index + 1;
    return distance * 2;
}

// NO_INDEX unless the index is less than `count`.
static inline uint32_t reference_decode(uint32_t *next, uint64_t code, size_t count)
{
    uint64_t index = code & 1 ? code / 2 : *next + code / 2;
    if (index >= count)
        return NO_INDEX;
    if (index >= *next)
        *next = (uint32_t)index + 1;
    return (uint32_t)index;
}

// Records are the rows of the tables that are just a column for each field.
size_t record_count(const struct profile *profile, enum chunk_type type);
size_t record_size(enum chunk_type type);
const void *record_at(const struct profile *profile, enum chunk_type type, size_t index);
bool records_equal(enum chunk_type type, const void *a, const void *b);
bool records_can_change(enum chunk_type type);
void record_encode(struct prediction *prediction, const struct profile *profile,
                   enum chunk_type type, size_t index, struct buffer *columns);
hst_status records_decode(struct prediction *prediction, struct cursor *columns,
                          enum chunk_type type, size_t rows, struct profile *profile);
// Reads one row of CHUNK_INFO without its strings, which need the rest of the file.
bool records_decode_info_numbers(struct cursor *columns, struct profile_info *info);

void frame_encode(struct prediction *prediction, const struct profile *profile, size_t index,
                  struct buffer *columns);
// Takes the locations that it adds off `locations_left`, and gives HST_LIMIT if that runs out.
hst_status frames_decode(struct prediction *prediction, struct cursor *columns, size_t rows,
                         size_t *locations_left, struct profile *profile);

// A renamed frame is stored as a frame and its number. Readers that skip these rows must stay in
// step, so the rows have a prediction of their own.
void renamed_frame_encode(struct prediction *prediction, const struct profile *profile,
                          size_t index, struct buffer *columns);
hst_status renamed_frames_decode(struct prediction *prediction, struct cursor *columns, size_t rows,
                                 size_t *locations_left, struct profile *profile);

void stack_encode(struct prediction *prediction, const struct profile *profile, size_t index,
                  struct buffer *columns);
hst_status stacks_decode(struct prediction *prediction, struct cursor *columns, size_t rows,
                         struct profile *profile);

void samples_encode(struct prediction *prediction, const struct profile *profile, size_t first,
                    size_t rows, struct buffer *columns);
hst_status samples_decode(struct prediction *prediction, struct cursor *columns, size_t rows,
                          struct profile *profile);

// A chunk of series lists them all, and says which one the info and samples tables hold.
void series_encode(const struct profile *profile, struct buffer *columns);
hst_status series_decode(struct cursor *columns, size_t rows, struct profile *profile);

// The samples of each other series. A chunk of them needs no state from earlier ones.
void series_samples_encode(const struct profile *profile, uint32_t series, size_t first,
                           size_t rows, struct buffer *columns);
// `total_weights` has a sum for each of MAX_SERIES.
hst_status series_samples_decode(uint64_t *total_weights, struct cursor *columns, size_t rows,
                                 struct profile *profile);

// Even a chunk of no frees says that they were recorded.
void frees_encode(const struct profile *profile, size_t first, size_t rows, struct buffer *columns);
hst_status frees_decode(struct cursor *columns, size_t rows, struct profile *profile);

void resident_encode(const struct profile *profile, size_t first, size_t rows,
                     struct buffer *columns);
hst_status resident_decode(struct cursor *columns, size_t rows, struct profile *profile);

void spans_encode(const struct profile *profile, size_t first, size_t rows, struct buffer *columns);
hst_status spans_decode(struct cursor *columns, size_t rows, struct profile *profile);

// A chunk of these has a row for each cause, and replaces the last.
void span_losses_encode(const struct profile *profile, struct buffer *columns);
void span_losses_decode(struct cursor *columns, size_t rows, struct profile *profile);

// The kinds of some samples' waits, as a column that stays empty if none is told.
void wait_kinds_encode(const struct profile_sample *samples, size_t count, struct buffer *column);
enum wait_kind wait_kind_decode(struct cursor *column, bool is_waiting);

void wakeups_encode(const struct profile *profile, size_t first, size_t rows,
                    struct buffer *columns);
hst_status wakeups_decode(struct cursor *columns, size_t rows, struct profile *profile);
