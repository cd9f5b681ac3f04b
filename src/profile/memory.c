// Pairs allocations with their frees.
#include "profile/memory.h"

#include "base/search.h"
#include "profile/series.h"

#define NEVER UINT64_MAX

static const struct {
    const char *name;
    const char *event;
    const char *unit;
} descriptions[MEMORY_SERIES_END] = {
    [SERIES_ALLOC_SPACE] = { "alloc_space", "alloc_space (bytes)", "bytes" },
    [SERIES_ALLOC_OBJECTS] = { "alloc_objects", "alloc_objects", "" },
    [SERIES_INUSE_SPACE] = { "inuse_space", "inuse_space (bytes)", "bytes" },
    [SERIES_PEAK_SPACE] = { "peak_space", "peak_space (bytes)", "bytes" },
};

bool profile_add_memory_series(struct profile *profile)
{
    if (!profile_add_series(profile, MEMORY_SERIES_END))
        return false;
    for (size_t i = SERIES_ALLOC_SPACE; i < MEMORY_SERIES_END; i++) {
        struct profile_series series = {
            .name = profile_intern(profile, descriptions[i].name),
            .unit = profile_intern(profile, descriptions[i].unit),
            .event = profile_intern(profile, descriptions[i].event),
            .period = 1,
        };
        if (series.name == NO_INDEX || series.unit == NO_INDEX || series.event == NO_INDEX)
            return false;
        profile->series.items[i] = series;
    }
    profile->has_frees = true;
    return true;
}

uint32_t profile_memory_series(const struct profile *profile, enum memory_series kind)
{
    for (uint32_t i = 0; i < profile->series.count; i++) {
        const char *name = profile_string(profile, profile->series.items[i].name);
        if (strcmp(name, descriptions[kind].name) == 0)
            return i;
    }
    return NO_INDEX;
}

bool series_name_is_level(const char *name)
{
    return strcmp(name, descriptions[SERIES_INUSE_SPACE].name) == 0 ||
           strcmp(name, descriptions[SERIES_PEAK_SPACE].name) == 0 ||
           strcmp(name, "inuse_objects") == 0;
}

bool profile_has_levels(const struct profile *profile)
{
    for (uint32_t i = 0; i < profile->series.count; i++) {
        struct profile view = profile_series_view(profile, i);
        if (view.samples.count && series_name_is_level(profile_series_name(&view)))
            return true;
    }
    return false;
}

bool profile_follows_blocks(const struct profile *profile)
{
    return profile->is_memory_unsettled ||
           (profile->has_frees && profile_memory_series(profile, SERIES_ALLOC_SPACE) != NO_INDEX);
}

bool profile_shows_allocations(const struct profile *profile)
{
    bool is_named = false;
    for (size_t i = SERIES_ALLOC_SPACE; i < MEMORY_SERIES_END; i++)
        is_named |= strcmp(profile_series_name(profile), descriptions[i].name) == 0;
    return is_named && profile->has_frees;
}

bool profile_unsettle_memory(struct profile *profile)
{
    uint32_t allocated = profile_memory_series(profile, SERIES_ALLOC_SPACE);
    if (!profile->has_frees || allocated == NO_INDEX)
        return true;
    const sample_list *from = profile_series_samples(profile, allocated);
    for (enum memory_series kind = SERIES_INUSE_SPACE; kind <= SERIES_PEAK_SPACE; kind++) {
        uint32_t series = profile_memory_series(profile, kind);
        if (series == NO_INDEX)
            continue;
        sample_list *to = profile_series_samples(profile, series);
        if (!vector_reserve(to, from->count))
            return false;
        to->count = from->count;
        if (from->count)
            memcpy(to->items, from->items, from->count * sizeof *from->items);
    }
    profile->is_memory_unsettled = true;
    return true;
}

static int compare_blocks(const struct profile_free *a, const struct profile_free *b)
{
    return a->thread != b->thread ? COMPARE(a->thread, b->thread)
                                  : COMPARE(a->allocated_ns, b->allocated_ns);
}

static int compare_frees(const void *first, const void *second)
{
    const struct profile_free *a = first;
    const struct profile_free *b = second;
    return compare_blocks(a, b) ? compare_blocks(a, b) : COMPARE(a->time_ns, b->time_ns);
}

static int compare_changes(const void *first, const void *second)
{
    const struct memory_change *a = first;
    const struct memory_change *b = second;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->bytes, b->bytes);
}

// The frees of one block, earliest first, as they are gone through.
struct block_history {
    const struct profile_free *next;
    const struct profile_free *end;
    struct profile_free block;
    uint64_t live_bytes;
};

static struct block_history history_of(const free_list *sorted, const struct profile_sample *sample)
{
    struct block_history history = {
        .block = { .thread = sample->thread, .allocated_ns = sample->time_ns },
        .live_bytes = sample->weight,
    };
    if (sorted->count == 0)
        return history;
    size_t next =
        COUNT_LEADING(i, sorted->count, compare_blocks(&sorted->items[i], &history.block) < 0);
    history.next = &sorted->items[next];
    history.end = &sorted->items[sorted->count];
    return history;
}

// A mapping may be freed in parts. False once there are no more by `until_ns`.
static bool take_free(struct block_history *history, uint64_t until_ns, struct profile_free *part)
{
    if (history->next == history->end || !history->live_bytes ||
        compare_blocks(history->next, &history->block) != 0 || history->next->time_ns > until_ns)
        return false;
    *part = *history->next++;
    if (part->bytes > history->live_bytes)
        part->bytes = history->live_bytes;
    history->live_bytes -= part->bytes;
    return true;
}

static uint32_t process_of(const struct profile *profile, const struct profile_sample *sample)
{
    return profile->threads.items[sample->thread].process;
}

// A process that a filter has cut short ends with the profile, and has not exited.
static uint64_t exit_time(const struct profile *profile, const struct profile_sample *sample)
{
    uint64_t end_ns = profile->processes.items[process_of(profile, sample)].end_ns;
    if (!end_ns || end_ns == profile->info.duration_ns)
        return NEVER;
    return end_ns > sample->time_ns ? end_ns : sample->time_ns + 1;
}

static bool list_changes(const struct profile *profile, const free_list *sorted,
                         const sample_list *allocations, memory_changes *changes)
{
    bool listed = true;
    for (size_t i = 0; listed && i < allocations->count; i++) {
        const struct profile_sample *sample = &allocations->items[i];
        uint32_t process = process_of(profile, sample);
        uint64_t exit_ns = exit_time(profile, sample);
        struct block_history history = history_of(sorted, sample);
        listed = vector_append(
            changes, (struct memory_change){ sample->time_ns, (int64_t)sample->weight, process });
        for (struct profile_free part; listed && take_free(&history, exit_ns, &part);)
            listed = vector_append(
                changes, (struct memory_change){ part.time_ns, -(int64_t)part.bytes, process });
        if (listed && history.live_bytes && exit_ns != NEVER)
            listed = vector_append(
                changes, (struct memory_change){ exit_ns, -(int64_t)history.live_bytes, process });
    }
    vector_sort(changes, compare_changes);
    return listed;
}

bool profile_list_memory_changes(const struct profile *profile, const sample_list *allocations,
                                 memory_changes *changes)
{
    free_list sorted = { 0 };
    bool listed = true;
    for (size_t i = 0; listed && i < profile->frees.count; i++)
        listed = vector_append(&sorted, profile->frees.items[i]);
    vector_sort(&sorted, compare_frees);
    listed = listed && list_changes(profile, &sorted, allocations, changes);
    vector_fini(&sorted);
    return listed;
}

bool profile_list_resident_changes(const struct profile *profile, memory_changes *changes)
{
    // No sum of these can overflow, whatever a file says.
    const uint64_t most_bytes = MAX_TOTAL_WEIGHT / (profile->resident.count + 1);
    int64_t *held = calloc(profile->processes.count + 1, sizeof *held);
    bool listed = held != NULL;
    for (size_t i = 0; listed && i < profile->resident.count; i++) {
        const struct profile_resident *entry = &profile->resident.items[i];
        uint64_t end_ns = profile->processes.items[entry->process].end_ns;
        // An end of 1 is one before a filter's window.
        if (entry->bytes > most_bytes || end_ns == 1 || (end_ns && entry->time_ns >= end_ns))
            continue;
        int64_t change = (int64_t)entry->bytes - held[entry->process];
        held[entry->process] += change;
        listed = vector_append(changes,
                               (struct memory_change){ entry->time_ns, change, entry->process });
    }
    for (uint32_t i = 0; listed && i < profile->processes.count; i++) {
        uint64_t end_ns = profile->processes.items[i].end_ns;
        if (held[i] && end_ns)
            listed = vector_append(changes, (struct memory_change){ end_ns, -held[i], i });
    }
    free(held);
    vector_sort(changes, compare_changes);
    return listed;
}

struct run_total {
    int64_t bytes;
    int64_t peak_bytes;
    uint64_t moment_ns; // at which blocks must be live to be kept
};

static bool find_peaks(const struct profile *profile, const sample_list *allocations,
                       struct run_total *runs)
{
    memory_changes changes = { 0 };
    bool listed = list_changes(profile, &profile->frees, allocations, &changes);
    for (size_t i = 0; i < changes.count; i++) {
        const struct memory_change *change = &changes.items[i];
        struct run_total *run = &runs[profile->processes.items[change->process].run];
        run->bytes += change->bytes;
        if (run->bytes > run->peak_bytes) {
            run->peak_bytes = run->bytes;
            run->moment_ns = change->time_ns;
        }
    }
    vector_fini(&changes);
    return listed;
}

// Without `runs`, the moment is the end.
static void keep_live(struct profile *profile, sample_list *samples, const struct run_total *runs,
                      bool counts_exits)
{
    size_t kept = 0;
    for (size_t i = 0; i < samples->count; i++) {
        struct profile_sample sample = samples->items[i];
        uint32_t run = profile->processes.items[process_of(profile, &sample)].run;
        uint64_t moment_ns = runs ? runs[run].moment_ns : NEVER - 1;
        if (sample.time_ns > moment_ns ||
            (counts_exits && exit_time(profile, &sample) <= moment_ns))
            continue;
        struct block_history history = history_of(&profile->frees, &sample);
        for (struct profile_free part; take_free(&history, moment_ns, &part);)
            continue;
        sample.weight = history.live_bytes;
        if (sample.weight)
            samples->items[kept++] = sample;
    }
    samples->count = kept;
}

static bool keep_peaks(struct profile *profile, sample_list *samples)
{
    struct run_total *runs = calloc(profile->runs.count + 1, sizeof *runs);
    bool found = runs && find_peaks(profile, samples, runs);
    if (found)
        keep_live(profile, samples, runs, true);
    free(runs);
    return found;
}

bool profile_settle_memory(struct profile *profile, bool ends_early)
{
    if (!profile->is_memory_unsettled)
        return true;
    profile->is_memory_unsettled = false;
    uint32_t inuse = profile_memory_series(profile, SERIES_INUSE_SPACE);
    uint32_t peak = profile_memory_series(profile, SERIES_PEAK_SPACE);
    if (inuse != NO_INDEX || peak != NO_INDEX)
        vector_sort(&profile->frees, compare_frees);
    if (inuse != NO_INDEX)
        keep_live(profile, profile_series_samples(profile, inuse), NULL, ends_early);
    bool settled = peak == NO_INDEX || keep_peaks(profile, profile_series_samples(profile, peak));
    if (!profile->has_frees) // only some of the files that were merged had them
        profile->frees.count = 0;
    return settled;
}
