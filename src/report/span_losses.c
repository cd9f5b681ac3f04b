// The words for each cause of loss.
#include "report/span_losses.h"

#include "base/json.h"
#include "report/units.h"

static const struct {
    const char *key;
    const char *text;
} causes[SPAN_LOSS_COUNT] = {
    [SPAN_LOSS_DROPPED] = { "dropped", "Spans and marks lost, as they came too fast, nested too "
                                       "deep, or were of a process that was not seen" },
    [SPAN_LOSS_UNBEGUN] = { "unbegun", "Ends with no beginning, which are unbalanced or began "
                                       "before an attach or a fork" },
    [SPAN_LOSS_INVALID] = { "invalid", "Records of spans that made no sense, and were left out" },
    [SPAN_LOSS_UNREADABLE] = { "unreadable", "Programs, libraries or marker files whose spans "
                                             "could not be read" },
    [SPAN_LOSS_UNCOUNTED] = { "uncounted", "Times that an unknown number of spans were lost" },
    [SPAN_LOSS_PAUSES] = { "pauses", "Pauses and resumptions lost, whose samples may remain" },
};

void span_loss_describe(enum span_loss cause, uint64_t count, struct buffer *out)
{
    buffer_printf(out, "%s: %s", causes[cause].text, figure_count(count).text);
}

void span_losses_add_json(const uint64_t *losses, struct buffer *out)
{
    json_begin_object(out, "span_losses");
    for (size_t cause = 0; cause < SPAN_LOSS_COUNT; cause++)
        json_add_count(out, causes[cause].key, losses[cause]);
    json_end_object(out);
}
