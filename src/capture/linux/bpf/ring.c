// Reads a BPF ring buffer, as the kernel's Documentation/bpf/ringbuf.rst lays it out.
#include "capture/linux/bpf/ring.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/linux/kernel_abi.h"

enum { CACHE_LINE_SIZE = 64 };

static const uint8_t *next_slot(const struct ring *ring)
{
    return ring->data + (*ring->consumer & (ring->size - 1));
}

static uint32_t slot_length(const uint8_t *slot)
{
    return __atomic_load_n((const uint32_t *)slot, __ATOMIC_ACQUIRE);
}

static uint64_t peek(struct feed *feed)
{
    struct ring *ring = (struct ring *)feed;
    if (*ring->consumer == __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE))
        return FEED_EMPTY;
    const uint8_t *slot = next_slot(ring);
    if (slot_length(slot) & BPF_RINGBUF_BUSY_BIT)
        return FEED_STALLED;
    return ((const struct record_head *)(slot + BPF_RINGBUF_HDR_SZ))->time_ns;
}

// Another processor wrote it, so its head and registers are fetched while the one before is used.
static void prefetch_record(const struct ring *ring, uint64_t position)
{
    const uint8_t *slot = ring->data + (position & (ring->size - 1));
    size_t size = BPF_RINGBUF_HDR_SZ + offsetof(struct stack_record, kernel_chain);
    for (size_t offset = 0; offset < size; offset += CACHE_LINE_SIZE)
        __builtin_prefetch(slot + offset);
}

// Our program never discards a record.
static void take(struct feed *feed, uint64_t time_ns)
{
    struct ring *ring = (struct ring *)feed;
    const uint8_t *slot = next_slot(ring);
    size_t size = slot_length(slot);
    size_t step = (BPF_RINGBUF_HDR_SZ + size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
    prefetch_record(ring, *ring->consumer + step);
    ring->handle(ring->context, time_ns, (const struct record_head *)(slot + BPF_RINGBUF_HDR_SZ));
    __atomic_store_n(ring->consumer, *ring->consumer + step, __ATOMIC_RELEASE);
}

static void rearm(struct feed *feed)
{
    struct epoll_event event;
    epoll_wait(feed->fd, &event, 1, 0);
}

// The ring polls as readable whenever it is not empty. Behind an edge-triggered epoll it does so
// only when the program asks for a wake.
static int open_wake_fd(int map_fd)
{
    struct epoll_event event = { .events = EPOLLIN | EPOLLET };
    int fd = epoll_create1(EPOLL_CLOEXEC);
    if (fd >= 0 && epoll_ctl(fd, EPOLL_CTL_ADD, map_fd, &event) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

hst_status ring_map(struct ring *ring, int map_fd, size_t size, size_t largest_record,
                    hst_error *err)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    ring->size = size;
    // The kernel repeats the data after its end, so that no record wraps.
    ring->mapped_size = page_size + size + BPF_RINGBUF_HDR_SZ + largest_record;
    void *consumer = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
    if (consumer == MAP_FAILED)
        return hst_fail(err, HST_UNSUPPORTED, "cannot map the BPF ring: %s", strerror(errno));
    ring->consumer = consumer;
    void *rest = mmap(NULL, ring->mapped_size, PROT_READ, MAP_SHARED, map_fd, (off_t)page_size);
    if (rest == MAP_FAILED)
        return hst_fail(err, HST_UNSUPPORTED, "cannot map the BPF ring: %s", strerror(errno));
    ring->producer = rest;
    ring->data = (const uint8_t *)rest + page_size;
    int fd = open_wake_fd(map_fd);
    if (fd < 0)
        return hst_fail(err, HST_DENIED, "cannot watch the BPF ring: %s", strerror(errno));
    ring->feed = (struct feed){ .fd = fd, .peek = peek, .take = take, .rearm = rearm };
    return HST_OK;
}

void ring_fini(struct ring *ring)
{
    if (ring->feed.peek)
        close(ring->feed.fd);
    if (ring->producer)
        munmap((void *)ring->producer, ring->mapped_size);
    if (ring->consumer)
        munmap(ring->consumer, (size_t)sysconf(_SC_PAGESIZE));
}
