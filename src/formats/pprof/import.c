// Reads a pprof file: chooses one of its sample types, and turns its samples into ours.
#include "formats/pprof/importer.h"
#include "os/clock.h"

enum { MAX_SAMPLE_TYPES = 64, MAX_PPROF_DEPTH = 1 << 20, MAX_PPROF_NODES = 1 << 25 };

struct value_type {
    string_id name;
    string_id unit;
};

struct sample_labels {
    struct profile_process process;
    struct profile_thread thread;
    bool waiting;
};

struct sample_reader {
    struct pprof_importer *importer;
    struct value_type types[MAX_SAMPLE_TYPES];
    size_t type_count;
    size_t chosen;
    uint64_t total;
    VECTOR(uint64_t) locations;
    VECTOR(uint64_t) values;
    struct map processes; // by a hash of name, pid and run
    struct map threads;   // by process and tid, or name if there is no tid
    uint32_t unknown_frame;
};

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

static struct value_type read_value_type(struct pprof_importer *importer, struct bytes message)
{
    struct wire_numbers fields = pprof_numbers(importer, message);
    return (struct value_type){ pprof_string(importer, fields.of[VALUE_TYPE_NAME]),
                                pprof_string(importer, fields.of[VALUE_TYPE_UNIT]) };
}

static void fail_unknown_type(struct sample_reader *reader, const char *wanted)
{
    struct buffer names = { 0 };
    for (size_t i = 0; i < reader->type_count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", text_of(reader, reader->types[i].name));
    struct pprof_importer *importer = reader->importer;
    importer->status =
        hst_fail(importer->err, HST_NOT_FOUND, "%s: it has no sample type \"%s\", only %s",
                 importer->options->name, wanted, buffer_string(&names));
    buffer_fini(&names);
}

// As in pprof: the one asked for, else the file's default, else the last.
static void choose_type(struct sample_reader *reader, string_id default_name)
{
    struct pprof_importer *importer = reader->importer;
    struct cursor c = cursor_over(importer->whole);
    for (struct bytes message; pprof_next(importer, &c, PPROF_SAMPLE_TYPE, &message);) {
        if (reader->type_count == MAX_SAMPLE_TYPES)
            pprof_fail_damaged(importer, "it has too many sample types");
        else
            reader->types[reader->type_count++] = read_value_type(importer, message);
    }
    if (reader->type_count == 0)
        pprof_fail_damaged(importer, "it has no sample type");
    if (importer->status != HST_OK)
        return;

    const char *asked = importer->options->sample_type;
    const char *wanted = asked ? asked : text_of(reader, default_name);
    for (reader->chosen = 0; reader->chosen < reader->type_count; reader->chosen++) {
        if (strcmp(text_of(reader, reader->types[reader->chosen].name), wanted) == 0)
            return;
    }
    reader->chosen--;
    if (asked)
        fail_unknown_type(reader, asked);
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
    else if (strcmp(key, PPROF_LABEL_THREAD) == 0)
        labels->thread.name = text;
    else if (strcmp(key, PPROF_LABEL_TID) == 0)
        labels->thread.tid = (uint32_t)fields.of[LABEL_NUMBER];
    else if (strcmp(key, PPROF_LABEL_RUN) == 0)
        labels->process.run = find_run(reader, fields.of[LABEL_NUMBER]);
    else if (strcmp(key, PPROF_LABEL_STATE) == 0)
        labels->waiting = strcmp(text_of(reader, text), "waiting") == 0;
}

static uint32_t find_thread(struct sample_reader *reader, struct sample_labels labels)
{
    struct profile *profile = reader->importer->profile;
    if (!labels.process.name && profile->modules.count > 1)
        labels.process.name = profile->modules.items[1].name;
    uint64_t key = (uint64_t)labels.process.name << 32 | labels.process.pid;
    key = hash_combine(hash_u64(key), labels.process.run);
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
    if (c.failed || reader->values.count != reader->type_count)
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

static void read_sample(struct sample_reader *reader, struct bytes message)
{
    struct pprof_importer *importer = reader->importer;
    struct profile *profile = importer->profile;
    const char *name = importer->options->name;
    struct sample_labels labels = read_fields(reader, message);
    uint64_t value =
        reader->chosen < reader->values.count ? reader->values.items[reader->chosen] : 0;
    if (importer->status != HST_OK || value == 0)
        return;
    if (value > INT64_MAX)
        importer->status = hst_fail(importer->err, HST_UNSUPPORTED,
                                    "%s: it has negative values, as a difference does; give the "
                                    "two profiles to `hotstack diff`",
                                    name);
    else if (value > MAX_TOTAL_WEIGHT - reader->total)
        importer->status =
            hst_fail(importer->err, HST_LIMIT, "%s: its values add up to more than 2^62", name);
    else if (profile->stacks.count + profile->samples.count > MAX_PPROF_NODES)
        importer->status =
            hst_fail(importer->err, HST_LIMIT, "%s: it has over %d samples and distinct calls",
                     name, MAX_PPROF_NODES);
    if (importer->status != HST_OK)
        return;

    reader->total += value;
    uint32_t stack = build_stack(reader);
    uint32_t thread = find_thread(reader, labels);
    struct profile_sample sample = { 0, value, stack, thread, labels.waiting };
    profile->info.wall |= labels.waiting;
    pprof_check_memory(importer, stack != NO_INDEX && thread != NO_INDEX &&
                                     vector_append(&profile->samples, sample));
}

// 0 if the unit is not one of time.
static uint64_t unit_ns(const char *unit)
{
    static const struct {
        const char *name;
        uint64_t size_ns;
    } units[] = {
        { "nanoseconds", 1 },          { "ns", 1 },
        { "microseconds", NS_PER_US }, { "us", NS_PER_US },
        { "ms", NS_PER_MS },           { "milliseconds", NS_PER_MS },
        { "seconds", NS_PER_SECOND },  { "s", NS_PER_SECOND },
    };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(units[i].name, unit) == 0)
            return units[i].size_ns;
    }
    return 0;
}

// Weights count periods if every value is a whole number of them. Gives the period that was used.
static uint64_t divide_weights(struct profile *profile, uint64_t period)
{
    for (size_t i = 0; period > 1 && i < profile->samples.count; i++) {
        if (profile->samples.items[i].weight % period)
            return 1;
    }
    for (size_t i = 0; period > 1 && i < profile->samples.count; i++)
        profile->samples.items[i].weight /= period;
    return period ? period : 1;
}

static void set_unit(struct sample_reader *reader, struct value_type period_type, uint64_t period)
{
    struct profile *profile = reader->importer->profile;
    struct profile_info *info = &profile->info;
    struct value_type type = reader->types[reader->chosen];
    bool counts_periods =
        strcmp(text_of(reader, type.name), "samples") == 0 && !unit_ns(text_of(reader, type.unit));
    if (counts_periods) {
        type = period_type;
        if (!period || !type.name)
            return;
    }
    bool same_type = type.name == period_type.name && type.unit == period_type.unit;
    info->period = counts_periods ? period : divide_weights(profile, same_type ? period : 1);

    const char *unit = text_of(reader, type.unit);
    if (unit_ns(unit) && info->period <= UINT64_MAX / unit_ns(unit)) {
        bool is_sampled = same_type && info->period == period;
        info->period *= unit_ns(unit);
        if (is_sampled && info->period > 1)
            info->rate_hz = (uint32_t)((NS_PER_SECOND + info->period / 2) / info->period);
        info->wall |= strcmp(text_of(reader, type.name), "wall") == 0;
        return;
    }
    struct buffer event = { 0 };
    buffer_add_string(&event, type.name ? text_of(reader, type.name) : "events");
    if (*unit && strcmp(unit, "count") != 0)
        buffer_printf(&event, " (%s)", unit);
    info->event = profile_intern(profile, buffer_string(&event));
    pprof_check_memory(reader->importer, !event.failed && info->event != NO_INDEX);
    buffer_fini(&event);
}

static void read_profile(struct sample_reader *reader)
{
    struct pprof_importer *importer = reader->importer;
    struct wire_numbers top = pprof_numbers(importer, importer->whole);
    pprof_read_tables(importer);
    choose_type(reader, pprof_string(importer, top.of[PPROF_DEFAULT_SAMPLE_TYPE]));

    struct cursor c = cursor_over(importer->whole);
    struct bytes message;
    while (pprof_next(importer, &c, PPROF_SAMPLE, &message))
        read_sample(reader, message);
    struct value_type period_type = { 0 };
    c = cursor_over(importer->whole);
    if (pprof_next(importer, &c, PPROF_PERIOD_TYPE, &message))
        period_type = read_value_type(importer, message);
    if (importer->status != HST_OK)
        return;

    set_unit(reader, period_type, top.of[PPROF_PERIOD]);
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
