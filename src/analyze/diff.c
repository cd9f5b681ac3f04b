// Matches two profiles' functions by name, and tells their changes from noise.
#include "analyze/diff.h"

#include <math.h>

#include "analyze/diff_callers.h"
#include "analyze/flat.h"
#include "analyze/labels.h"
#include "analyze/merge.h"
#include "analyze/run_lengths.h"
#include "analyze/script_pairs.h"
#include "analyze/spans.h"
#include "analyze/statistics.h"
#include "profile/memory.h"
#include "profile/series.h"

// The chance that noise alone puts a change outside its interval: for the whole, for all the self
// amounts together, and for all the totals together.
#define RISK 0.05

// In squared periods. Even a count that nothing disturbs depends on where the first tick falls.
#define ROUNDING_VARIANCE 0.25

// Recordings whose lengths are within this share of each other count as equally long.
#define LENGTH_TOLERANCE 0.05

// Of one amount over the runs, in periods.
struct sums {
    double plain;
    double squared;
    double by_length; // each times its run's relative length
};

struct paired_sums {
    struct sums sides[DIFF_SIDES];
};

struct name_sums {
    struct paired_sums self;
    struct paired_sums total;
    const char *module;
    const char *script_name;
    const char *file;
};

struct comparer {
    struct diff *diff;
    uint32_t *name_of_function[DIFF_SIDES];
    struct script_labels scripts[DIFF_SIDES];
    double periods[DIFF_SIDES]; // per second of a mean run, if amounts are
    double
        *lengths[DIFF_SIDES]; // of each run, over their mean; all 1 unless amounts are per second
    double squared_lengths[DIFF_SIDES]; // their sum
    double grains[DIFF_SIDES];          // the amount that one independent observation stands for
    struct paired_sums whole;
    struct name_sums *by_name;
};

static bool same_build(const struct profile *a, const struct profile_module *in_a,
                       const struct profile *b, const struct profile_module *in_b)
{
    if (in_a->build_id.size || in_b->build_id.size)
        return build_id_equal(&in_a->build_id, &in_b->build_id);
    return in_a->kind != MODULE_GENERATED && in_a->file_size == in_b->file_size &&
           in_a->modified_ns == in_b->modified_ns &&
           strcmp(profile_string(a, in_a->name), profile_string(b, in_b->name)) == 0;
}

// For each module, whether the other profile has that very build.
static bool *find_shared_builds(const struct profile *profile, const struct profile *other,
                                struct arena *arena)
{
    bool *shared = arena_alloc(arena, profile->modules.count, sizeof *shared);
    for (size_t i = 0; shared && i < profile->modules.count; i++) {
        for (size_t k = 0; !shared[i] && k < other->modules.count; k++)
            shared[i] =
                same_build(profile, &profile->modules.items[i], other, &other->modules.items[k]);
    }
    return shared;
}

// An address means something else in another build, so there a module's nameless code is one row.
static bool name_functions(struct comparer *comparer, size_t side)
{
    struct diff *diff = comparer->diff;
    const struct profile *profile = diff->sides[side].profile;
    const bool *shared = find_shared_builds(profile, diff->sides[!side].profile, &diff->arena);
    uint32_t *names = arena_alloc(&diff->arena, profile->functions.count, sizeof *names);
    struct buffer label = { 0 };
    bool ok = shared && names;
    for (uint32_t i = 0; ok && i < profile->functions.count; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        label.size = 0;
        if (function->nameless && !shared[function->module])
            buffer_printf(&label, "%s [unnamed code]", function_module_name(profile, i));
        else
            label_add_function(&label, profile, &comparer->scripts[side], i, false);
        names[i] = string_pool_add(&diff->names, buffer_string(&label));
        ok = names[i] != NO_INDEX && !label.failed;
    }
    buffer_fini(&label);
    comparer->name_of_function[side] = names;
    return ok;
}

static void add_run(struct sums *sums, uint64_t weight, double length)
{
    sums->plain += (double)weight;
    sums->squared += (double)weight * (double)weight;
    sums->by_length += (double)weight * length;
}

// A running sample that stands for skipped ticks is still only one look at the stack. This is the
// mean weight of the sample that a period falls in. A wait is measured, so its periods all count.
static double typical_weight(const struct profile *profile)
{
    double plain = 0;
    double squared = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        double weight = (double)sample->weight;
        plain += weight;
        squared += sample->waiting ? weight : weight * weight;
    }
    return plain > 0 ? squared / plain : 1;
}

// A side of unknown length fails later.
static bool is_per_second(const struct comparer *comparer, size_t side)
{
    return comparer->diff->per_second && comparer->diff->sides[side].mean_seconds > 0;
}

// A run without samples counts as zero, unless --from or --to has left nothing of it.
static bool run_counts(const struct profile *profile, size_t index, uint64_t weight)
{
    const struct profile_run *run =
        index < profile->runs.count ? &profile->runs.items[index] : NULL;
    return weight || !run || !run->end_ns || run->end_ns > run->start_ns + 1;
}

// Counts a side's runs, and finds their lengths.
static bool measure_runs(struct comparer *comparer, size_t side, const uint64_t *weights,
                         size_t count)
{
    struct diff_side *counted = &comparer->diff->sides[side];
    double *lengths = arena_alloc(&comparer->diff->arena, count, sizeof *lengths);
    if (!lengths || !run_lengths_find(counted->profile, count, lengths))
        return false;
    double seconds = 0;
    bool is_known = true;
    for (size_t i = 0; i < count; i++) {
        if (!run_counts(counted->profile, i, weights[i]))
            continue;
        counted->runs++;
        seconds += lengths[i];
        is_known = is_known && (lengths[i] > 0 || weights[i] == 0);
    }
    counted->runs += counted->runs == 0;
    counted->mean_seconds = is_known ? seconds / (double)counted->runs : 0;

    for (size_t i = 0; i < count; i++) {
        if (!run_counts(counted->profile, i, weights[i]))
            lengths[i] = 0;
        else
            lengths[i] = is_per_second(comparer, side) ? lengths[i] / counted->mean_seconds : 1;
        comparer->squared_lengths[side] += lengths[i] * lengths[i];
    }
    comparer->lengths[side] = lengths;
    return true;
}

// A run is then as long as its number of spans.
static bool measure_runs_in_spans(struct comparer *comparer, size_t side, size_t count)
{
    struct diff_side *counted = &comparer->diff->sides[side];
    double *lengths = comparer->lengths[side];
    memset(lengths, 0, count * sizeof *lengths);
    if (!spans_count_outermost(counted->profile, count, lengths))
        return false;
    counted->runs = 0;
    for (size_t i = 0; i < count; i++) {
        counted->span_count += lengths[i];
        counted->runs += lengths[i] > 0;
    }
    counted->runs += counted->runs == 0;
    comparer->squared_lengths[side] = 0;
    for (size_t i = 0; counted->span_count > 0 && i < count; i++) {
        lengths[i] *= (double)counted->runs / counted->span_count;
        comparer->squared_lengths[side] += lengths[i] * lengths[i];
    }
    return true;
}

static bool count_whole(struct comparer *comparer, size_t side, const flat_rows *rows)
{
    struct diff_side *counted = &comparer->diff->sides[side];
    const struct profile *profile = counted->profile;
    size_t count = profile->runs.count ? profile->runs.count : 1;
    for (size_t i = 0; i < rows->count; i++)
        count = rows->items[i].part >= count ? rows->items[i].part + 1 : count;
    uint64_t *weights = calloc(count, sizeof *weights);
    if (!weights)
        return false;
    for (size_t i = 0; i < rows->count; i++)
        weights[rows->items[i].part] += weight_sum(rows->items[i].self);
    bool ok = measure_runs(comparer, side, weights, count) &&
              (!comparer->diff->per_span || measure_runs_in_spans(comparer, side, count));
    for (size_t i = 0; ok && i < count; i++)
        add_run(&comparer->whole.sides[side], weights[i], comparer->lengths[side][i]);
    free(weights);
    if (!ok)
        return false;

    double period = profile->info.period ? (double)profile->info.period : 1;
    if (is_per_second(comparer, side))
        period /= counted->mean_seconds;
    if (counted->span_count > 0)
        period *= (double)counted->runs / counted->span_count;
    counted->unit_per_weight = period / (double)counted->runs;
    comparer->periods[side] = period;
    comparer->grains[side] = period * (profile->info.timed ? typical_weight(profile) : 1);
    // With a period of 1, weights are amounts such as bytes, and only a record is an observation.
    // Counts of sampled blocks differ too widely for their mean to serve.
    bool counts_blocks = profile_shows_allocations(profile) && !profile_weights_are_bytes(profile);
    if (profile->info.period == 1 && profile->samples.count && !counts_blocks)
        comparer->grains[side] =
            period * comparer->whole.sides[side].plain / (double)profile->samples.count;
    return true;
}

static bool count_side(struct comparer *comparer, size_t side)
{
    const struct profile *profile = comparer->diff->sides[side].profile;
    uint32_t *keys = calloc(profile->locations.count, sizeof *keys);
    if (!keys)
        return false;
    for (size_t i = 0; i < profile->locations.count; i++)
        keys[i] = comparer->name_of_function[side][profile->locations.items[i].function];
    struct flat_options options = { SPLIT_BY_RUN, keys, comparer->diff->names.strings.count };
    flat_rows rows;
    bool ok = flat_profile(profile, &options, &rows) && count_whole(comparer, side, &rows);
    for (size_t i = 0; ok && i < rows.count; i++) {
        struct name_sums *amounts = &comparer->by_name[rows.items[i].key];
        double length = comparer->lengths[side][rows.items[i].part];
        add_run(&amounts->self.sides[side], weight_sum(rows.items[i].self), length);
        add_run(&amounts->total.sides[side], weight_sum(rows.items[i].total), length);
    }
    vector_fini(&rows);
    free(keys);
    return ok;
}

// Of the difference of the means, if nothing changed and counts are Poisson. Both sides' samples
// estimate the amount, or a side with a low rate and a count of 0 would seem exact.
static double sampling_variance(const struct comparer *comparer, const struct paired_sums *amounts)
{
    double observations = 0;
    double exposure = 0;
    double share = 1;
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        double count = amounts->sides[side].plain;
        observations += count * comparer->periods[side] / comparer->grains[side];
        exposure += (double)comparer->diff->sides[side].runs / comparer->grains[side];
        share = fmin(share, count / fmax(comparer->whole.sides[side].plain, 1));
    }
    // A timer fixes how many samples a run has, and leaves to chance only which function gets each.
    // Single runs keep the wider bound, having nothing else to go by.
    double unfixed = diff_knows_run_noise(comparer->diff) ? 1 - share : 1;
    double variance = 0;
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        double grain = comparer->grains[side];
        variance += (observations / exposure * unfixed + ROUNDING_VARIANCE * grain) * grain /
                    (double)comparer->diff->sides[side].runs;
    }
    return variance;
}

// Welch's interval. A single run is taken to vary as much as the other side's runs do.
static double run_margin(const struct comparer *comparer, const struct paired_sums *amounts,
                         double risk)
{
    double runs[DIFF_SIDES];
    double spreads[DIFF_SIDES]; // the variance of one run
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        struct sums sums = amounts->sides[side];
        runs[side] = (double)comparer->diff->sides[side].runs;
        // Each run deviates from the mean amount times its length, as in any ratio estimate.
        double mean = sums.plain / runs[side];
        double deviations = sums.squared - 2 * mean * sums.by_length +
                            mean * mean * comparer->squared_lengths[side];
        spreads[side] = fmax(deviations, 0) / fmax(runs[side] - 1, 1) * comparer->periods[side] *
                        comparer->periods[side];
    }
    double variance = 0;
    double uncertainty = 0;
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        double part = spreads[runs[side] > 1 ? side : !side] / runs[side];
        variance += part;
        uncertainty += part * part / fmax(runs[side] - 1, 1);
    }
    if (variance == 0)
        return 0;
    double freedom =
        fmin(runs[0], runs[1]) > 1 ? variance * variance / uncertainty : fmax(runs[0], runs[1]) - 1;
    return student_critical_value(risk, freedom) * sqrt(variance);
}

static struct change means_of(const struct diff *diff, const struct paired_sums *amounts)
{
    return (struct change){
        .before = amounts->sides[DIFF_BEFORE].plain * diff->sides[DIFF_BEFORE].unit_per_weight,
        .after = amounts->sides[DIFF_AFTER].plain * diff->sides[DIFF_AFTER].unit_per_weight,
    };
}

// Each of many amounts gets a part of the risk by its size, so that thousands of small functions
// neither raise false alarms nor drown a large one. `size_of_all` is their sum over both sides.
static struct change judge(const struct comparer *comparer, const struct paired_sums *amounts,
                           double size_of_all)
{
    struct change change = means_of(comparer->diff, amounts);
    if (change.before + change.after == 0)
        return change;
    double risk = RISK * (change.before + change.after) / size_of_all;
    bool has_runs = diff_knows_run_noise(comparer->diff);
    // The runs' variation includes the sampling error, and is better than a guess at it.
    if (!has_runs || diff_knows_sampling_error(comparer->diff))
        change.margin = normal_critical_value(risk) * sqrt(sampling_variance(comparer, amounts));
    if (has_runs)
        change.margin = fmax(change.margin, run_margin(comparer, amounts, risk));
    change.significant = fabs(change_size(change)) > change.margin;
    return change;
}

// The later profile's modules and files are the ones shown.
static void find_modules(struct comparer *comparer)
{
    for (size_t side = DIFF_SIDES; side-- > 0;) {
        const struct profile *profile = comparer->diff->sides[side].profile;
        for (uint32_t i = 0; i < profile->functions.count; i++) {
            struct name_sums *amounts = &comparer->by_name[comparer->name_of_function[side][i]];
            const char *module = function_module_name(profile, i);
            if (!amounts->file && script_label(&comparer->scripts[side], i)) {
                amounts->script_name = profile_function_name(profile, i, false);
                amounts->file = profile_string(profile, profile->functions.items[i].file);
            }
            if (!amounts->module)
                amounts->module = module;
            else if (side == DIFF_AFTER && strcmp(amounts->module, module) != 0)
                amounts->module = "";
        }
    }
}

static bool make_rows(struct comparer *comparer)
{
    struct diff *diff = comparer->diff;
    struct change whole = means_of(diff, &comparer->whole);
    double all_self = whole.before + whole.after;
    diff->whole = judge(comparer, &comparer->whole, all_self);
    double all_totals = 0;
    for (size_t i = 0; i < diff->names.strings.count; i++) {
        struct change total = means_of(diff, &comparer->by_name[i].total);
        all_totals += total.before + total.after;
    }
    find_modules(comparer);
    for (size_t i = 0; i < diff->names.strings.count; i++) {
        const struct name_sums *amounts = &comparer->by_name[i];
        struct diff_row row = { diff->names.strings.items[i],
                                amounts->module,
                                amounts->script_name,
                                amounts->file,
                                judge(comparer, &amounts->self, all_self),
                                judge(comparer, &amounts->total, all_totals),
                                false };
        if (row.total.before + row.total.after > 0 && !vector_append(&diff->rows, row))
            return false;
    }
    return true;
}

// Puts real changes first, by size, and leaves noise unordered.
static int compare_real(struct change a, struct change b)
{
    return COMPARE(b.significant * fabs(change_size(b)), a.significant * fabs(change_size(a)));
}

static bool shows_cause(const struct diff_row *row)
{
    return row->self.significant || (row->total.significant && !row->passes_on);
}

static int compare_rest(const struct diff_row *a, const struct diff_row *b)
{
    int order = COMPARE(fabs(change_size(b->self)), fabs(change_size(a->self)));
    order = order ? order : COMPARE(b->self.after, a->self.after);
    return order ? order : strcmp(a->name, b->name);
}

static int compare_by_total(const void *left, const void *right)
{
    const struct diff_row *a = left;
    const struct diff_row *b = right;
    int order = compare_real(a->total, b->total);
    order = order ? order : compare_real(a->self, b->self);
    order = order ? order : COMPARE(shows_cause(b), shows_cause(a));
    return order ? order : compare_rest(a, b);
}

// Among real changes of totals, the likeliest cause is the function whose own time moved most.
static int compare_by_self(const void *left, const void *right)
{
    const struct diff_row *a = left;
    const struct diff_row *b = right;
    int order = compare_real(a->self, b->self);
    order = order ? order : COMPARE(shows_cause(b), shows_cause(a));
    order = order ? order : COMPARE(b->total.significant, a->total.significant);
    order = order ? order : COMPARE(fabs(change_size(b->self)), fabs(change_size(a->self)));
    return order ? order : compare_by_total(left, right);
}

// Finds each function's row, in the rows' present order.
static bool link_functions(struct comparer *comparer)
{
    struct diff *diff = comparer->diff;
    uint32_t *row_of_name = arena_alloc(&diff->arena, diff->names.strings.count, sizeof(uint32_t));
    if (!row_of_name)
        return false;
    memset(row_of_name, 0xff, diff->names.strings.count * sizeof(uint32_t));
    for (uint32_t i = 0; i < diff->rows.count; i++)
        row_of_name[string_pool_find(&diff->names, diff->rows.items[i].name)] = i;
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        size_t count = diff->sides[side].profile->functions.count;
        uint32_t *rows = arena_alloc(&diff->arena, count, sizeof *rows);
        if (!rows)
            return false;
        for (size_t i = 0; i < count; i++)
            rows[i] = row_of_name[comparer->name_of_function[side][i]];
        diff->sides[side].row_of_function = rows;
    }
    return true;
}

static bool make_table(struct comparer *comparer, bool by_total)
{
    struct diff *diff = comparer->diff;
    if (!script_labels_pair(diff->sides[DIFF_BEFORE].profile, diff->sides[DIFF_AFTER].profile,
                            &comparer->scripts[DIFF_BEFORE], &comparer->scripts[DIFF_AFTER]) ||
        !name_functions(comparer, DIFF_BEFORE) || !name_functions(comparer, DIFF_AFTER))
        return false;
    comparer->by_name =
        arena_alloc(&diff->arena, diff->names.strings.count, sizeof *comparer->by_name);
    if (!comparer->by_name || !count_side(comparer, DIFF_BEFORE) ||
        !count_side(comparer, DIFF_AFTER) || !make_rows(comparer) || !link_functions(comparer) ||
        !diff_find_passing_callers(diff))
        return false;
    vector_sort(&diff->rows, by_total ? compare_by_total : compare_by_self);
    return link_functions(comparer);
}

hst_status diff_compute(struct diff *diff, bool by_total, hst_error *err)
{
    const struct diff_side *sides = diff->sides;
    hst_status status = profiles_check_comparable(sides[0].profile, sides[0].name, sides[1].profile,
                                                  sides[1].name, err);
    if (status != HST_OK)
        return status;
    struct comparer comparer = { .diff = diff };
    bool ok = make_table(&comparer, by_total);
    for (size_t side = 0; side < DIFF_SIDES; side++)
        script_labels_fini(&comparer.scripts[side]);
    for (size_t side = 0; ok && diff->per_span && side < DIFF_SIDES; side++) {
        if (sides[side].span_count == 0)
            return hst_fail(err, HST_INVALID,
                            "%s: no such span began and ended in it, so --per span cannot apply",
                            sides[side].name);
    }
    for (size_t side = 0; ok && diff->per_second && side < DIFF_SIDES; side++) {
        if (sides[side].mean_seconds == 0)
            return hst_fail(err, HST_INVALID,
                            "%s: it does not say how long it was recorded for, so --per second "
                            "cannot apply",
                            sides[side].name);
    }
    return ok ? HST_OK : hst_fail_memory(err);
}

void diff_fini(struct diff *diff)
{
    vector_fini(&diff->rows);
    string_pool_fini(&diff->names);
    arena_fini(&diff->arena);
}

bool diff_knows_run_noise(const struct diff *diff)
{
    return diff->sides[DIFF_BEFORE].runs > 1 || diff->sides[DIFF_AFTER].runs > 1;
}

bool diff_knows_sampling_error(const struct diff *diff)
{
    return !profile_holds_only_sums(diff->sides[DIFF_BEFORE].profile) &&
           !profile_holds_only_sums(diff->sides[DIFF_AFTER].profile);
}

bool diff_lengths_differ(const struct diff *diff)
{
    const struct diff_side *before = &diff->sides[DIFF_BEFORE];
    const struct diff_side *after = &diff->sides[DIFF_AFTER];
    double shorter = fmin(before->mean_seconds, after->mean_seconds);
    return shorter > 0 &&
           fabs(after->mean_seconds - before->mean_seconds) > LENGTH_TOLERANCE * shorter &&
           (profile_was_outlived(before->profile) || profile_was_outlived(after->profile));
}

const char *diff_unit(const struct diff *diff)
{
    const struct profile *profile = diff->sides[DIFF_BEFORE].profile;
    if (profile->info.event)
        return profile_string(profile, profile->info.event);
    return profile->info.period ? NULL : "samples";
}

// Time that only moves between functions, by renaming or inlining, must pass. So must a machine
// that drifts a little past the limit, which shows in the whole and in no one function. But the
// whole has every function's noise, so one function's real growth may vouch for it.
bool diff_is_regression(const struct diff *diff, double percent)
{
    double allowed = diff->whole.before * percent / 100;
    if (change_size(diff->whole) <= allowed)
        return false;
    double net_real_change = 0;
    for (size_t i = 0; i < diff->rows.count; i++) {
        if (diff->rows.items[i].self.significant)
            net_real_change += change_size(diff->rows.items[i].self);
    }
    return change_size(diff->whole) - diff->whole.margin > allowed || net_real_change > allowed;
}

bool diff_cannot_judge(const struct diff *diff, double percent)
{
    return !diff_knows_run_noise(diff) && !diff_knows_sampling_error(diff) &&
           change_size(diff->whole) > diff->whole.before * percent / 100 &&
           !diff_is_regression(diff, percent);
}
