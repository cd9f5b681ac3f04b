// Perf events and the rings that they write to.
#include "capture/linux/collector/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    WAKE_AT_FRACTION = 4,    // of the ring: the rest is room for the time that waking takes
    NEARLY_FULL_BYTES = 512, // more than any record but a mapping with a very long path
};

// Each ring belongs to an idle event on our own thread. One that belonged to a target's thread
// would poll as hung up from the moment that thread ended.
struct channel_ring {
    struct feed feed;
    struct channel *channel;
    size_t place;
    int cpu;
    int owner_fd;
    struct perf_event_mmap_page *control;
    size_t mapped_size;
    const uint8_t *data;
    size_t size;
    uint64_t head;
    uint64_t tail;
    uint64_t previewed;
    uint64_t full_at;  // a head at which the ring was full; 0 if there is none ahead
    uint64_t tight_at; // the latest head at which the largest record might not have fitted; or 0
    struct perf_record record;
    struct bytes record_bytes;
    uint8_t wrapped[PERF_MAX_RECORD_SIZE]; // for a record that runs past the ring's end
};

static void advance(struct channel_ring *ring, uint64_t size)
{
    ring->tail += size;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

// Records are aligned to 8 bytes, so a header never wraps.
static struct bytes bytes_at(struct channel_ring *ring, uint64_t position)
{
    size_t offset = position & (ring->size - 1);
    struct bytes rest = { ring->data + offset, ring->size - offset };
    size_t size = perf_record_size(rest);
    if (size > ring->head - position)
        return (struct bytes){ 0 };
    if (size <= rest.size)
        return (struct bytes){ rest.data, size };
    memcpy(ring->wrapped, rest.data, rest.size);
    memcpy(ring->wrapped + rest.size, ring->data, size - rest.size);
    return (struct bytes){ ring->wrapped, size };
}

static uint64_t peek(struct feed *feed)
{
    struct channel_ring *ring = (struct channel_ring *)feed;
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    if (ring->channel->reports_filling && !ring->full_at &&
        ring->head - ring->tail > ring->size - NEARLY_FULL_BYTES)
        ring->full_at = ring->head;
    // One record may have been taken since it was full.
    if (ring->head - ring->tail + 2 * PERF_MAX_RECORD_SIZE + NEARLY_FULL_BYTES > ring->size)
        ring->tight_at = ring->head;
    while (ring->tail != ring->head) {
        struct bytes bytes = ring->record_bytes = bytes_at(ring, ring->tail);
        if (perf_record_parse(&ring->channel->layout, bytes, &ring->record))
            return ring->record.time_ns ? ring->record.time_ns : FEED_STALLED + 1;
        advance(ring, bytes.size ? bytes.size : ring->head - ring->tail);
    }
    return FEED_EMPTY;
}

static void take(struct feed *feed, uint64_t time_ns)
{
    struct channel_ring *ring = (struct channel_ring *)feed;
    const struct channel *channel = ring->channel;
    ring->record.time_ns = time_ns;
    channel->handle(channel->context, ring->place, &ring->record);
    advance(ring, ring->record.size);
    if (ring->full_at && ring->tail >= ring->full_at) {
        ring->full_at = 0;
        struct perf_record filled = { .kind = PERF_KIND_LOST, .time_ns = time_ns };
        channel->handle(channel->context, ring->place, &filled);
    }
}

static hst_status map_ring(struct channel_ring *ring, hst_error *err)
{
    enum channel_wake wake = ring->channel->wake;
    struct perf_event_attr attr = counter_plain_attr();
    attr.disabled = 1;
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)ring->size;
    if (wake != WAKE_NEVER)
        attr.wakeup_watermark = wake == WAKE_FOR_EACH_RECORD ? 1 : ring->size / WAKE_AT_FRACTION;
    // Where every task is watched we may hold a processor's event, which is also quicker to open.
    ring->owner_fd =
        counter_open(&attr, ring->channel->every_task ? EVERY_TASK : OWN_TASK, ring->cpu);
    if (ring->owner_fd < 0)
        return counter_fail(err, errno, ring->channel->every_task);

    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    if (ring->size < page_size)
        ring->size = page_size;
    ring->mapped_size = page_size + ring->size;
    void *mapped =
        mmap(NULL, ring->mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->owner_fd, 0);
    if (mapped == MAP_FAILED && (errno == EPERM || errno == ENOMEM))
        return HST_LIMIT;
    if (mapped == MAP_FAILED)
        return counter_fail(err, errno, ring->channel->every_task);
    ring->control = mapped;
    ring->data = (const uint8_t *)mapped + page_size;
    ring->feed = (struct feed){ .fd = wake == WAKE_NEVER ? -1 : ring->owner_fd,
                                .chatty = wake == WAKE_FOR_EACH_RECORD,
                                .peek = peek,
                                .take = take };
    return HST_OK;
}

hst_status channel_map(struct channel *channel, const id_list *cpus, size_t ring_size,
                       hst_error *err)
{
    channel->ring_size = ring_size;
    if (!vector_reserve(&channel->rings, cpus->count))
        return hst_fail_memory(err);
    for (size_t i = 0; i < cpus->count; i++) {
        struct channel_ring *ring = malloc(sizeof *ring);
        if (!ring)
            return hst_fail_memory(err);
        memset(ring, 0, offsetof(struct channel_ring, wrapped));
        channel->rings.items[channel->rings.count++] = ring;
        ring->channel = channel;
        ring->place = i;
        ring->cpu = (int)cpus->items[i];
        ring->size = ring_size;
        hst_status status = map_ring(ring, err);
        if (status != HST_OK)
            return status;
    }
    return HST_OK;
}

hst_status channel_fail_locking(hst_error *err)
{
    return hst_fail(err, HST_DENIED,
                    "too little memory may be locked for perf events; raise ulimit -l");
}

void channel_unmap(struct channel *channel)
{
    for (size_t i = 0; i < channel->rings.count; i++) {
        struct channel_ring *ring = channel->rings.items[i];
        if (ring->control)
            munmap(ring->control, ring->mapped_size);
        if (ring->owner_fd >= 0)
            close(ring->owner_fd);
        free(ring);
    }
    vector_fini(&channel->rings);
}

bool channel_add_feeds(struct channel *channel, struct feed_set *feeds)
{
    for (size_t i = 0; i < channel->rings.count; i++) {
        if (!feed_set_add(feeds, &channel->rings.items[i]->feed))
            return false;
    }
    return true;
}

int channel_ring_fd(const struct channel *channel, size_t ring)
{
    return channel->rings.items[ring]->owner_fd;
}

// A sample ends with the size of the room for its stack, that room, and the size of the used part.
static void add_without_unused_room(struct buffer *out, struct bytes whole, struct bytes stack)
{
    size_t start = out->size;
    size_t room = (stack.size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
    buffer_add(out, whole.data, (size_t)(stack.data - whole.data) - sizeof(uint64_t));
    buffer_add_uint(out, room, sizeof(uint64_t));
    buffer_add(out, stack.data, room);
    buffer_add_uint(out, stack.size, sizeof(uint64_t));
    uint16_t size = (uint16_t)(out->size - start);
    memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

void channel_move_records(struct channel *channel, size_t place, size_t limit, struct buffer *out)
{
    struct channel_ring *ring = channel->rings.items[place];
    const struct perf_record *record = &ring->record;
    while (out->size < limit && peek(&ring->feed) != FEED_EMPTY &&
           buffer_reserve(out, record->size)) {
        if (record->kind == PERF_KIND_SAMPLE && record->sample.stack.size)
            add_without_unused_room(out, ring->record_bytes, record->sample.stack);
        else
            buffer_add(out, ring->record_bytes.data, ring->record_bytes.size);
        advance(ring, record->size);
    }
}

static int connect_event(struct channel_event event)
{
    return ioctl(event.fd, PERF_EVENT_IOC_SET_OUTPUT, event.ring_fd) == 0 ? 0 : errno;
}

// The first event settles what this kernel accepts. Later another thread may be reading the rings.
static void learn_layout(struct channel *channel)
{
    struct bytes attr = { (const uint8_t *)&channel->attr, sizeof channel->attr };
    perf_layout_parse(attr, &channel->layout);
    channel->layout.ignores_build_ids = !perf_attr_has(&channel->attr, PERF_ATTR_BIT_BUILD_ID);
    channel->has_layout = true;
}

int channel_open(struct channel *channel, int tid)
{
    if (!vector_reserve(&channel->events, channel->events.count + channel->rings.count))
        return ENOMEM;
    for (size_t i = 0; i < channel->rings.count; i++) {
        const struct channel_ring *ring = channel->rings.items[i];
        struct channel_event event = { counter_open(&channel->attr, tid, ring->cpu),
                                       ring->owner_fd };
        if (event.fd < 0)
            return errno;
        channel->events.items[channel->events.count++] = event;
        if (!channel->has_layout)
            learn_layout(channel);
        int number = channel->muted ? 0 : connect_event(event);
        if (number)
            return number;
    }
    return 0;
}

int channel_share_ring(const struct channel *channel, size_t ring, int fd)
{
    return connect_event((struct channel_event){ fd, channel_ring_fd(channel, ring) });
}

int channel_unmute(struct channel *channel)
{
    int number = 0;
    for (size_t i = 0; channel->muted && !number && i < channel->events.count; i++)
        number = connect_event(channel->events.items[i]);
    channel->muted = false;
    return number;
}

void channel_preview(struct channel *channel, channel_handler *handle, void *context)
{
    for (size_t i = 0; i < channel->rings.count; i++) {
        struct channel_ring *ring = channel->rings.items[i];
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        if (ring->previewed < ring->tail)
            ring->previewed = ring->tail;
        while (ring->previewed != ring->head) {
            struct bytes bytes = bytes_at(ring, ring->previewed);
            if (perf_record_parse(&channel->layout, bytes, &ring->record))
                handle(context, ring->place, &ring->record);
            ring->previewed = bytes.size ? ring->previewed + bytes.size : ring->head;
        }
    }
}

void channel_disable(const struct channel *channel)
{
    for (size_t i = 0; i < channel->events.count; i++)
        ioctl(channel->events.items[i].fd, PERF_EVENT_IOC_DISABLE, 0);
}

static uint64_t read_lost_count(const struct channel *channel, int fd)
{
    struct {
        uint64_t value;
        uint64_t lost;
    } counts;
    bool is_known = channel->attr.read_format && read(fd, &counts, sizeof counts) == sizeof counts;
    return is_known ? counts.lost : 0;
}

uint64_t channel_lost_count(const struct channel *channel)
{
    uint64_t sum = channel->closed_lost_count;
    for (size_t i = 0; i < channel->events.count; i++)
        sum += read_lost_count(channel, channel->events.items[i].fd);
    return sum;
}

bool channel_may_have_ended_full(const struct channel *channel)
{
    for (size_t i = 0; i < channel->rings.count; i++) {
        const struct channel_ring *ring = channel->rings.items[i];
        if (ring->head && ring->tight_at == ring->head)
            return true;
    }
    return false;
}

void channel_close_ended(struct channel *channel)
{
    size_t kept = 0;
    for (size_t i = 0; i < channel->events.count; i++) {
        struct channel_event event = channel->events.items[i];
        struct pollfd state = { .fd = event.fd };
        if (poll(&state, 1, 0) == 1 && (state.revents & POLLHUP)) {
            channel->closed_lost_count += read_lost_count(channel, event.fd);
            close(event.fd);
        } else {
            channel->events.items[kept++] = event;
        }
    }
    channel->events.count = kept;
}

void channel_close(struct channel *channel)
{
    for (size_t i = 0; i < channel->events.count; i++)
        close(channel->events.items[i].fd);
    vector_fini(&channel->events);
}

void channel_fini(struct channel *channel)
{
    channel_close(channel);
    channel_unmap(channel);
}
