// A report's heading, and the choice of its view.
#include <stdarg.h>

#include "analyze/span_rows.h"
#include "base/json.h"
#include "base/text.h"
#include "profile/series.h"
#include "report/hottest.h"
#include "report/span_losses.h"
#include "report/units.h"
#include "report/views/view.h"

// Below this, the samples' share of the CPU time is worth a remark.
#define GOOD_COVERAGE 0.9

static const char *or_nothing(const char *escape)
{
    return escape ? escape : "";
}

void report_remark(struct report *report, const char *format, ...)
{
    buffer_add_string(report->out, or_nothing(report->options->style.dim));
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(report->out, format, arguments);
    va_end(arguments);
    buffer_printf(report->out, "%s\n", or_nothing(report->options->style.reset));
}

static void add_bold_name(struct report *report, const char *name, size_t taken_columns)
{
    const struct table_style *style = &report->options->style;
    buffer_add_string(report->out, or_nothing(style->bold));
    if (style->width > 2 * taken_columns)
        name_add_shortened(report->out, name, style->width - taken_columns);
    else
        text_add_printable(report->out, name);
    buffer_add_string(report->out, or_nothing(style->reset));
}

void report_title(struct report *report, const char *lead, const char *name, struct weight weight)
{
    enum { FIGURE_COLUMNS = 20 };
    buffer_printf(report->out, "\n%s ", lead);
    add_bold_name(report, name, strlen(lead) + FIGURE_COLUMNS);
    buffer_printf(report->out, ": %s, %s\n", figure_share(weight_sum(weight), report->whole).text,
                  figure_weight(report->profile, weight_sum(weight)).text);
}

static void add_waker_amount(struct report *report)
{
    if (report->whole)
        buffer_printf(report->out, "What ended %s of blocked waits under ",
                      figure_weight(report->profile, report->whole).text);
    else
        buffer_add_string(report->out, "No blocked waits under ");
    text_add_printable(report->out, report->options->wakers);
}

static void add_amount(struct report *report)
{
    const struct profile *profile = report->profile;
    struct buffer *out = report->out;
    struct weight weight = report->totals.weight;
    if (report->options->wakers) {
        add_waker_amount(report);
        return;
    }
    if (report->whole == 0) {
        buffer_add_string(out, "No samples");
        return;
    }
    if (profile->info.event) {
        buffer_printf(out, "%s ", figure_weight(profile, report->whole).text);
        text_add_printable(out, profile_string(profile, profile->info.event));
        if (profile->info.period <= 1)
            return;
        buffer_add_string(out, ", ");
    } else if (profile->info.period && profile->info.wall) {
        buffer_printf(out, "%s running and %s waiting", figure_weight(profile, weight.running).text,
                      figure_weight(profile, weight.waiting).text);
        weight_add_wait_kinds(out, profile, weight);
        buffer_add_string(out, ", ");
    } else if (profile->info.period) {
        buffer_add_string(out, figure_weight(profile, report->whole).text);
        if (!weight.waiting) {
            buffer_add_string(out, " of ");
            text_add_printable(out, profile_measure(profile));
        }
        if (profile_weights_are_amounts(profile))
            return;
        buffer_add_string(out, ", ");
    }
    buffer_printf(out, "%s sample%s", figure_count(report->whole).text, plural(report->whole, "s"));
    if (profile->info.rate_hz && !profile->info.event)
        buffer_printf(out, " at %s Hz", figure_count(profile->info.rate_hz).text);
}

static void add_blind_spots(struct report *report)
{
    const struct profile_info *info = &report->profile->info;
    if (report->totals.truncated)
        report_remark(report,
                      "%s of the stacks are truncated%s, so their callers' totals are too low",
                      figure_share(report->totals.truncated, report->whole).text,
                      report->totals.gaps ? " or have a [gap]" : "");
    if (profile_blocked_includes_woken(report->profile))
        report_remark(report, BLOCKED_OR_WOKEN_REMARK);
    if (info->lost)
        report_remark(report, "%s more sample%s lost", figure_count(info->lost).text,
                      info->lost == 1 ? " was" : "s were");
    uint64_t paused_ns = profile_paused_ns(report->profile);
    if (paused_ns)
        report_remark(report, "The target paused sampling for %s",
                      figure_time((double)paused_ns).text);
    double period_ns = (double)profile_period_ns(report->profile);
    double running = (double)report->totals.weight.running;
    // One period of each thread is rounding.
    if (period_ns > 0 && (running + (double)report->totals.thread_entries) * period_ns <
                             GOOD_COVERAGE * (double)info->cpu_ns)
        report_remark(report, "The samples cover %s of the %s of CPU time that was used",
                      figure_share((uint64_t)(running * period_ns), info->cpu_ns).text,
                      figure_time((double)info->cpu_ns).text);
}

static void add_heading(struct report *report)
{
    const struct profile *profile = report->profile;
    struct buffer *out = report->out;
    if (profile->info.command) {
        add_bold_name(report, profile_string(profile, profile->info.command), 0);
        buffer_add_byte(out, '\n');
    }
    add_amount(report);
    if (profile->runs.count > 1)
        buffer_printf(out, ", %s runs", figure_count(profile->runs.count).text);
    bool has_real_tasks = !report->options->wakers; // a timer has a process of its own there
    if (has_real_tasks && report->totals.processes > 1)
        buffer_printf(out, ", %s processes", figure_count(report->totals.processes).text);
    if (has_real_tasks && report->totals.threads > report->totals.processes)
        buffer_printf(out, ", %s threads", figure_count(report->totals.threads).text);
    buffer_add_byte(out, '\n');
    add_blind_spots(report);
    bool shows_self = !report->options->inverted && !report->options->callers;
    if (report->options->hides_libraries)
        report_remark(report, shows_self ? MINE_REMARK : "Libraries and the kernel are left out");
    else if (report->options->hides_interpreter && profile_has_scripts(profile))
        report_remark(
            report, shows_self ? MIXED_FRAMES_REMARK
                               : "The interpreter's frames are left out; --frames all shows them");
    if (report->options->hides_kernel && report->whole && !report->options->hides_libraries &&
        !report_is_by_task(report->options->by))
        report_remark(report, "The kernel's frames are left out; --frames all shows them");
}

static void add_json_heading(struct report *report)
{
    const struct profile_info *info = &report->profile->info;
    struct buffer *out = report->out;
    json_begin_object(out, NULL);
    json_add_count(out, "samples", report->whole);
    json_add_count(out, "waiting", report->totals.weight.waiting);
    json_add_count(out, "blocked", report->totals.weight.blocked);
    json_add_count(out, "ready", report->totals.weight.ready);
    json_add_count(out, "truncated", report->totals.truncated);
    json_add_count(out, "gaps", report->totals.gaps);
    json_add_count(out, "lost", info->lost);
    json_add_bool(out, "complete", info->complete);
    json_add_count(out, "period", info->period);
    json_add_text(out, "event", profile_string(report->profile, info->event));
    json_add_text(out, "sample_type", profile_series_name(report->profile));
    json_add_text(out, "unit", profile_series_unit(report->profile));
    if (report->options->by == BY_SPAN)
        span_losses_add_json(report->profile->span_losses, out);
}

static hst_status add_view(struct report *report, hst_error *err)
{
    const struct report_options *options = report->options;
    if (options->callers)
        return report_callers(report, err);
    if (options->by == BY_SPAN)
        return report_spans(report, err);
    if (report->whole == 0 && !options->json)
        return HST_OK;
    return options->tree || options->inverted ? report_tree(report, err) : report_flat(report, err);
}

hst_status report_print(const struct profile *profile, const struct report_options *options,
                        hst_error *err, struct buffer *out)
{
    struct report report = { .profile = profile, .options = options, .out = out };
    if (!profile_totals(profile, &report.totals) || !report_prepare_keys(&report)) {
        report_fini(&report);
        return hst_fail_memory(err);
    }
    report.whole = weight_sum(report.totals.weight);
    if (options->json)
        add_json_heading(&report);
    else
        add_heading(&report);
    hst_status status = add_view(&report, err);
    if (options->json) {
        json_end_object(out);
        json_indent(out);
    }
    if (status == HST_OK && (out->failed || report.scratch.failed))
        status = hst_fail_memory(err);
    report_fini(&report);
    return status;
}
