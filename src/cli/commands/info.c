// hotstack info: says what a profile holds, and how far it can be trusted.
#include <inttypes.h>
#include <time.h>

#include "analyze/span_rows.h"
#include "analyze/tally.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/input.h"
#include "cli/output.h"
#include "formats/gmon/gmon.h"
#include "os/clock.h"
#include "profile/series.h"
#include "report/units.h"

struct arguments {
    struct input_arguments input;
    bool json;
    bool verbose;
};

static const struct option options[] = {
    { 0, "json", NULL, OPTION_FLAG, offsetof(struct arguments, json), "print JSON" },
    { 'v', "verbose", NULL, OPTION_FLAG, offsetof(struct arguments, verbose),
      "for a gmon file, list every address" },
    { 0 },
};

static size_t run_count(const struct profile *profile)
{
    return profile->runs.count ? profile->runs.count : 1;
}

static void add_build_id(struct buffer *out, const struct profile_module *module)
{
    text_add_hex(out, (struct bytes){ module->build_id.bytes, module->build_id.size });
}

static void add_json_module(struct buffer *out, const struct profile *profile,
                            const struct profile_module *module)
{
    struct buffer build_id = { 0 };
    add_build_id(&build_id, module);
    json_begin_object(out, NULL);
    json_add_text(out, "name", profile_string(profile, module->name));
    json_add_text(out, "path", profile_string(profile, module->path));
    json_add_text(out, "arch", arch_name(module->arch));
    json_add_text(out, "build_id", buffer_string(&build_id));
    json_end_object(out);
    out->failed |= build_id.failed;
    buffer_fini(&build_id);
}

static void add_json_series(struct buffer *out, const struct profile *view)
{
    json_begin_object(out, NULL);
    json_add_text(out, "name", profile_series_name(view));
    json_add_text(out, "unit", profile_series_unit(view));
    json_add_count(out, "period", view->info.period);
    json_add_count(out, "samples", weight_sum(profile_weight(view)));
    json_end_object(out);
}

static size_t count_spans(const struct profile *profile)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->spans.count; i++)
        count += span_holds_samples(&profile->spans.items[i]);
    return count;
}

static size_t count_commands(const struct profile *profile)
{
    size_t count = 0;
    for (uint32_t i = 0; i < profile->processes.count; i++)
        count += *profile_process_command(profile, i) != 0;
    return count;
}

static void add_json(struct buffer *out, const struct profile *profile,
                     const struct profile_totals *totals)
{
    const struct profile_info *info = &profile->info;
    json_begin_object(out, NULL);
    json_add_text(out, "command", profile_string(profile, info->command));
    json_add_text(out, "source", profile_string(profile, info->source));
    json_add_text(out, "system", profile_string(profile, info->system));
    json_add_text(out, "event", profile_string(profile, info->event));
    json_add_text(out, "caveat", profile_string(profile, info->caveat));
    json_add_count(out, "rate_hz", info->rate_hz);
    json_add_count(out, "period", info->period);
    json_add_bool(out, "wall", info->wall);
    json_add_bool(out, "complete", info->complete);
    json_add_count(out, "exit_status", info->exit_status);
    json_add_seconds(out, "start_unix_s", (uint64_t)info->start_unix_ns);
    json_add_seconds(out, "duration_s", info->duration_ns);
    json_add_seconds(out, "cpu_s", profile_known_cpu_ns(profile, totals->weight));
    json_add_count(out, "samples", weight_sum(totals->weight));
    json_add_count(out, "running", totals->weight.running);
    json_add_count(out, "waiting", totals->weight.waiting);
    json_add_count(out, "blocked", totals->weight.blocked);
    json_add_count(out, "ready", totals->weight.ready);
    json_add_count(out, "wakeups", profile->wakeups.count);
    json_add_count(out, "records", profile->samples.count);
    json_add_count(out, "lost", info->lost);
    json_add_count(out, "truncated", totals->truncated);
    json_add_count(out, "gaps", totals->gaps);
    json_add_count(out, "spans", count_spans(profile));
    json_add_seconds(out, "paused_s", profile_paused_ns(profile));
    json_add_count(out, "runs", run_count(profile));
    json_add_count(out, "processes", totals->processes);
    json_add_count(out, "threads", totals->threads);
    json_add_count(out, "command_lines", count_commands(profile));
    json_add_text(out, "sample_type", profile_series_name(profile));
    json_add_text(out, "unit", profile_series_unit(profile));
    json_begin_array(out, "series");
    for (uint32_t i = 0; i < profile->series.count; i++) {
        struct profile view = profile_series_view(profile, i);
        add_json_series(out, &view);
    }
    json_end_array(out);
    json_begin_array(out, "modules");
    for (size_t i = 1; i < profile->modules.count; i++)
        add_json_module(out, profile, &profile->modules.items[i]);
    json_end_array(out);
    json_end_object(out);
    json_indent(out);
}

static void start_line(struct buffer *out, const char *title)
{
    buffer_printf(out, "%s%-11s", out->size ? "\n" : "", title);
}

static void add_line(struct buffer *out, const char *title, const char *text)
{
    if (*text) {
        start_line(out, title);
        text_add_printable(out, text);
    }
}

static void add_recording(struct buffer *out, const struct profile *profile)
{
    const struct profile_info *info = &profile->info;
    add_line(out, "Command", profile_string(profile, info->command));
    add_line(out, "Source", profile_string(profile, info->source));
    add_line(out, "System", profile_string(profile, info->system));
    time_t start = (time_t)(info->start_unix_ns / (int64_t)NS_PER_SECOND);
    const struct tm *date = start > 0 ? gmtime(&start) : NULL;
    char text[64];
    if (date && strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S UTC", date))
        add_line(out, "Started", text);
    if (info->duration_ns)
        add_line(out, "Duration", figure_time((double)info->duration_ns).text);
    bool is_wall_time = info->wall && profile_period_ns(profile);
    add_line(out, "Measures", is_wall_time ? "running and waiting time" : profile_measure(profile));
    if (info->event && info->period > 1) {
        start_line(out, "Rate");
        buffer_printf(out, "one sample in %s", figure_count(info->period).text);
    } else if (info->rate_hz && !info->event) {
        start_line(out, "Rate");
        buffer_printf(out, "%s Hz", figure_count(info->rate_hz).text);
    }
    add_line(out, "Complete", info->complete ? "yes" : "no, it was cut short");
    if (info->exit_status) {
        start_line(out, "Failed");
        buffer_printf(out, "the command exited with %" PRIu32, info->exit_status);
    }
}

static struct figure figure_samples(const struct profile *profile, uint64_t weight)
{
    return profile_weights_are_amounts(profile) ? figure_weight(profile, weight)
                                                : figure_count(weight);
}

static void add_samples(struct buffer *out, const struct profile *profile,
                        const struct profile_totals *totals)
{
    uint64_t all = weight_sum(totals->weight);
    add_line(out, profile_weights_are_amounts(profile) ? "Total" : "Samples",
             figure_samples(profile, all).text);
    if (profile->info.wall)
        buffer_printf(out, " (%s running, %s waiting)", figure_count(totals->weight.running).text,
                      figure_count(totals->weight.waiting).text);
    if (totals->weight.blocked || totals->weight.ready) {
        add_line(out, "Blocked", figure_count(totals->weight.blocked).text);
        add_line(out, "Ready", figure_count(totals->weight.ready).text);
    }
    if (profile->wakeups.count)
        add_line(out, "Wake-ups", figure_count(profile->wakeups.count).text);
    add_line(out, "Lost", figure_count(profile->info.lost).text);
    add_line(out, "Truncated", figure_samples(profile, totals->truncated).text);
    if (totals->truncated)
        buffer_printf(out, " (%s)", figure_share(totals->truncated, all).text);
    if (totals->gaps)
        buffer_printf(out, ", of which %s with a [gap]",
                      figure_samples(profile, totals->gaps).text);
    uint64_t cpu_ns = profile_known_cpu_ns(profile, totals->weight);
    if (cpu_ns > 0) {
        uint64_t sampled_ns = totals->weight.running * profile_period_ns(profile);
        add_line(out, "CPU time", figure_time((double)cpu_ns).text);
        if (profile_period_ns(profile))
            buffer_printf(out, ", of which the samples cover %s",
                          figure_share(sampled_ns < cpu_ns ? sampled_ns : cpu_ns, cpu_ns).text);
    }
    if (profile_paused_ns(profile))
        add_line(out, "Paused", figure_time((double)profile_paused_ns(profile)).text);
    if (count_spans(profile))
        add_line(out, "Spans", figure_count(count_spans(profile)).text);
    add_line(out, "Runs", figure_count(run_count(profile)).text);
    add_line(out, "Processes", figure_count(totals->processes).text);
    add_line(out, "Threads", figure_count(totals->threads).text);
    size_t command_count = count_commands(profile);
    if (command_count) {
        start_line(out, "Arguments");
        buffer_printf(out, "of %s program%s; `report --by process` shows them",
                      figure_count(command_count).text, plural(command_count, "s"));
    }
}

static void add_series(struct buffer *out, const struct profile *profile)
{
    for (uint32_t i = 0; profile->series.count > 1 && i < profile->series.count; i++) {
        struct profile view = profile_series_view(profile, i);
        start_line(out, i == 0 ? "Series" : "");
        text_add_printable(out, profile_series_name(&view));
        buffer_printf(out, ": %s", figure_weight(&view, weight_sum(profile_weight(&view))).text);
        string_id unit = profile->series.items[i].unit;
        if (unit) {
            buffer_add_byte(out, ' ');
            text_add_printable(out, profile_string(profile, unit));
        }
        if (i == profile->chosen_series)
            buffer_add_string(out, " (shown above)");
    }
}

static void add_modules(struct buffer *out, const struct profile *profile)
{
    for (size_t i = 1; i < profile->modules.count; i++) {
        const struct profile_module *module = &profile->modules.items[i];
        start_line(out, i == 1 ? "Modules" : "");
        text_add_printable(out,
                           profile_string(profile, module->path ? module->path : module->name));
        if (module->build_id.size) {
            buffer_add_string(out, "  ");
            add_build_id(out, module);
        }
    }
    buffer_add_byte(out, '\n');
}

static int run(int argc, char **argv)
{
    struct arguments arguments = { .input.takes_all_series = true };
    struct operands operands;
    int status;
    if (!command_parse(&command_info, argc, argv, &arguments, &operands, &status))
        return status;
    struct profile *profile = input_open_operand(&operands, &arguments.input);
    if (!profile)
        return EXIT_ERROR;

    struct buffer out = { 0 };
    struct profile_totals totals;
    out.failed = !profile_totals(profile, &totals);
    if (arguments.json) {
        add_json(&out, profile, &totals);
    } else {
        add_recording(&out, profile);
        add_samples(&out, profile, &totals);
        add_series(&out, profile);
        add_modules(&out, profile);
        gmon_add_listing(&out, operands.count ? operands.words[0] : DEFAULT_PROFILE,
                         arguments.verbose);
    }
    status = output_print(&out);
    buffer_fini(&out);
    profile_free(profile);
    return status;
}

const struct command command_info = {
    .name = "info",
    .usage = "[FILE...|FOLDER] [--json]",
    .summary = "Say what a profile holds",
    .options = options,
    .shared_options = input_options,
    .run = run,
};
