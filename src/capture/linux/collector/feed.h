// Merges the kernel's buffers of records into one stream in time order, and sleeps until they
// need reading.
#pragma once

#include <poll.h>
#include <stdint.h>

#include "base/vector.h"

#define FEED_EMPTY UINT64_MAX
#define FEED_STALLED 0 // a record is half written, so nothing later may be taken from any feed

// One buffer. It is the first member of its implementation's struct.
struct feed {
    int fd;      // readable when the buffer wants reading; -1 if it never says so
    bool chatty; // it says so for each record
    // The kernel's time for the next record, which `take` then handles and removes.
    uint64_t (*peek)(struct feed *feed);
    void (*take)(struct feed *feed, uint64_t time_ns);
    void (*rearm)(struct feed *feed); // after a wake, for an `fd` that stays readable; or NULL
    uint64_t next_ns;                 // the merger's own
};

struct feed_set {
    VECTOR(struct feed *) feeds;
    VECTOR(struct pollfd) polls;
    uint64_t clock_offset_ns; // our clock less the kernel's, which differ in a time namespace
    uint64_t reached_ns;      // every record up to this time has been taken
    bool other_was_quiet;     // when the latest sleep ended, its `other_fd` was not readable
};

void feed_set_init(struct feed_set *set);
void feed_set_fini(struct feed_set *set);
bool feed_set_add(struct feed_set *set, struct feed *feed); // false when memory runs out

// Takes the records written before this call.
void feed_set_drain(struct feed_set *set);

// Sleeps until a feed, or `other_fd` unless it is -1, is readable. False if a signal came.
bool feed_set_sleep(struct feed_set *set, uint64_t duration_ns, bool heed_chatty, int other_fd);
