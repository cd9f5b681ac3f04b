// The columns of spans and of their losses. A chunk of either needs no state from earlier ones.
#include "profile/file/tables.h"

enum { SPAN_THREAD, SPAN_KIND, SPAN_NAME, SPAN_START, SPAN_LENGTH };

// Only a damaged profile, once merged, has a time that is out of range.
static int64_t clamp_time(int64_t time_ns, int64_t least_ns)
{
    return time_ns < least_ns ? least_ns : time_ns > MAX_SPAN_NS ? MAX_SPAN_NS : time_ns;
}

void spans_encode(const struct profile *profile, size_t first, size_t rows, struct buffer *columns)
{
    uint64_t last_ns = 0;
    for (size_t i = first; i < first + rows; i++) {
        const struct profile_span *span = &profile->spans.items[i];
        int64_t start_ns = clamp_time(span->start_ns, -MAX_SPAN_NS);
        int64_t end_ns = clamp_time(span->end_ns, start_ns);
        buffer_add_uleb(&columns[SPAN_THREAD], span->thread);
        buffer_add_uleb(&columns[SPAN_KIND], span->kind);
        buffer_add_uleb(&columns[SPAN_NAME], span->name);
        buffer_add_uleb(&columns[SPAN_START], fold_sign((uint64_t)start_ns - last_ns));
        buffer_add_uleb(&columns[SPAN_LENGTH], (uint64_t)(end_ns - start_ns));
        last_ns = (uint64_t)end_ns;
    }
}

hst_status spans_decode(struct cursor *columns, size_t rows, struct profile *profile)
{
    uint64_t last_ns = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t thread = column_number(&columns[SPAN_THREAD]);
        uint64_t kind = column_number(&columns[SPAN_KIND]);
        uint64_t name = column_number(&columns[SPAN_NAME]);
        int64_t start_ns = (int64_t)(last_ns + unfold_sign(column_number(&columns[SPAN_START])));
        uint64_t length_ns = column_number(&columns[SPAN_LENGTH]);
        if (thread >= profile->threads.count || name >= profile->strings.strings.count ||
            start_ns < -MAX_SPAN_NS || start_ns > MAX_SPAN_NS ||
            length_ns > (uint64_t)(MAX_SPAN_NS - start_ns))
            return HST_CORRUPT;
        last_ns = (uint64_t)start_ns + length_ns;
        if (kind >= SPAN_KIND_COUNT) {
            profile->lacks_unknown_tables = true;
            continue;
        }
        struct profile_span span = { start_ns, (int64_t)last_ns, (uint32_t)thread, (string_id)name,
                                     (enum span_kind)kind };
        if (!vector_append(&profile->spans, span))
            return HST_NO_MEMORY;
    }
    return HST_OK;
}

void span_losses_encode(const struct profile *profile, struct buffer *columns)
{
    for (size_t cause = 0; cause < SPAN_LOSS_COUNT; cause++)
        buffer_add_uleb(&columns[0], profile->span_losses[cause]);
}

void span_losses_decode(struct cursor *columns, size_t rows, struct profile *profile)
{
    for (size_t cause = 0; cause < rows && cause < SPAN_LOSS_COUNT; cause++)
        profile->span_losses[cause] = column_number(&columns[0]);
}
