// The figures are of the whole recording, in however many files.
#include "cli/summary_spans.h"

#include "report/span_losses.h"
#include "report/units.h"

void summary_add_spans(const struct marks_facts *facts, struct buffer *out)
{
    if (facts->paused_ns)
        buffer_printf(out, "The target paused sampling for %s, which these figures leave out.\n",
                      figure_time((double)facts->paused_ns).text);
    if (facts->span_count || facts->mark_count)
        buffer_printf(out,
                      "%s span%s and %s mark%s were recorded; `report --by span` lists them.\n",
                      figure_count(facts->span_count).text, plural(facts->span_count, "s"),
                      figure_count(facts->mark_count).text, plural(facts->mark_count, "s"));
}

void summary_add_span_advice(const struct marks_facts *facts, struct buffer *out)
{
    for (enum span_loss cause = 0; cause < SPAN_LOSS_COUNT; cause++) {
        if (!facts->losses[cause])
            continue;
        span_loss_describe(cause, facts->losses[cause], out);
        if (cause == SPAN_LOSS_UNREADABLE)
            buffer_printf(out, " (%s)", facts->unreadable_cause);
        buffer_add_string(out, ".\n");
    }
}
