// Reads a pprof file, and turns its samples into ours.
#include "base/text.h"
#include "formats/pprof/importer.h"
#include "formats/pprof/sample_types.h"
#include "profile/caveat.h"
#include "profile/series.h"

enum { MAX_PPROF_DEPTH = 1 << 20, MAX_PPROF_NODES = 1 << 25, MAX_CAVEATS = 8 };

struct sample_labels {
    struct profile_process process;
    struct profile_thread thread;
    bool waiting;
    enum wait_kind wait_kind;
};

struct sample_reader {
    struct pprof_importer *importer;
    struct sample_types types;
    uint64_t totals[MAX_SERIES];
    size_t sample_count; // in all series
    VECTOR(uint64_t) locations;
    VECTOR(uint64_t) values;
    struct map processes; // by a hash of name, pid and run
    struct map threads;   // by process and tid, or name if there is no tid
    uint32_t unknown_frame;
};

static enum wait_kind parse_wait_kind(const char *text)
{
    if (strcmp(text, "blocked") == 0)
        return WAITING_BLOCKED;
    if (strcmp(text, PPROF_BLOCKED_OR_WOKEN) == 0)
        return WAITING_BLOCKED_OR_WOKEN;
    return strcmp(text, "ready") == 0 ? WAITING_READY : WAITING_UNTOLD;
}

// There is no signature. But a sample type is two small numbers, and text never looks like that.
bool pprof_matches(struct bytes bytes)
{
    struct cursor c = cursor_over(bytes);
    for (struct protobuf_field field; protobuf_next(&c, &field);) {
        bool is_type = field.number == PPROF_SAMPLE_TYPE || field.number == PPROF_PERIOD_TYPE;
        struct cursor inner = cursor_over(field.bytes);
        struct protobuf_field name;
        if (is_type && protobuf_next(&inner, &name))
            return name.number == VALUE_TYPE_NAME && name.type == WIRE_VARINT;
    }
    return false;
}

static const char *text_of(const struct sample_reader *reader, string_id id)
{
    return profile_string(reader->importer->profile, id);
}

// Adds the runs up to the one with this label.
static uint32_t find_run(struct sample_reader *reader, uint64_t label)
{
    struct pprof_importer *importer = reader->importer;
    if (label == 0 || label > MAX_RUNS)
        pprof_fail_damaged(importer, "the number of a run is out of range");
    while (importer->status == HST_OK && importer->profile->runs.count < label)
        pprof_check_memory(importer,
                           vector_append(&importer->profile->runs, (struct profile_run){ 0 }));
    return importer->status == HST_OK ? (uint32_t)label - 1 : 0;
}

static void read_label(struct sample_reader *reader, struct bytes message,
                       struct sample_labels *labels)
{
    struct wire_numbers fields = pprof_numbers(reader->importer, message);
    const char *key = text_of(reader, pprof_string(reader->importer, fields.of[LABEL_KEY]));
    string_id text = pprof_string(reader->importer, fields.of[LABEL_TEXT]);
    if (strcmp(key, PPROF_LABEL_PROCESS) == 0)
        labels->process.name = text;
    else if (strcmp(key, PPROF_LABEL_PID) == 0)
        labels->process.pid = (uint32_t)fields.of[LABEL_NUMBER];
    else if (strcmp(key, PPROF_LABEL_COMMAND) == 0)
        labels->process.command = text;
    else if (strcmp(key, PPROF_LABEL_TITLE) == 0)
        labels->process.title = text;
    else if (strcmp(key, PPROF_LABEL_THREAD) == 0)
        labels->thread.name = text;
    else if (strcmp(key, PPROF_LABEL_TID) == 0)
        labels->thread.tid = (uint32_t)fields.of[LABEL_NUMBER];
    else if (strcmp(key, PPROF_LABEL_RUN) == 0)
        labels->process.run = find_run(reader, fields.of[LABEL_NUMBER]);
    else if (strcmp(key, PPROF_LABEL_STATE) == 0)
        labels->waiting = strcmp(text_of(reader, text), "waiting") == 0;
    else if (strcmp(key, PPROF_LABEL_WAIT) == 0)
        labels->wait_kind = parse_wait_kind(text_of(reader, text));
}

static uint32_t find_thread(struct sample_reader *reader, struct sample_labels labels)
{
    struct profile *profile = reader->importer->profile;
    if (!labels.process.name && profile->modules.count > 1)
        labels.process.name = profile->modules.items[1].name;
    uint64_t key = (uint64_t)labels.process.name << 32 | labels.process.pid;
    key = hash_combine(hash_u64(key), (uint64_t)labels.process.command << 32 | labels.process.run);
    uint32_t process = map_get(&reader->processes, key);
    if (process == NO_INDEX) {
        process = (uint32_t)profile->processes.count;
        if (!vector_append(&profile->processes, labels.process) ||
            !map_put(&reader->processes, key, process))
            return NO_INDEX;
    }
    labels.thread.process = process;
    key = ((uint64_t)process * 2 + !labels.thread.tid) << 32 |
          (labels.thread.tid ? labels.thread.tid : labels.thread.name);
    uint32_t thread = map_get(&reader->threads, key);
    if (thread != NO_INDEX)
        return thread;
    thread = (uint32_t)profile->threads.count;
    bool ok =
        vector_append(&profile->threads, labels.thread) && map_put(&reader->threads, key, thread);
    return ok ? thread : NO_INDEX;
}

static void add_number(struct sample_reader *reader, uint64_t field_number, uint64_t value)
{
    if (reader->locations.count + reader->values.count > MAX_PPROF_DEPTH)
        pprof_fail_damaged(reader->importer, "a sample has over a million frames");
    else if (field_number == SAMPLE_LOCATIONS)
        pprof_check_memory(reader->importer, vector_append(&reader->locations, value));
    else
        pprof_check_memory(reader->importer, vector_append(&reader->values, value));
}

// Repeated numbers may be packed into one field, or be a field each.
static struct sample_labels read_fields(struct sample_reader *reader, struct bytes message)
{
    struct pprof_importer *importer = reader->importer;
    struct sample_labels labels = { .process.parent = NO_INDEX };
    reader->locations.count = 0;
    reader->values.count = 0;
    struct cursor c = cursor_over(message);
    for (struct protobuf_field field; importer->status == HST_OK && protobuf_next(&c, &field);) {
        if (field.number == SAMPLE_LABEL)
            read_label(reader, field.bytes, &labels);
        if (field.number != SAMPLE_LOCATIONS && field.number != SAMPLE_VALUES)
            continue;
        if (field.type != WIRE_BYTES)
            add_number(reader, field.number, field.value);
        struct cursor packed = cursor_over(field.bytes);
        while (cursor_left(&packed) && importer->status == HST_OK)
            add_number(reader, field.number, cursor_uleb(&packed));
        if (packed.failed)
            cursor_fail(&c);
    }
    if (c.failed || reader->values.count != reader->types.count)
        pprof_fail_damaged(importer, "a sample does not have one value of each type");
    return labels;
}

static uint32_t build_stack(struct sample_reader *reader)
{
    struct pprof_importer *importer = reader->importer;
    struct profile *profile = importer->profile;
    if (reader->locations.count == 0) {
        if (!reader->unknown_frame)
            reader->unknown_frame =
                profile_add_named_frame(profile, PROFILE_NO_MODULE, "[unknown]");
        return profile_intern_stack(profile, NO_INDEX, reader->unknown_frame);
    }
    uint32_t stack = NO_INDEX;
    for (size_t i = reader->locations.count; i-- > 0;) {
        uint32_t frame = map_get(&importer->frame_of_location, reader->locations.items[i]);
        if (frame == NO_INDEX)
            pprof_fail_damaged(importer, "it lacks a location that it refers to");
        stack = profile_intern_stack(profile, stack, frame);
        if (stack == NO_INDEX)
            break;
    }
    return stack;
}

// Only the chosen type's values can fail the import. Another type is left out.
static bool takes_value(struct sample_reader *reader, size_t type)
{
    struct pprof_importer *importer = reader->importer;
    const char *name = importer->options->name;
    uint64_t value = reader->values.items[type];
    if (value == 0 || reader->types.items[type].use != TYPE_KEPT)
        return false;
    if (value <= MAX_TOTAL_WEIGHT - reader->totals[type])
        return true;
    if (type != importer->profile->chosen_series)
        reader->types.items[type].use = TYPE_OUT_OF_RANGE;
    else if (value > INT64_MAX)
        importer->status = hst_fail(importer->err, HST_UNSUPPORTED,
                                    "%s: it has negative values, as a difference does; give the "
                                    "two profiles to `hotstack diff`",
                                    name);
    else
        importer->status =
            hst_fail(importer->err, HST_LIMIT, "%s: its values add up to more than 2^62", name);
    return false;
}

static void read_sample(struct sample_reader *reader, struct bytes message)
{
    struct pprof_importer *importer = reader->importer;
    struct profile *profile = importer->profile;
    struct sample_labels labels = read_fields(reader, message);
    uint32_t stack = NO_INDEX;
    uint32_t thread = NO_INDEX;
    for (uint32_t type = 0; importer->status == HST_OK && type < reader->types.count; type++) {
        if (!takes_value(reader, type))
            continue;
        if (profile->stacks.count + reader->sample_count++ > MAX_PPROF_NODES) {
            importer->status =
                hst_fail(importer->err, HST_LIMIT, "%s: it has over %d samples and distinct calls",
                         importer->options->name, MAX_PPROF_NODES);
            return;
        }
        if (stack == NO_INDEX) {
            stack = build_stack(reader);
            thread = find_thread(reader, labels);
        }
        uint64_t value = reader->values.items[type];
        reader->totals[type] += value;
        reader->types.items[type].has_waiting |= labels.waiting;
        struct profile_sample sample = { 0, value, stack, thread, labels.waiting };
        sample.wait_kind = labels.waiting ? labels.wait_kind : WAITING_UNTOLD;
        sample_list *samples = profile_series_samples(profile, type);
        pprof_check_memory(importer, stack != NO_INDEX && thread != NO_INDEX &&
                                         vector_append(samples, sample));
    }
}

static void read_caveats(struct pprof_importer *importer)
{
    struct cursor c = cursor_over(importer->whole);
    size_t count = 0;
    for (struct protobuf_field field; count < MAX_CAVEATS && protobuf_next(&c, &field);) {
        if (field.number != PPROF_COMMENT || field.type != WIRE_VARINT ||
            field.value >= importer->strings.count)
            continue;
        const char *text = profile_string(importer->profile, pprof_string(importer, field.value));
        if (!text_starts_with(text, PPROF_CAVEAT_PREFIX))
            continue;
        count++;
        pprof_check_memory(
            importer, profile_add_caveat(importer->profile, text + strlen(PPROF_CAVEAT_PREFIX)));
    }
}

static void read_profile(struct sample_reader *reader)
{
    struct pprof_importer *importer = reader->importer;
    struct wire_numbers top = pprof_numbers(importer, importer->whole);
    pprof_read_tables(importer);
    pprof_read_sample_types(importer, &top, &reader->types);

    struct cursor c = cursor_over(importer->whole);
    struct bytes message;
    while (pprof_next(importer, &c, PPROF_SAMPLE, &message))
        read_sample(reader, message);
    if (importer->status != HST_OK)
        return;

    pprof_describe_series(importer, &reader->types);
    read_caveats(importer);
    struct profile_info *info = &importer->profile->info;
    info->complete = true;
    info->start_unix_ns = (int64_t)top.of[PPROF_TIME_NANOS];
    info->duration_ns = top.of[PPROF_DURATION_NANOS];
    info->source = profile_intern(importer->profile, "pprof");
    pprof_check_memory(importer, info->source != NO_INDEX);
}

hst_status import_pprof(struct bytes bytes, const struct import_options *options, hst_error *err,
                        struct profile **profile)
{
    struct pprof_importer importer = {
        .options = options, .whole = bytes, .profile = profile_new(), .err = err
    };
    if (!importer.profile)
        return hst_fail_memory(err);
    struct sample_reader reader = { .importer = &importer };
    read_profile(&reader);
    vector_fini(&reader.locations);
    vector_fini(&reader.values);
    map_fini(&reader.processes);
    map_fini(&reader.threads);
    pprof_importer_fini(&importer);
    if (importer.status == HST_OK)
        *profile = importer.profile;
    else
        profile_free(importer.profile);
    return importer.status;
}
