// Flags may stand anywhere before "--". Every other word is the target's.
#include "cli/compat/sp.h"

#include "base/text.h"
#include "cli/recording.h"
#include "cli/target.h"
#include "formats/formats.h"
#include "os/clock.h"
#include "os/output_file.h"

#define DEFAULT_OUTPUT "sample.sp"
#define MS_PER_SECOND 1000.0
#define MIN_RATE_HZ 1.0
#define MAX_RATE_HZ 1e6
#define MAX_DURATION_MS 1e12

struct arguments {
    double rate_hz; // 0 for the default
    double duration_ms;
    const char *output;
    bool help;
    struct operands operands;
};

// A .sp file cannot grow, so it is written once, as soon as sampling ends.
struct sp_output {
    struct output_file file;
    hst_status status;
    hst_error error;
};

static bool read_number(const char *flag, const char *text, double least, double most,
                        double *value)
{
    char *end;
    *value = strtod(text, &end);
    if (end != text && *end == 0 && *value >= least && *value <= most)
        return true;
    cli_error("%s takes a number from %.10g to %.0f, not '%s'", flag, least, most, text);
    return false;
}

static bool is_flag(const char *word)
{
    return strcmp(word, "-period") == 0 || strcmp(word, "-freq") == 0 ||
           strcmp(word, "-duration") == 0 || strcmp(word, "-out") == 0;
}

static bool apply_flag(struct arguments *arguments, const char *flag, const char *value)
{
    if (!value) {
        cli_error("%s needs a value", flag);
        return false;
    }
    if (strcmp(flag, "-out") == 0) {
        arguments->output = value;
        return true;
    }
    if (strcmp(flag, "-duration") == 0)
        return read_number(flag, value, 1, MAX_DURATION_MS, &arguments->duration_ms);
    if (strcmp(flag, "-freq") == 0)
        return read_number(flag, value, MIN_RATE_HZ, MAX_RATE_HZ, &arguments->rate_hz);
    double period_ms;
    if (!read_number(flag, value, MS_PER_SECOND / MAX_RATE_HZ, MS_PER_SECOND / MIN_RATE_HZ,
                     &period_ms))
        return false;
    arguments->rate_hz = MS_PER_SECOND / period_ms;
    return true;
}

static bool parse(const struct command *command, char **argv, struct arguments *arguments)
{
    struct operands *operands = &arguments->operands;
    operands->words = argv;
    bool flags_ended = false;
    for (char **next = argv + 1; *next; next++) {
        bool after_program = operands->count > 0 && command->takes_command;
        bool is_ours = is_flag(*next) || strcmp(*next, "--") == 0;
        if (flags_ended || (*next)[0] != '-' || (after_program && !is_ours)) {
            operands->words[operands->count++] = *next;
        } else if (strcmp(*next, "--") == 0) {
            flags_ended = true;
        } else if (is_flag(*next)) {
            if (!apply_flag(arguments, next[0], next[1]))
                return false;
            next++;
        } else if (strcmp(*next, "--help") == 0 || strcmp(*next, "-h") == 0) {
            arguments->help = true;
        } else {
            cli_error("%s is not a flag; see 'hotstack %s --help'", *next, command->name);
            return false;
        }
    }
    operands->words[operands->count] = NULL;
    return true;
}

static void save_when_complete(void *context, struct profile *profile)
{
    struct sp_output *output = context;
    if (!profile->info.complete)
        return;
    output->status =
        export_sp(profile, &(struct export_options){ 0 }, output->file.stream, &output->error);
    if (output->status == HST_OK)
        output->status = output_file_finish(&output->file, &output->error);
}

static int record(struct session_options *session, const char *path)
{
    struct recording_style style = { .shown_path = path, .stop_at_first_interrupt = true };
    struct sp_output sp = { .status = HST_OK };
    if (text_ends_with(path, ".sp")) {
        style.on_profile = save_when_complete;
        style.context = &sp;
        sp.status = output_file_open(path, &sp.error, &sp.file);
    } else {
        session->output = path;
    }

    struct session_result result = { 0 };
    bool saved = false;
    int status = sp.status == HST_OK ? recording_run(session, &style, &result, &saved) : 0;
    if (sp.status != HST_OK) {
        cli_error("%s", sp.error.message);
        status = EXIT_RECORD_ERROR;
    } else if (saved) {
        recording_summarize(session, &style, &result);
    }
    session_result_fini(&result);
    output_file_fini(&sp.file);
    return status;
}

int sp_command_run(const struct command *command, char **argv)
{
    struct arguments arguments = { .output = DEFAULT_OUTPUT };
    if (!parse(command, argv, &arguments))
        return EXIT_RECORD_ERROR;
    if (arguments.help) {
        command_print_help(command);
        return 0;
    }
    size_t count = arguments.operands.count;
    if (count == 0 || (count > 1 && !command->takes_command) ||
        strcmp(arguments.output, "-") == 0) {
        cli_error("usage: hotstack %s %s", command->name, command->usage);
        return EXIT_RECORD_ERROR;
    }

    struct target_arguments target = { .wall = true };
    if (!command->takes_command) {
        target.pids = (struct word_list){ { arguments.operands.words[0] }, 1 };
        arguments.operands.count = 0;
    }
    struct session_options session = { .duration_ns =
                                           (uint64_t)(arguments.duration_ms * NS_PER_MS) };
    int status = EXIT_RECORD_ERROR;
    if (target_configure(&target, &arguments.operands, &session)) {
        session.capture.rate_hz = (uint32_t)(arguments.rate_hz * 2 + 1) / 2; // to the nearest
        status = record(&session, arguments.output);
    }
    target_arguments_fini(&target);
    return status;
}
