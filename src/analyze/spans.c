// Spans from marker files may overlap without nesting. The innermost is then the one that began
// last.
#include "analyze/spans.h"

#include "profile/series.h"

typedef VECTOR(struct span_stretch) span_list; // each stands for the span `inner`

static int compare_outermost_first(const void *left, const void *right)
{
    const struct span_stretch *a = left;
    const struct span_stretch *b = right;
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    if (a->start_ns != b->start_ns)
        return COMPARE(a->start_ns, b->start_ns);
    // Spans are listed as they end.
    return a->end_ns != b->end_ns ? COMPARE(b->end_ns, a->end_ns) : COMPARE(b->inner, a->inner);
}

static bool list_spans(const struct profile *profile, const bool *chosen, span_list *list)
{
    for (uint32_t i = 0; i < profile->spans.count; i++) {
        const struct profile_span *span = &profile->spans.items[i];
        struct span_stretch entry = { span->start_ns, span->end_ns, span->thread, i, i };
        if (span_holds_samples(span) && (!chosen || chosen[i]) && !vector_append(list, entry))
            return false;
    }
    vector_sort(list, compare_outermost_first);
    return true;
}

struct sweep {
    span_list open; // some may have ended, beneath one that has not
    size_t first_open;
    int64_t now_ns;
    span_stretches *stretches;
};

static bool advance(struct sweep *sweep, int64_t until_ns)
{
    while (sweep->open.count && sweep->now_ns < until_ns) {
        struct span_stretch stretch = sweep->open.items[sweep->open.count - 1];
        if (stretch.end_ns <= sweep->now_ns) {
            sweep->open.count--;
            continue;
        }
        while (sweep->open.items[sweep->first_open].end_ns <= sweep->now_ns)
            sweep->first_open++;
        const struct span_stretch *outer = &sweep->open.items[sweep->first_open];
        stretch.outer = outer->inner;
        stretch.start_ns = sweep->now_ns;
        stretch.end_ns = stretch.end_ns < outer->end_ns ? stretch.end_ns : outer->end_ns;
        stretch.end_ns = stretch.end_ns < until_ns ? stretch.end_ns : until_ns;
        sweep->now_ns = stretch.end_ns;
        if (!vector_append(sweep->stretches, stretch))
            return false;
    }
    if (until_ns == INT64_MAX)
        sweep->open.count = 0;
    if (sweep->open.count == 0)
        sweep->first_open = 0;
    sweep->now_ns = until_ns;
    return true;
}

bool span_stretches_find(const struct profile *profile, const bool *chosen,
                         span_stretches *stretches)
{
    span_list list = { 0 };
    struct sweep sweep = { .stretches = stretches };
    bool ok = list_spans(profile, chosen, &list);
    for (size_t i = 0; ok && i < list.count; i++) {
        bool is_last = i + 1 == list.count || list.items[i + 1].thread != list.items[i].thread;
        ok = advance(&sweep, list.items[i].start_ns) && vector_append(&sweep.open, list.items[i]) &&
             (!is_last || advance(&sweep, INT64_MAX));
    }
    vector_fini(&list);
    vector_fini(&sweep.open);
    return ok;
}

// The thread's first that had not ended before then, or NULL.
static const struct span_stretch *find_stretch(const span_stretches *stretches, uint32_t thread,
                                               int64_t time_ns)
{
    size_t low = 0;
    for (size_t high = stretches->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct span_stretch *stretch = &stretches->items[middle];
        if (stretch->thread < thread || (stretch->thread == thread && stretch->end_ns < time_ns))
            low = middle + 1;
        else
            high = middle;
    }
    bool is_found = low < stretches->count && stretches->items[low].thread == thread;
    return is_found ? &stretches->items[low] : NULL;
}

const struct span_stretch *span_stretches_cut(const span_stretches *stretches, uint64_t period_ns,
                                              struct profile_sample *rest,
                                              struct profile_sample *part)
{
    *part = *rest;
    uint64_t end_ns = rest->time_ns < MAX_SPAN_NS ? rest->time_ns : MAX_SPAN_NS;
    if (!rest->waiting || !rest->weight || (period_ns && rest->weight > MAX_SPAN_NS / period_ns))
        period_ns = 0;
    int64_t first_ns = (int64_t)end_ns - (int64_t)((rest->weight - 1) * period_ns);
    const struct span_stretch *stretch = find_stretch(stretches, rest->thread, first_ns);
    bool is_inside = stretch && stretch->start_ns < first_ns;
    if (stretch && period_ns) {
        int64_t change_ns = is_inside ? stretch->end_ns : stretch->start_ns;
        uint64_t alike = ((uint64_t)change_ns - (uint64_t)first_ns) / period_ns + 1;
        part->weight = alike < rest->weight ? alike : rest->weight;
    }
    rest->weight -= part->weight;
    uint64_t later_ns = rest->weight * period_ns;
    part->time_ns = rest->time_ns > later_ns ? rest->time_ns - later_ns : 0;
    return is_inside ? stretch : NULL;
}

bool profile_has_spans(const struct profile *profile)
{
    for (size_t i = 0; i < profile->spans.count; i++) {
        if (profile->spans.items[i].kind != SPAN_PAUSE)
            return true;
    }
    return false;
}

static bool keep_samples_inside(const span_stretches *stretches, uint64_t period_ns,
                                sample_list *samples)
{
    sample_list kept = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && i < samples->count; i++) {
        for (struct profile_sample rest = samples->items[i], part; ok && rest.weight;) {
            if (span_stretches_cut(stretches, period_ns, &rest, &part))
                ok = vector_append(&kept, part);
        }
    }
    vector_fini(samples);
    *samples = kept;
    return ok;
}

static bool lies_in_chosen(const struct profile *profile, const span_stretches *stretches,
                           const struct profile_span *span)
{
    const struct span_stretch *stretch = find_stretch(stretches, span->thread, span->end_ns);
    return stretch && stretch->start_ns <= span->end_ns &&
           profile->spans.items[stretch->outer].start_ns <= span->start_ns;
}

bool filter_spans(struct profile *profile, const bool *chosen)
{
    span_stretches stretches = { 0 };
    bool *stays = calloc(profile->spans.count + 1, sizeof *stays);
    bool ok = stays && span_stretches_find(profile, chosen, &stretches);
    for (uint32_t series = 0; ok && series < profile->series.count; series++) {
        struct profile view = profile_series_view(profile, series);
        ok = keep_samples_inside(&stretches, profile_period_ns(&view),
                                 profile_series_samples(profile, series));
    }
    profile->info.cpu_ns = 0; // it was measured for the whole
    for (size_t i = 0; ok && i < profile->spans.count; i++) {
        const struct profile_span *span = &profile->spans.items[i];
        stays[i] =
            chosen[i] || span->kind == SPAN_PAUSE || lies_in_chosen(profile, &stretches, span);
    }
    size_t kept = 0;
    for (size_t i = 0; ok && i < profile->spans.count; i++) {
        if (stays[i])
            profile->spans.items[kept++] = profile->spans.items[i];
    }
    profile->spans.count = kept;
    vector_fini(&stretches);
    free(stays);
    return ok;
}

bool spans_count_outermost(const struct profile *profile, size_t run_count, double *counts)
{
    span_list list = { 0 };
    bool ok = list_spans(profile, NULL, &list);
    const struct span_stretch *outer = NULL;
    for (size_t i = 0; ok && i < list.count; i++) {
        const struct span_stretch *span = &list.items[i];
        if (outer && outer->thread == span->thread && outer->end_ns >= span->end_ns)
            continue;
        outer = span;
        uint32_t run = profile->processes.items[profile->threads.items[span->thread].process].run;
        if (run < run_count)
            counts[run]++;
    }
    vector_fini(&list);
    return ok;
}

static int compare_beginnings(const struct profile_span *a, const struct profile_span *b)
{
    if (a->start_ns != b->start_ns)
        return COMPARE(a->start_ns, b->start_ns);
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->name, b->name);
}

static int compare_longest_first(const void *left, const void *right)
{
    const struct profile_span *a = left;
    const struct profile_span *b = right;
    int order = compare_beginnings(a, b);
    return order ? order : COMPARE(b->end_ns, a->end_ns);
}

void spans_drop_repeats(struct profile *profile)
{
    vector_sort(&profile->spans, compare_longest_first);
    struct profile_span *spans = profile->spans.items;
    size_t kept = 0;
    for (size_t i = 0; i < profile->spans.count; i++) {
        bool may_go_on = spans[i].kind == SPAN_OPEN || spans[i].kind == SPAN_PAUSE;
        if (!may_go_on || !kept || compare_beginnings(&spans[kept - 1], &spans[i]) != 0 ||
            spans[kept - 1].end_ns == spans[i].end_ns)
            spans[kept++] = spans[i];
    }
    profile->spans.count = kept;
}
