// Moves records from each ring to a queue, which the sampling thread reads as a feed.
#include "capture/linux/collector/spool.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "os/thread.h"

enum {
    ALL_QUEUES_BYTES = 64 << 20, // beyond its share, a ring is left to fill and count its losses
    LEAST_QUEUE_BYTES = 1 << 20,
    WAKE_AT_BYTES = 512 << 10,
};

struct queue {
    struct feed feed;
    struct spool *spool;
    size_t ring;
    struct buffer filling; // under the lock, as the ring is
    struct buffer reading; // the rest is the sampling thread's
    size_t read_size;
    struct perf_record record;
};

struct spool {
    struct channel *channel;
    size_t queue_limit;
    struct os_monitor *lock;
    struct os_thread *thread;
    int wake_fd; // readable when a queue wants reading
    int stop_fd;
    struct pollfd *polls; // for each ring, and then `stop_fd`
    struct queue queues[];
};

static void move_records(struct queue *queue)
{
    struct spool *spool = queue->spool;
    channel_move_records(spool->channel, queue->ring, spool->queue_limit, &queue->filling);
}

static void empty_ring(struct queue *queue)
{
    os_monitor_lock(queue->spool->lock);
    bool was_short = queue->filling.size < WAKE_AT_BYTES;
    move_records(queue);
    bool wants_reading = was_short && queue->filling.size >= WAKE_AT_BYTES;
    os_monitor_unlock(queue->spool->lock);
    if (wants_reading)
        eventfd_write(queue->spool->wake_fd, 1);
}

static void empty_rings_until_stopped(void *context)
{
    struct spool *spool = context;
    size_t count = spool->channel->rings.count;
    while (!spool->polls[count].revents) {
        if (poll(spool->polls, count + 1, -1) < 0 && errno != EINTR)
            return;
        for (size_t i = 0; i < count; i++) {
            if (spool->polls[i].revents)
                empty_ring(&spool->queues[i]);
        }
    }
}

// It looks in the ring too, since a feed must give every record that has been written.
static void refill(struct queue *queue)
{
    struct buffer emptied = { queue->reading.data, 0, queue->reading.capacity, false };
    os_monitor_lock(queue->spool->lock);
    move_records(queue);
    queue->reading = queue->filling;
    queue->filling = emptied;
    os_monitor_unlock(queue->spool->lock);
    queue->read_size = 0;
}

static uint64_t peek(struct feed *feed)
{
    struct queue *queue = (struct queue *)feed;
    if (queue->read_size == queue->reading.size)
        refill(queue);
    struct bytes rest = bytes_slice(buffer_bytes(&queue->reading), queue->read_size,
                                    queue->reading.size - queue->read_size);
    if (!perf_record_parse(&queue->spool->channel->layout, rest, &queue->record))
        return FEED_EMPTY;
    return queue->record.time_ns ? queue->record.time_ns : FEED_STALLED + 1;
}

static void take(struct feed *feed, uint64_t time_ns)
{
    struct queue *queue = (struct queue *)feed;
    const struct channel *channel = queue->spool->channel;
    queue->record.time_ns = time_ns;
    channel->handle(channel->context, queue->ring, &queue->record);
    queue->read_size += queue->record.size;
}

static void rearm(struct feed *feed)
{
    eventfd_t count;
    eventfd_read(feed->fd, &count);
}

static bool add_queues(struct spool *spool, struct feed_set *feeds)
{
    size_t count = spool->channel->rings.count;
    for (size_t i = 0; i < count; i++) {
        struct feed feed = { .fd = -1, .peek = peek, .take = take };
        spool->queues[i] = (struct queue){ .feed = feed, .spool = spool, .ring = i };
        spool->polls[i] = (struct pollfd){ channel_ring_fd(spool->channel, i), POLLIN, 0 };
        if (!feed_set_add(feeds, &spool->queues[i].feed))
            return false;
    }
    spool->polls[count] = (struct pollfd){ spool->stop_fd, POLLIN, 0 };
    // One wake serves them all, since every feed is read after it.
    spool->queues[0].feed.fd = spool->wake_fd;
    spool->queues[0].feed.rearm = rearm;
    return true;
}

int spool_start(struct channel *channel, struct feed_set *feeds, struct spool **started)
{
    size_t count = channel->rings.count;
    struct spool *spool = *started = calloc(1, sizeof *spool + count * sizeof *spool->queues);
    if (!spool)
        return ENOMEM;
    spool->channel = channel;
    spool->queue_limit = ALL_QUEUES_BYTES / count;
    if (spool->queue_limit < LEAST_QUEUE_BYTES)
        spool->queue_limit = LEAST_QUEUE_BYTES;
    spool->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    spool->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (spool->wake_fd < 0 || spool->stop_fd < 0)
        return errno;
    spool->polls = calloc(count + 1, sizeof *spool->polls);
    spool->lock = os_monitor_new();
    if (!spool->polls || !spool->lock || !add_queues(spool, feeds))
        return ENOMEM;
    // If no thread may be started, the queues are still filled as they are read.
    spool->thread = os_thread_start(empty_rings_until_stopped, spool);
    return 0;
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    if (spool->stop_fd >= 0) {
        eventfd_write(spool->stop_fd, 1);
        os_thread_join(spool->thread);
        close(spool->stop_fd);
    }
    if (spool->wake_fd >= 0)
        close(spool->wake_fd);
    for (size_t i = 0; i < spool->channel->rings.count; i++) {
        buffer_fini(&spool->queues[i].filling);
        buffer_fini(&spool->queues[i].reading);
    }
    os_monitor_free(spool->lock);
    free(spool->polls);
    free(spool);
}
