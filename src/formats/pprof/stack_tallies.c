// Sorts the samples by their stacks' places in the call tree, callees before callers.
#include "formats/pprof/stack_tallies.h"

#include "profile/series.h"

enum { PREFETCH_BATCH = 64 };

// Turns each stack's count of samples into the place of its first. A stack comes after its parent
// in the table, and its range is cut from the start of what is left of its parent's.
static void find_places(const struct profile *profile, uint32_t *places)
{
    const struct profile_stack *stacks = profile->stacks.items;
    for (size_t i = profile->stacks.count; i-- > 0;) {
        if (stacks[i].parent != NO_INDEX)
            places[stacks[i].parent] += places[i];
    }
    uint32_t next_root_place = 0;
    for (size_t i = 0; i < profile->stacks.count; i++) {
        uint32_t *next =
            stacks[i].parent == NO_INDEX ? &next_root_place : &places[stacks[i].parent];
        uint32_t subtree_count = places[i];
        places[i] = *next;
        *next += subtree_count;
    }
}

static void sort_samples(struct stack_tallies *tallies, uint32_t *places)
{
    const sample_list *end = tallies->series.items + tallies->series.count;
    for (const sample_list *samples = tallies->series.items; samples < end; samples++) {
        for (size_t i = 0; i < samples->count; i++)
            places[samples->items[i].stack]++;
    }
    find_places(tallies->profile, places);
    uint32_t number = 0;
    for (const sample_list *samples = tallies->series.items; samples < end; samples++) {
        for (size_t i = 0; i < samples->count; i++)
            tallies->order[places[samples->items[i].stack]++] = number++;
    }
}

void stack_tallies_init(struct stack_tallies *tallies, const struct profile *profile)
{
    *tallies = (struct stack_tallies){ .profile = profile };
    bool ok = true;
    for (uint32_t i = 0; ok && i < profile->series.count; i++) {
        sample_list samples = profile_series_view(profile, i).samples;
        tallies->count += samples.count;
        ok = vector_append(&tallies->series, samples) && tallies->count < UINT32_MAX;
    }
    uint32_t *places = calloc(profile->stacks.count + 1, sizeof *places);
    tallies->order = calloc(tallies->count + 1, sizeof *tallies->order);
    tallies->latest_of_thread = calloc(profile->threads.count + 1, sizeof(uint32_t));
    tallies->failed = !ok || !places || !tallies->order || !tallies->latest_of_thread;
    if (!tallies->failed)
        sort_samples(tallies, places);
    free(places);
}

void stack_tallies_fini(struct stack_tallies *tallies)
{
    vector_fini(&tallies->group);
    vector_fini(&tallies->series);
    free(tallies->order);
    free(tallies->latest_of_thread);
}

static const struct profile_sample *sample_at(const struct stack_tallies *tallies, size_t place,
                                              uint32_t *series)
{
    size_t number = tallies->order[place];
    for (*series = 0; number >= tallies->series.items[*series].count; ++*series)
        number -= tallies->series.items[*series].count;
    return &tallies->series.items[*series].items[number];
}

// Samples lie far apart, and their misses overlap only if many are asked for together. GCC drops
// the call of a function that does nothing else.
static inline __attribute__((always_inline)) void prefetch(const struct stack_tallies *tallies)
{
    size_t near = tallies->next;
    size_t far = near + PREFETCH_BATCH;
    uint32_t series;
    if (near % PREFETCH_BATCH || far + PREFETCH_BATCH > tallies->count)
        return;
    const struct profile_stack *stacks = tallies->profile->stacks.items;
    for (size_t i = 0; i < PREFETCH_BATCH; i++) {
        __builtin_prefetch(sample_at(tallies, far + i, &series));
        __builtin_prefetch(&stacks[sample_at(tallies, near + i, &series)->stack]);
    }
}

static bool add_to_group(struct stack_tallies *tallies, const struct profile_sample *sample,
                         uint32_t series)
{
    uint32_t *latest = &tallies->latest_of_thread[sample->thread];
    struct series_tally *entry =
        *latest < tallies->group.count ? &tallies->group.items[*latest] : NULL;
    if (entry && entry->thread == sample->thread && entry->series == series) {
        weight_add(&entry->weight, sample_weight(sample));
        return true;
    }
    *latest = (uint32_t)tallies->group.count;
    struct series_tally tally = { sample->thread, sample->stack, series, sample_weight(sample) };
    return vector_append(&tallies->group, tally);
}

static int compare_tallies(const void *first, const void *second)
{
    const struct series_tally *a = first;
    const struct series_tally *b = second;
    int order = COMPARE(a->thread, b->thread);
    return order ? order : COMPARE(a->series, b->series);
}

bool stack_tallies_next(struct stack_tallies *tallies)
{
    tallies->group.count = 0;
    for (; tallies->next < tallies->count && !tallies->failed; tallies->next++) {
        prefetch(tallies);
        uint32_t series;
        const struct profile_sample *sample = sample_at(tallies, tallies->next, &series);
        if (tallies->group.count && sample->stack != tallies->group.items[0].stack)
            break;
        tallies->failed = sample->weight && !add_to_group(tallies, sample, series);
    }
    if (tallies->series.count > 1)
        vector_sort(&tallies->group, compare_tallies);
    return tallies->group.count && !tallies->failed;
}
