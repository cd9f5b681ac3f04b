// Writes pprof's gzipped protocol buffer, already symbolized, with threads as labels.

#include "analyze/script_labels.h"
#include "analyze/tally.h"
#include "base/compress.h"
#include "base/gzip_stream.h"
#include "base/protobuf.h"
#include "base/text.h"
#include "formats/formats.h"
#include "formats/pprof/fields.h"
#include "formats/pprof/location_path.h"
#include "formats/pprof/span_labels.h"
#include "formats/pprof/stack_tallies.h"
#include "profile/memory.h"
#include "profile/series.h"

// A message of more than one piece is compressed as it is made, and less thoroughly.
enum { GZIP_LEVEL = 6, PIECE_BYTES = 4 << 20 };

// One of the values that each sample has.
struct value_column {
    uint32_t series;
    uint64_t scale; // the value of a weight of 1
};

struct exporter {
    const struct profile *profile;
    VECTOR(struct value_column) columns;
    struct location_path path;
    struct buffer *labels; // by thread and state; encoded when first needed
    const struct span_labels *spans;
    bool has_states;
    bool blocked_includes_woken;
    bool full_names;
    bool types_lack_colons;
    struct script_labels scripts; // pprof joins the functions of one name
    struct string_pool strings;
    struct map function_ids; // by function and file: in pprof, only a function has a file
    bool *frame_used;
    uint64_t *module_limits;    // past the last sampled address; 0 if the module is not used
    struct gzip_stream *stream; // once the first piece is out
    struct buffer *packed;
    struct buffer out;
    struct buffer message;
    struct buffer inner;
    struct buffer text;
};

// Protocol buffers demand UTF-8, and pprof prints names to the terminal as they are.
static void add_text(struct exporter *exporter, struct buffer *out, unsigned field,
                     const char *text)
{
    exporter->text.size = 0;
    text_add_printable(&exporter->text, text);
    uint32_t index = string_pool_add(&exporter->strings, buffer_string(&exporter->text));
    out->failed |= index == NO_INDEX || exporter->text.failed;
    protobuf_add_number(out, field, index);
}

static void add_value_type(struct exporter *exporter, unsigned field, const char *name,
                           const char *unit)
{
    // An event's name holds its unit, as in "space (bytes)". In a file from 0.1.0 nothing else
    // does.
    size_t unit_size = text_ends_with(name, " (bytes)") ? strlen(" (bytes)") : 0;
    struct buffer bare = { 0 };
    buffer_add(&bare, name, strlen(name) - unit_size);
    for (size_t i = 0; exporter->types_lack_colons && i < bare.size; i++)
        bare.data[i] = bare.data[i] == ':' ? '_' : bare.data[i];
    add_text(exporter, &exporter->message, VALUE_TYPE_NAME, buffer_string(&bare));
    add_text(exporter, &exporter->message, VALUE_TYPE_UNIT, unit_size ? "bytes" : unit);
    exporter->out.failed |= bare.failed;
    buffer_fini(&bare);
    protobuf_move_message(&exporter->out, field, &exporter->message);
}

static void add_column(struct exporter *exporter, const struct profile *view, bool counts_periods)
{
    bool is_scaled = !counts_periods && view->info.period;
    struct value_column column = { view->chosen_series, is_scaled ? view->info.period : 1 };
    exporter->out.failed |= !vector_append(&exporter->columns, column);
    exporter->has_states |= view->info.wall;
    exporter->blocked_includes_woken |= profile_blocked_includes_woken(view);
    add_value_type(exporter, PPROF_SAMPLE_TYPE,
                   counts_periods ? PPROF_COUNT_OF_PERIODS : profile_series_name(view),
                   counts_periods ? "count" : profile_series_unit(view));
}

static bool is_count_of_periods(const struct profile *view)
{
    return strcmp(profile_series_name(view), PPROF_COUNT_OF_PERIODS) == 0 &&
           !profile_weights_are_bytes(view);
}

static void add_period(struct exporter *exporter, struct profile view)
{
    if (!view.info.period)
        return;
    const char *name = profile_series_name(&view);
    const char *unit = profile_series_unit(&view);
    if (is_count_of_periods(&view) && view.info.event) {
        name = profile_string(&view, view.info.event);
        unit = "count";
    } else if (is_count_of_periods(&view)) {
        name = view.info.wall ? "wall" : "cpu";
    }
    add_value_type(exporter, PPROF_PERIOD_TYPE, name, unit);
    protobuf_add_number(&exporter->out, PPROF_PERIOD, view.info.period);
}

// A lone series is written as Go writes CPU time: a count of samples, then their sum.
static void add_lone_series(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    bool is_plain_total = profile->series.items[0].name && profile_weights_are_amounts(profile);
    if (!is_plain_total || is_count_of_periods(profile))
        add_column(exporter, profile, true);
    if (profile->info.period && !is_count_of_periods(profile))
        add_column(exporter, profile, false);
    add_period(exporter, *profile);
}

// The file has one period. A series that counts periods needs it, and the others are sums.
static void add_several_series(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    uint32_t series_with_period = profile->chosen_series;
    for (uint32_t i = 0; i < profile->series.count; i++) {
        struct profile view = profile_series_view(profile, i);
        add_column(exporter, &view, is_count_of_periods(&view));
        if (is_count_of_periods(&view))
            series_with_period = i;
    }
    add_period(exporter, profile_series_view(profile, series_with_period));
    add_text(exporter, &exporter->out, PPROF_DEFAULT_SAMPLE_TYPE, profile_series_name(profile));
}

// pprof prints them above every report.
static void add_comments(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    const struct profile_info *info = &profile->info;
    struct buffer *out = &exporter->out;
    if (info->command)
        add_text(exporter, out, PPROF_COMMENT, profile_string(profile, info->command));
    if (!info->complete)
        add_text(exporter, out, PPROF_COMMENT, "The recording was cut short.");
    if (info->caveat) {
        struct buffer text = { 0 };
        buffer_printf(&text, PPROF_CAVEAT_PREFIX "%s", profile_string(profile, info->caveat));
        add_text(exporter, out, PPROF_COMMENT, buffer_string(&text));
        out->failed |= text.failed;
        buffer_fini(&text);
    }
    if (profile_has_levels(profile))
        add_text(
            exporter, out, PPROF_COMMENT,
            "Live memory is that of one moment. A sum over files of one process overstates it.");
    if (profile->has_frees && info->origin_unix_ns && info->start_unix_ns != info->origin_unix_ns)
        add_text(exporter, out, PPROF_COMMENT,
                 PPROF_CAVEAT_PREFIX
                 "it lacks the blocks that were allocated before this part of the recording");
}

static void add_header(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    const struct profile_info *info = &profile->info;
    if (profile->series.count == 1)
        add_lone_series(exporter);
    else
        add_several_series(exporter);
    protobuf_add_number(&exporter->out, PPROF_TIME_NANOS, (uint64_t)info->start_unix_ns);
    protobuf_add_number(&exporter->out, PPROF_DURATION_NANOS, info->duration_ns);
    add_comments(exporter);
}

static void add_label(struct exporter *exporter, const char *key, const char *text, uint64_t number)
{
    if (!*text && !number)
        return;
    add_text(exporter, &exporter->inner, LABEL_KEY, key);
    add_text(exporter, &exporter->inner, LABEL_TEXT, text);
    protobuf_add_number(&exporter->inner, LABEL_NUMBER, number);
    protobuf_move_message(&exporter->message, SAMPLE_LABEL, &exporter->inner);
}

// The parts of a weight that get samples of their own, with their labels.
enum sample_kind { KIND_RUNNING, KIND_UNTOLD, KIND_BLOCKED, KIND_READY, KIND_COUNT };

static uint64_t weight_of_kind(struct weight weight, enum sample_kind kind)
{
    const uint64_t parts[] = { weight.running, weight_untold(weight), weight.blocked,
                               weight.ready };
    return parts[kind];
}

static void add_state_labels(struct exporter *exporter, enum sample_kind kind)
{
    add_label(exporter, PPROF_LABEL_STATE, kind == KIND_RUNNING ? "running" : "waiting", 0);
    if (kind == KIND_BLOCKED)
        add_label(exporter, PPROF_LABEL_WAIT,
                  exporter->blocked_includes_woken ? PPROF_BLOCKED_OR_WOKEN : "blocked", 0);
    if (kind == KIND_READY)
        add_label(exporter, PPROF_LABEL_WAIT, "ready", 0);
}

// Gives false if every value is 0.
static bool add_values(struct exporter *exporter, const struct series_tally *group, size_t count,
                       enum sample_kind kind)
{
    size_t start = protobuf_begin_field(&exporter->out, SAMPLE_VALUES);
    bool has_weight = false;
    size_t next = 0;
    for (size_t i = 0; i < exporter->columns.count; i++) {
        struct value_column column = exporter->columns.items[i];
        while (next < count && group[next].series < column.series)
            next++;
        uint64_t weight = 0;
        if (next < count && group[next].series == column.series)
            weight = weight_of_kind(group[next].weight, kind);
        buffer_add_uleb(&exporter->out, weight * column.scale);
        has_weight |= weight > 0;
    }
    protobuf_end_field(&exporter->out, start);
    return has_weight;
}

static void add_labels(struct exporter *exporter, uint32_t thread_index, enum sample_kind kind)
{
    const struct profile *profile = exporter->profile;
    const struct profile_thread *thread = &profile->threads.items[thread_index];
    const struct profile_process *process = &profile->processes.items[thread->process];
    if (process->pid || thread->tid || profile->threads.count > 1) {
        add_label(exporter, PPROF_LABEL_PROCESS, profile_string(profile, process->name), 0);
        add_label(exporter, PPROF_LABEL_PID, "", process->pid);
        if (process->command)
            add_label(exporter, PPROF_LABEL_COMMAND, profile_string(profile, process->command), 0);
        if (process->title)
            add_label(exporter, PPROF_LABEL_TITLE, profile_string(profile, process->title), 0);
        add_label(exporter, PPROF_LABEL_THREAD, profile_string(profile, thread->name), 0);
        add_label(exporter, PPROF_LABEL_TID, "", thread->tid);
    }
    if (profile->runs.count > 1)
        add_label(exporter, PPROF_LABEL_RUN, "", process->run + 1);
    struct span_label span = span_labels_of(exporter->spans, thread_index);
    add_label(exporter, PPROF_LABEL_SPAN, profile_string(profile, span.inner), 0);
    add_label(exporter, PPROF_LABEL_OUTER_SPAN, profile_string(profile, span.outer), 0);
    if (exporter->has_states)
        add_state_labels(exporter, kind);
}

static void pack_piece(struct exporter *exporter, bool is_last)
{
    struct bytes piece = buffer_bytes(&exporter->out);
    if (!exporter->stream && !is_last)
        exporter->stream = gzip_stream_new();
    if (exporter->stream)
        gzip_stream_add(exporter->stream, piece, is_last, exporter->packed);
    else if (is_last)
        compress_bytes(COMPRESSION_GZIP, GZIP_LEVEL, piece, exporter->packed);
    else
        exporter->out.failed = true;
    exporter->out.size = 0;
}

// `group` is the tallies of one thread and stack.
static void add_sample(struct exporter *exporter, const struct series_tally *group, size_t count,
                       enum sample_kind kind)
{
    struct buffer *out = &exporter->out;
    size_t size_before = out->size;
    size_t start = protobuf_begin_field(out, PPROF_SAMPLE);
    if (!add_values(exporter, group, count, kind)) {
        out->size = size_before;
        return;
    }
    protobuf_add_bytes(out, SAMPLE_LOCATIONS, exporter->path.ids.data, exporter->path.ids.size);
    struct buffer *labels = &exporter->labels[KIND_COUNT * (size_t)group->thread + kind];
    if (!labels->size) {
        add_labels(exporter, group->thread, kind);
        buffer_add(labels, exporter->message.data, exporter->message.size);
        exporter->message.size = 0;
        out->failed |= exporter->message.failed || labels->failed;
    }
    buffer_add(out, labels->data, labels->size);
    protobuf_end_field(out, start);
    if (out->size >= PIECE_BYTES)
        pack_piece(exporter, false);
}

static uint32_t function_id(struct exporter *exporter, struct profile_location location)
{
    uint64_t key = (uint64_t)location.function << 32 | location.file;
    uint32_t id = map_get(&exporter->function_ids, key);
    if (id != NO_INDEX)
        return id;
    id = (uint32_t)exporter->function_ids.count + 1;
    exporter->out.failed |= !map_put(&exporter->function_ids, key, id);

    // pprof rewrites a name that equals its system name, so that one is given only if it differs.
    const struct profile *profile = exporter->profile;
    const struct profile_function *function = &profile->functions.items[location.function];
    struct buffer *message = &exporter->inner;
    protobuf_add_number(message, FUNCTION_ID, id);
    add_text(
        exporter, message, FUNCTION_NAME,
        script_label_or_name(&exporter->scripts, profile, location.function, exporter->full_names));
    if (!exporter->full_names)
        add_text(exporter, message, FUNCTION_SYSTEM_NAME,
                 profile_string(profile, function->full_name));
    add_text(exporter, message, FUNCTION_FILE, profile_string(profile, location.file));
    if (location.file == function->file)
        protobuf_add_number(message, FUNCTION_START_LINE, function->start_line);
    protobuf_move_message(&exporter->out, PPROF_FUNCTION, message);
    return id;
}

static void add_location(struct exporter *exporter, uint32_t index)
{
    const struct profile *profile = exporter->profile;
    const struct profile_frame *frame = &profile->frames.items[index];
    protobuf_add_number(&exporter->message, LOCATION_ID, (uint64_t)index + 1);
    protobuf_add_number(&exporter->message, LOCATION_MAPPING, frame->module);
    protobuf_add_number(&exporter->message, LOCATION_ADDRESS, frame->link_addr);
    uint64_t *limit = &exporter->module_limits[frame->module];
    if (frame->link_addr >= *limit)
        *limit = frame->link_addr + (frame->link_addr < UINT64_MAX);

    for (size_t i = frame->location_count; i-- > 0;) {
        struct profile_location location = profile_locations(profile, frame)[i];
        uint32_t id = function_id(exporter, location);
        protobuf_add_number(&exporter->inner, LINE_FUNCTION, id);
        protobuf_add_number(&exporter->inner, LINE_NUMBER, location.line);
        protobuf_move_message(&exporter->message, LOCATION_LINE, &exporter->inner);
    }
    protobuf_move_message(&exporter->out, PPROF_LOCATION, &exporter->message);
}

// Each module is given as if loaded at its link address, which is true of it in every process.
static void add_mapping(struct exporter *exporter, uint32_t index)
{
    const struct profile *profile = exporter->profile;
    const struct profile_module *module = &profile->modules.items[index];
    struct buffer *message = &exporter->message;
    protobuf_add_number(message, MAPPING_ID, index);
    protobuf_add_number(message, MAPPING_START, module->base_link_addr);
    protobuf_add_number(message, MAPPING_LIMIT, exporter->module_limits[index]);
    const char *file = profile_string(profile, module->path ? module->path : module->name);
    add_text(exporter, message, MAPPING_FILE,
             module->kind == MODULE_KERNEL ? PPROF_KERNEL_FILE : file);
    text_add_hex(&exporter->inner, (struct bytes){ module->build_id.bytes, module->build_id.size });
    add_text(exporter, message, MAPPING_BUILD_ID, buffer_string(&exporter->inner));
    exporter->inner.size = 0;
    for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINES; flag++)
        protobuf_add_number(message, flag, 1);
    protobuf_move_message(&exporter->out, PPROF_MAPPING, message);
}

static hst_status check_totals(const struct profile *profile, hst_error *err)
{
    for (uint32_t series = 0; series < profile->series.count; series++) {
        struct profile view = profile_series_view(profile, series);
        if (view.info.period && weight_sum(profile_weight(&view)) > INT64_MAX / view.info.period)
            return hst_fail(err, HST_LIMIT, "the profile's total is too large for pprof's 63 bits");
    }
    return HST_OK;
}

static void add_samples(struct exporter *exporter)
{
    struct stack_tallies tallies;
    stack_tallies_init(&tallies, exporter->profile);
    while (!exporter->out.failed && stack_tallies_next(&tallies)) {
        const struct series_tally *group = tallies.group.items;
        location_path_move(&exporter->path, exporter->profile, group->stack, exporter->frame_used);
        for (size_t first = 0, end = 0; first < tallies.group.count; first = end) {
            bool has_waits = false;
            for (; end < tallies.group.count && group[end].thread == group[first].thread; end++)
                has_waits |= group[end].weight.waiting > 0;
            add_sample(exporter, &group[first], end - first, KIND_RUNNING);
            for (enum sample_kind kind = KIND_RUNNING + 1; has_waits && kind < KIND_COUNT; kind++)
                add_sample(exporter, &group[first], end - first, kind);
        }
    }
    exporter->out.failed |= tallies.failed || exporter->path.ids.failed;
    stack_tallies_fini(&tallies);
}

static void add_profile(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    add_header(exporter);
    add_samples(exporter);
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        if (exporter->frame_used[i])
            add_location(exporter, i);
    }
    for (uint32_t i = 1; i < profile->modules.count; i++) {
        if (exporter->module_limits[i])
            add_mapping(exporter, i);
    }
    for (size_t i = 0; i < exporter->strings.strings.count; i++) {
        const char *text = exporter->strings.strings.items[i];
        protobuf_add_bytes(&exporter->out, PPROF_STRING, text, strlen(text));
    }
}

static hst_status encode(const struct span_labels *spans, const struct export_options *options,
                         hst_error *err, struct buffer *packed)
{
    const struct profile *profile = &spans->view;
    struct exporter exporter = {
        .profile = profile,
        .spans = spans,
        .full_names = options->full_names,
        .types_lack_colons = options->types_lack_colons,
        .packed = packed,
        .labels = calloc(KIND_COUNT * profile->threads.count + 1, sizeof *exporter.labels),
        .frame_used = calloc(profile->frames.count, sizeof *exporter.frame_used),
        .module_limits = calloc(profile->modules.count, sizeof *exporter.module_limits),
    };
    hst_status status = check_totals(profile, err);
    bool ok = status == HST_OK && exporter.labels && exporter.frame_used &&
              exporter.module_limits && string_pool_add(&exporter.strings, "") == 0 &&
              script_labels_init(&exporter.scripts, profile,
                                 script_labelling_of_export(options->full_names));
    if (ok) {
        add_profile(&exporter);
        pack_piece(&exporter, true);
        ok = !exporter.out.failed && !exporter.inner.failed && !packed->failed;
    }

    vector_fini(&exporter.columns);
    location_path_fini(&exporter.path);
    for (size_t i = 0; exporter.labels && i < KIND_COUNT * profile->threads.count; i++)
        buffer_fini(&exporter.labels[i]);
    free(exporter.labels);
    gzip_stream_free(exporter.stream);
    script_labels_fini(&exporter.scripts);
    string_pool_fini(&exporter.strings);
    map_fini(&exporter.function_ids);
    free(exporter.frame_used);
    free(exporter.module_limits);
    buffer_fini(&exporter.out);
    buffer_fini(&exporter.message);
    buffer_fini(&exporter.inner);
    buffer_fini(&exporter.text);
    return ok || status != HST_OK ? status : hst_fail_memory(err);
}

hst_status encode_pprof(const struct profile *profile, const struct export_options *options,
                        hst_error *err, struct buffer *packed)
{
    struct span_labels spans;
    hst_status status = span_labels_init(&spans, profile) ? encode(&spans, options, err, packed)
                                                          : hst_fail_memory(err);
    span_labels_fini(&spans);
    return status;
}

hst_status export_pprof(const struct profile *profile, const struct export_options *options,
                        FILE *out, hst_error *err)
{
    struct buffer packed = { 0 };
    hst_status status = encode_pprof(profile, options, err, &packed);
    if (status == HST_OK)
        fwrite(packed.data, 1, packed.size, out);
    buffer_fini(&packed);
    return status;
}
