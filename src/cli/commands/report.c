// hotstack report: says where the time went.
#include "report/report.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/style.h"

enum { DEFAULT_ROWS = 30, DEFAULT_ROWS_PER_THREAD = 10 };
#define DEFAULT_MIN_PERCENT 0.5
#define LIMIT_NOT_GIVEN UINT64_MAX

struct arguments {
    struct input_arguments input;
    struct report_options report;
    const char *by;
    const char *sort;
    uint64_t limit;
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct option options[] = {
    { 0, "by", "function|line|file|module|thread|process|thread-name|process-name|span",
      OPTION_CHOICE, FIELD(by), "what a row stands for (default: function)" },
    { 0, "per-thread", NULL, OPTION_FLAG, FIELD(report.per_thread), "keep threads apart" },
    { 0, "tree", NULL, OPTION_FLAG, FIELD(report.tree), "show the call tree from the top down" },
    { 0, "inverted", NULL, OPTION_FLAG, FIELD(report.inverted),
      "show the tree from running functions up to their callers" },
    { 0, "callers", "FUNCTION", OPTION_TEXT, FIELD(report.callers),
      "show who calls it, and whom it calls" },
    { 0, "wakers", "FUNCTION", OPTION_TEXT, FIELD(report.wakers),
      "show the stacks that ended its waits, by how long those were" },
    { 0, "sort", "self|total", OPTION_CHOICE, FIELD(sort), "the order of rows (default: self)" },
    { 'n', "limit", "N", OPTION_COUNT, FIELD(limit),
      "at most this many rows; 0 for all (default: 30 in a table)" },
    { 0, "depth", "N", OPTION_COUNT, FIELD(report.depth),
      "show a tree, of at most this many levels" },
    { 0, "min-percent", "PERCENT", OPTION_PERCENT, FIELD(report.min_percent),
      "leave smaller entries out of a tree (default: 0.5)" },
    { 0, "full-names", NULL, OPTION_FLAG, FIELD(report.full_names),
      "show names whole, with their parameters" },
    { 0, "json", NULL, OPTION_FLAG, FIELD(report.json), "print JSON" },
    { 0 },
};

static enum report_by parse_by(const char *word)
{
    static const char *const words[] = {
        [BY_FUNCTION] = "function",
        [BY_LINE] = "line",
        [BY_FILE] = "file",
        [BY_MODULE] = "module",
        [BY_THREAD] = "thread",
        [BY_PROCESS] = "process",
        [BY_THREAD_NAME] = "thread-name",
        [BY_PROCESS_NAME] = "process-name",
        [BY_SPAN] = "span",
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcmp(words[i], word) == 0)
            return (enum report_by)i;
    }
    return BY_FUNCTION;
}

static size_t row_limit(const struct arguments *arguments)
{
    const struct report_options *report = &arguments->report;
    if (arguments->limit != LIMIT_NOT_GIVEN)
        return arguments->limit && arguments->limit < SIZE_MAX ? (size_t)arguments->limit
                                                               : SIZE_MAX;
    if (report->json || report->tree || report->inverted)
        return SIZE_MAX;
    return report->per_thread ? DEFAULT_ROWS_PER_THREAD : DEFAULT_ROWS;
}

// NULL if the options go together.
static const char *find_conflict(const struct report_options *report)
{
    bool is_tree = report->tree || report->inverted;
    if (report->callers && report->depth)
        return "--callers shows one level; for more, use --inverted --focus FUNCTION --depth N";
    if (report->callers && is_tree)
        return "--callers and a tree are different views; for a tree of one function's stacks, "
               "use --focus";
    if (report->callers && report->per_thread)
        return "--callers does not keep threads apart; choose one with --thread";
    if (report->by == BY_SPAN && report->wakers)
        return "--by span does not list wakers; for the waits inside one span, use --span NAME";
    if (report->by == BY_SPAN && (is_tree || report->callers || report->per_thread))
        return "--by span is a table of its own; for the functions of one span, use --span NAME";
    if ((is_tree || report->callers) && report_is_by_task(report->by))
        return "threads and processes have no callers; for a tree of each, use --tree --per-thread";
    return NULL;
}

static int run(int argc, char **argv)
{
    struct arguments arguments = { .report.min_percent = DEFAULT_MIN_PERCENT,
                                   .by = "function",
                                   .limit = LIMIT_NOT_GIVEN };
    struct operands operands;
    int status;
    if (!command_parse(&command_report, argc, argv, &arguments, &operands, &status))
        return status;
    struct report_options *report = &arguments.report;
    report->by = parse_by(arguments.by);
    report->sort_by_total =
        arguments.sort ? strcmp(arguments.sort, "total") == 0 : report->wakers != NULL;
    // All wakers share most of their functions, so a table of those would say little.
    report->inverted |= report->wakers && !report->json && !report->tree && !report->callers &&
                        !arguments.sort && !report_is_by_task(report->by);
    report->tree |= report->depth > 0;
    report->limit = row_limit(&arguments);
    report->style = style_for(stdout, report->full_names);
    if (find_conflict(report))
        return cli_error("%s", find_conflict(report));

    arguments.input.usual_frames = report->json ? FRAMES_ALL : FRAMES_MIXED;
    bool is_by_name = report->by == BY_THREAD_NAME || report->by == BY_PROCESS_NAME;
    if (!is_by_name && (report->per_thread || report_is_by_task(report->by)))
        arguments.input.joins_execs = report->json ? JOIN_MARKED_EXECS : JOIN_ALL_EXECS;
    arguments.input.shows_spans = report->by == BY_SPAN;
    arguments.input.subject = report->callers;
    arguments.input.wakers_of = report->wakers;
    report->hides_interpreter = input_frames(&arguments.input) == FRAMES_MIXED;
    report->hides_libraries = arguments.input.mine;
    report->hides_kernel =
        report->wakers && !report->callers && input_frames(&arguments.input) == FRAMES_MIXED;
    arguments.input.hides_kernel = report->hides_kernel;
    struct profile *profile = input_open_operand(&operands, &arguments.input);
    if (!profile)
        return EXIT_ERROR;
    hst_error err;
    struct buffer out = { 0 };
    status = report_print(profile, report, &err, &out) == HST_OK ? output_print(&out)
                                                                 : cli_error("%s", err.message);
    buffer_fini(&out);
    profile_free(profile);
    return status;
}

const struct command command_report = {
    .name = "report",
    .usage = "[FILE...|FOLDER] [OPTIONS]",
    .summary = "Show where the time went",
    .description = "Self is the time in a function's own code, and total includes what it calls.\n"
                   "A NAME is matched exactly, else as a pattern with * and ?, else as a part.",
    .options = options,
    .shared_options = input_options,
    .run = run,
};
