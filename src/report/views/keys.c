// Groups locations into a report's rows, and names those in text and in JSON.
#include <inttypes.h>

#include "analyze/filter.h"
#include "analyze/labels.h"
#include "analyze/mine.h"
#include "base/text.h"
#include "report/short_command.h"
#include "report/views/view.h"

#define SCRIPT_LINE (UINT64_C(1) << 63)

// A mark stands for no code, so it has a row of its own in every view.
static bool is_mark(const struct profile *profile, uint32_t function)
{
    const char *name = profile_function_name(profile, function, false);
    return profile_marks_missing_frames(profile, function) ||
           (profile->functions.items[function].module == PROFILE_NO_MODULE &&
            (strcmp(name, HIDDEN_NAME) == 0 || strcmp(name, NO_SCRIPT_NAME) == 0 ||
             strcmp(name, OUTSIDE_NAME) == 0 || strcmp(name, GENERATED_NAME) == 0));
}

// Equal for the locations that share a row. No file is 0, so the two kinds of value cannot meet.
static uint64_t identity_of(const struct profile *profile, enum report_by by,
                            struct profile_location location)
{
    if (is_mark(profile, location.function))
        return UINT64_MAX - location.function;
    // A lambda or a comprehension shares its line with the function around it.
    if (by == BY_LINE && location.file && profile_function_in_script(profile, location.function))
        return SCRIPT_LINE | (uint64_t)location.function << 32 | location.line;
    if (by == BY_LINE && location.file)
        return (uint64_t)location.file << 32 | location.line;
    if (by == BY_FILE && location.file)
        return (uint64_t)location.file << 32;
    if (by == BY_FILE || by == BY_MODULE)
        return profile->functions.items[location.function].module;
    return location.function;
}

static bool group_locations(struct report *report)
{
    const struct profile *profile = report->profile;
    struct map keys = { 0 };
    bool ok = true;
    // Backwards, so that location 0, which is [truncated], stands for no other.
    for (uint32_t i = (uint32_t)profile->locations.count; ok && i-- > 0;) {
        uint64_t identity = identity_of(profile, report->options->by, profile->locations.items[i]);
        uint32_t key = i ? map_get(&keys, identity) : 0;
        report->location_keys[i] = key == NO_INDEX ? i : key;
        ok = key != NO_INDEX || map_put(&keys, identity, i);
    }
    map_fini(&keys);
    return ok;
}

static bool find_overloads(struct report *report)
{
    const struct profile *profile = report->profile;
    struct map firsts = { 0 };
    bool ok = true;
    for (uint32_t i = 0; ok && i < profile->functions.count; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        uint64_t identity = (uint64_t)function->module << 32 | function->name;
        uint32_t first = map_get(&firsts, identity);
        if (first == NO_INDEX)
            ok = map_put(&firsts, identity, i);
        else
            report->overloaded[i] = report->overloaded[first] = true;
    }
    map_fini(&firsts);
    return ok;
}

// A program that execs itself, as a shell's child often does, would give rows that look the same.
static bool join_execs(struct report *report)
{
    const struct profile *profile = report->profile;
    struct map latest = { 0 };
    bool ok = true;
    for (uint32_t i = 0; ok && i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        uint32_t before = map_get(&latest, process->pid);
        const struct profile_process *earlier =
            before == NO_INDEX ? NULL : &profile->processes.items[before];
        if (earlier && earlier->name == process->name && earlier->run == process->run &&
            earlier->end_ns && earlier->end_ns == process->start_ns)
            report->process_keys[i] = report->process_keys[before];
        ok = map_put(&latest, process->pid, i);
    }
    map_fini(&latest);
    return ok;
}

static bool is_by_name(const struct report *report)
{
    return report->options->by == BY_THREAD_NAME || report->options->by == BY_PROCESS_NAME;
}

static string_id name_of_task(const struct report *report, uint32_t task)
{
    const struct profile *profile = report->profile;
    if (report->options->by == BY_PROCESS_NAME)
        return profile->processes.items[task].name;
    const struct profile_thread *thread = &profile->threads.items[task];
    return thread->name ? thread->name : profile->processes.items[thread->process].name;
}

static bool join_names(struct report *report)
{
    if (!is_by_name(report))
        return true;
    bool by_thread = report->options->by == BY_THREAD_NAME;
    uint32_t *keys = by_thread ? report->thread_keys : report->process_keys;
    size_t count = by_thread ? report->profile->threads.count : report->profile->processes.count;
    struct map firsts = { 0 };
    bool ok = true;
    for (uint32_t i = 0; ok && i < count; i++) {
        uint32_t first = map_get(&firsts, name_of_task(report, i));
        if (first == NO_INDEX)
            ok = map_put(&firsts, name_of_task(report, i), keys[i]);
        else
            keys[i] = first;
    }
    map_fini(&firsts);
    return ok;
}

bool report_prepare_keys(struct report *report)
{
    const struct profile *profile = report->profile;
    report->key_count =
        profile->locations.count + profile->processes.count + profile->threads.count;
    report->location_keys = calloc(report->key_count, sizeof *report->location_keys);
    report->overloaded = calloc(profile->functions.count, sizeof *report->overloaded);
    if (!report->location_keys || !report->overloaded)
        return false;
    report->process_keys = report->location_keys + profile->locations.count;
    report->thread_keys = report->process_keys + profile->processes.count;
    for (size_t key = profile->locations.count; key < report->key_count; key++)
        report->location_keys[key] = (uint32_t)key;
    return group_locations(report) && find_overloads(report) && join_execs(report) &&
           join_names(report) && script_labels_init(&report->scripts, profile, LABEL_EVERY_SCRIPT);
}

void report_fini(struct report *report)
{
    free(report->location_keys);
    free(report->overloaded);
    script_labels_fini(&report->scripts);
    buffer_fini(&report->scratch);
}

// NULL for a process or a thread.
static const struct profile_location *location_of(const struct report *report, uint32_t key)
{
    return key < report->profile->locations.count ? &report->profile->locations.items[key] : NULL;
}

// NO_INDEX for anything else.
static uint32_t thread_of(const struct report *report, uint32_t key)
{
    size_t first = report->profile->locations.count + report->profile->processes.count;
    return key >= first && key < report->key_count ? (uint32_t)(key - first) : NO_INDEX;
}

static uint32_t process_of(const struct report *report, uint32_t key)
{
    uint32_t thread = thread_of(report, key);
    if (thread != NO_INDEX)
        return report->profile->threads.items[thread].process;
    return (uint32_t)(key - report->profile->locations.count);
}

static void add_function_name(struct report *report, uint32_t index, bool distinct)
{
    const struct profile *profile = report->profile;
    const struct profile_function *function = &profile->functions.items[index];
    if (distinct && script_label(&report->scripts, index)) {
        buffer_add_string(&report->scratch, script_label(&report->scripts, index));
        return;
    }
    distinct = distinct && report->overloaded[index];
    buffer_add_string(
        &report->scratch,
        profile_function_name(profile, index, report->options->full_names || distinct));
    if (distinct && !function->full_name && function->file)
        buffer_printf(&report->scratch, " (%s)",
                      text_base_name(profile_string(profile, function->file)));
}

static void add_location_name(struct report *report, const struct profile_location *location,
                              bool distinct)
{
    struct buffer *name = &report->scratch;
    enum report_by by = report->options->by;
    const char *module = function_module_name(report->profile, location->function);
    const char *file = profile_string(report->profile, location->file);
    if (by == BY_FUNCTION || is_mark(report->profile, location->function)) {
        add_function_name(report, location->function, distinct);
    } else if (by == BY_MODULE) {
        buffer_add_string(name, *module ? module : "[unknown]");
    } else if (*file) {
        buffer_add_string(name, file);
        if (by == BY_LINE && location->line)
            buffer_printf(name, ":%" PRIu32, location->line);
    } else if (by == BY_LINE) {
        add_function_name(report, location->function, distinct);
        buffer_add_string(name, " [no line]");
    } else {
        buffer_printf(name, "%s%s[no source]", module, *module ? " " : "");
    }
}

static void add_task_name(struct report *report, uint32_t key)
{
    uint32_t task =
        report->options->by == BY_THREAD_NAME ? thread_of(report, key) : process_of(report, key);
    const char *name = profile_string(report->profile, name_of_task(report, task));
    buffer_add_string(&report->scratch, *name ? name : "[unnamed]");
}

const char *report_key_name(struct report *report, uint32_t key, bool distinct)
{
    report->scratch.size = 0;
    if (key == NO_INDEX)
        buffer_add_string(&report->scratch, "[root]");
    else if (location_of(report, key))
        add_location_name(report, location_of(report, key), distinct);
    else if (is_by_name(report))
        add_task_name(report, key);
    else if (thread_of(report, key) != NO_INDEX)
        label_add_thread(&report->scratch, report->profile, thread_of(report, key));
    else
        label_add_process(&report->scratch, report->profile, process_of(report, key));
    return buffer_string(&report->scratch);
}

void report_add_name_columns(const struct report *report, struct table *table)
{
    static const char *const titles[][2] = {
        [BY_FUNCTION] = { "Module", "Function" },
        [BY_LINE] = { "Function", "Line" },
        [BY_FILE] = { "", "File" },
        [BY_MODULE] = { "", "Module" },
        [BY_THREAD] = { "Process", "Thread" },
        [BY_PROCESS] = { "", "Process" },
        [BY_THREAD_NAME] = { "", "Thread name" },
        [BY_PROCESS_NAME] = { "", "Process name" },
    };
    enum report_by by = report->options->by;
    table_add_column(table, titles[by][0], by == BY_LINE ? COLUMN_LABEL : COLUMN_DETAIL);
    table_add_column(table, titles[by][1], COLUMN_NAME);
}

static void add_cells_without_line(struct report *report, struct table *table, uint32_t function,
                                   const char *prefix)
{
    report->scratch.size = 0;
    add_function_name(report, function, true);
    table_add(table, buffer_string(&report->scratch));
    const char *module = function_module_name(report->profile, function);
    report->scratch.size = 0;
    buffer_printf(&report->scratch, "[no line]%s%s", *module ? " in " : "", module);
    table_add_cell(
        table, (struct table_cell){ .text = buffer_string(&report->scratch), .prefix = prefix });
}

static void add_command(struct report *report, uint32_t process)
{
    enum { FIGURE_COLUMNS = 20 };
    const char *command = profile_process_command(report->profile, process);
    if (!*command)
        return;
    buffer_add_string(&report->scratch, ": ");
    size_t width = report->options->style.width;
    size_t taken = report->scratch.size + FIGURE_COLUMNS;
    size_t room = width > taken ? width - taken : 0;
    short_command_add(&report->scratch, command, width ? room : SIZE_MAX);
}

void report_add_name_cells(struct report *report, struct table *table, uint32_t key,
                           const char *prefix)
{
    const struct profile_location *location = location_of(report, key);
    enum report_by by = report->options->by;
    if (location && by == BY_LINE && !location->file &&
        !is_mark(report->profile, location->function)) {
        add_cells_without_line(report, table, location->function, prefix);
        return;
    }
    const char *detail = "";
    if (location && by == BY_FUNCTION)
        detail = function_module_name(report->profile, location->function);
    else if (location && by == BY_LINE && location->file)
        detail = profile_function_name(report->profile, location->function, false);
    else if (by == BY_THREAD && report->totals.processes > 1)
        detail = report_key_name(report, report->process_keys[process_of(report, key)], false);
    table_add(table, detail);
    struct table_cell cell = { .text = report_key_name(report, key, true), .prefix = prefix };
    if (by == BY_PROCESS && key != NO_INDEX) {
        add_command(report, process_of(report, key));
        cell.text = buffer_string(&report->scratch);
    }
    if (!location && by < BY_THREAD)
        cell.colour = report->options->style.bold;
    table_add_cell(table, cell);
}

static void add_json_if_known(struct buffer *out, const char *key, const char *text)
{
    if (*text)
        json_add_text(out, key, text);
}

static void add_json_location(struct report *report, const struct profile_location *location)
{
    const struct profile *profile = report->profile;
    const struct profile_function *function = &profile->functions.items[location->function];
    struct buffer *out = report->out;
    if (report->options->by == BY_FUNCTION) {
        add_json_if_known(out, "full_name", profile_string(profile, function->full_name));
        add_json_if_known(out, "module", function_module_name(profile, location->function));
        add_json_if_known(out, "file", profile_string(profile, function->file));
        if (function->start_line && profile_function_in_script(profile, location->function))
            json_add_count(out, "start_line", function->start_line);
    } else if (report->options->by == BY_LINE) {
        add_json_if_known(out, "function", profile_string(profile, function->name));
        add_json_if_known(out, "file", profile_string(profile, location->file));
        json_add_count(out, "line", location->line);
    } else if (report->options->by == BY_MODULE) {
        add_json_if_known(out, "path",
                          profile_string(profile, profile->modules.items[function->module].path));
    }
}

static void add_json_command(struct report *report, uint32_t process)
{
    const struct profile *profile = report->profile;
    const struct profile_process *entry = &profile->processes.items[process];
    json_add_text(report->out, "command", profile_process_command(profile, process));
    add_json_if_known(report->out, "title", profile_string(profile, entry->title));
    if (entry->title)
        add_json_if_known(report->out, "started_as", profile_string(profile, entry->command));
}

void report_json_add_wait_kinds(struct report *report, struct weight self, struct weight total)
{
    if (!report->totals.weight.blocked && !report->totals.weight.ready)
        return;
    json_add_count(report->out, "self_blocked", self.blocked);
    json_add_count(report->out, "total_blocked", total.blocked);
    json_add_count(report->out, "self_ready", self.ready);
    json_add_count(report->out, "total_ready", total.ready);
}

void report_json_open_row(struct report *report, uint32_t key, struct weight self,
                          struct weight total)
{
    const struct profile *profile = report->profile;
    struct buffer *out = report->out;
    json_begin_object(out, NULL);
    json_add_text(out, "name", report_key_name(report, key, false));
    json_add_count(out, "self", weight_sum(self));
    json_add_count(out, "total", weight_sum(total));
    if (profile->info.wall) {
        json_add_count(out, "self_waiting", self.waiting);
        json_add_count(out, "total_waiting", total.waiting);
    }
    report_json_add_wait_kinds(report, self, total);

    if (is_by_name(report))
        return;
    if (location_of(report, key))
        add_json_location(report, location_of(report, key));
    else if (key != NO_INDEX)
        json_add_count(out, "pid", profile->processes.items[process_of(report, key)].pid);
    if (report->options->by == BY_PROCESS && key != NO_INDEX)
        add_json_command(report, process_of(report, key));
    if (thread_of(report, key) != NO_INDEX)
        json_add_count(out, "tid", profile->threads.items[thread_of(report, key)].tid);
}
