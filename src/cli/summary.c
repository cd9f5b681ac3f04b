// The summary that ends a recording.
#include "analyze/wakers.h"
#include "base/text.h"
#include "cli/advice.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/recording.h"
#include "cli/style.h"
#include "cli/summary_memory.h"
#include "cli/summary_spans.h"
#include "report/overview.h"
#include "report/units.h"

static void add_samples_line(const struct session_result *result, uint64_t samples,
                             const struct palette *palette, struct buffer *out)
{
    const struct profile *profile = result->profile;
    buffer_printf(out, "%shotstack: %s sample%s%s in %s", palette->bold, figure_count(samples).text,
                  plural(samples, "s"), palette->reset,
                  profile->info.duration_ns ? figure_time((double)profile->info.duration_ns).text
                                            : "0 s");
    if (profile->runs.count > 1)
        buffer_printf(out, " over %zu runs", profile->runs.count);
    buffer_printf(out, ", %s lost; source %s, ", figure_count(profile->info.lost).text,
                  result->source->name);
    if (profile->info.event) {
        if (profile->info.period == 1)
            buffer_add_string(out, "every ");
        else
            buffer_printf(out, "one in %s ", figure_count(profile->info.period).text);
        text_add_printable(out, profile_string(profile, profile->info.event));
    } else {
        buffer_printf(out, "%s Hz", figure_count(profile->info.rate_hz).text);
    }
    buffer_add_byte(out, '\n');
}

static void add_quality_line(const struct profile *profile, const struct profile_totals *totals,
                             struct buffer *out)
{
    uint64_t samples = weight_sum(totals->weight);
    if (samples == 0)
        return;
    buffer_printf(out, "%s of stacks are whole",
                  figure_share(samples - totals->truncated, samples).text);
    if (totals->gaps)
        buffer_printf(out, " (%s truncated, %s of them with a [gap])",
                      figure_count(totals->truncated).text, figure_count(totals->gaps).text);
    else if (totals->truncated)
        buffer_printf(out, " (%s truncated)", figure_count(totals->truncated).text);

    uint64_t cpu_ns = profile_known_cpu_ns(profile, totals->weight);
    uint64_t sampled_ns = totals->weight.running * profile_period_ns(profile);
    if (cpu_ns && profile_period_ns(profile))
        buffer_printf(out, "; samples cover %s of %s of CPU time",
                      figure_share(sampled_ns < cpu_ns ? sampled_ns : cpu_ns, cpu_ns).text,
                      figure_time((double)cpu_ns).text);
    if (profile->info.wall)
        buffer_printf(out, "; %s is waiting", figure_share(totals->weight.waiting, samples).text);
    if (totals->weight.blocked || totals->weight.ready)
        buffer_printf(out, " (%s %s, %s ready)", figure_share(totals->weight.blocked, samples).text,
                      profile_blocked_includes_woken(profile) ? "blocked or just woken" : "blocked",
                      figure_share(totals->weight.ready, samples).text);
    buffer_add_string(out, ".\n");
}

// Says why `auto` did not take a better source, and what that would add.
static void add_source_line(const struct session_result *result, const struct palette *palette,
                            struct buffer *out)
{
    size_t rank = 0;
    while (source_types[rank] != result->source)
        rank++;
    if (rank == 0 || result->passed_over.status == HST_OK)
        return;
    hst_error reason = result->passed_over;
    reason.message[strcspn(reason.message, "\n")] = 0;
    const struct source_type *better = source_types[rank - 1];
    buffer_printf(out, "%sThe %s source was not used: ", palette->dim, better->name);
    text_add_printable(out, reason.message);
    buffer_printf(out, "\nWhere it works, it %s.%s\n", better->benefit, palette->reset);
}

static void add_stop_line(const struct session_result *result, const struct palette *palette,
                          struct buffer *out)
{
    if (result->facts.stop_note[0])
        buffer_printf(out, "%s%s.%s\n", palette->dim, result->facts.stop_note, palette->reset);
}

// As a shell takes it. The default file needs no mention.
static void add_path_argument(const char *path, struct buffer *out)
{
    if (strcmp(path, DEFAULT_PROFILE) == 0)
        return;
    const char *quote = strpbrk(path, " \t&;|<>()*?#") ? "\"" : "";
    buffer_printf(out, " %s%s", quote, path[0] == '-' ? "./" : "");
    text_add_printable(out, path);
    buffer_add_string(out, quote);
}

// The options of the report that adds most to the summary; NULL if there is nothing to report.
static const char *next_view(const struct profile *profile, const struct profile_totals *totals)
{
    enum { FEW_PROCESSES = 2 }; // a program and the shell that starts it
    if (profile->stacks.count == 0 && profile->spans.count == 0)
        return NULL;
    size_t run_count = profile->runs.count ? profile->runs.count : 1;
    if (profile_knows_wakers(profile))
        return "--wakers FUNCTION";
    return totals->processes > FEW_PROCESSES * run_count ? "--by process" : "--tree";
}

static void add_next_step(const char *path, const char *view, const struct palette *palette,
                          struct buffer *out)
{
    buffer_add_string(out, "\nSaved ");
    text_add_printable(out, path);
    if (!view || os_path_kind(path) != OS_PATH_FILE) { // a pipe or a device cannot be read back
        buffer_add_string(out, ".\n");
        return;
    }
    buffer_printf(out, ". Next: %shotstack view", palette->bold);
    add_path_argument(path, out);
    buffer_printf(out, "%s  or  %shotstack report", palette->reset, palette->bold);
    add_path_argument(path, out);
    buffer_printf(out, " %s%s\n", view, palette->reset);
}

static void add_hottest(struct profile *profile, enum frame_choice frames, struct buffer *out)
{
    if (profile->samples.count == 0)
        return;
    struct table_style style = style_for(stderr, false);
    overview_print(profile, frames, &style, out);
}

void recording_summarize(const struct session_options *options, const struct recording_style *style,
                         const struct session_result *result)
{
    struct profile_totals totals;
    if (style->quiet || !profile_totals(result->profile, &totals))
        return;
    struct palette palette = output_palette(stderr);
    struct buffer out = { 0 };
    struct buffer advice = { 0 };
    struct buffer path = { 0 };
    buffer_add(&path, result->path.data, result->path.size);

    add_samples_line(result, weight_sum(totals.weight), &palette, &out);
    add_quality_line(result->profile, &totals, &out);
    if (options->rotate_ns)
        buffer_add_string(
            &out,
            "These figures are of the last file alone; name the folder to read all of them.\n");
    summary_add_spans(&result->marks, &out);
    add_source_line(result, &palette, &out);
    add_stop_line(result, &palette, &out);
    add_hottest(result->profile, frame_choice_named(style->frames, FRAMES_MIXED), &out);
    summary_add_memory(options, result, frame_choice_named(style->frames, FRAMES_MIXED), &out);
    advice_add(options, result, &totals, &advice);
    summary_add_memory_advice(options, result, &advice);
    summary_add_span_advice(&result->marks, &advice);
    if (advice.size)
        buffer_printf(&out, "\n%s%s%s", palette.yellow, buffer_string(&advice), palette.reset);
    add_next_step(style->shown_path ? style->shown_path : buffer_string(&path),
                  next_view(result->profile, &totals), &palette, &out);

    fputs(buffer_string(&out), stderr);
    buffer_fini(&out);
    buffer_fini(&advice);
    buffer_fini(&path);
}
