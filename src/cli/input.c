// Opens a command's profile and applies the filters.
#include "cli/input.h"

#include "analyze/execs.h"
#include "analyze/filter.h"
#include "analyze/match.h"
#include "analyze/mine.h"
#include "base/text.h"
#include "cli/downloads.h"
#include "cli/input_files.h"
#include "cli/input_spans.h"
#include "cli/input_waits.h"
#include "profile/file.h"
#include "profile/memory.h"
#include "profile/series.h"
#include "report/units.h"

#define FIELD(name) offsetof(struct input_arguments, name)

const struct option input_options[] = {
    { 0, "thread", "NAME|TID", OPTION_LIST, FIELD(threads), "keep only these threads" },
    { 0, "process", "NAME|PID", OPTION_LIST, FIELD(processes), "keep only these processes" },
    { 0, "from", "TIME", OPTION_TEXT, FIELD(from),
      "start this long into the recording (1.5s, 1h5m), or at 14:05 or '2 Mar 9:00'" },
    { 0, "to", "TIME", OPTION_TEXT, FIELD(to), "end there, in the same terms" },
    { 0, "focus", "NAME", OPTION_LIST, FIELD(focus),
      "keep only stacks through this function or module" },
    { 0, "drop", "NAME", OPTION_LIST, FIELD(drop),
      "leave out stacks through this function or module" },
    { 0, "mine", NULL, OPTION_FLAG, FIELD(mine),
      "give libraries' and the kernel's time to your own functions" },
    { 0, "hide", "NAME", OPTION_LIST, FIELD(hide),
      "give this function's or module's time to its callers" },
    { 0, "frames", FRAME_CHOICE_NAMES, OPTION_CHOICE, FIELD(frames),
      "of scripts and their interpreters (default: mixed; all in files and JSON)" },
    { 0, "state", "running|waiting|blocked|ready", OPTION_CHOICE, FIELD(state),
      "keep only that part of a --wall profile; waiting is blocked and ready" },
    { 0, "span", "NAME", OPTION_LIST, FIELD(spans), "keep only samples inside these spans" },
    { 0, "slower-than", "TIME", OPTION_TEXT, FIELD(slower_than),
      "keep only samples inside spans that took longer, such as 40ms" },
    { 0, "symbols", "DIR", OPTION_LIST, FIELD(symbols), "also look here for binaries and symbols" },
    { 0, "binary", "FILE", OPTION_TEXT, FIELD(binary),
      "the program that a file of bare addresses belongs to" },
    { 0, "base", "ADDRESS", OPTION_COUNT, FIELD(base_addr), "where that program was loaded" },
    { 0, "sample-type", "NAME", OPTION_TEXT, FIELD(sample_type),
      "keep only this series, such as alloc_space; `hotstack info` lists them" },
    { 0, "as-folded", NULL, OPTION_FLAG, FIELD(as_folded),
      "read the file as folded stacks, though it may be something else" },
    { 0 },
};

typedef size_t matcher(const struct profile *profile, const char *pattern, bool *chosen);

struct selection {
    const char *path;
    const struct profile *profile;
    bool *chosen; // as long as the longest table
    size_t size;
    bool ends_early; // than the recording, by --to
};

// Fills `chosen`. Gives the first word that matched nothing, or NULL.
static const char *choose(struct selection *selection, matcher *match,
                          const struct word_list *patterns)
{
    const char *unmatched = NULL;
    memset(selection->chosen, 0, selection->size);
    for (size_t i = 0; i < patterns->count; i++) {
        if (!match(selection->profile, patterns->words[i], selection->chosen) && !unmatched)
            unmatched = patterns->words[i];
    }
    return unmatched;
}

static hst_status require(struct selection *selection, matcher *match,
                          const struct word_list *patterns, const char *kind, hst_error *err)
{
    const char *unmatched = choose(selection, match, patterns);
    if (!unmatched)
        return HST_OK;
    return hst_fail(err, HST_NOT_FOUND,
                    "%s: no %s matches \"%s\"; `hotstack report --by %s --limit 0` lists them",
                    selection->path, kind, unmatched, kind);
}

enum frame_choice input_frames(const struct input_arguments *arguments)
{
    return frame_choice_named(arguments->frames, arguments->usual_frames);
}

bool *input_named_functions(const struct profile *profile, const struct input_arguments *arguments)
{
    bool *named = calloc(profile->functions.count, sizeof *named);
    for (size_t i = 0; named && i < arguments->focus.count; i++)
        match_functions(profile, arguments->focus.words[i], named);
    if (named && arguments->subject)
        match_functions(profile, arguments->subject, named);
    return named;
}

struct subject_kinds {
    bool script;
    bool native;
};

static struct subject_kinds find_subject(struct selection *selection, const char *subject)
{
    struct subject_kinds found = { 0 };
    memset(selection->chosen, 0, selection->size);
    if (!subject || !match_functions(selection->profile, subject, selection->chosen))
        return found;
    for (uint32_t i = 0; i < selection->profile->functions.count; i++) {
        bool is_script = profile_function_in_script(selection->profile, i);
        found.script |= selection->chosen[i] && is_script;
        found.native |= selection->chosen[i] && !is_script;
    }
    return found;
}

static hst_status choose_frames(struct selection *selection, struct profile *profile,
                                const struct input_arguments *arguments, hst_error *err)
{
    enum frame_choice choice = input_frames(arguments);
    bool has_scripts = profile_has_scripts(profile);
    if (!has_scripts && choice != FRAMES_SCRIPT)
        return HST_OK;
    if (!has_scripts)
        cli_note("%s: it has no script frames", selection->path);

    struct subject_kinds subject = find_subject(selection, arguments->subject);
    if (!arguments->frames && arguments->subject_chooses_frames && subject.script != subject.native)
        choice = subject.script ? FRAMES_MIXED : FRAMES_NATIVE;
    if ((choice == FRAMES_SCRIPT && subject.native && !subject.script) ||
        (choice == FRAMES_NATIVE && subject.script && !subject.native))
        return hst_fail(err, HST_NOT_FOUND, "\"%s\" is %s code, which --frames %s leaves out",
                        arguments->subject, subject.script ? "script" : "native",
                        frame_choice_name(choice));

    bool *named = input_named_functions(profile, arguments);
    bool ok = named && filter_frames(profile, choice, named);
    free(named);
    return ok ? HST_OK : hst_fail_memory(err);
}

static bool ends_outside(const struct profile *profile, const struct profile_sample *sample)
{
    uint32_t frame = profile->stacks.items[sample->stack].frame;
    uint32_t function = profile_locations(profile, &profile->frames.items[frame])->function;
    return strcmp(profile_function_name(profile, function, false), OUTSIDE_NAME) == 0;
}

static bool keep_mine(struct selection *selection, struct profile *profile, const char *subject)
{
    find_subject(selection, subject);
    if (!filter_mine(profile, selection->chosen))
        return false;
    size_t outside = 0;
    while (outside < profile->samples.count &&
           ends_outside(profile, &profile->samples.items[outside]))
        outside++;
    if (outside && outside == profile->samples.count)
        cli_note("%s: --mine finds only libraries and runtimes in it; --hide NAME leaves out just "
                 "those that you name",
                 selection->path);
    return true;
}

static hst_status filter_by_names(struct selection *selection, struct profile *profile,
                                  const struct input_arguments *arguments, hst_error *err)
{
    if (require(selection, match_processes, &arguments->processes, "process", err) != HST_OK)
        return HST_NOT_FOUND;
    if (arguments->processes.count)
        filter_processes(profile, selection->chosen);
    // The peak is that of these processes, whichever of their threads and functions are shown.
    if (!profile_settle_memory(profile, selection->ends_early))
        return hst_fail_memory(err);

    if (require(selection, match_threads, &arguments->threads, "thread", err) != HST_OK)
        return HST_NOT_FOUND;
    if (arguments->threads.count)
        filter_threads(profile, selection->chosen);
    hst_status status = input_filter_spans(selection->path, profile, arguments, err);
    if (status != HST_OK)
        return status;

    const char *unmatched = choose(selection, match_functions, &arguments->focus);
    if (unmatched) {
        error_set(err, HST_NOT_FOUND, "%s: no function matches \"%s\"; %s", selection->path,
                  unmatched, match_advice_for_function(profile, unmatched).text);
        if (!arguments->focus_may_miss)
            return HST_NOT_FOUND;
        cli_note("%s", err->message);
    }
    if (arguments->focus.count && !filter_focus(profile, selection->chosen))
        return hst_fail_memory(err);

    // What is not there is already dropped or hidden, so a list need not fit every profile.
    unmatched = choose(selection, match_functions, &arguments->drop);
    if (unmatched)
        cli_note("%s: no function matches --drop \"%s\"", selection->path, unmatched);
    if (arguments->drop.count && !filter_drop(profile, selection->chosen))
        return hst_fail_memory(err);

    if (arguments->wakers_of)
        status = input_choose_wakers(selection->path, profile, arguments, err);
    if (status == HST_OK)
        status = choose_frames(selection, profile, arguments, err);
    if (status != HST_OK)
        return status;
    if (arguments->mine && !keep_mine(selection, profile, arguments->subject))
        return hst_fail_memory(err);

    unmatched = choose(selection, match_functions, &arguments->hide);
    if (unmatched)
        cli_note("%s: no function matches --hide \"%s\"", selection->path, unmatched);
    if (arguments->hide.count && !filter_hide(profile, selection->chosen))
        return hst_fail_memory(err);
    return HST_OK;
}

static hst_status apply_filters(const char *path, struct profile *profile, struct time_range range,
                                const struct input_arguments *arguments, hst_error *err)
{
    if (input_require_spans(path, profile, arguments, err) != HST_OK)
        return HST_NOT_FOUND;
    if (arguments->wakers_of && input_check_wakers(path, profile, err) != HST_OK)
        return HST_INVALID;
    bool ends_early = range.to_ns < profile->info.duration_ns;
    if (range.from_ns || range.to_ns != UINT64_MAX) {
        if (profile->info.duration_ns && range.from_ns >= profile->info.duration_ns)
            cli_note("%s: --from is past its end, at %s", path,
                     figure_time((double)profile->info.duration_ns).text);
        filter_time(profile, range.from_ns, range.to_ns);
    }
    if (arguments->state && input_choose_state(path, profile, arguments->state, err) != HST_OK)
        return HST_INVALID;

    struct selection selection = { .path = path, .profile = profile, .ends_early = ends_early };
    enum { ADDED_FUNCTIONS = 5 }; // by --drop, --wakers, --frames and --mine
    selection.size = profile->functions.count + ADDED_FUNCTIONS + profile->threads.count +
                     profile->processes.count;
    selection.chosen = malloc(selection.size);
    if (!selection.chosen)
        return hst_fail_memory(err);
    hst_status status = filter_by_names(&selection, profile, arguments, err);
    free(selection.chosen);
    bool joins = arguments->joins_execs == JOIN_ALL_EXECS ||
                 (arguments->joins_execs == JOIN_MARKED_EXECS && execs_are_marked(profile));
    return status == HST_OK && joins && !execs_join(profile) ? hst_fail_memory(err) : status;
}

static void note_limits(const char *name, const struct profile *profile)
{
    if (!profile->info.complete)
        cli_note("%s: the recording was cut short; this is the part that was written", name);
    if (profile_shows_allocations(profile) && profile->info.origin_unix_ns &&
        profile->info.start_unix_ns != profile->info.origin_unix_ns)
        cli_note("%s: it lacks the blocks that were allocated before this part of the recording; "
                 "for those, name all the files of --rotate, or their folder, with no --from",
                 name);
    struct buffer caveat = { 0 };
    text_add_printable(&caveat, profile_string(profile, profile->info.caveat));
    if (caveat.size)
        cli_note("%s: %s", name, buffer_string(&caveat));
    buffer_fini(&caveat);
}

static void prefer_series(struct profile *profile, const char *name)
{
    uint32_t series = 0;
    if (profile_find_series(profile, name, "", NULL, &series) == HST_OK)
        profile_choose_series(profile, series);
}

static void note_series(const char *name, const struct profile *profile)
{
    struct buffer names = { 0 };
    profile_list_series(profile, &names);
    cli_note("%s: showing %s; --sample-type chooses among %s", name, profile_series_name(profile),
             buffer_string(&names));
    buffer_fini(&names);
}

static hst_status open_file(const struct input_files_request *request, hst_error *err,
                            struct profile **profile, struct time_range *range)
{
    const char *name = request->import.name;
    hst_status status = formats_open(request->paths[0], &request->import, err, profile);
    if (status != HST_OK)
        return status;
    if (request->preferred_series)
        prefer_series(*profile, request->preferred_series);
    status = time_range_resolve(request->from, request->to, &(*profile)->info, name, err, range);
    if (status == HST_OK && range->is_by_clock && (*profile)->runs.count > 1)
        cli_note("%s: if `hotstack merge` laid its runs end to end, only the first is at its true "
                 "time; name the original files to avoid that",
                 name);
    return status;
}

static struct profile *open_as_one(const char *const *paths, size_t count, const char *name,
                                   const struct input_arguments *arguments)
{
    struct import_options options = {
        .name = name,
        .search = cli_symbol_search(&arguments->symbols),
        .binary = arguments->binary,
        .base_addr = arguments->base_addr,
        .sample_type = arguments->sample_type,
        .as_folded = arguments->as_folded,
        .settles_memory = true,
    };
    struct input_files_request request = { paths,           count,
                                           options,         arguments->preferred_series,
                                           arguments->from, arguments->to };
    hst_error err;
    struct profile *profile = NULL;
    struct time_range range;
    bool is_one_file = count == 1 && os_path_kind(paths[0]) != OS_PATH_FOLDER;
    hst_status status =
        (is_one_file ? open_file : input_files_open)(&request, &err, &profile, &range);
    if (status != HST_OK || apply_filters(name, profile, range, arguments, &err) != HST_OK) {
        cli_error("%s", err.message);
        profile_free(profile);
        return NULL;
    }
    note_limits(options.name, profile);
    if (profile->series.count > 1 && !arguments->takes_all_series)
        note_series(options.name, profile);
    if (profile->lacks_unknown_tables && arguments->is_written_again)
        cli_note("%s: it has tables from a newer hotstack, which the new file will lack",
                 options.name);
    return profile;
}

struct profile *input_open(const char *path, const struct input_arguments *arguments)
{
    return open_as_one(&path, 1, strcmp(path, "-") == 0 ? "standard input" : path, arguments);
}

static bool is_missing(const char *path)
{
    return strcmp(path, "-") != 0 && os_path_kind(path) == OS_PATH_MISSING;
}

const char *input_path(const struct operands *operands)
{
    if (operands->count == 0 && is_missing(DEFAULT_PROFILE)) {
        cli_error("there is no " DEFAULT_PROFILE " here; name a profile, or make one with "
                  "`hotstack record COMMAND`");
        return NULL;
    }
    for (size_t i = 0; i < operands->count; i++) {
        const char *path = operands->words[i];
        if (is_missing(path) && !strpbrk(path, "./\\")) {
            cli_error("%s: No such file or directory\n"
                      "A function's name goes after an option, such as --focus",
                      path);
            return NULL;
        }
    }
    return operands->count ? operands->words[0] : DEFAULT_PROFILE;
}

struct profile *input_open_operand(const struct operands *operands,
                                   const struct input_arguments *arguments)
{
    const char *path = input_path(operands);
    if (!path || operands->count <= 1)
        return path ? input_open(path, arguments) : NULL;
    struct buffer name = { 0 };
    buffer_printf(&name, "%s and %zu more", path, operands->count - 1);
    struct profile *profile = open_as_one((const char *const *)operands->words, operands->count,
                                          buffer_string(&name), arguments);
    buffer_fini(&name);
    return profile;
}

bool input_refuses_output(const char *input, const char *output)
{
    struct os_file_identity read;
    struct os_file_identity written;
    bool is_same = output && os_file_identify(NULL, input, &read) &&
                   os_file_identify(NULL, output, &written) && read.device == written.device &&
                   read.inode == written.inode;
    bool is_refused = is_same || (output && profile_file_is_at(output));
    if (is_refused)
        cli_error("%s: the output would replace %s profile; choose another name", output,
                  is_same ? "the" : "a");
    return is_refused;
}

bool input_operands_refuse_output(const struct operands *operands, const char *output)
{
    for (size_t i = 0; i < operands->count; i++) {
        if (input_refuses_output(operands->words[i], output))
            return true;
    }
    return operands->count == 0 && input_refuses_output(DEFAULT_PROFILE, output);
}
