// Weighs a time of a thread as the difference of two running sums of its samples.
#include "analyze/span_rows.h"

#include "analyze/spans.h"

struct summed_sample {
    struct profile_sample sample;
    struct weight before; // of all that are earlier in the list
};

struct sums {
    struct summed_sample *samples; // by thread and time, and one past the last
    size_t count;
    uint64_t period_ns;
};

static int compare_samples(const void *left, const void *right)
{
    const struct profile_sample *a = &((const struct summed_sample *)left)->sample;
    const struct profile_sample *b = &((const struct summed_sample *)right)->sample;
    return a->thread != b->thread ? COMPARE((uint32_t)a->thread, (uint32_t)b->thread)
                                  : COMPARE(a->time_ns, b->time_ns);
}

static bool sum_samples(const struct profile *profile, struct sums *sums)
{
    size_t count = profile->samples.count;
    struct summed_sample *items = calloc(count + 1, sizeof *items);
    if (!items)
        return false;
    for (size_t i = 0; i < count; i++)
        items[i] = (struct summed_sample){ profile->samples.items[i] };
    sums->samples = items;
    sums->count = count;
    vector_sort_items(items, count, sizeof *items, compare_samples);
    for (size_t i = 0; i < count; i++) {
        items[i + 1].before = items[i].before;
        weight_add(&items[i + 1].before, sample_weight(&items[i].sample));
    }
    return true;
}

static struct weight weight_until(const struct sums *sums, uint32_t thread, int64_t time_ns)
{
    size_t low = 0;
    for (size_t high = sums->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct profile_sample *sample = &sums->samples[middle].sample;
        if (sample->thread < thread ||
            (sample->thread == thread && time_ns >= 0 && sample->time_ns <= (uint64_t)time_ns))
            low = middle + 1;
        else
            high = middle;
    }
    const struct summed_sample *next = &sums->samples[low];
    struct weight weight = next->before;
    if (next->sample.thread == thread && next->sample.waiting && sums->period_ns) {
        uint64_t later = (next->sample.time_ns - (uint64_t)time_ns - 1) / sums->period_ns + 1;
        struct profile_sample part = next->sample;
        part.weight = later < part.weight ? part.weight - later : 0;
        weight_add(&weight, sample_weight(&part));
    }
    return weight;
}

static void add_time(const struct sums *sums, uint32_t thread, int64_t start_ns, int64_t end_ns,
                     struct weight *sum)
{
    struct weight before = weight_until(sums, thread, start_ns);
    struct weight after = weight_until(sums, thread, end_ns);
    sum->running += after.running - before.running;
    sum->waiting += after.waiting - before.waiting;
    sum->blocked += after.blocked - before.blocked;
    sum->ready += after.ready - before.ready;
}

static uint64_t row_key(const struct profile_span *span)
{
    return (uint64_t)span->name << 1 | (span->kind == SPAN_MARK);
}

static int compare_by_row(const void *left, const void *right)
{
    const struct profile_span *a = left;
    const struct profile_span *b = right;
    if (row_key(a) != row_key(b))
        return COMPARE(row_key(a), row_key(b));
    return a->thread != b->thread ? COMPARE(a->thread, b->thread)
                                  : COMPARE(a->start_ns, b->start_ns);
}

static int compare_ended_by_length(const void *left, const void *right)
{
    const struct profile_span *a = left;
    const struct profile_span *b = right;
    return a->kind != b->kind ? COMPARE(a->kind, b->kind)
                              : COMPARE(span_length_ns(a), span_length_ns(b));
}

// By nearest rank.
static uint64_t percentile(const struct profile_span *sorted, uint64_t count, unsigned percent)
{
    return count ? span_length_ns(&sorted[(count * percent + 99) / 100 - 1]) : 0;
}

// The spans are those of one row, by thread and start. It puts them in another order.
static struct span_row make_row(const struct sums *sums, struct profile_span *spans, size_t count)
{
    struct span_row row = { .name = spans[0].name, .is_mark = spans[0].kind == SPAN_MARK };
    int64_t reached_ns = INT64_MIN; // a span may lie in another of its name
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && spans[i].thread != spans[i - 1].thread)
            reached_ns = INT64_MIN;
        int64_t start_ns = spans[i].start_ns > reached_ns ? spans[i].start_ns : reached_ns;
        if (spans[i].end_ns > start_ns) {
            add_time(sums, spans[i].thread, start_ns, spans[i].end_ns, &row.total);
            reached_ns = spans[i].end_ns;
        }
        row.open_count += spans[i].kind == SPAN_OPEN;
    }
    row.count = count - row.open_count;
    vector_sort_items(spans, count, sizeof *spans, compare_ended_by_length);
    row.median_ns = percentile(spans, row.count, 50);
    row.p99_ns = percentile(spans, row.count, 99);
    row.longest_ns = percentile(spans, row.count, 100);
    return row;
}

static bool make_rows(const struct profile *profile, const struct sums *sums, span_rows *rows,
                      uint32_t *row_of_name)
{
    VECTOR(struct profile_span) spans = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && i < profile->spans.count; i++) {
        if (profile->spans.items[i].kind != SPAN_PAUSE)
            ok = vector_append(&spans, profile->spans.items[i]);
    }
    vector_sort(&spans, compare_by_row);
    for (size_t first = 0, end = 0; ok && first < spans.count; first = end) {
        while (end < spans.count && row_key(&spans.items[end]) == row_key(&spans.items[first]))
            end++;
        struct span_row row = make_row(sums, &spans.items[first], end - first);
        if (!row.is_mark)
            row_of_name[row.name] = (uint32_t)rows->count;
        ok = vector_append(rows, row);
    }
    vector_fini(&spans);
    return ok;
}

bool span_rows_find(const struct profile *profile, span_rows *rows)
{
    struct sums sums = { .period_ns = profile_period_ns(profile) };
    span_stretches stretches = { 0 };
    uint32_t *row_of_name = calloc(profile->strings.strings.count, sizeof *row_of_name);
    bool ok = row_of_name && sum_samples(profile, &sums) &&
              make_rows(profile, &sums, rows, row_of_name) &&
              span_stretches_find(profile, NULL, &stretches);
    for (size_t i = 0; ok && i < stretches.count; i++) {
        const struct span_stretch *stretch = &stretches.items[i];
        struct span_row *row = &rows->items[row_of_name[profile->spans.items[stretch->inner].name]];
        add_time(&sums, stretch->thread, stretch->start_ns, stretch->end_ns, &row->self);
    }
    free(sums.samples);
    vector_fini(&stretches);
    free(row_of_name);
    return ok;
}

uint64_t profile_paused_ns(const struct profile *profile)
{
    if (profile->spans.count == 0)
        return 0;
    size_t process_count = profile->processes.count;
    uint64_t *by_process = calloc(process_count + profile->runs.count + 1, sizeof *by_process);
    if (!by_process)
        return 0;
    uint64_t *by_run = by_process + process_count;
    uint64_t sum_ns = 0;
    for (size_t i = 0; i < profile->spans.count; i++) {
        const struct profile_span *span = &profile->spans.items[i];
        uint32_t process = profile->threads.items[span->thread].process;
        uint32_t run = profile->processes.items[process].run;
        struct profile_run whole =
            run < profile->runs.count ? profile->runs.items[run] : (struct profile_run){ 0 };
        if (span->kind != SPAN_PAUSE || span->end_ns < 0 || run > profile->runs.count)
            continue;
        uint64_t start_ns = span->start_ns > 0 ? (uint64_t)span->start_ns : 0;
        uint64_t end_ns = (uint64_t)span->end_ns;
        start_ns = start_ns > whole.start_ns ? start_ns : whole.start_ns;
        end_ns = whole.end_ns > whole.start_ns && whole.end_ns < end_ns ? whole.end_ns : end_ns;
        by_process[process] += end_ns > start_ns ? end_ns - start_ns : 0;
        if (by_process[process] > by_run[run]) {
            sum_ns += by_process[process] - by_run[run];
            by_run[run] = by_process[process];
        }
    }
    free(by_process);
    return sum_ns;
}
