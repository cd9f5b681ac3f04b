// The source goes on sampling during a pause, and its samples are dropped here. One that has lost
// its weight is still emitted, since later ones may take its stack.
#include "capture/marks/pauses.h"

#include "base/search.h"

// A wait is told of late, so it may lie across old pauses.
enum { MOST_PAUSES = 1 << 16 };

bool pauses_are_open(const struct pauses *pauses)
{
    size_t count = pauses->history.count;
    return count && pauses->history.items[count - 1].end_ns == UINT64_MAX;
}

static void emit_pause(const struct pauses *pauses, uint64_t start_ns, uint64_t end_ns)
{
    if (pauses->tid && start_ns <= end_ns)
        marks_output_span(pauses->output, pauses->pid, pauses->tid,
                          (struct span_event){ NULL, start_ns, SPAN_PAUSE }, end_ns);
}

void pauses_emit_open(const struct pauses *pauses, uint64_t time_ns)
{
    if (pauses_are_open(pauses))
        emit_pause(pauses, pauses->history.items[pauses->history.count - 1].start_ns, time_ns);
}

static void start_pause(struct pauses *pauses, uint64_t time_ns)
{
    if (pauses->history.count == MOST_PAUSES) {
        pauses->history.count /= 2;
        memcpy(pauses->history.items, pauses->history.items + pauses->history.count,
               pauses->history.count * sizeof(struct pause));
    }
    if (!vector_append(&pauses->history, (struct pause){ time_ns, UINT64_MAX }))
        marks_output_loss(pauses->output, SPAN_LOSS_PAUSES, 1);
}

static void end_pause(struct pauses *pauses, uint64_t time_ns)
{
    struct pause *pause = &pauses->history.items[pauses->history.count - 1];
    pause->end_ns = time_ns;
    uint64_t first_ns = pauses->output->options.start_ns;
    uint64_t start_ns = pause->start_ns > first_ns ? pause->start_ns : first_ns;
    pauses->total_ns += time_ns > start_ns ? time_ns - start_ns : 0;
    emit_pause(pauses, pause->start_ns, time_ns);
}

void pauses_change(struct pauses *pauses, bool is_paused, uint64_t time_ns)
{
    if (time_ns < pauses->changed_ns)
        return;
    pauses->changed_ns = time_ns;
    if (is_paused && !pauses_are_open(pauses))
        start_pause(pauses, time_ns);
    else if (!is_paused && pauses_are_open(pauses))
        end_pause(pauses, time_ns);
}

// The first that had not ended by then.
static size_t find_pause(const struct pauses *pauses, uint64_t time_ns)
{
    return COUNT_LEADING(i, pauses->history.count, pauses->history.items[i].end_ns <= time_ns);
}

bool pauses_include(const struct pauses *pauses, uint64_t time_ns)
{
    size_t index = find_pause(pauses, time_ns);
    return index < pauses->history.count && pauses->history.items[index].start_ns <= time_ns;
}

// Of `count` periods, of which the first ends at `time_ns`: how many share that one's state.
static uint64_t count_alike(const struct pauses *pauses, uint64_t time_ns, uint64_t count,
                            uint64_t period_ns, bool *is_paused)
{
    size_t index = find_pause(pauses, time_ns);
    const struct pause *pause =
        index < pauses->history.count ? &pauses->history.items[index] : NULL;
    *is_paused = pause && pause->start_ns <= time_ns;
    if (!pause || !period_ns)
        return count;
    uint64_t change_ns = *is_paused ? pause->end_ns : pause->start_ns;
    uint64_t alike = (change_ns - time_ns - 1) / period_ns + 1;
    return alike < count ? alike : count;
}

void pauses_pass_sample(struct pauses *pauses, struct event event, uint64_t period_ns)
{
    struct marks_output *output = pauses->output;
    uint64_t left = event.sample.weight;
    uint64_t end_ns = event.time_ns;
    // Only a wait is known to have had its stack in each of its periods.
    if (!event.sample.waiting || (period_ns && left > end_ns / period_ns))
        period_ns = 0;
    do {
        bool is_paused;
        uint64_t first_ns = end_ns - (left ? left - 1 : 0) * period_ns;
        uint64_t count = count_alike(pauses, first_ns, left, period_ns, &is_paused);
        left -= count;
        event.time_ns = end_ns - left * period_ns;
        event.sample.weight = is_paused ? 0 : count;
        if (is_paused && !event.sample.waiting && end_ns >= output->options.start_ns)
            output->options.facts->paused_weight += count;
        if (is_paused)
            pauses->tid = event.tid;
        output->sink.emit(output->sink.context, &event);
        event.sample.same_stack = true;
    } while (left);
}
