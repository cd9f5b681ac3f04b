// Adds samples up by stack.
#include "analyze/tally.h"

#include "analyze/execs.h"

static uint32_t part_of(const struct profile *profile, enum split split, uint32_t thread)
{
    return split == SPLIT_BY_RUN
               ? profile->processes.items[profile->threads.items[thread].process].run
               : thread;
}

// Gives the samples' indexes in the order of their parts, by a counting sort.
static uint32_t *order_by_part(const struct profile *profile, enum split split)
{
    size_t part_count = 0;
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        if (part_of(profile, split, i) >= part_count)
            part_count = (size_t)part_of(profile, split, i) + 1;
    }
    const struct profile_sample *samples = profile->samples.items;
    uint32_t *starts = calloc(part_count + 1, sizeof *starts);
    uint32_t *order = starts ? calloc(profile->samples.count + 1, sizeof *order) : NULL;
    if (order) {
        for (size_t i = 0; i < profile->samples.count; i++)
            starts[part_of(profile, split, samples[i].thread) + 1]++;
        for (size_t part = 1; part < part_count; part++)
            starts[part] += starts[part - 1];
        for (uint32_t i = 0; i < profile->samples.count; i++)
            order[starts[part_of(profile, split, samples[i].thread)]++] = i;
    }
    free(starts);
    return order;
}

// A sample costs one access to `weights`, which nothing waits for, and one to a bitmap that is
// small enough to stay in the cache.
struct accumulator {
    size_t stack_count;
    uint64_t *weights;         // by stack
    struct wait_weight *waits; // the same; NULL until a sample is waiting
    uint64_t *touched;
    VECTOR(uint32_t) touched_words;
};

enum { WORD_BITS = 64 };

static bool accumulate(struct accumulator *sums, const struct profile_sample *sample)
{
    uint32_t word = sample->stack / WORD_BITS;
    if (!sums->touched[word])
        sums->touched_words.items[sums->touched_words.count++] = word;
    sums->touched[word] |= UINT64_C(1) << sample->stack % WORD_BITS;
    sums->weights[sample->stack] += sample->weight;
    if (!sample->waiting)
        return true;
    if (!sums->waits)
        sums->waits = calloc(sums->stack_count, sizeof *sums->waits);
    if (sums->waits)
        wait_weight_add(&sums->waits[sample->stack], sample_weight(sample));
    return sums->waits != NULL;
}

static struct weight take_weight(struct accumulator *sums, uint32_t stack)
{
    struct wait_weight *waits = sums->waits ? &sums->waits[stack] : &(struct wait_weight){ 0 };
    struct weight weight = weight_from(sums->weights[stack], *waits);
    sums->weights[stack] = 0;
    *waits = (struct wait_weight){ 0 };
    return weight;
}

static int compare_words(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static bool add_tallies(tally_list *tallies, uint32_t part, uint32_t stack, struct weight weight)
{
    const struct tally states[] = {
        { part, stack, weight.running, false, WAITING_UNTOLD },
        { part, stack, weight_untold(weight), true, WAITING_UNTOLD },
        { part, stack, weight.blocked, true, WAITING_BLOCKED },
        { part, stack, weight.ready, true, WAITING_READY },
    };
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        if (states[i].weight && !vector_append(tallies, states[i]))
            return false;
    }
    return true;
}

// Moves the sums out in the order of their stacks.
static bool take_tallies(struct accumulator *sums, uint32_t part, tally_list *tallies)
{
    vector_sort(&sums->touched_words, compare_words);
    for (size_t i = 0; i < sums->touched_words.count; i++) {
        uint32_t word = sums->touched_words.items[i];
        for (uint64_t *bits = &sums->touched[word]; *bits; *bits &= *bits - 1) {
            uint32_t stack = word * WORD_BITS + (uint32_t)__builtin_ctzll(*bits);
            if (!add_tallies(tallies, part, stack, take_weight(sums, stack)))
                return false;
        }
    }
    sums->touched_words.count = 0;
    return true;
}

bool tally_samples(const struct profile *profile, enum split split, tally_list *tallies)
{
    *tallies = (tally_list){ 0 };
    size_t word_count = profile->stacks.count / WORD_BITS + 1;
    struct accumulator sums = { .stack_count = profile->stacks.count,
                                .weights = calloc(profile->stacks.count + 1, sizeof *sums.weights),
                                .touched = calloc(word_count, sizeof *sums.touched) };
    uint32_t *order = split == SPLIT_NONE ? NULL : order_by_part(profile, split);
    bool ok = sums.weights && sums.touched && vector_reserve(&sums.touched_words, word_count) &&
              (order || split == SPLIT_NONE);
    uint32_t part = 0;
    for (size_t i = 0; ok && i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[order ? order[i] : i];
        if (order && part_of(profile, split, sample->thread) != part) {
            ok = take_tallies(&sums, part, tallies);
            part = part_of(profile, split, sample->thread);
        }
        ok = ok && accumulate(&sums, sample);
    }
    ok = ok && take_tallies(&sums, part, tallies);
    free(order);
    free(sums.weights);
    free(sums.waits);
    free(sums.touched);
    vector_fini(&sums.touched_words);
    return ok;
}

// A process and its main thread count once, however many programs they ran.
static bool count_tasks(const struct profile *profile, const bool *is_sampled,
                        struct profile_totals *totals)
{
    size_t count = profile->processes.count;
    uint32_t *first_entries = calloc(count + 1, sizeof *first_entries);
    struct {
        bool process;
        bool main_thread;
    } *counted = calloc(count + 1, sizeof *counted);
    bool ok = first_entries && counted && execs_find_first_entries(profile, first_entries);
    for (size_t i = 0; ok && i < profile->threads.count; i++) {
        if (!is_sampled[i])
            continue;
        const struct profile_thread *thread = &profile->threads.items[i];
        uint32_t first = first_entries[thread->process];
        bool is_main = thread->tid && thread->tid == profile->processes.items[first].pid;
        totals->thread_entries++;
        totals->processes += !counted[first].process;
        totals->threads += !is_main || !counted[first].main_thread;
        counted[first].process = true;
        counted[first].main_thread |= is_main;
    }
    free(first_entries);
    free(counted);
    return ok;
}

enum stack_flaw { FLAW_NO_ROOT = 1, FLAW_GAP = 2 };

static void find_flaws(const struct profile *profile, uint8_t *flaws)
{
    for (size_t i = 0; i < profile->stacks.count; i++) {
        struct profile_stack stack = profile->stacks.items[i];
        if (stack.parent != NO_INDEX)
            flaws[i] = flaws[stack.parent];
        else if (stack.frame == PROFILE_TRUNCATED_FRAME)
            flaws[i] = FLAW_NO_ROOT;
        if (profile_frame_is_gap(profile, stack.frame))
            flaws[i] |= FLAW_GAP;
    }
}

bool profile_totals(const struct profile *profile, struct profile_totals *totals)
{
    *totals = (struct profile_totals){ 0 };
    uint8_t *flaws = calloc(profile->stacks.count + 1, sizeof *flaws);
    bool *thread_seen = calloc(profile->threads.count + 1, sizeof *thread_seen);
    bool ok = flaws && thread_seen;
    if (ok)
        find_flaws(profile, flaws);
    for (size_t i = 0; ok && i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        weight_add(&totals->weight, sample_weight(sample));
        totals->truncated += flaws[sample->stack] ? sample->weight : 0;
        totals->gaps += (flaws[sample->stack] & FLAW_GAP) ? sample->weight : 0;
        thread_seen[sample->thread] = true;
    }
    ok = ok && count_tasks(profile, thread_seen, totals);
    free(flaws);
    free(thread_seen);
    return ok;
}

struct weight profile_weight(const struct profile *profile)
{
    struct weight whole = { 0 };
    for (size_t i = 0; i < profile->samples.count; i++)
        weight_add(&whole, sample_weight(&profile->samples.items[i]));
    return whole;
}

bool profile_blocked_includes_woken(const struct profile *profile)
{
    for (size_t i = 0; profile->info.wall && i < profile->samples.count; i++) {
        if (profile->samples.items[i].wait_kind == WAITING_BLOCKED_OR_WOKEN)
            return true;
    }
    return false;
}

uint64_t profile_known_cpu_ns(const struct profile *profile, struct weight whole)
{
    enum { CHANCE_SAMPLES = 20 };
    double sampled_ns =
        ((double)whole.running - CHANCE_SAMPLES) * (double)profile_period_ns(profile);
    return sampled_ns > 2 * (double)profile->info.cpu_ns ? 0 : profile->info.cpu_ns;
}
