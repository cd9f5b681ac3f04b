// The page of one profile. viewer/src/data/profile.ts reads what is written here.
#include "formats/page/page.h"

#include "analyze/library_paths.h"
#include "analyze/own_code.h"
#include "analyze/script_labels.h"
#include "analyze/tally.h"
#include "base/json.h"
#include "base/time_units.h"
#include "formats/page/code.h"
#include "formats/page/memory_tracks.h"
#include "formats/page/span_tracks.h"
#include "formats/page/waits.h"
#include "profile/series.h"

struct page_writer {
    const struct profile *profile; // one series of `whole`
    const struct profile *whole;
    struct subset subset;
    struct thread_samples sorted;
    struct payload payload;
};

static uint64_t start_unix_ms(const struct profile_info *info)
{
    return info->start_unix_ns > 0 ? (uint64_t)info->start_unix_ns / NS_PER_MS : 0;
}

// A short run is easier to read from its start. The runs of one file may have been laid end to end.
static bool is_read_by_clock(const struct profile *profile, const struct page_options *options)
{
    const struct profile_info *info = &profile->info;
    bool is_long = info->origin_unix_ns || info->duration_ns >= 60 * NS_PER_SECOND;
    return start_unix_ms(info) && (options->is_on_clock || (is_long && profile->runs.count <= 1));
}

static void add_info(struct page_writer *writer, const struct page_options *options)
{
    const struct profile *profile = writer->profile;
    const struct profile_info *info = &profile->info;
    struct buffer *out = &writer->payload.header;
    json_begin_object(out, "info");
    json_add_name(out, "title",
                  info->command ? profile_string(profile, info->command) : options->name);
    json_add_name(out, "source", profile_string(profile, info->source));
    json_add_name(out, "event", profile_string(profile, info->event));
    json_add_name(out, "measure", profile_measure(profile));
    json_begin_array(out, "series");
    for (uint32_t i = 0; i < profile->series.count; i++) {
        struct profile view = profile_series_view(writer->whole, i);
        json_add_name(out, NULL, profile_series_name(&view));
    }
    json_end_array(out);
    json_add_count(out, "chosenSeries", profile->chosen_series);
    json_add_name(out, "caveat", profile_string(profile, info->caveat));
    json_add_count(out, "period", info->period);
    json_add_count(out, "rateHz", info->rate_hz);
    json_add_count(out, "startUnixMs", start_unix_ms(info));
    json_add_count(out, "durationNs", info->duration_ns);
    json_add_count(out, "cpuNs", profile_known_cpu_ns(profile, profile_weight(profile)));
    json_add_count(out, "lost", info->lost);
    json_add_bool(out, "wall", info->wall);
    json_add_bool(out, "timed", info->timed);
    json_add_bool(out, "byClock", is_read_by_clock(profile, options));
    json_add_bool(out, "complete", info->complete);
    json_add_bool(out, "withoutCode", options->without_code);
    json_add_name(out, "filters", options->filters ? options->filters : "");
    json_end_object(out);
}

static const char *module_kind_name(const struct profile_module *module)
{
    if (module->role == ROLE_SCRIPT)
        return "script";
    switch (module->kind) {
    case MODULE_NATIVE:
        return "native";
    case MODULE_KERNEL:
        return "kernel";
    case MODULE_GENERATED:
        return "generated";
    default:
        return "none";
    }
}

static void add_modules(struct page_writer *writer)
{
    const struct numbering *modules = &writer->subset.modules;
    struct buffer *out = &writer->payload.header;
    json_begin_array(out, "modules");
    for (uint32_t i = 0; i < modules->count; i++) {
        const struct profile_module *module = &writer->profile->modules.items[modules->members[i]];
        json_begin_object(out, NULL);
        json_add_name(out, "name", profile_string(writer->profile, module->name));
        json_add_name(out, "kind", module_kind_name(module));
        json_add_bool(out, "library",
                      path_is_library_binary(profile_string(writer->profile, module->path)));
        json_end_object(out);
    }
    json_end_array(out);
}

static void add_threads(struct page_writer *writer)
{
    const struct profile *profile = writer->profile;
    struct buffer *out = &writer->payload.header;
    json_begin_array(out, "threads");
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        size_t sample_count = thread_samples_count(&writer->sorted, i);
        if (sample_count == 0)
            continue;
        const struct profile_thread *thread = &profile->threads.items[i];
        const struct profile_process *process = &profile->processes.items[thread->process];
        json_begin_object(out, NULL);
        json_add_count(out, "tid", thread->tid);
        json_add_name(out, "name", profile_string(profile, thread->name));
        json_add_count(out, "samples", sample_count);
        json_begin_object(out, "process");
        json_add_count(out, "id", thread->process);
        json_add_count(out, "pid", process->pid);
        json_add_name(out, "name", profile_string(profile, process->name));
        json_add_name(out, "command", profile_string(profile, process->command));
        json_add_name(out, "title", profile_string(profile, process->title));
        json_end_object(out);
        json_end_object(out);
    }
    json_end_array(out);
}

static void add_strings(struct page_writer *writer)
{
    const struct numbering *strings = &writer->subset.strings;
    struct buffer *out = &writer->payload.header;
    json_begin_array(out, "strings");
    for (uint32_t i = 0; i < strings->count; i++)
        json_add_name(out, NULL, profile_string(writer->profile, strings->members[i]));
    json_end_array(out);
}

// Pairs of a function's number and its label.
static bool add_labels(struct page_writer *writer)
{
    const struct numbering *functions = &writer->subset.functions;
    struct buffer *out = &writer->payload.header;
    struct script_labels scripts;
    bool ok = script_labels_init(&scripts, writer->profile, LABEL_EVERY_SCRIPT);
    json_begin_array(out, "labels");
    for (uint32_t i = 0; ok && i < functions->count; i++) {
        const char *label = script_label(&scripts, functions->members[i]);
        if (!label)
            continue;
        json_begin_array(out, NULL);
        json_add_count(out, NULL, i);
        json_add_name(out, NULL, label);
        json_end_array(out);
    }
    json_end_array(out);
    script_labels_fini(&scripts);
    return ok;
}

static bool add_frame_kinds(struct page_writer *writer, const struct page_options *options)
{
    if (!options->offers_frames || !profile_has_scripts(writer->profile))
        return true;
    uint8_t *kinds = frames_classify(writer->profile, options->kept);
    if (!kinds)
        return false;
    for (uint32_t i = 0; i < writer->subset.frames.count; i++)
        payload_add_value(&writer->payload, kinds[writer->subset.frames.members[i]]);
    payload_end_column(&writer->payload, "", "frame.kind");
    json_add_name(&writer->payload.header, "frames", frame_choice_name(options->frames));
    free(kinds);
    return true;
}

static bool add_own_functions(struct page_writer *writer, const struct page_options *options)
{
    if (!options->offers_mine)
        return true;
    bool *own = own_code_find(writer->profile);
    if (!own)
        return false;
    for (uint32_t i = 0; i < writer->subset.functions.count; i++)
        payload_add_value(&writer->payload, own[writer->subset.functions.members[i]]);
    payload_end_column(&writer->payload, "", "function.mine");
    json_add_bool(&writer->payload.header, "mine", options->mine);
    free(own);
    return true;
}

// Functions and locations are small tables, so each is one column with its fields interleaved.
static void add_functions(struct page_writer *writer)
{
    struct subset *subset = &writer->subset;
    struct payload *payload = &writer->payload;
    for (uint32_t i = 0; i < subset->functions.count; i++) {
        const struct profile_function *function =
            &writer->profile->functions.items[subset->functions.members[i]];
        payload_add_value(payload, numbering_add(&subset->strings, function->name));
        payload_add_value(payload, numbering_add(&subset->strings, function->full_name));
        payload_add_value(payload, numbering_find(&subset->modules, function->module));
        payload_add_value(payload, numbering_add(&subset->strings, function->file));
        payload_add_value(payload, function->start_line);
    }
    payload_end_column(payload, "", "functions");
}

static void add_places(struct page_writer *writer)
{
    const struct profile *profile = writer->profile;
    struct subset *subset = &writer->subset;
    for (uint32_t i = 0; i < subset->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[subset->frames.members[i]];
        for (size_t j = 0; j < frame->location_count; j++) {
            const struct profile_location *location = &profile_locations(profile, frame)[j];
            payload_add_value(&writer->payload, numbering_add(&subset->strings, location->file));
            payload_add_value(&writer->payload, location->line);
        }
    }
    payload_end_column(&writer->payload, "", "places");
}

// All four columns in one pass, since a thread's samples lie scattered in memory.
static void add_samples(struct page_writer *writer)
{
    enum { STEP_US, STACK, WEIGHT, WAITING, COLUMN_COUNT };
    static const char *const names[COLUMN_COUNT] = { "stepUs", "stack", "weight", "waiting" };
    struct buffer columns[COLUMN_COUNT] = { 0 };
    const struct thread_samples *sorted = &writer->sorted;
    size_t thread_count = writer->profile->threads.count;
    for (uint32_t thread = 0; thread < thread_count; thread++) {
        uint64_t last_us = 0;
        for (size_t i = sorted->starts[thread]; i < sorted->starts[thread + 1]; i++) {
            const struct profile_sample *sample = sorted->samples[i];
            uint64_t time_us = sample->time_ns / NS_PER_US;
            uint64_t step_us = time_us > last_us ? time_us - last_us : 0;
            last_us += step_us;
            buffer_add_uleb(&columns[STEP_US], step_us);
            buffer_add_uleb(&columns[STACK], numbering_find(&writer->subset.stacks, sample->stack));
            buffer_add_uleb(&columns[WEIGHT], sample->weight);
            buffer_add_uleb(&columns[WAITING], sample->waiting);
        }
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        payload_add_column(&writer->payload, "sample.", names[i], &columns[i],
                           sorted->starts[thread_count]);
        buffer_fini(&columns[i]);
    }
}

// The viewer settles ties by a function's number, and a report by the function's last location.
static void order_functions_as_reports_do(struct subset *subset)
{
    struct numbering *functions = &subset->functions;
    uint32_t unplaced = functions->count;
    for (size_t i = subset->profile->locations.count; i-- > 0;) {
        uint32_t number = numbering_find(functions, subset->profile->locations.items[i].function);
        if (number > 0 && number < unplaced)
            numbering_swap(functions, number, --unplaced);
    }
}

static bool fill_payload(struct page_writer *writer, const struct page_options *options,
                         struct page_contents *contents)
{
    // The viewer counts on the empty string and the [truncated] function being number 0.
    struct subset *subset = &writer->subset;
    numbering_add(&subset->strings, 0);
    numbering_add(&subset->functions, PROFILE_TRUNCATED_FUNCTION);
    numbering_add(&subset->modules, PROFILE_NO_MODULE);
    subset_add_sampled(subset);
    if (!page_add_waits(&writer->payload, subset, &writer->sorted))
        return false;
    order_functions_as_reports_do(subset);

    payload_add_stacks(&writer->payload, "", subset, NULL);
    add_functions(writer);
    add_places(writer);
    add_samples(writer);

    json_begin_object(&writer->payload.header, NULL);
    add_info(writer, options);
    add_modules(writer);
    add_threads(writer);
    add_strings(writer);
    bool ok = add_labels(writer) && add_frame_kinds(writer, options) &&
              add_own_functions(writer, options) &&
              page_add_memory_tracks(&writer->payload, writer->whole) &&
              page_add_span_tracks(&writer->payload, writer->profile, &writer->sorted) &&
              (options->without_code ||
               page_add_code(&writer->payload, subset, &options->search, contents));
    json_end_object(&writer->payload.header);
    return ok;
}

static bool fill_series(const struct profile *whole, uint32_t series,
                        const struct page_options *options, struct page_contents *contents,
                        struct payload *payload)
{
    struct profile view = profile_series_view(whole, series);
    struct page_writer writer = { .profile = &view, .whole = whole };
    bool ok = subset_init(&writer.subset, &view) && thread_samples_init(&writer.sorted, &view) &&
              fill_payload(&writer, options, contents);
    *payload = writer.payload;
    thread_samples_fini(&writer.sorted);
    subset_fini(&writer.subset);
    return ok;
}

hst_status page_write(const struct profile *profile, const struct page_options *options, FILE *out,
                      hst_error *err, struct page_contents *contents)
{
    *contents = (struct page_contents){ 0 };
    hst_status status = page_check_available(err);
    if (status != HST_OK)
        return status;

    struct payload payload;
    bool ok = fill_series(profile, profile->chosen_series, options, contents, &payload);
    for (uint32_t i = 0; ok && i < profile->series.count; i++) {
        if (i == profile->chosen_series)
            continue;
        struct payload other;
        ok = fill_series(profile, i, options, contents, &other);
        payload_attach(&payload, &other, i);
        payload_fini(&other);
    }
    status = ok ? payload_write_page(&payload, "profile", out, err) : hst_fail_memory(err);
    payload_fini(&payload);
    return status;
}
