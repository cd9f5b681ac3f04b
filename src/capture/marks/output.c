// Emits spans and their losses.
#include "capture/marks/output.h"

#include "capture/marks/layout.h"

// Names are never freed, and a program may put a counter in them.
enum { MOST_NAMES = 1 << 16 };

#define OTHER_NAME "[other spans]"
#define EMPTY_NAME "[unnamed]"
#define CUT_ENDING "..."

const char *marks_output_name(struct marks_output *output, struct bytes name, bool is_cut)
{
    char text[HST_MARKS_NAME_SIZE + sizeof CUT_ENDING];
    size_t length = name.size < HST_MARKS_NAME_SIZE ? name.size : HST_MARKS_NAME_SIZE;
    memcpy(text, name.data, length);
    text[length] = 0;
    if (is_cut || length < name.size)
        memcpy(text + length, CUT_ENDING, sizeof CUT_ENDING);
    if (!text[0])
        return EMPTY_NAME;
    struct string_pool *names = &output->names;
    uint32_t index = names->strings.count < MOST_NAMES ? string_pool_add(names, text)
                                                       : string_pool_find(names, text);
    return index == NO_INDEX ? OTHER_NAME : names->strings.items[index];
}

void marks_output_span(struct marks_output *output, uint32_t pid, uint32_t tid,
                       struct span_event span, uint64_t end_ns)
{
    if (end_ns < output->options.start_ns || output->options.only_pauses)
        return;
    output->options.facts->span_count += span.kind == SPAN_ENDED;
    output->options.facts->mark_count += span.kind == SPAN_MARK;
    struct event event = { EVENT_SPAN, end_ns, pid, tid, .span = span };
    output->sink.emit(output->sink.context, &event);
}

void marks_output_loss(struct marks_output *output, enum span_loss cause, uint64_t count)
{
    if (count == 0)
        return;
    output->options.facts->losses[cause] += count;
    struct event event = { EVENT_SPAN_LOSS, .span_loss = { cause, count } };
    output->sink.emit(output->sink.context, &event);
}

void marks_output_unreadable(struct marks_output *output, const char *cause)
{
    output->options.facts->unreadable_cause = cause;
    marks_output_loss(output, SPAN_LOSS_UNREADABLE, 1);
}
