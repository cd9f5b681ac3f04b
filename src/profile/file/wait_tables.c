// The columns of wake-ups, and of the kinds of waits. A chunk needs no state from earlier ones.
#include "profile/file/tables.h"

enum { WAKEUP_THREAD, WAKEUP_TIME, WAKEUP_LENGTH, WAKEUP_WAKER, WAKER_THREAD_ROW, WAKER_STACK_ROW };

void wait_kinds_encode(const struct profile_sample *samples, size_t count, struct buffer *column)
{
    bool is_any_told = false;
    for (size_t i = 0; i < count && !is_any_told; i++)
        is_any_told = samples[i].wait_kind != WAITING_UNTOLD;
    for (size_t i = 0; i < count && is_any_told; i++) {
        if (samples[i].waiting)
            buffer_add_uleb(column, samples[i].wait_kind);
    }
}

enum wait_kind wait_kind_decode(struct cursor *column, bool is_waiting)
{
    uint64_t kind = is_waiting ? column_number(column) : WAITING_UNTOLD;
    return kind < WAIT_KIND_COUNT ? (enum wait_kind)kind : WAITING_UNTOLD;
}

void wakeups_encode(const struct profile *profile, size_t first, size_t rows,
                    struct buffer *columns)
{
    uint64_t last_ns = 0;
    for (size_t i = first; i < first + rows; i++) {
        const struct profile_wakeup *wakeup = &profile->wakeups.items[i];
        buffer_add_uleb(&columns[WAKEUP_THREAD], wakeup->thread);
        buffer_add_uleb(&columns[WAKEUP_TIME], fold_sign(wakeup->time_ns - last_ns));
        buffer_add_uleb(&columns[WAKEUP_LENGTH], wakeup->length_ns);
        buffer_add_uleb(&columns[WAKEUP_WAKER], wakeup->waker);
        buffer_add_uleb(&columns[WAKER_THREAD_ROW], wakeup->waker_thread);
        buffer_add_uleb(&columns[WAKER_STACK_ROW], wakeup->waker_stack);
        last_ns = wakeup->time_ns;
    }
}

hst_status wakeups_decode(struct cursor *columns, size_t rows, struct profile *profile)
{
    uint64_t time_ns = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t thread = column_number(&columns[WAKEUP_THREAD]);
        time_ns += unfold_sign(column_number(&columns[WAKEUP_TIME]));
        uint64_t length_ns = column_number(&columns[WAKEUP_LENGTH]);
        uint64_t waker = column_number(&columns[WAKEUP_WAKER]);
        uint64_t waker_thread = column_number(&columns[WAKER_THREAD_ROW]);
        uint64_t waker_stack = column_number(&columns[WAKER_STACK_ROW]);
        if (thread >= profile->threads.count || waker_thread >= profile->threads.count ||
            waker_stack >= profile->stacks.count)
            return HST_CORRUPT;
        if (waker >= WAKER_UNKNOWN)
            continue; // of a later version
        struct profile_wakeup wakeup = {
            .time_ns = time_ns,
            .length_ns = length_ns,
            .thread = (uint32_t)thread,
            .waker = (enum waker_kind)waker,
            .waker_thread = (uint32_t)waker_thread,
            .waker_stack = (uint32_t)waker_stack,
        };
        if (!vector_append(&profile->wakeups, wakeup))
            return HST_NO_MEMORY;
    }
    return HST_OK;
}
