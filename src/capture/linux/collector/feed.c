// Merges buffers of records in time order.
#include "capture/linux/collector/feed.h"

#include <errno.h>
#include <time.h>

#include "base/text.h"
#include "capture/linux/proc.h"
#include "os/clock.h"
#include "os/process.h"

static uint64_t clock_offset_ns(void)
{
    static const char label[] = "monotonic";
    char text[256];
    if (!proc_read_text(os_process_id(), 0, "timens_offsets", text, sizeof text) ||
        !text_starts_with(text, label))
        return 0;
    char *rest;
    long long seconds = strtoll(text + strlen(label), &rest, 10);
    return (uint64_t)seconds * NS_PER_SECOND + strtoull(rest, NULL, 10);
}

void feed_set_init(struct feed_set *set)
{
    *set = (struct feed_set){ .clock_offset_ns = clock_offset_ns(), .reached_ns = os_now_ns() };
}

void feed_set_fini(struct feed_set *set)
{
    vector_fini(&set->feeds);
    vector_fini(&set->polls);
}

bool feed_set_add(struct feed_set *set, struct feed *feed)
{
    return vector_reserve(&set->polls, set->feeds.count + 2) && vector_append(&set->feeds, feed);
}

static void swap_feeds(struct feed **feeds, size_t a, size_t b)
{
    struct feed *first = feeds[a];
    feeds[a] = feeds[b];
    feeds[b] = first;
}

// A record is complete before anything that it causes can happen: a mapping's before its code
// runs, a fork's before the child does. So by reading the clock before any buffer, and stopping at
// that time, we never take an effect without its cause, and nothing needs holding back.
void feed_set_drain(struct feed_set *set)
{
    uint64_t now_ns = os_now_ns();
    uint64_t limit_ns = now_ns - set->clock_offset_ns;
    struct feed **feeds = set->feeds.items;
    size_t due_count = 0;
    for (size_t i = 0; i < set->feeds.count; i++) {
        feeds[i]->next_ns = feeds[i]->peek(feeds[i]);
        if (feeds[i]->next_ns <= limit_ns)
            swap_feeds(feeds, i, due_count++);
    }
    while (due_count) {
        size_t first = 0;
        for (size_t i = 1; i < due_count; i++) {
            if (feeds[i]->next_ns < feeds[first]->next_ns)
                first = i;
        }
        struct feed *feed = feeds[first];
        if (feed->next_ns == FEED_STALLED)
            return;
        // An unrelated record can be stamped a moment before the limit and written after it.
        if (feed->next_ns + set->clock_offset_ns > set->reached_ns)
            set->reached_ns = feed->next_ns + set->clock_offset_ns;
        feed->take(feed, set->reached_ns);
        feed->next_ns = feed->peek(feed);
        if (feed->next_ns > limit_ns)
            swap_feeds(feeds, first, --due_count);
    }
    set->reached_ns = now_ns;
}

bool feed_set_sleep(struct feed_set *set, uint64_t duration_ns, bool heed_chatty, int other_fd)
{
    struct pollfd *polls = set->polls.items;
    size_t count = 0;
    for (size_t i = 0; i < set->feeds.count; i++) {
        const struct feed *feed = set->feeds.items[i];
        if (feed->fd >= 0 && (heed_chatty || !feed->chatty))
            polls[count++] = (struct pollfd){ .fd = feed->fd, .events = POLLIN };
    }
    if (other_fd >= 0)
        polls[count++] = (struct pollfd){ .fd = other_fd, .events = POLLIN };
    struct timespec timeout = { .tv_sec = (time_t)(duration_ns / NS_PER_SECOND),
                                .tv_nsec = (long)(duration_ns % NS_PER_SECOND) };
    int ready = ppoll(polls, count, &timeout, NULL);
    set->other_was_quiet = ready >= 0 && other_fd >= 0 && !polls[count - 1].revents;
    if (ready < 0)
        return errno != EINTR;
    for (size_t i = 0; ready && i < set->feeds.count; i++) {
        struct feed *feed = set->feeds.items[i];
        if (feed->rearm)
            feed->rearm(feed);
    }
    return true;
}
