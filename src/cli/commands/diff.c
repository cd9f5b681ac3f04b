// hotstack diff: says what got slower or faster, and can fail a CI job for it.
#include "report/diff.h"
#include "base/time_units.h"
#include "cli/filter_words.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/style.h"
#include "formats/page/page.h"
#include "os/output_file.h"
#include "profile/memory.h"
#include "profile/series.h"
#include "report/units.h"

enum { EXIT_REGRESSION = 1, DEFAULT_ROWS = 30 };
#define LIMIT_NOT_GIVEN UINT64_MAX

struct arguments {
    struct input_arguments input;
    double fail_over;
    const char *per;
    const char *sort;
    uint64_t limit;
    bool json;
    bool full_names;
    const char *page;
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct option options[] = {
    { 0, "fail-over", "PERCENT", OPTION_PERCENT, FIELD(fail_over),
      "exit with 1 if the whole grew by more, beyond noise" },
    { 0, "per", "run|second|span", OPTION_CHOICE, FIELD(per),
      "compare the amounts of a run (the default), a second of recording, or a span" },
    { 0, "sort", "self|total", OPTION_CHOICE, FIELD(sort), "which change to show (default: self)" },
    { 'n', "limit", "N", OPTION_COUNT, FIELD(limit),
      "at most this many rows; 0 for all (default: 30 in a table)" },
    { 0, "full-names", NULL, OPTION_FLAG, FIELD(full_names), "do not shorten names" },
    { 0, "json", NULL, OPTION_FLAG, FIELD(json), "print JSON" },
    { 'o', "output", "PAGE.html", OPTION_TEXT, FIELD(page),
      "also write a differential flame graph" },
    { 0 },
};

static struct page_change page_change_of(struct change change)
{
    return (struct page_change){ change.before, change.after, change.margin, change.significant };
}

static struct page_diff_side page_side_of(const struct diff_side *side)
{
    return (struct page_diff_side){ .profile = side->profile,
                                    .name = side->name,
                                    .unit_per_weight = side->unit_per_weight,
                                    .row_of_function = side->row_of_function };
}

static hst_status write_page(struct diff *diff, const char *path,
                             const struct input_arguments *input, hst_error *err)
{
    struct page_diff_row *rows = arena_alloc(&diff->arena, diff->rows.count + 1, sizeof *rows);
    const char *per = diff->per_span ? "Amounts are per span. " : "";
    const char *note =
        arena_printf(&diff->arena, "%s%s", diff->per_second ? "Amounts are per second. " : per,
                     diff_noise_note(diff));
    if (!rows || !note)
        return hst_fail_memory(err);
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        rows[i] = (struct page_diff_row){ row->name, row->module, page_change_of(row->self),
                                          page_change_of(row->total) };
    }
    struct page_diff page = { .before = page_side_of(&diff->sides[DIFF_BEFORE]),
                              .after = page_side_of(&diff->sides[DIFF_AFTER]),
                              .unit = diff_unit(diff),
                              .note = note,
                              .whole = page_change_of(diff->whole),
                              .rows = rows,
                              .row_count = diff->rows.count };
    struct buffer filters = { 0 };
    add_filter_words(&filters, input);
    page.filters = buffer_string(&filters);
    struct output_file file = { 0 };
    hst_status status = filters.failed ? hst_fail_memory(err) : page_check_available(err);
    if (status == HST_OK)
        status = output_file_open(path, err, &file);
    if (status == HST_OK)
        status = page_write_diff(&page, file.stream, err);
    if (status == HST_OK)
        status = output_file_finish(&file, err);
    output_file_fini(&file);
    buffer_fini(&filters);
    return status;
}

// A recording that broke off would look fast, and pass.
static hst_status check_side(const struct diff_side *side, bool is_gate, hst_error *err)
{
    const struct profile *profile = side->profile;
    if (is_gate && !profile->info.complete)
        return hst_fail(err, HST_INVALID, "%s: --fail-over needs a complete recording", side->name);
    // A program that leaks nothing has nothing live, and a caveat tells of what went unseen.
    bool is_truly_empty = profile_shows_allocations(profile) && !profile->info.caveat;
    if (is_gate && profile->samples.count == 0 && !is_truly_empty)
        return hst_fail(err, HST_INVALID, "%s: it has no samples, so --fail-over cannot judge it",
                        side->name);
    if (profile->samples.count == 0 && !is_truly_empty)
        cli_note("%s: it has no samples, so it may not have done the same work", side->name);
    if (profile->info.lost)
        cli_note("%s: lost samples (%s) make its amounts too low", side->name,
                 figure_count(profile->info.lost).text);
    return HST_OK;
}

// So would a command that crashed. Some always exit with a status, so only a change counts.
static hst_status check_exits(const struct diff *diff, bool is_gate, hst_error *err)
{
    const struct diff_side *before = &diff->sides[DIFF_BEFORE];
    const struct diff_side *after = &diff->sides[DIFF_AFTER];
    if (before->profile->info.exit_status == after->profile->info.exit_status)
        return HST_OK;
    hst_status status =
        hst_fail(err, HST_INVALID, "the command exited with %u in %s and with %u in %s, so %s",
                 (unsigned)before->profile->info.exit_status, before->name,
                 (unsigned)after->profile->info.exit_status, after->name,
                 is_gate ? "--fail-over cannot judge it" : "it may not have done the same work");
    if (is_gate)
        return status;
    cli_note("%s", err->message);
    return HST_OK;
}

// And so would any growth, within margins that are only a worst case.
static hst_status check_verdict(const struct diff *diff, double fail_over, hst_error *err)
{
    if (fail_over < 0 || !diff_cannot_judge(diff, fail_over))
        return HST_OK;
    return hst_fail(err, HST_INVALID,
                    "the total changed by %s, but one profile of sums on each side cannot show "
                    "whether that is noise, so --fail-over cannot judge it; `hotstack merge` "
                    "several runs for each side",
                    figure_change(diff->whole.before, diff->whole.after).text);
}

static void note_cut_runs(const struct diff *diff, const struct input_arguments *input)
{
    bool has_runs = diff->sides[DIFF_BEFORE].profile->runs.count > 1 ||
                    diff->sides[DIFF_AFTER].profile->runs.count > 1;
    if (has_runs && !diff->per_second && !diff->per_span && (input->from || input->to))
        cli_note("--from and --to count from the start of the first run, and a run that they cut "
                 "still counts as a whole one");
}

static void note_unlike_lengths(const struct diff *diff)
{
    if (diff_lengths_differ(diff))
        cli_note("warning: the recordings' lengths differ (%s and %s), and their target ran on; "
                 "for steady work, compare with --per second",
                 figure_time(diff->sides[DIFF_BEFORE].mean_seconds * NS_PER_SECOND).text,
                 figure_time(diff->sides[DIFF_AFTER].mean_seconds * NS_PER_SECOND).text);
}

static void note_unlike_frames(const struct diff *diff, enum frame_choice frames)
{
    bool is_scripted = profile_has_scripts(diff->sides[DIFF_AFTER].profile);
    if (frames != FRAMES_NATIVE &&
        is_scripted != profile_has_scripts(diff->sides[DIFF_BEFORE].profile))
        cli_note("only %s has script frames; --frames native compares what both have",
                 diff->sides[is_scripted ? DIFF_AFTER : DIFF_BEFORE].name);
}

static struct diff_print_options print_options(const struct arguments *arguments)
{
    struct palette palette = output_palette(stdout);
    struct diff_print_options print = { .by_total = strcmp(arguments->sort, "total") == 0,
                                        .limit = SIZE_MAX,
                                        .fail_over = arguments->fail_over,
                                        .style = style_for(stdout, arguments->full_names),
                                        .worse = palette.red,
                                        .better = palette.green };
    if (arguments->limit == LIMIT_NOT_GIVEN && !arguments->json)
        print.limit = DEFAULT_ROWS;
    else if (arguments->limit && arguments->limit < SIZE_MAX)
        print.limit = (size_t)arguments->limit;
    return print;
}

static int compare(struct diff *diff, const struct arguments *arguments)
{
    struct diff_print_options print = print_options(arguments);
    bool is_gate = arguments->fail_over >= 0;
    if (arguments->input.focus.count && diff->sides[DIFF_BEFORE].profile->samples.count == 0 &&
        diff->sides[DIFF_AFTER].profile->samples.count == 0)
        return cli_error("neither profile has a sample that matches --focus");
    note_cut_runs(diff, &arguments->input);
    note_unlike_frames(diff, input_frames(&arguments->input));
    hst_error err;
    if (check_exits(diff, is_gate, &err) != HST_OK ||
        check_side(&diff->sides[DIFF_BEFORE], is_gate, &err) != HST_OK ||
        check_side(&diff->sides[DIFF_AFTER], is_gate, &err) != HST_OK ||
        diff_compute(diff, print.by_total, &err) != HST_OK ||
        (arguments->page && write_page(diff, arguments->page, &arguments->input, &err) != HST_OK) ||
        check_verdict(diff, arguments->fail_over, &err) != HST_OK)
        return cli_error("%s", err.message);

    if (!arguments->per)
        note_unlike_lengths(diff);
    struct buffer out = { 0 };
    if (!arguments->page || strcmp(arguments->page, "-") != 0)
        (arguments->json ? diff_print_json : diff_print)(diff, &print, &out);
    int status = output_print(&out);
    buffer_fini(&out);
    if (status == 0 && is_gate && diff_is_regression(diff, arguments->fail_over))
        return EXIT_REGRESSION;
    return status;
}

static int run(int argc, char **argv)
{
    struct arguments arguments = { .fail_over = -1, .sort = "self", .limit = LIMIT_NOT_GIVEN };
    struct operands operands;
    int status;
    if (!command_parse(&command_diff, argc, argv, &arguments, &operands, &status))
        return status;
    if (operands.count != DIFF_SIDES)
        return cli_error("diff needs two profiles: hotstack diff BEFORE AFTER");
    if (input_refuses_output(operands.words[DIFF_BEFORE], arguments.page) ||
        input_refuses_output(operands.words[DIFF_AFTER], arguments.page))
        return EXIT_ERROR;

    arguments.input.usual_frames = arguments.json ? FRAMES_ALL : FRAMES_MIXED;
    arguments.input.focus_may_miss = true; // a function may be new, or gone
    arguments.input.needs_whole_spans = arguments.per && strcmp(arguments.per, "span") == 0;
    struct profile *before = input_open(operands.words[DIFF_BEFORE], &arguments.input);
    arguments.input.preferred_series = before ? profile_series_name(before) : NULL;
    struct profile *after =
        before ? input_open(operands.words[DIFF_AFTER], &arguments.input) : NULL;
    struct diff diff = { .per_second = arguments.per && strcmp(arguments.per, "second") == 0,
                         .per_span = arguments.input.needs_whole_spans,
                         .sides = { { .profile = before, .name = operands.words[DIFF_BEFORE] },
                                    { .profile = after, .name = operands.words[DIFF_AFTER] } } };
    status = after ? compare(&diff, &arguments) : EXIT_ERROR;
    diff_fini(&diff);
    profile_free(before);
    profile_free(after);
    return status;
}

const struct command command_diff = {
    .name = "diff",
    .usage = "BEFORE AFTER [--fail-over PERCENT] [--json] [-o PAGE.html]",
    .summary = "Show what got slower or faster",
    .description = "Compares absolute time per run. Record both sides with --repeat 5, so that\n"
                   "run-to-run variation can be told from real change.",
    .options = options,
    .shared_options = input_options,
    .run = run,
};
