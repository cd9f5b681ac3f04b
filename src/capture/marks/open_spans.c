// Spans nest, so whatever came before, an end belongs to the latest beginning. After a gap it is
// therefore enough to forget what was open.
#include "capture/marks/open_spans.h"

#include "capture/marks/system.h"

enum { MOST_THREADS = 1 << 15, MOST_DEPTH = 256 };

uint32_t open_spans_outer_tid(const struct open_spans *open, uint32_t inner_tid)
{
    if (inner_tid == open->inner_pid)
        return open->pid;
    if (open->inner_pid == open->pid)
        return inner_tid;
    uint32_t index = map_get(&open->indexes, inner_tid);
    return index == NO_INDEX ? marks_system_outer_tid(open->pid, inner_tid)
                             : open->threads.items[index].tid;
}

static struct span_thread *find_or_add_thread(struct open_spans *open, uint32_t inner_tid)
{
    uint32_t index = map_get(&open->indexes, inner_tid);
    if (index != NO_INDEX)
        return &open->threads.items[index];
    index = (uint32_t)open->threads.count;
    if (index == MOST_THREADS || !vector_reserve(&open->threads, (size_t)index + 1))
        return NULL;
    open->threads.items[index] =
        (struct span_thread){ inner_tid, open_spans_outer_tid(open, inner_tid) };
    if (!map_put(&open->indexes, inner_tid, index))
        return NULL;
    return &open->threads.items[open->threads.count++];
}

uint32_t open_spans_note_thread(struct open_spans *open, uint32_t inner_tid)
{
    const struct span_thread *thread = find_or_add_thread(open, inner_tid);
    return thread ? thread->tid : 0;
}

static void handle_gap(struct open_spans *open, const struct marks_record *gap)
{
    if (gap->until_ns > open->gap_end_ns[gap->ring])
        open->gap_end_ns[gap->ring] = gap->until_ns;
    for (size_t i = 0; i < open->threads.count; i++) {
        struct span_thread *thread = &open->threads.items[i];
        if (hst_marks_ring_of(thread->inner_tid) != gap->ring)
            continue;
        marks_output_loss(open->output, SPAN_LOSS_DROPPED, thread->spans.count);
        thread->spans.count = 0;
        thread->excess_depth = 0;
    }
}

static void begin_span(struct open_spans *open, struct span_thread *thread,
                       const struct marks_record *record)
{
    if (!thread->excess_depth && thread->spans.count < MOST_DEPTH &&
        vector_append(&thread->spans, (struct open_span){ record->name, record->time_ns }))
        return;
    thread->excess_depth++;
    marks_output_loss(open->output, SPAN_LOSS_DROPPED, 1);
}

static void end_span(struct open_spans *open, struct span_thread *thread,
                     const struct marks_record *record)
{
    if (thread->excess_depth) {
        thread->excess_depth--;
    } else if (thread->spans.count == 0) {
        // After a gap, it has been counted by its beginning.
        marks_output_loss(open->output, SPAN_LOSS_UNBEGUN, !open->gap_end_ns[record->ring]);
    } else {
        struct open_span span = thread->spans.items[--thread->spans.count];
        if (span.start_ns > record->time_ns)
            marks_output_loss(open->output, SPAN_LOSS_INVALID, 1);
        else
            marks_output_span(open->output, open->pid, thread->tid,
                              (struct span_event){ span.name, span.start_ns, SPAN_ENDED },
                              record->time_ns);
    }
}

void open_spans_handle(struct open_spans *open, const struct marks_record *record)
{
    if (record->kind == RECORD_GAP) {
        handle_gap(open, record);
        return;
    }
    struct span_thread *thread = find_or_add_thread(open, record->tid);
    bool is_in_gap = record->time_ns < open->gap_end_ns[record->ring];
    if (!thread || !thread->tid || (is_in_gap && record->kind != HST_MARKS_MARK))
        marks_output_loss(open->output, SPAN_LOSS_DROPPED, record->kind != HST_MARKS_END);
    else if (record->kind == HST_MARKS_BEGIN)
        begin_span(open, thread, record);
    else if (record->kind == HST_MARKS_END)
        end_span(open, thread, record);
    else
        marks_output_span(open->output, open->pid, thread->tid,
                          (struct span_event){ record->name, record->time_ns, SPAN_MARK },
                          record->time_ns);
}

static void emit_thread(const struct open_spans *open, const struct span_thread *thread,
                        uint64_t time_ns)
{
    for (size_t i = thread->spans.count; i-- > 0;) {
        struct open_span span = thread->spans.items[i];
        if (span.start_ns <= time_ns)
            marks_output_span(open->output, open->pid, thread->tid,
                              (struct span_event){ span.name, span.start_ns, SPAN_OPEN }, time_ns);
    }
}

void open_spans_emit(const struct open_spans *open, uint64_t time_ns)
{
    for (size_t i = 0; i < open->threads.count; i++)
        emit_thread(open, &open->threads.items[i], time_ns);
}

static uint32_t find_by_outer_tid(const struct open_spans *open, uint32_t tid)
{
    if (open->inner_pid == open->pid)
        return map_get(&open->indexes, tid);
    for (uint32_t i = 0; i < open->threads.count; i++) {
        if (open->threads.items[i].tid == tid)
            return i;
    }
    return NO_INDEX;
}

void open_spans_end_thread(struct open_spans *open, uint32_t tid, uint64_t time_ns)
{
    uint32_t index = find_by_outer_tid(open, tid);
    if (index == NO_INDEX)
        return;
    struct span_thread *thread = &open->threads.items[index];
    emit_thread(open, thread, time_ns);
    vector_fini(&thread->spans);
    uint32_t inner_tid = thread->inner_tid;
    *thread = open->threads.items[--open->threads.count];
    map_put(&open->indexes, thread->inner_tid, index);
    map_remove(&open->indexes, inner_tid);
}

void open_spans_fini(struct open_spans *open)
{
    for (size_t i = 0; i < open->threads.count; i++)
        vector_fini(&open->threads.items[i].spans);
    vector_fini(&open->threads);
    map_fini(&open->indexes);
}
