// Turns each thread's stacks into the Firefox Profiler's tables, where an inlined call is a frame.
#include "formats/firefox/thread.h"

#include <inttypes.h>

#include "analyze/tally.h"
#include "base/json.h"
#include "base/time_units.h"
#include "formats/firefox/markers.h"
#include "formats/firefox/wait_leaves.h"
#include "profile/series.h"

enum { MAX_COLUMNS = 9, RESOURCE_TYPE_LIBRARY = 1, MAX_UNWEIGHTED_ROWS = 1000000 };

#define DEFAULT_INTERVAL_NS UINT64_C(1000000)

// The format stores a table as an array for each column. This one is filled a row at a time.
struct table {
    const char *keys[MAX_COLUMNS];
    struct buffer columns[MAX_COLUMNS];
    size_t column_count;
    size_t next_column;
    uint32_t row_count;
};

struct thread_writer {
    const struct profile *profile;
    const struct numbering *libraries;
    bool full_names;
    bool unweighted; // every row is one period
    struct buffer *out;
    FILE *stream;
    struct firefox_markers markers;
    struct subset subset;     // of the thread being written
    uint32_t *first_frames;   // by the subset's frame: the row of its real function
    uint32_t *last_stacks;    // by the subset's stack: the row of its innermost function
    struct wait_leaves waits; // their rows follow the others, in both tables
    uint32_t first_wait_frame;
    uint32_t first_wait_stack;
};

static bool weights_are_durations(const struct profile *profile)
{
    return profile_holds_only_sums(profile) && profile_period_ns(profile);
}

static const char *weight_type(const struct profile *profile)
{
    if (weights_are_durations(profile))
        return "tracing-ms";
    return profile_weights_are_bytes(profile) ? "bytes" : "samples";
}

uint64_t firefox_interval_ns(const struct profile *profile)
{
    if (profile_period_ns(profile))
        return profile_period_ns(profile);
    uint64_t interval_ns = profile->info.rate_hz ? NS_PER_SECOND / profile->info.rate_hz : 0;
    return interval_ns ? interval_ns : DEFAULT_INTERVAL_NS;
}

bool firefox_has_cpu_use(const struct profile *profile)
{
    return profile->info.timed && profile_period_ns(profile);
}

// Where the row's next value goes. Every row must name the same columns in the same order.
static struct buffer *cell(struct table *table, const char *key)
{
    table->keys[table->next_column] = key;
    return &table->columns[table->next_column++];
}

static void end_row(struct table *table)
{
    table->column_count = table->next_column;
    table->next_column = 0;
    table->row_count++;
}

static void put_count(struct table *table, const char *key, uint64_t count)
{
    json_add_count(cell(table, key), NULL, count);
}

static void put_null(struct table *table, const char *key)
{
    json_add_null(cell(table, key), NULL);
}

// The format marks a missing value with null in some columns, and with -1 in others.
static void put_or_null(struct table *table, const char *key, bool known, uint64_t count)
{
    if (known)
        put_count(table, key, count);
    else
        put_null(table, key);
}

static void put_or_minus_one(struct table *table, const char *key, bool known, uint64_t count)
{
    if (known)
        put_count(table, key, count);
    else
        json_add_real(cell(table, key), NULL, -1);
}

// Adds the columns to the open object, and frees them.
static void add_columns(struct thread_writer *writer, struct table *table)
{
    json_add_count(writer->out, "length", table->row_count);
    for (size_t i = 0; i < table->column_count; i++) {
        json_add_array(writer->out, table->keys[i], &table->columns[i]);
        json_drain(writer->out, writer->stream);
        buffer_fini(&table->columns[i]);
    }
}

static void add_table(struct thread_writer *writer, const char *key, struct table *table)
{
    json_begin_object(writer->out, key);
    add_columns(writer, table);
    json_end_object(writer->out);
}

// `keys` ends with NULL.
static void add_empty_table(struct buffer *out, const char *key, const char *const *keys)
{
    json_begin_object(out, key);
    json_add_count(out, "length", 0);
    for (; *keys; keys++)
        json_add_empty_array(out, *keys);
    json_end_object(out);
}

static uint32_t string_number(struct thread_writer *writer, string_id string)
{
    return numbering_add(&writer->subset.strings, string);
}

static void add_resources(struct thread_writer *writer)
{
    const struct numbering *modules = &writer->subset.modules;
    struct table table = { 0 };
    for (uint32_t i = 0; i < modules->count; i++) {
        string_id name = writer->profile->modules.items[modules->members[i]].name;
        put_count(&table, "lib", numbering_find(writer->libraries, modules->members[i]));
        put_count(&table, "name", string_number(writer, name));
        put_null(&table, "host");
        put_count(&table, "type", RESOURCE_TYPE_LIBRARY);
        end_row(&table);
    }
    add_table(writer, "resourceTable", &table);
}

static void add_functions(struct thread_writer *writer)
{
    const struct numbering *functions = &writer->subset.functions;
    struct table table = { 0 };
    for (uint32_t i = 0; i < functions->count; i++) {
        const struct profile_function *function =
            &writer->profile->functions.items[functions->members[i]];
        bool full = writer->full_names && function->full_name;
        put_count(&table, "name",
                  string_number(writer, full ? function->full_name : function->name));
        // So that the profiler's filter for JavaScript keeps them, and it shows their files.
        bool is_script = profile_function_in_script(writer->profile, functions->members[i]);
        json_add_bool(cell(&table, "isJS"), NULL, is_script);
        json_add_bool(cell(&table, "relevantForJS"), NULL, false);
        put_or_minus_one(&table, "resource", function->module != PROFILE_NO_MODULE && !is_script,
                         numbering_find(&writer->subset.modules, function->module));
        put_or_null(&table, "fileName", function->file, string_number(writer, function->file));
        put_or_null(&table, "lineNumber", function->start_line, function->start_line);
        put_null(&table, "columnNumber");
        end_row(&table);
    }
    add_table(writer, "funcTable", &table);
}

static enum firefox_category category_of(const struct profile_module *module)
{
    if (module->role == ROLE_SCRIPT)
        return FIREFOX_SCRIPT;
    switch (module->kind) {
    case MODULE_NATIVE:
        return FIREFOX_USER;
    case MODULE_KERNEL:
        return FIREFOX_KERNEL;
    case MODULE_GENERATED:
        return FIREFOX_GENERATED;
    default:
        return FIREFOX_OTHER;
    }
}

// The format's addresses count from the start of a library, and are read into 32 signed bits.
static bool has_offset(const struct profile_module *module, uint64_t link_addr)
{
    return link_addr && link_addr - module->base_link_addr <= INT32_MAX;
}

// Gives its row, or NO_INDEX if its place is not known.
static uint32_t put_symbol(struct thread_writer *writer, struct table *table, struct map *rows,
                           const struct profile_frame *frame)
{
    const struct profile *profile = writer->profile;
    const struct profile_module *module = &profile->modules.items[frame->module];
    if (!has_offset(module, frame->function_addr))
        return NO_INDEX;
    uint64_t offset = frame->function_addr - module->base_link_addr;
    uint64_t key = (uint64_t)frame->module << 32 | offset;
    uint32_t row = map_get(rows, key);
    if (row != NO_INDEX)
        return row;

    writer->out->failed |= !map_put(rows, key, table->row_count);
    string_id name = profile->functions.items[profile_locations(profile, frame)->function].name;
    put_count(table, "libIndex", numbering_find(writer->libraries, frame->module));
    put_count(table, "address", offset);
    put_count(table, "name", string_number(writer, name));
    put_null(table, "functionSize");
    end_row(table);
    return table->row_count - 1;
}

static void put_location(struct thread_writer *writer, struct table *table,
                         const struct profile_frame *frame, uint32_t depth, uint32_t symbol,
                         enum wait_kind kind)
{
    const struct profile *profile = writer->profile;
    const struct profile_module *module = &profile->modules.items[frame->module];
    const struct profile_location *location = &profile_locations(profile, frame)[depth];
    // A frame has no file of its own, so a line of any other would be shown in the wrong one.
    bool in_file = location->file == profile->functions.items[location->function].file;
    put_or_minus_one(table, "address", has_offset(module, frame->link_addr),
                     frame->link_addr - module->base_link_addr);
    put_count(table, "inlineDepth", depth);
    put_count(table, "category", category_of(module));
    put_count(table, "subcategory", kind);
    put_count(table, "func", numbering_find(&writer->subset.functions, location->function));
    put_or_null(table, "nativeSymbol", symbol != NO_INDEX, symbol);
    put_count(table, "innerWindowID", 0);
    put_or_null(table, "line", in_file && location->line, location->line);
    put_null(table, "column");
    end_row(table);
}

static void add_frames(struct thread_writer *writer)
{
    struct table frames = { 0 };
    struct table symbols = { 0 };
    struct map symbol_rows = { 0 };
    for (uint32_t i = 0; i < writer->subset.frames.count; i++) {
        const struct profile_frame *frame =
            &writer->profile->frames.items[writer->subset.frames.members[i]];
        writer->first_frames[i] = frames.row_count;
        uint32_t symbol = put_symbol(writer, &symbols, &symbol_rows, frame);
        for (uint32_t depth = 0; depth < frame->location_count; depth++)
            put_location(writer, &frames, frame, depth, symbol, WAITING_UNTOLD);
    }
    writer->first_wait_frame = frames.row_count;
    for (size_t i = 0; i < writer->waits.list.count; i++) {
        struct wait_leaf leaf = writer->waits.list.items[i];
        const struct profile_frame *frame =
            &writer->profile->frames.items[writer->profile->stacks.items[leaf.stack].frame];
        put_location(writer, &frames, frame, frame->location_count - 1,
                     put_symbol(writer, &symbols, &symbol_rows, frame), leaf.kind);
    }
    add_table(writer, "frameTable", &frames);
    static const char *const symbol_keys[] = { "libIndex", "address", "name", "functionSize",
                                               NULL };
    if (symbols.row_count)
        add_table(writer, "nativeSymbols", &symbols);
    else
        add_empty_table(writer->out, "nativeSymbols", symbol_keys);
    map_fini(&symbol_rows);
}

static uint32_t stack_row(const struct thread_writer *writer, uint32_t stack)
{
    if (stack == NO_INDEX)
        return NO_INDEX;
    return writer->last_stacks[numbering_find(&writer->subset.stacks, stack)];
}

static void put_wait_stacks(struct thread_writer *writer, struct table *table)
{
    writer->first_wait_stack = table->row_count;
    for (uint32_t i = 0; i < writer->waits.list.count; i++) {
        uint32_t index = writer->waits.list.items[i].stack;
        struct profile_stack stack = writer->profile->stacks.items[index];
        bool is_inlined = writer->profile->frames.items[stack.frame].location_count > 1;
        uint32_t prefix =
            is_inlined ? stack_row(writer, index) - 1 : stack_row(writer, stack.parent);
        put_count(table, "frame", writer->first_wait_frame + i);
        put_or_null(table, "prefix", prefix != NO_INDEX, prefix);
        end_row(table);
    }
}

static void add_stacks(struct thread_writer *writer)
{
    const struct subset *subset = &writer->subset;
    struct table table = { 0 };
    for (uint32_t i = 0; i < subset->stacks.count; i++) {
        const struct profile_stack *stack =
            &writer->profile->stacks.items[subset->stacks.members[i]];
        uint32_t prefix = stack_row(writer, stack->parent);
        uint32_t first_frame = writer->first_frames[numbering_find(&subset->frames, stack->frame)];
        for (uint32_t j = 0; j < writer->profile->frames.items[stack->frame].location_count; j++) {
            put_count(&table, "frame", first_frame + j);
            put_or_null(&table, "prefix", prefix != NO_INDEX, prefix);
            prefix = table.row_count;
            end_row(&table);
        }
        writer->last_stacks[i] = prefix;
    }
    put_wait_stacks(writer, &table);
    add_table(writer, "stackTable", &table);
}

static void put_sample(struct thread_writer *writer, struct table *table,
                       const struct profile_sample *sample, uint64_t time_ns, uint64_t weight)
{
    uint32_t leaf = wait_leaves_find(&writer->waits, sample);
    put_count(table, "stack",
              leaf == NO_INDEX ? stack_row(writer, sample->stack)
                               : writer->first_wait_stack + leaf);
    json_add_real(cell(table, "time"), NULL, firefox_ms(time_ns));
    if (weights_are_durations(writer->profile))
        json_add_real(cell(table, "weight"), NULL, firefox_ms(weight));
    else
        put_count(table, "weight", weight);
    if (firefox_has_cpu_use(writer->profile))
        put_count(table, "threadCPUDelta",
                  sample->waiting ? 0 : weight * writer->profile->info.period);
    end_row(table);
}

// A sample gets a row for each of its periods, since that program drops weights when it merges
// threads. If that would be too many, it gets one for its first period, where charts start it.
static void put_periods(struct thread_writer *writer, struct table *table,
                        const struct profile_sample *sample, uint64_t last_ns, uint64_t time_ns)
{
    const struct profile *profile = writer->profile;
    bool has_length = !profile->info.timed || profile_period_ns(profile);
    uint64_t interval_ns = has_length ? firefox_interval_ns(profile) : 0;
    uint64_t left = sample->weight;
    while (left > 1 && (writer->unweighted || left == sample->weight)) {
        left--;
        bool fits = interval_ns == 0 || left <= (time_ns - last_ns) / interval_ns;
        put_sample(writer, table, sample, fits ? time_ns - left * interval_ns : last_ns, 1);
    }
    put_sample(writer, table, sample, time_ns, left);
}

// Samples without times are laid end to end.
static void add_samples(struct thread_writer *writer, const struct profile_sample *const *samples,
                        size_t count)
{
    const struct profile *profile = writer->profile;
    bool is_bytes = profile_weights_are_bytes(profile);
    struct table table = { 0 };
    uint64_t last_ns = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t time_ns = samples[i]->time_ns;
        if (!profile->info.timed)
            time_ns = last_ns + (is_bytes ? 1 : samples[i]->weight) * firefox_interval_ns(profile);
        time_ns = time_ns > last_ns ? time_ns : last_ns;
        if (is_bytes || weights_are_durations(profile))
            put_sample(writer, &table, samples[i], time_ns, samples[i]->weight);
        else
            put_periods(writer, &table, samples[i], last_ns, time_ns);
        last_ns = time_ns;
    }
    json_begin_object(writer->out, "samples");
    json_add_name(writer->out, "weightType", weight_type(profile));
    add_columns(writer, &table);
    json_end_object(writer->out);
}

static void add_strings(struct thread_writer *writer)
{
    const struct numbering *strings = &writer->subset.strings;
    json_begin_array(writer->out, "stringArray");
    for (uint32_t i = 0; i < strings->count; i++) {
        json_add_name(writer->out, NULL, profile_string(writer->profile, strings->members[i]));
        json_drain(writer->out, writer->stream);
    }
    json_end_array(writer->out);
}

static void add_end_time(struct buffer *out, const char *key, uint64_t time_ns)
{
    if (time_ns)
        json_add_real(out, key, firefox_ms(time_ns));
    else
        json_add_null(out, key);
}

// Ids must be unique in the file, but exec and reuse repeat them. `users` holds, by id, the first
// entry that had it; any other gets its own index as a suffix.
static void add_id(struct buffer *out, const char *key, uint32_t id, uint32_t index,
                   struct map *users)
{
    if (map_get(users, id) == NO_INDEX)
        out->failed |= !map_put(users, id, index);
    char text[sizeof "4294967295.4294967295"];
    if (map_get(users, id) == index)
        snprintf(text, sizeof text, "%" PRIu32, id);
    else
        snprintf(text, sizeof text, "%" PRIu32 ".%" PRIu32, id, index);
    json_add_text(out, key, text);
}

static void add_identity(struct buffer *out, const struct profile *profile, uint32_t index,
                         struct map *pid_users, struct map *tid_users)
{
    const struct profile_thread *thread = &profile->threads.items[index];
    const struct profile_process *process = &profile->processes.items[thread->process];
    json_add_name(out, "name",
                  profile_string(profile, thread->name ? thread->name : process->name));
    const char *command = profile_process_command(profile, thread->process);
    json_add_name(out, "processName", *command ? command : profile_string(profile, process->name));
    json_add_name(out, "processType", "default");
    json_add_bool(out, "isMainThread", thread->tid == process->pid);
    add_id(out, "pid", process->pid, thread->process, pid_users);
    add_id(out, "tid", thread->tid, index, tid_users);
    json_add_real(out, "processStartupTime", firefox_ms(process->start_ns));
    add_end_time(out, "processShutdownTime", process->end_ns);
    json_add_real(out, "registerTime", firefox_ms(thread->start_ns));
    add_end_time(out, "unregisterTime", thread->end_ns);
}

static void add_tables(struct thread_writer *writer, const struct profile_sample *const *samples,
                       size_t count)
{
    subset_clear(&writer->subset);
    for (size_t i = 0; i < count; i++) {
        subset_add_stack(&writer->subset, samples[i]->stack);
        writer->out->failed |= !wait_leaves_add(&writer->waits, samples[i]);
    }
    add_resources(writer);
    add_functions(writer);
    add_frames(writer);
    add_stacks(writer);
    add_samples(writer, samples, count);
    firefox_markers_add(&writer->markers, samples[0]->thread, &writer->subset, writer->out,
                        writer->stream);
    add_strings(writer);
    wait_leaves_fini(&writer->waits);
}

bool firefox_add_threads(struct buffer *out, FILE *stream, const struct profile *profile,
                         const struct numbering *libraries, bool full_names)
{
    struct thread_writer writer = {
        .profile = profile,
        .libraries = libraries,
        .full_names = full_names,
        .unweighted = weight_sum(profile_weight(profile)) <= MAX_UNWEIGHTED_ROWS,
        .out = out,
        .stream = stream,
        .first_frames = calloc(profile->frames.count + 1, sizeof(uint32_t)),
        .last_stacks = calloc(profile->stacks.count + 1, sizeof(uint32_t)),
    };
    struct thread_samples sorted;
    struct map pid_users = { 0 };
    struct map tid_users = { 0 };
    bool ok = thread_samples_init(&sorted, profile) && subset_init(&writer.subset, profile) &&
              firefox_markers_init(&writer.markers, profile) && writer.first_frames &&
              writer.last_stacks;
    json_begin_array(out, "threads");
    for (uint32_t i = 0; ok && i < profile->threads.count; i++) {
        if (thread_samples_count(&sorted, i) == 0)
            continue;
        json_begin_object(out, NULL);
        add_identity(out, profile, i, &pid_users, &tid_users);
        add_tables(&writer, sorted.samples + sorted.starts[i], thread_samples_count(&sorted, i));
        json_end_object(out);
    }
    json_end_array(out);
    map_fini(&pid_users);
    map_fini(&tid_users);
    thread_samples_fini(&sorted);
    subset_fini(&writer.subset);
    firefox_markers_fini(&writer.markers);
    free(writer.first_frames);
    free(writer.last_stacks);
    return ok;
}
