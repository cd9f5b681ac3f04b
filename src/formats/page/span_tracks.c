// A track has the spans of one name. Past a limit it keeps the longest, and says so.
#include "formats/page/span_tracks.h"

#include "base/json.h"
#include "report/span_losses.h"

enum { MOST_TRACKS = 100, MOST_SPANS_IN_TRACK = 20000 };

struct track {
    struct profile_span *spans; // longest first
    size_t count;
    double sum_ns;
};

typedef VECTOR(struct track) track_list;

static uint64_t track_key(const struct profile_span *span)
{
    return (uint64_t)(span_holds_samples(span) ? SPAN_ENDED : span->kind) << 32 | span->name;
}

static int compare_spans(const void *left, const void *right)
{
    const struct profile_span *a = left;
    const struct profile_span *b = right;
    if (track_key(a) != track_key(b))
        return COMPARE(track_key(a), track_key(b));
    return span_length_ns(a) != span_length_ns(b) ? COMPARE(span_length_ns(b), span_length_ns(a))
                                                  : COMPARE(a->start_ns, b->start_ns);
}

static int compare_tracks(const void *left, const void *right)
{
    const struct track *a = left;
    const struct track *b = right;
    return a->sum_ns != b->sum_ns ? COMPARE(b->sum_ns, a->sum_ns)
                                  : COMPARE(track_key(a->spans), track_key(b->spans));
}

static bool list_tracks(struct profile_span *spans, size_t count, track_list *tracks)
{
    vector_sort_items(spans, count, sizeof *spans, compare_spans);
    for (size_t i = 0; i < count; i++) {
        if ((i == 0 || track_key(&spans[i]) != track_key(&spans[i - 1])) &&
            !vector_append(tracks, (struct track){ &spans[i] }))
            return false;
        tracks->items[tracks->count - 1].count++;
        tracks->items[tracks->count - 1].sum_ns += (double)span_length_ns(&spans[i]);
    }
    vector_sort(tracks, compare_tracks);
    return true;
}

// `numbers` has each thread's number in the page plus 1, or 0.
static void add_track(struct payload *payload, const struct profile *profile,
                      const struct track *track, const uint32_t *numbers)
{
    enum span_kind kind = track->spans[0].kind;
    size_t shown = track->count < MOST_SPANS_IN_TRACK ? track->count : MOST_SPANS_IN_TRACK;
    struct buffer *out = &payload->header;
    json_begin_object(out, NULL);
    json_add_name(out, "name", profile_string(profile, track->spans[0].name));
    json_add_text(out, "kind", kind == SPAN_MARK ? "mark" : kind == SPAN_PAUSE ? "pause" : "span");
    json_add_count(out, "count", track->count);
    json_add_count(out, "shown", shown);
    json_end_object(out);
    for (size_t i = 0; i < shown; i++) {
        // Marks have no length to choose by, so they are thinned evenly.
        const struct profile_span *span =
            &track->spans[kind == SPAN_MARK ? (uint64_t)i * track->count / shown : i];
        payload_add_value(payload, (uint64_t)span->end_ns);
        payload_add_value(payload, span_length_ns(span));
        payload_add_value(payload, numbers[span->thread]);
        payload_add_value(payload, span->kind == SPAN_OPEN);
    }
}

static void add_notes(struct buffer *out, const struct profile *profile, size_t track_count)
{
    struct buffer text = { 0 };
    if (track_count > MOST_TRACKS)
        buffer_printf(&text, "Names left out of this page: %zu. ", track_count - MOST_TRACKS);
    for (enum span_loss cause = 0; cause < SPAN_LOSS_COUNT; cause++) {
        if (!profile->span_losses[cause])
            continue;
        span_loss_describe(cause, profile->span_losses[cause], &text);
        buffer_add_string(&text, ". ");
    }
    json_add_name(out, "spanNote", buffer_string(&text));
    buffer_fini(&text);
}

bool page_add_span_tracks(struct payload *payload, const struct profile *profile,
                          const struct thread_samples *sorted)
{
    struct profile_span *spans = calloc(profile->spans.count + 1, sizeof *spans);
    uint32_t *numbers = calloc(profile->threads.count + 1, sizeof *numbers);
    track_list tracks = { 0 };
    size_t count = 0;
    for (size_t i = 0; spans && i < profile->spans.count; i++) {
        if (profile->spans.items[i].end_ns >= 0)
            spans[count++] = profile->spans.items[i];
    }
    for (uint32_t i = 0, number = 0; numbers && i < profile->threads.count; i++)
        numbers[i] = thread_samples_count(sorted, i) ? ++number : 0;
    bool ok = spans && numbers && list_tracks(spans, count, &tracks);

    json_begin_array(&payload->header, "spanTracks");
    for (size_t i = 0; ok && i < tracks.count && i < MOST_TRACKS; i++)
        add_track(payload, profile, &tracks.items[i], numbers);
    json_end_array(&payload->header);
    payload_end_column(payload, "", "spans");
    add_notes(&payload->header, profile, tracks.count);
    vector_fini(&tracks);
    free(numbers);
    free(spans);
    return ok;
}
