// Copies out of a profile what `top` shows.
#include "cli/top/snapshot.h"

#include "analyze/flat.h"
#include "analyze/labels.h"

struct copier {
    const struct profile *profile;
    struct top_snapshot *snapshot;
    struct buffer label;
    bool failed;
};

static const char *keep(struct copier *copier, const char *text)
{
    uint32_t index = string_pool_add(&copier->snapshot->strings, text);
    copier->failed |= index == NO_INDEX;
    return index == NO_INDEX ? "" : copier->snapshot->strings.strings.items[index];
}

static const char *keep_label(struct copier *copier)
{
    const char *text = keep(copier, buffer_string(&copier->label));
    copier->failed |= copier->label.failed;
    copier->label.size = 0;
    return text;
}

static void copy_functions(struct copier *copier)
{
    struct top_snapshot *snapshot = copier->snapshot;
    flat_rows rows = { 0 };
    copier->failed |= !flat_profile(copier->profile, NULL, &rows);
    struct script_labels scripts;
    copier->failed |= !script_labels_init(&scripts, copier->profile, LABEL_EVERY_SCRIPT);
    for (uint32_t i = 0; i < rows.count && !copier->failed; i++) {
        const struct flat_row *flat = &rows.items[i];
        struct top_row row = { .key = flat->key, .self = flat->self, .total = flat->total };
        label_add_function(&copier->label, copier->profile, &scripts, row.key, false);
        row.name = keep_label(copier);
        row.detail = keep(copier, function_module_name(copier->profile, row.key));
        copier->failed |= !vector_append(&snapshot->functions, row) ||
                          !map_put(&snapshot->function_rows, row.key, i);
    }
    script_labels_fini(&scripts);
    vector_fini(&rows);
}

static void copy_threads(struct copier *copier)
{
    const struct profile *profile = copier->profile;
    top_rows *threads = &copier->snapshot->threads;
    tally_list tallies = { 0 };
    copier->failed |= !tally_samples(profile, SPLIT_BY_THREAD, &tallies);
    for (size_t i = 0; i < tallies.count && !copier->failed;) {
        struct top_row row = { .key = tallies.items[i].part };
        for (; i < tallies.count && tallies.items[i].part == row.key; i++)
            weight_add(&row.self, tally_weight(&tallies.items[i]));
        row.total = row.self;
        label_add_thread(&copier->label, profile, row.key);
        row.name = keep_label(copier);
        label_add_process(&copier->label, profile, profile->threads.items[row.key].process);
        row.detail = keep_label(copier);
        copier->failed |= !vector_append(threads, row);
    }
    vector_fini(&tallies);
}

struct top_snapshot *top_snapshot_new(const struct profile *profile, uint64_t span_ns)
{
    struct top_snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return NULL;
    struct copier copier = { .profile = profile, .snapshot = snapshot };
    snapshot->command = keep(&copier, profile_string(profile, profile->info.command));
    snapshot->source = keep(&copier, profile_string(profile, profile->info.source));
    snapshot->event = keep(&copier, profile_string(profile, profile->info.event));
    snapshot->rate_hz = profile->info.rate_hz;
    snapshot->period_ns = profile_period_ns(profile);
    snapshot->wall = profile->info.wall;
    snapshot->lost = profile->info.lost;
    snapshot->span_ns = span_ns;
    copy_functions(&copier);
    copy_threads(&copier);
    buffer_fini(&copier.label);
    if (!copier.failed && profile_totals(profile, &snapshot->totals) &&
        call_tree_build(profile, NULL, &snapshot->tree))
        return snapshot;
    top_snapshot_free(snapshot);
    return NULL;
}

void top_snapshot_free(struct top_snapshot *snapshot)
{
    if (!snapshot)
        return;
    vector_fini(&snapshot->functions);
    vector_fini(&snapshot->threads);
    map_fini(&snapshot->function_rows);
    call_tree_fini(&snapshot->tree);
    string_pool_fini(&snapshot->strings);
    free(snapshot);
}

const struct top_row *top_snapshot_function(const struct top_snapshot *snapshot, uint32_t key)
{
    uint32_t index = map_get(&snapshot->function_rows, key);
    return index == NO_INDEX ? NULL : &snapshot->functions.items[index];
}
