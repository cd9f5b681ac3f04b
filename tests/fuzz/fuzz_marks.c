// What a target writes to its rings. The input is a series of steps, each of which writes over a
// ring's counts or one of its records, or lets the reader take what there is.
#include "capture/marks/open_spans.h"
#include "capture/marks/pauses.h"

enum { PID = 1, PERIOD_NS = 1000, STEP_NS = 300000000, USED_RECORDS = 16, MOST_STEPS = 200 };
enum { WRITE_COUNTS, WRITE_RECORD, TAKE, STEP_KINDS };

static void check_event(void *context, const struct event *event)
{
    if (event->kind == EVENT_SPAN &&
        (event->span.start_ns > event->time_ns ||
         (event->span.name && strlen(event->span.name) > HST_MARKS_NAME_SIZE + strlen("..."))))
        abort();
    if (event->kind == EVENT_SAMPLE)
        *(uint64_t *)context += event->sample.weight;
}

static void handle_records(struct record_queue *queue, struct open_spans *spans,
                           struct pauses *pauses)
{
    record_queue_sort(queue);
    for (size_t i = 0; i < queue->records.count; i++) {
        const struct marks_record *record = &queue->records.items[i];
        if (record->ring == HST_MARKS_PAUSE_RING)
            pauses_change(pauses, record->kind == HST_MARKS_PAUSE, record->time_ns);
        else
            open_spans_handle(spans, record);
    }
    queue->records.count = 0;
}

static void write_over(struct cursor *c, void *place, size_t size)
{
    struct bytes bytes = cursor_bytes(c, size);
    if (bytes.data)
        memcpy(place, bytes.data, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct hst_marks_segment shared;
    memset(&shared, 0, offsetof(struct hst_marks_segment, records));
    for (size_t ring = 0; ring < HST_MARKS_RINGS; ring++)
        memset(shared.records[ring], 0, USED_RECORDS * sizeof(struct hst_marks_record));

    uint64_t weight = 0;
    struct marks_facts facts = { 0 };
    struct marks_output output = { { .facts = &facts }, { check_event, &weight } };
    struct segment_reader reader = { &shared, .token = 1, .is_new = true };
    struct open_spans spans = { &output, PID, PID };
    struct pauses pauses = { &output, PID, PID };
    struct record_queue queue = { 0 };
    uint64_t now_ns = STEP_NS;
    segment_reader_start(&reader, now_ns);

    struct cursor c = cursor_over((struct bytes){ data, size });
    for (int step = 0; step < MOST_STEPS && cursor_left(&c); step++) {
        uint8_t kind = cursor_u8(&c) % STEP_KINDS;
        uint8_t ring = cursor_u8(&c) % HST_MARKS_RINGS;
        if (kind == WRITE_COUNTS) {
            write_over(&c, &shared.rings[ring], offsetof(struct hst_marks_ring, padding));
        } else if (kind == WRITE_RECORD) {
            struct hst_marks_record *record = &shared.records[ring][cursor_u8(&c) % USED_RECORDS];
            write_over(&c, record, sizeof *record);
        } else {
            segment_reader_take(&reader, now_ns += STEP_NS, ring == 0, &output, &queue);
            handle_records(&queue, &spans, &pauses);
            open_spans_end_thread(&spans, ring, now_ns);
        }
    }
    struct event wait = { EVENT_SAMPLE, now_ns, PID, PID };
    wait.sample = (struct sample_event){ .waiting = true, .weight = now_ns / PERIOD_NS };
    pauses_pass_sample(&pauses, wait, PERIOD_NS);
    if (weight > wait.sample.weight)
        abort();
    open_spans_emit(&spans, now_ns);

    open_spans_fini(&spans);
    vector_fini(&pauses.history);
    vector_fini(&queue.records);
    string_pool_fini(&output.names);
    return 0;
}
