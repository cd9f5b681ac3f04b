// hotstack view: writes a profile as a page, and opens it.
#include "cli/commands/view.h"

#include "base/text.h"
#include "cli/downloads.h"
#include "cli/filter_words.h"
#include "cli/input.h"
#include "cli/output.h"
#include "formats/page/page.h"
#include "os/output_file.h"
#include "os/process.h"
#include "report/units.h"

enum { BYTES_PER_KB = 1000 };

struct arguments {
    struct input_arguments input;
    const char *output;
    bool no_open;
    bool no_source;
    struct word_list source_folders;
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct option options[] = {
    { 'o', "output", "PAGE.html", OPTION_TEXT, FIELD(output),
      "write here (default: beside FILE, ending in .html)" },
    { 0, "no-open", NULL, OPTION_FLAG, FIELD(no_open), "do not open the page in a browser" },
    { 0, "no-source", NULL, OPTION_FLAG, FIELD(no_source),
      "leave source and machine code out of the page" },
    { 0, "source-dir", "DIR", OPTION_LIST, FIELD(source_folders), "look here too for source" },
    { 0 },
};

static bool is_standard_stream(const char *path)
{
    return strcmp(path, "-") == 0;
}

static void add_page_path(struct buffer *out, const char *input, const char *output)
{
    static const char extension[] = ".hst";
    if (output) {
        buffer_add_string(out, output);
        return;
    }
    // A pipe has no folder to put a page in.
    if (is_standard_stream(input) || os_path_kind(input) == OS_PATH_OTHER)
        input = DEFAULT_PROFILE;
    if (os_path_kind(input) == OS_PATH_FOLDER) {
        buffer_printf(out, "%s/", input);
        input = DEFAULT_PROFILE;
    }
    buffer_add(out, input,
               strlen(input) - (text_ends_with(input, extension) ? strlen(extension) : 0));
    buffer_add_string(out, ".html");
}

// Whoever shares the page shares this too, so they are told.
static void report_contents(const struct page_contents *contents)
{
    size_t files = contents->source_files;
    size_t functions = contents->disassembled_functions;
    size_t size_kb = (contents->source_bytes + BYTES_PER_KB - 1) / BYTES_PER_KB;
    if (files) {
        cli_note("embedded %zu source file%s (%s kB); --no-source leaves out all code", files,
                 plural(files, "s"), figure_count(size_kb).text);
    } else {
        cli_note("embedded no source code in the page");
    }
    if (functions)
        cli_note("embedded the machine code of %zu function%s", functions, plural(functions, "s"));
    if (contents->changed_files) {
        cli_note("left out %zu source file%s that changed after the build or the recording",
                 contents->changed_files, plural(contents->changed_files, "s"));
    }
    if (contents->oversized_files) {
        cli_note("left out %zu source file%s to keep the page small", contents->oversized_files,
                 plural(contents->oversized_files, "s"));
    }
}

static int write_page(const struct operands *operands, const char *input, const char *path,
                      const struct arguments *arguments)
{
    hst_error err;
    if (page_check_available(&err) != HST_OK)
        return cli_error("%s", err.message);
    if (input_operands_refuse_output(operands, path))
        return EXIT_ERROR;
    struct input_arguments reading = arguments->input;
    reading.joins_execs = JOIN_ALL_EXECS;
    // The page applies --mine itself, so that it can be turned off; but --hide must come after it.
    reading.mine = arguments->input.mine && arguments->input.hide.count;
    reading.takes_all_series = true;
    struct profile *profile = input_open_operand(operands, &reading);
    if (!profile)
        return EXIT_ERROR;

    // What --frames drops is not in the page, as with any filter.
    bool *named = input_named_functions(profile, &arguments->input);
    struct buffer filters = { 0 };
    add_filter_words(&filters, &reading);
    struct page_options page_options = {
        .filters = buffer_string(&filters),
        .offers_mine = !reading.mine,
        .mine = arguments->input.mine,
        .offers_frames = input_frames(&arguments->input) == FRAMES_ALL,
        .frames = frame_choice_named(arguments->input.frames, FRAMES_MIXED),
        .is_on_clock = operands->count > 1 || os_path_kind(input) == OS_PATH_FOLDER,
        .kept = named,
        .name = is_standard_stream(input) ? "standard input" : text_base_name(input),
        .without_code = arguments->no_source,
        .search = { cli_symbol_search(&arguments->input.symbols), arguments->source_folders.words,
                    arguments->source_folders.count },
    };
    struct page_contents contents = { 0 };
    struct output_file file = { 0 };
    hst_status status =
        named && !filters.failed ? output_file_open(path, &err, &file) : hst_fail_memory(&err);
    if (status == HST_OK)
        status = page_write(profile, &page_options, file.stream, &err, &contents);
    if (status == HST_OK)
        status = output_file_finish(&file, &err);
    output_file_fini(&file);
    buffer_fini(&filters);
    free(named);
    profile_free(profile);
    if (status != HST_OK)
        return cli_error("%s", err.message);
    report_contents(&contents);
    return 0;
}

// The whole path is what a user at the other end of ssh needs to fetch the page.
static int announce_page(const char *path, bool to_stdout)
{
    struct buffer absolute = { 0 };
    struct buffer line = { 0 };
    const char *shown = os_path_absolute(path, &absolute) ? buffer_string(&absolute) : path;
    text_add_printable(&line, shown);
    buffer_add_byte(&line, '\n');
    int status = 0;
    if (to_stdout)
        status = output_print(&line);
    else
        cli_note("the page is %s", shown);
    buffer_fini(&line);
    buffer_fini(&absolute);
    return status;
}

static int view(const struct operands *operands, const struct arguments *arguments,
                bool owns_stdout)
{
    const char *input = input_path(operands);
    if (!input)
        return EXIT_ERROR;
    struct buffer name = { 0 };
    add_page_path(&name, input, arguments->output);
    const char *path = buffer_string(&name);
    int status =
        name.failed ? cli_error("out of memory") : write_page(operands, input, path, arguments);
    if (status == 0 && !is_standard_stream(path) && os_path_kind(path) == OS_PATH_FILE) {
        status = announce_page(path, owns_stdout);
        if (!arguments->no_open && !os_open_in_browser(path))
            cli_note("no browser could be started; the page opens anywhere, so copy it to one");
    }
    buffer_fini(&name);
    return status;
}

int view_file(const char *path)
{
    struct arguments defaults = { 0 };
    char *words[] = { (char *)path, NULL };
    return view(&(struct operands){ words, 1 }, &defaults, false);
}

static int run(int argc, char **argv)
{
    struct arguments arguments = { 0 };
    struct operands operands;
    int status;
    if (!command_parse(&command_view, argc, argv, &arguments, &operands, &status))
        return status;
    return view(&operands, &arguments, true);
}

const struct command command_view = {
    .name = "view",
    .usage = "[FILE...|FOLDER] [-o PAGE.html] [--no-open] [--no-source]",
    .summary = "Explore a profile in the browser",
    .description = "Writes one HTML file that needs no server or network, prints its path, and\n"
                   "opens it if there is a desktop.",
    .options = options,
    .shared_options = input_options,
    .run = run,
};
