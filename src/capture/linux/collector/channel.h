// One kind of perf event, opened for any number of threads, with a ring on each processor that all
// of them write to.
#pragma once

#include "capture/linux/collector/counter.h"
#include "capture/linux/collector/feed.h"
#include "capture/linux/proc.h"
#include "capture/perf_records.h"

// When the kernel wakes the reader.
enum channel_wake { WAKE_NEVER, WAKE_WHEN_FILLING, WAKE_FOR_EACH_RECORD };

// `ring` is the processor's place among the channel's. A record is borrowed for the call.
typedef void channel_handler(void *context, size_t ring, const struct perf_record *record);

struct channel_event {
    int fd;
    int ring_fd;
};

// The caller sets the first part. The rest starts zeroed.
struct channel {
    struct perf_event_attr attr;
    enum channel_wake wake;
    bool every_task; // it will be opened for EVERY_TASK
    bool muted;      // its records are dropped until channel_unmute
    // Besides the kernel's own PERF_KIND_LOST, which comes only with a later record, a channel
    // with `reports_filling` gives one with a count of 0 at the point where a ring was full.
    bool reports_filling;
    channel_handler *handle;
    void *context;

    struct perf_layout layout;
    bool has_layout;
    uint64_t closed_lost_count; // of events that `channel_close_ended` has closed
    size_t ring_size;
    VECTOR(struct channel_ring *) rings;
    VECTOR(struct channel_event) events;
};

// `ring_size` is a power of two. HST_LIMIT, with no message, if that much memory cannot be locked.
hst_status channel_map(struct channel *channel, const id_list *cpus, size_t ring_size,
                       hst_error *err);
void channel_unmap(struct channel *channel);

// For a caller whose smallest ring gave HST_LIMIT.
hst_status channel_fail_locking(hst_error *err);

bool channel_add_feeds(struct channel *channel, struct feed_set *feeds);

// For a reader that does without those feeds. The descriptor polls as readable for each wake.
// Records move until `out` holds `limit` bytes, and samples lose their stacks' unused room.
int channel_ring_fd(const struct channel *channel, size_t ring);
void channel_move_records(struct channel *channel, size_t place, size_t limit, struct buffer *out);

// Opens the event for a thread, or for EVERY_TASK. Gives 0, or an errno value.
int channel_open(struct channel *channel, int tid);

// Has another event write to a ring. Its records must be laid out as the channel's. Gives 0, or an
// errno value.
int channel_share_ring(const struct channel *channel, size_t ring, int fd);

// Starts the records of all threads. Enabling their events would not: a thread that is created
// meanwhile can inherit them disabled, and pass that on. Gives 0, or an errno value.
int channel_unmute(struct channel *channel);

// Shows the unread records that are new since the last call, ring by ring, and leaves them there.
void channel_preview(struct channel *channel, channel_handler *handle, void *context);

void channel_disable(const struct channel *channel);

// The kernel's count of the records that found no room, and of ticks that it chose to skip. It
// needs a `read_format` of CHANNEL_READ_LOST, and is 0 before Linux 6.0.
enum { CHANNEL_READ_LOST = 1 << 4 };
uint64_t channel_lost_count(const struct channel *channel);

// Whether a ring was nearly full when its last record was written. It could then have lost more,
// with no later record to say so.
bool channel_may_have_ended_full(const struct channel *channel);

// Closes each event whose thread has ended, with all that inherited it. Not for a muted channel.
void channel_close_ended(struct channel *channel);

// Closes the events, and keeps the rings.
void channel_close(struct channel *channel);

void channel_fini(struct channel *channel);
