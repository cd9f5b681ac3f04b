// What a program says that it is doing: spans of time, marks and pauses.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// These values are stored in profiles.
enum span_kind {
    SPAN_ENDED = 0,
    SPAN_OPEN = 1, // its end was not seen, so it lasted at least this long
    SPAN_MARK = 2,
    SPAN_PAUSE = 3, // of the thread's whole process; it has no name
    SPAN_KIND_COUNT,
};

// Why a profile lacks some. These values are stored too.
enum span_loss {
    SPAN_LOSS_DROPPED = 0,    // spans and marks, for want of room
    SPAN_LOSS_UNBEGUN = 1,    // ends with no beginning
    SPAN_LOSS_INVALID = 2,    // records and lines that make no sense
    SPAN_LOSS_UNREADABLE = 3, // programs, libraries and marker files
    SPAN_LOSS_UNCOUNTED = 4,  // times that a program had stopped keeping count
    SPAN_LOSS_PAUSES = 5,     // pauses and resumptions
    SPAN_LOSS_COUNT,
};

// No time of a span is further from 0, so sums of a few cannot overflow.
#define MAX_SPAN_NS (INT64_C(1) << 60)

// One that began before the profile did has a negative start. Times keep their nanoseconds.
struct profile_span {
    int64_t start_ns;
    int64_t end_ns;
    uint32_t thread;
    uint32_t name; // a string_id
    enum span_kind kind;
};

static inline uint64_t span_length_ns(const struct profile_span *span)
{
    return (uint64_t)span->end_ns - (uint64_t)span->start_ns;
}

// False for marks and pauses.
static inline bool span_holds_samples(const struct profile_span *span)
{
    return span->kind == SPAN_ENDED || span->kind == SPAN_OPEN;
}

// `shift_ns` is modulo 2^64.
static inline void span_shift(struct profile_span *span, uint64_t shift_ns)
{
    span->start_ns = (int64_t)((uint64_t)span->start_ns + shift_ns);
    span->end_ns = (int64_t)((uint64_t)span->end_ns + shift_ns);
}
