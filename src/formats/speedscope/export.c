// Writes speedscope's JSON: a profile for each thread, after ones that sum all the threads.
#include "analyze/labels.h"
#include "base/json.h"
#include "formats/formats.h"
#include "formats/subset.h"
#include "profile/series.h"

enum sum_kind { SUM_ALL, SUM_RUNNING, SUM_WAITING, SUM_BLOCKED, SUM_READY };

typedef VECTOR(uint32_t) function_list;

struct speedscope {
    const struct profile *profile;
    FILE *stream;
    struct buffer out;
    struct subset subset;
    uint64_t unit_per_weight;

    // Of the profile being written. A sample is held back so that equal ones can join it.
    struct buffer weights;
    uint64_t end;
    function_list held; // from the leaf
    uint64_t held_amount;
    function_list next;
};

static void add_frames(struct speedscope *file, bool full_names)
{
    const struct profile *profile = file->profile;
    const struct numbering *functions = &file->subset.functions;
    struct buffer *out = &file->out;
    struct buffer label = { 0 };
    struct script_labels scripts;
    out->failed |= !script_labels_init(&scripts, profile, script_labelling_of_export(full_names));
    json_begin_object(out, "shared");
    json_begin_array(out, "frames");
    for (uint32_t i = 0; i < functions->count; i++) {
        const struct profile_function *function = &profile->functions.items[functions->members[i]];
        string_id file_name = function->file;
        if (!file_name)
            file_name = profile->modules.items[function->module].name;
        label.size = 0;
        label_add_function(&label, profile, &scripts, functions->members[i], full_names);
        json_begin_object(out, NULL);
        json_add_name(out, "name", buffer_string(&label));
        if (file_name)
            json_add_name(out, "file", profile_string(profile, file_name));
        if (function->file && function->start_line)
            json_add_count(out, "line", function->start_line);
        json_end_object(out);
        json_drain(out, file->stream);
    }
    json_end_array(out);
    json_end_object(out);
    out->failed |= label.failed;
    script_labels_fini(&scripts);
    buffer_fini(&label);
}

static void begin_profile(struct speedscope *file, const char *name)
{
    const char *unit = profile_series_unit(file->profile);
    bool is_known = profile_period_ns(file->profile) || strcmp(unit, "bytes") == 0;
    json_begin_object(&file->out, NULL);
    json_add_name(&file->out, "type", "sampled");
    json_add_name(&file->out, "name", name);
    json_add_name(&file->out, "unit", is_known ? unit : "none");
    json_begin_array(&file->out, "samples");
    file->weights.size = 0;
    file->end = 0;
}

static void write_held_sample(struct speedscope *file)
{
    if (file->held_amount == 0)
        return;
    json_begin_array(&file->out, NULL);
    for (size_t i = file->held.count; i-- > 0;)
        json_add_count(&file->out, NULL,
                       numbering_find(&file->subset.functions, file->held.items[i]));
    json_end_array(&file->out);
    json_drain(&file->out, file->stream);
    json_add_count(&file->weights, NULL, file->held_amount);
    file->held_amount = 0;
}

static void end_profile(struct speedscope *file)
{
    write_held_sample(file);
    json_end_array(&file->out);
    json_begin_array(&file->out, "weights");
    buffer_add(&file->out, file->weights.data, file->weights.size);
    json_end_array(&file->out);
    json_add_count(&file->out, "startValue", 0);
    json_add_count(&file->out, "endValue", file->end);
    json_end_object(&file->out);
    file->out.failed |= file->weights.failed;
}

static bool list_functions(const struct profile *profile, uint32_t stack, function_list *list)
{
    list->count = 0;
    for (; stack != NO_INDEX; stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->stacks.items[stack].frame];
        for (size_t i = frame->location_count; i-- > 0;) {
            if (!vector_append(list, profile_locations(profile, frame)[i].function))
                return false;
        }
    }
    return true;
}

static bool lists_are_equal(const function_list *a, const function_list *b)
{
    return a->count == b->count &&
           (a->count == 0 || memcmp(a->items, b->items, a->count * sizeof *a->items) == 0);
}

// A stack of NO_INDEX is a pause, which speedscope shows as a gap and leaves out of its totals.
static void add_sample(struct speedscope *file, uint32_t stack, uint64_t amount)
{
    file->out.failed |= !list_functions(file->profile, stack, &file->next);
    if (!lists_are_equal(&file->next, &file->held)) {
        write_held_sample(file);
        function_list spare = file->held;
        file->held = file->next;
        file->next = spare;
    }
    file->held_amount += amount;
    file->end += amount;
}

static uint64_t chosen_weight(struct weight weight, enum sum_kind kind)
{
    const uint64_t sums[] = { weight_sum(weight), weight.running, weight.waiting, weight.blocked,
                              weight.ready };
    return sums[kind];
}

static void add_sum(struct speedscope *file, const tally_list *tallies, enum sum_kind kind,
                    const char *name)
{
    begin_profile(file, name);
    for (size_t i = 0; i < tallies->count; i++) {
        uint64_t weight = chosen_weight(tally_weight(&tallies->items[i]), kind);
        if (weight)
            add_sample(file, tallies->items[i].stack, weight * file->unit_per_weight);
    }
    end_profile(file);
}

static bool add_sums(struct speedscope *file, struct weight whole)
{
    tally_list tallies = { 0 };
    bool ok = tally_samples(file->profile, SPLIT_NONE, &tallies);
    if (ok)
        add_sum(file, &tallies, SUM_ALL, "All threads");
    if (ok && whole.running && whole.waiting) {
        add_sum(file, &tallies, SUM_RUNNING, "All threads, running");
        add_sum(file, &tallies, SUM_WAITING, "All threads, waiting");
    }
    if (ok && whole.ready && whole.blocked) {
        add_sum(file, &tallies, SUM_BLOCKED, "All threads, blocked");
        add_sum(file, &tallies, SUM_READY, "All threads, ready");
    }
    vector_fini(&tallies);
    return ok;
}

// Each sample lasts exactly its weight, so that totals are right. It follows the last one directly
// unless the thread paused for a period or more: a smaller gap is only the timer's jitter.
static void add_samples(struct speedscope *file, const struct profile_sample *const *samples,
                        size_t count)
{
    uint64_t period_ns = file->profile->info.timed ? profile_period_ns(file->profile) : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t amount = samples[i]->weight * file->unit_per_weight;
        if (period_ns && samples[i]->time_ns >= file->end + amount + period_ns)
            add_sample(file, NO_INDEX, samples[i]->time_ns - amount - file->end);
        add_sample(file, samples[i]->stack, amount);
    }
}

static void add_thread(struct speedscope *file, const struct thread_samples *sorted,
                       uint32_t thread)
{
    struct buffer name = { 0 };
    label_add_process(&name, file->profile, file->profile->threads.items[thread].process);
    buffer_add_string(&name, " / ");
    label_add_thread(&name, file->profile, thread);
    const char *command =
        profile_process_command(file->profile, file->profile->threads.items[thread].process);
    if (*command)
        buffer_printf(&name, ": %s", command);
    begin_profile(file, buffer_string(&name));
    add_samples(file, sorted->samples + sorted->starts[thread],
                thread_samples_count(sorted, thread));
    end_profile(file);
    file->out.failed |= name.failed;
    buffer_fini(&name);
}

static bool add_profiles(struct speedscope *file)
{
    const struct profile *profile = file->profile;
    struct thread_samples sorted;
    struct profile_totals totals;
    bool ok = thread_samples_init(&sorted, profile) && profile_totals(profile, &totals);
    json_begin_array(&file->out, "profiles");
    // With no thread at all, the empty sum is the one profile that speedscope insists on.
    if (ok && (totals.thread_entries != 1 || totals.weight.waiting))
        ok = add_sums(file, totals.weight);
    for (uint32_t thread = 0; ok && thread < profile->threads.count; thread++) {
        if (thread_samples_count(&sorted, thread))
            add_thread(file, &sorted, thread);
    }
    json_end_array(&file->out);
    thread_samples_fini(&sorted);
    return ok;
}

hst_status export_speedscope(const struct profile *profile, const struct export_options *options,
                             FILE *out, hst_error *err)
{
    struct speedscope file = { .profile = profile,
                               .stream = out,
                               .unit_per_weight = profile->info.period ? profile->info.period : 1 };
    bool ok = subset_init(&file.subset, profile);
    if (ok) {
        subset_add_sampled(&file.subset);
        json_begin_object(&file.out, NULL);
        json_add_name(&file.out, "$schema", "https://www.speedscope.app/file-format-schema.json");
        json_add_name(&file.out, "exporter", "hotstack@" HST_VERSION);
        if (profile->info.command)
            json_add_name(&file.out, "name", profile_string(profile, profile->info.command));
        add_frames(&file, options->full_names);
        ok = add_profiles(&file);
        json_end_object(&file.out);
    }
    ok = json_finish(&file.out, out) && ok;
    buffer_fini(&file.weights);
    vector_fini(&file.held);
    vector_fini(&file.next);
    subset_fini(&file.subset);
    return ok ? HST_OK : hst_fail_memory(err);
}
