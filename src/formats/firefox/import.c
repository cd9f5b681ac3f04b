// Reads the Firefox Profiler's processed format, as it, samply and our own export write it.
#include "base/text.h"
#include "base/time_units.h"
#include "formats/firefox/tables.h"
#include "profile/series.h"

enum { NEWEST_VERSION = 75 };

enum weight_type { WEIGHT_SAMPLES, WEIGHT_MS, WEIGHT_BYTES, WEIGHT_TYPES };

static const char *const weight_type_names[WEIGHT_TYPES] = { "samples", "tracing-ms", "bytes" };

struct firefox_reader {
    struct import_builder *builder;
    const json_value *root;
    struct firefox_libraries libraries;
    struct firefox_tables tables;
    struct map process_of_pid; // by its string
    VECTOR(enum weight_type) series;
    bool lacks_cpu_use;
    bool has_running;
    bool has_waiting;
    bool has_cpu_tracks;
    bool has_allocations;
};

bool firefox_matches(const json_value *root)
{
    return json_has(json_member(root, "meta"), "preprocessedProfileVersion", KIND_NUMBER);
}

// A number, or a string such as "1234.1" for the second task that had the id.
static uint32_t read_id(const json_value *value)
{
    unsigned long long id = strtoull(json_as_text(value), NULL, 10);
    return id && id <= UINT32_MAX ? (uint32_t)id : import_optional_number(value);
}

static uint32_t add_thread(struct firefox_reader *reader, const json_value *thread)
{
    struct import_builder *builder = reader->builder;
    const json_value *pid = json_member(thread, "pid");
    string_id name = import_string(builder, json_text_of(thread, "name"));
    string_id process_name = import_string(builder, json_text_of(thread, "processName"));
    uint64_t key = (uint64_t)import_string(builder, json_as_text(pid)) << 32 | read_id(pid);
    uint32_t process = map_get(&reader->process_of_pid, key);
    if (process == NO_INDEX) {
        process = import_process(builder, read_id(pid), process_name ? process_name : name);
        import_check(builder, map_put(&reader->process_of_pid, key, process));
    }
    return import_thread(builder, process, read_id(json_member(thread, "tid")), name);
}

static uint32_t find_series(struct firefox_reader *reader, const json_value *samples)
{
    const char *name = json_text_of(samples, "weightType");
    enum weight_type type = WEIGHT_SAMPLES;
    while (*name && type < WEIGHT_TYPES && strcmp(weight_type_names[type], name) != 0)
        type++;
    if (type == WEIGHT_TYPES)
        import_damaged(reader->builder, "its samples have the unknown weight type \"%.40s\"", name);
    uint32_t series = 0;
    while (series < reader->series.count && reader->series.items[series] != type)
        series++;
    if (series == reader->series.count)
        import_check(reader->builder, vector_append(&reader->series, type));
    return series;
}

static uint64_t read_weight(struct import_builder *builder, const json_value *value,
                            enum weight_type type)
{
    double number = value ? json_as_number(value) : 1;
    uint64_t weight = 0;
    if (number < 0)
        import_fail(builder, HST_UNSUPPORTED,
                    "it has negative weights, as in a comparison; give the two profiles to "
                    "`hotstack diff`");
    if (!import_round(type == WEIGHT_MS ? number * NS_PER_MS : number, &weight) ||
        (type == WEIGHT_SAMPLES && (double)weight != number))
        import_damaged(builder, "a sample has the weight %.15g", number);
    return weight;
}

static uint32_t read_stack(struct firefox_reader *reader, const json_value *value)
{
    uint32_t row = 0;
    if (json_as_index(value, reader->tables.stacks.count, &row))
        return reader->tables.stacks.items[row];
    if (json_kind_of(value) != KIND_NONE)
        import_damaged(reader->builder, "it lacks a stack that it refers to");
    return NO_INDEX;
}

// Our export gives it as the subcategory of the innermost frame.
static enum wait_kind read_wait_kind(const json_value *owner, const json_value *stack)
{
    const json_value *frames = json_member(json_member(owner, "stackTable"), "frame");
    const json_value *kinds = json_member(json_member(owner, "frameTable"), "subcategory");
    uint32_t row = 0;
    uint32_t frame = 0;
    uint32_t kind = 0;
    bool is_told = json_as_index(stack, json_count(frames), &row) &&
                   json_as_index(json_item(frames, row), json_count(kinds), &frame) &&
                   json_as_index(json_item(kinds, frame), WAIT_KIND_COUNT, &kind);
    return is_told ? (enum wait_kind)kind : WAITING_UNTOLD;
}

// NULL if the table does not have it.
static const json_value *optional_column(struct import_builder *builder, const json_value *samples,
                                         const char *key)
{
    if (json_has(samples, key, KIND_NONE))
        return NULL;
    if (json_count(json_member(samples, key)) != json_count(json_member(samples, "stack")))
        import_damaged(builder, "its samples' \"%s\" and \"stack\" differ in length", key);
    return json_member(samples, key);
}

static void read_samples(struct firefox_reader *reader, const json_value *samples, uint32_t thread)
{
    struct import_builder *builder = reader->builder;
    const json_value *stacks = json_member(samples, "stack");
    const json_value *deltas = optional_column(builder, samples, "timeDeltas");
    const json_value *times = deltas ? deltas : optional_column(builder, samples, "time");
    const json_value *weights = optional_column(builder, samples, "weight");
    const json_value *cpu_use = optional_column(builder, samples, "threadCPUDelta");
    uint32_t series = find_series(reader, samples);
    reader->lacks_cpu_use |= !cpu_use;
    bool is_ours = text_starts_with(json_text_of(json_member(reader->root, "meta"), "importedFrom"),
                                    "hotstack");

    double time_ms = 0;
    for (size_t i = 0; import_ok(builder) && i < json_count(stacks); i++) {
        struct profile_sample sample = {
            .thread = thread,
            .stack = read_stack(reader, json_item(stacks, i)),
            .weight = read_weight(builder, json_item(weights, i), reader->series.items[series]),
            // Others measure from the sample before, so the first says nothing.
            .waiting = json_as_number(json_item(cpu_use, i)) == 0 && (i > 0 || is_ours),
        };
        if (sample.waiting && is_ours)
            sample.wait_kind = read_wait_kind(reader->tables.owner, json_item(stacks, i));
        time_ms = (deltas ? time_ms : 0) + json_as_number(json_item(times, i));
        if (!import_round((time_ms < 0 ? 0 : time_ms) * NS_PER_MS, &sample.time_ns))
            import_damaged(builder, "a sample has no valid time");
        reader->has_waiting |= sample.waiting;
        reader->has_running |= json_as_number(json_item(cpu_use, i)) > 0 || is_ours;
        import_sample(builder, series, sample);
    }
}

static const json_value *own_or_shared(const json_value *thread, const json_value *shared,
                                       const char *key)
{
    return json_member(json_member(thread, key) ? thread : shared, key);
}

static void read_thread(struct firefox_reader *reader, const json_value *thread)
{
    const json_value *samples = json_member(thread, "samples");
    reader->has_allocations |=
        json_count(json_member(json_member(thread, "nativeAllocations"), "stack")) ||
        json_count(json_member(json_member(thread, "jsAllocations"), "stack"));
    if (json_count(firefox_column(reader->builder, samples, "stack")) == 0)
        return;
    // samply's --per-cpu-threads adds every sample again, to a track for its processor.
    if (strcmp(json_text_of(thread, "processName"), "CPU") == 0 &&
        read_id(json_member(thread, "pid")) == 0) {
        reader->has_cpu_tracks = true;
        return;
    }

    const json_value *shared = json_member(reader->root, "shared");
    struct firefox_tables *tables = &reader->tables;
    const json_value *owner = json_member(shared, "stackTable") ? shared : thread;
    if (tables->owner != owner) {
        tables->owner = owner;
        tables->strings = own_or_shared(thread, shared, "stringArray");
        tables->libs = own_or_shared(thread, reader->root, "libs");
        tables->sources = json_member(shared, "sources");
        firefox_read_stacks(tables);
    }
    read_samples(reader, samples, add_thread(reader, thread));
}

// A thread that used no processor since its last sample was waiting. Where that is not recorded,
// the time could be either kind.
static void describe_samples(struct firefox_reader *reader, const json_value *meta)
{
    struct import_builder *builder = reader->builder;
    struct profile *profile = builder->profile;
    // Our export makes up an interval and times for a profile that has none.
    if (reader->lacks_cpu_use && text_starts_with(json_text_of(meta, "importedFrom"), "hotstack")) {
        profile->info.timed = false;
        return;
    }
    if (!import_round(json_number_of(meta, "interval") * NS_PER_MS, &profile->info.period))
        import_damaged(builder, "it has no valid \"interval\"");
    if (reader->has_running && !reader->lacks_cpu_use)
        profile->info.wall = reader->has_waiting;
    else if (profile->info.period)
        import_measure_time(builder, profile->info.period);
}

static void describe_series(struct firefox_reader *reader, const json_value *meta)
{
    struct import_builder *builder = reader->builder;
    struct profile *profile = builder->profile;
    profile->info.timed = true;
    for (uint32_t i = 0; import_ok(builder) && i < reader->series.count; i++) {
        profile_choose_series(profile, i);
        profile->info.timed &= reader->series.items[i] == WEIGHT_SAMPLES;
        if (reader->series.items[i] == WEIGHT_SAMPLES) {
            describe_samples(reader, meta);
        } else if (reader->series.items[i] == WEIGHT_BYTES) {
            import_measure_bytes(builder);
        } else {
            profile->info.period = 1;
            profile->series.items[i].name = import_string(builder, "duration");
        }
        for (size_t j = 0; !profile->info.wall && j < profile->samples.count; j++) {
            profile->samples.items[j].waiting = false;
            profile->samples.items[j].wait_kind = WAITING_UNTOLD;
        }
    }
}

static void read_profile(struct firefox_reader *reader)
{
    struct import_builder *builder = reader->builder;
    const json_value *meta = json_member(reader->root, "meta");
    double version = json_number_of(meta, "preprocessedProfileVersion");
    if (version > NEWEST_VERSION)
        import_fail(builder, HST_UNSUPPORTED,
                    "it is version %.15g of the Firefox Profiler's format, and hotstack knows up "
                    "to %d",
                    version, NEWEST_VERSION);
    const json_value *threads = import_array(builder, reader->root, "threads");
    for (size_t i = 0; import_ok(builder) && i < json_count(threads); i++)
        read_thread(reader, json_item(threads, i));
    if (!import_ok(builder))
        return;

    builder->profile->info.command = import_command(builder, json_text_of(meta, "product"));
    describe_series(reader, meta);
    firefox_note_missing_names(&reader->libraries);
    if (reader->has_cpu_tracks)
        import_caveat(builder, "its tracks for each CPU repeat the samples, and are left out");
    if (reader->has_allocations)
        import_caveat(builder, "its allocations are left out");
}

void import_firefox(struct import_builder *builder, const json_value *root)
{
    struct firefox_reader reader = {
        .builder = builder,
        .root = root,
        .libraries.builder = builder,
        .tables = { .builder = builder, .libraries = &reader.libraries },
    };
    read_profile(&reader);
    firefox_libraries_fini(&reader.libraries);
    vector_fini(&reader.tables.stacks);
    vector_fini(&reader.series);
    map_fini(&reader.process_of_pid);
}
