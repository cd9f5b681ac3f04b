// The first threads of the view are the profile's own, and have the samples that are in no span.
#include "formats/pprof/span_labels.h"

#include "analyze/spans.h"
#include "profile/series.h"

struct splitter {
    struct span_labels *labels;
    span_stretches stretches;
    struct map pair_numbers; // by the two names
    struct map threads;      // by the profile's thread and that number
};

static bool add_thread(struct span_labels *labels, struct profile_thread thread,
                       struct span_label label)
{
    return vector_append(&labels->view.threads, thread) && vector_append(&labels->threads, label);
}

static uint32_t find_thread(struct splitter *splitter, const struct span_stretch *stretch)
{
    struct span_labels *labels = splitter->labels;
    const struct profile_span *spans = labels->view.spans.items;
    struct span_label label = { spans[stretch->inner].name, spans[stretch->outer].name };
    uint64_t pair = (uint64_t)label.inner << 32 | label.outer;
    if (map_get(&splitter->pair_numbers, pair) == NO_INDEX &&
        !map_put(&splitter->pair_numbers, pair, (uint32_t)splitter->pair_numbers.count))
        return NO_INDEX;
    uint64_t key = (uint64_t)stretch->thread << 32 | map_get(&splitter->pair_numbers, pair);
    uint32_t thread = map_get(&splitter->threads, key);
    if (thread != NO_INDEX)
        return thread;
    thread = (uint32_t)labels->threads.count;
    bool ok = add_thread(labels, labels->view.threads.items[stretch->thread], label) &&
              map_put(&splitter->threads, key, thread);
    return ok ? thread : NO_INDEX;
}

static bool split_samples(struct splitter *splitter, const struct profile *from, sample_list *to)
{
    for (size_t i = 0; i < from->samples.count; i++) {
        for (struct profile_sample rest = from->samples.items[i], part; rest.weight;) {
            const struct span_stretch *stretch =
                span_stretches_cut(&splitter->stretches, profile_period_ns(from), &rest, &part);
            uint32_t thread = stretch ? find_thread(splitter, stretch) : part.thread;
            part.thread = thread;
            if (thread == NO_INDEX || !vector_append(to, part))
                return false;
        }
    }
    return true;
}

bool span_labels_init(struct span_labels *labels, const struct profile *profile)
{
    *labels = (struct span_labels){ *profile };
    if (profile->spans.count == 0)
        return true;
    struct profile *view = &labels->view;
    memset(&view->threads, 0, sizeof view->threads);
    memset(&view->series, 0, sizeof view->series);
    view->samples = (sample_list){ 0 };

    struct splitter splitter = { labels };
    bool ok = span_stretches_find(profile, NULL, &splitter.stretches);
    for (size_t i = 0; ok && i < profile->threads.count; i++)
        ok = add_thread(labels, profile->threads.items[i], (struct span_label){ 0 });
    for (uint32_t i = 0; ok && i < profile->series.count; i++) {
        struct profile_series series = profile->series.items[i];
        struct profile from = profile_series_view(profile, i);
        series.samples = (sample_list){ 0 };
        ok = vector_append(&view->series, series) &&
             split_samples(&splitter, &from, profile_series_samples(view, i));
    }
    vector_fini(&splitter.stretches);
    map_fini(&splitter.pair_numbers);
    map_fini(&splitter.threads);
    return ok;
}

void span_labels_fini(struct span_labels *labels)
{
    struct profile *view = &labels->view;
    if (view->spans.count == 0)
        return;
    for (size_t i = 0; i < view->series.count; i++)
        vector_fini(&view->series.items[i].samples);
    vector_fini(&view->series);
    vector_fini(&view->samples);
    vector_fini(&view->threads);
    vector_fini(&labels->threads);
}
