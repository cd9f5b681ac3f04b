// A marker with no data needs no schema, and is shown in the marker chart and the marker table.
#include "formats/firefox/markers.h"

#include "base/json.h"
#include "formats/firefox/thread.h"

enum phase { PHASE_INSTANT, PHASE_INTERVAL, PHASE_START };
enum column { DATA, NAME, START_TIME, END_TIME, PHASE, CATEGORY, COLUMN_COUNT };

static int compare_spans(const void *left, const void *right)
{
    const struct profile_span *a = left;
    const struct profile_span *b = right;
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                      : COMPARE(b->end_ns, a->end_ns);
}

bool firefox_markers_init(struct firefox_markers *markers, const struct profile *profile)
{
    *markers = (struct firefox_markers){ 0 };
    for (size_t i = 0; i < profile->spans.count; i++) {
        if (!vector_append(&markers->spans, profile->spans.items[i]))
            return false;
    }
    vector_sort(&markers->spans, compare_spans);
    return true;
}

void firefox_markers_fini(struct firefox_markers *markers)
{
    vector_fini(&markers->spans);
}

static void add_time(struct buffer *out, const char *key, int64_t time_ns)
{
    json_add_real(out, key, (double)time_ns / 1e6);
}

static void add_cell(struct buffer *out, enum column column, const struct profile_span *span,
                     struct subset *subset)
{
    if (column == NAME)
        json_add_count(out, NULL, numbering_add(&subset->strings, span->name));
    else if (column == START_TIME)
        add_time(out, NULL, span->start_ns);
    else if (column == END_TIME && span->kind == SPAN_ENDED)
        add_time(out, NULL, span->end_ns);
    else if (column == PHASE && span->kind == SPAN_MARK)
        json_add_count(out, NULL, PHASE_INSTANT);
    else if (column == PHASE)
        json_add_count(out, NULL, span->kind == SPAN_OPEN ? PHASE_START : PHASE_INTERVAL);
    else if (column == CATEGORY)
        json_add_count(out, NULL, FIREFOX_USER);
    else
        json_add_null(out, NULL);
}

// Gives how many there are.
static size_t add_pauses(const struct firefox_markers *markers, size_t first, struct buffer *out)
{
    size_t count = 0;
    json_begin_array(out, "pausedRanges");
    for (size_t i = first; i < markers->next; i++) {
        const struct profile_span *span = &markers->spans.items[i];
        if (span->kind != SPAN_PAUSE)
            continue;
        json_begin_object(out, NULL);
        add_time(out, "startTime", span->start_ns);
        add_time(out, "endTime", span->end_ns);
        json_add_text(out, "reason", "profiler-paused");
        json_end_object(out);
        count++;
    }
    json_end_array(out);
    return count;
}

void firefox_markers_add(struct firefox_markers *markers, uint32_t thread, struct subset *subset,
                         struct buffer *out, FILE *stream)
{
    static const char *const keys[COLUMN_COUNT] = { "data",    "name",  "startTime",
                                                    "endTime", "phase", "category" };
    const struct profile_span *spans = markers->spans.items;
    size_t first = markers->next;
    while (first < markers->spans.count && spans[first].thread < thread)
        first++;
    markers->next = first;
    while (markers->next < markers->spans.count && spans[markers->next].thread == thread)
        markers->next++;

    size_t pause_count = add_pauses(markers, first, out);
    json_begin_object(out, "markers");
    json_add_count(out, "length", markers->next - first - pause_count);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        json_begin_array(out, keys[column]);
        for (size_t i = first; i < markers->next; i++) {
            if (spans[i].kind != SPAN_PAUSE)
                add_cell(out, column, &spans[i], subset);
            json_drain(out, stream);
        }
        json_end_array(out);
    }
    json_end_object(out);
}
