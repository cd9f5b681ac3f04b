// Each ring has many writers, which claim a position and then fill its record. One that finds the
// ring full only counts that. So the reader must work out when records are missing, or an end could
// be paired with the wrong beginning.
#include "capture/marks/segment.h"

#include "base/time_units.h"

#define LEASE_NS (2 * NS_PER_SECOND)

// A writer that takes this long over one record has been killed or stopped.
#define LONGEST_STALL_NS NS_PER_SECOND

// A record may have been written after we read the clock.
#define LONGEST_LEAD_NS (10 * NS_PER_SECOND)

enum { ENDED_LEASE = 1 };

#define LOAD(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)

// For one ring.
struct taking {
    struct segment_reader *reader;
    uint8_t ring;
    uint64_t now_ns;
    struct marks_output *output;
    struct record_queue *queue;
};

static void add_record(const struct taking *taking, struct marks_record record)
{
    struct record_queue *queue = taking->queue;
    record.order = queue->added_count++;
    record.segment = taking->reader->serial;
    record.ring = taking->ring;
    size_t count = queue->records.count;
    queue->is_unsorted |= count && record.time_ns < queue->records.items[count - 1].time_ns;
    if (!vector_append(&queue->records, record))
        marks_output_loss(taking->output, SPAN_LOSS_DROPPED, 1);
}

// What is missing came after the ring's latest record.
static void add_gap(const struct taking *taking, uint64_t until_ns)
{
    uint64_t last_ns = taking->reader->rings[taking->ring].last_ns;
    add_record(taking,
               (struct marks_record){ .time_ns = last_ns,
                                      .until_ns = until_ns > last_ns ? until_ns : last_ns + 1,
                                      .kind = RECORD_GAP });
}

static void note_drops(const struct taking *taking, uint32_t drops, uint64_t until_ns)
{
    struct ring_reader *ring = &taking->reader->rings[taking->ring];
    if ((int32_t)(drops - ring->drops) <= 0)
        return;
    ring->drops = drops;
    add_gap(taking, until_ns);
}

static bool is_valid(const struct taking *taking, const struct hst_marks_record *record)
{
    if (record->time_ns == 0 || record->time_ns > taking->now_ns + LONGEST_LEAD_NS || !record->tid)
        return false;
    if (taking->ring == HST_MARKS_PAUSE_RING)
        return record->kind == HST_MARKS_PAUSE || record->kind == HST_MARKS_RESUME;
    return record->kind >= HST_MARKS_BEGIN && record->kind <= HST_MARKS_MARK &&
           hst_marks_ring_of(record->tid) == taking->ring;
}

static void take_record(const struct taking *taking, const struct hst_marks_record *record)
{
    if (!is_valid(taking, record)) {
        marks_output_loss(taking->output, SPAN_LOSS_INVALID, 1);
        add_gap(taking, taking->now_ns);
        return;
    }
    note_drops(taking, record->drops, record->time_ns);
    struct marks_record taken = {
        .time_ns = record->time_ns, .pid = record->pid, .tid = record->tid, .kind = record->kind
    };
    if (record->kind == HST_MARKS_BEGIN || record->kind == HST_MARKS_MARK) {
        size_t length = strnlen(record->name, sizeof record->name);
        struct bytes name = { (const uint8_t *)record->name, length };
        taken.name = marks_output_name(taking->output, name, length == sizeof record->name);
    }
    add_record(taking, taken);
    struct ring_reader *ring = &taking->reader->rings[taking->ring];
    ring->last_ns = record->time_ns > ring->last_ns ? record->time_ns : ring->last_ns;
}

static void count_drops(const struct taking *taking)
{
    struct ring_reader *ring = &taking->reader->rings[taking->ring];
    const struct hst_marks_ring *shared = &taking->reader->shared->rings[taking->ring];
    uint32_t names = LOAD(&shared->dropped_names);
    uint32_t others = LOAD(&shared->dropped_others);
    if (taking->ring == HST_MARKS_PAUSE_RING)
        marks_output_loss(taking->output, SPAN_LOSS_PAUSES, others - ring->dropped_others);
    else
        marks_output_loss(taking->output, SPAN_LOSS_DROPPED, names - ring->dropped_names);
    ring->dropped_names = names;
    ring->dropped_others = others;
    // A gap must not be put before records that have yet to be taken, which will tell of it.
    if (LOAD(&shared->head) == ring->tail)
        note_drops(taking, names + others, taking->now_ns);
}

static void take_ring(const struct taking *taking, bool is_last)
{
    struct ring_reader *ring = &taking->reader->rings[taking->ring];
    struct hst_marks_segment *shared = taking->reader->shared;
    uint32_t head = LOAD(&shared->rings[taking->ring].head);
    if (head - ring->tail > HST_MARKS_RING_RECORDS) {
        marks_output_loss(taking->output, SPAN_LOSS_INVALID, 1);
        add_gap(taking, taking->now_ns);
        ring->tail = head;
    }
    for (; ring->tail != head; ring->tail++) {
        const struct hst_marks_record *record =
            &shared->records[taking->ring][ring->tail % HST_MARKS_RING_RECORDS];
        struct hst_marks_record copy = { 0 };
        if (LOAD(&record->sequence) == ring->tail + 1) {
            copy = *record;
            ring->stalled_ns = 0;
        } else if (!is_last) {
            ring->stalled_ns = ring->stalled_ns ? ring->stalled_ns : taking->now_ns;
            if (taking->now_ns - ring->stalled_ns < LONGEST_STALL_NS)
                break;
        } else {
            marks_output_loss(taking->output, SPAN_LOSS_DROPPED, 1);
            add_gap(taking, taking->now_ns);
            continue;
        }
        take_record(taking, &copy);
    }
    STORE(&shared->rings[taking->ring].tail, ring->tail);
    if (ring->tail == head)
        ring->stalled_ns = 0;
    count_drops(taking);
}

bool marks_segment_is_leased(const struct hst_marks_segment *shared, uint64_t now_ns)
{
    return LOAD(&shared->lease_end) > hst_marks_lease_time(now_ns);
}

static void renew_lease(struct segment_reader *reader, uint64_t now_ns)
{
    uint32_t lease_end = hst_marks_lease_time(now_ns + LEASE_NS);
    if (LOAD(&reader->shared->lease_end) != lease_end)
        STORE(&reader->shared->lease_end, lease_end);
}

void segment_reader_start(struct segment_reader *reader, uint64_t now_ns)
{
    struct hst_marks_segment *shared = reader->shared;
    reader->is_whole = reader->is_new && LOAD(&shared->reader) == 0;
    for (size_t i = 0; i < HST_MARKS_RINGS; i++) {
        struct ring_reader *ring = &reader->rings[i];
        ring->tail = LOAD(reader->is_new ? &shared->rings[i].tail : &shared->rings[i].head);
        STORE(&shared->rings[i].tail, ring->tail);
        ring->dropped_names = reader->is_whole ? 0 : LOAD(&shared->rings[i].dropped_names);
        ring->dropped_others = reader->is_whole ? 0 : LOAD(&shared->rings[i].dropped_others);
        ring->drops = ring->dropped_names + ring->dropped_others;
    }
    renew_lease(reader, now_ns);
    // For a new one, the first taking counts what it has missed.
    if (!reader->is_new)
        STORE(&shared->is_off, 0);
    STORE(&shared->reader, reader->token);
}

void segment_reader_take(struct segment_reader *reader, uint64_t now_ns, bool is_last,
                         struct marks_output *output, struct record_queue *queue)
{
    if (reader->was_taken)
        return;
    reader->was_taken = LOAD(&reader->shared->reader) != reader->token;
    bool was_off = reader->was_taken || LOAD(&reader->shared->is_off);
    if (!reader->was_taken)
        renew_lease(reader, now_ns);
    for (int ring = 0; ring < HST_MARKS_RINGS; ring++) {
        struct taking taking = { reader, (uint8_t)ring, now_ns, output, queue };
        if (!reader->was_taken)
            take_ring(&taking, is_last);
        if (was_off)
            add_gap(&taking, now_ns);
    }
    marks_output_loss(output, SPAN_LOSS_UNCOUNTED, was_off);
    if (was_off && !reader->was_taken)
        STORE(&reader->shared->is_off, 0);
}

bool segment_reader_has_pauses(const struct segment_reader *reader)
{
    return !reader->was_taken && LOAD(&reader->shared->rings[HST_MARKS_PAUSE_RING].head) !=
                                     reader->rings[HST_MARKS_PAUSE_RING].tail;
}

void segment_reader_stop(struct segment_reader *reader, bool turns_off)
{
    if (LOAD(&reader->shared->reader) != reader->token)
        return;
    if (turns_off)
        STORE(&reader->shared->is_off, 1);
    STORE(&reader->shared->lease_end, ENDED_LEASE);
}

static int compare_records(const void *left, const void *right)
{
    const struct marks_record *a = left;
    const struct marks_record *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->order, b->order);
}

void record_queue_sort(struct record_queue *queue)
{
    if (queue->is_unsorted)
        vector_sort(&queue->records, compare_records);
    queue->is_unsorted = false;
}
