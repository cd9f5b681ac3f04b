// How a command describes itself. Parsing, help, the man page and completions all follow from it.
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "record/defaults.h"

enum { EXIT_ERROR = 2, EXIT_RECORD_ERROR = 125 };

enum { MAX_OPTION_REPEATS = 32 };

struct word_list {
    const char *words[MAX_OPTION_REPEATS];
    size_t count;
};

// Each kind, with the type of the field that it fills.
enum option_kind {
    OPTION_FLAG,    // bool
    OPTION_TEXT,    // const char *
    OPTION_CHOICE,  // const char *, one of the words that `value_name` parts with |
    OPTION_LIST,    // struct word_list, from an option that may be repeated
    OPTION_COUNT,   // uint64_t, decimal or 0x hexadecimal
    OPTION_PERCENT, // double, 0 or more, with or without %
    OPTION_TIME,    // uint64_t nanoseconds, from 10, 1.5s, 500ms, 2m or 1h
};

// A table of options ends with a zeroed one.
struct option {
    char letter; // 0 if it has none
    const char *name;
    const char *value_name; // NULL for a flag
    enum option_kind kind;
    size_t offset;    // of its field in the command's struct of arguments
    const char *help; // NULL hides the option
};

struct command {
    const char *name;
    const char *usage;       // what follows the name; one form on each line
    const char *summary;     // one line, without a full stop
    const char *description; // more, already wrapped; may be NULL
    const struct option *options;
    // Options that it shares with other commands, or NULL. Their struct is the first member of its
    // own.
    const struct option *shared_options;
    bool takes_command;                // options end at the first word that is not one
    int (*run)(int argc, char **argv); // argv[0] is the command's name; gives the exit status
};

extern const struct command command_record, command_report, command_view, command_export,
    command_annotate, command_diff, command_top, command_merge, command_symbolize, command_info,
    command_doctor, command_profiler, command_launch, command_attach, command_generate;
extern const struct command command_pull, command_stacks;

// Every command, in the order of the help, ending with NULL.
extern const struct command *const commands[];

// The words that are not options. They end with NULL.
struct operands {
    char **words;
    size_t count;
};

// Fills `arguments`, which holds the defaults, and reorders `argv`. False if the command should now
// end with `*status`, because its help or an error has been printed.
bool command_parse(const struct command *command, int argc, char **argv, void *arguments,
                   struct operands *operands, int *status);

void command_print_help(const struct command *command);

// Prints "hotstack: MESSAGE" on stderr as plain text, and gives EXIT_ERROR.
PRINTF_LIKE(1, 2) int cli_error(const char *format, ...);

// The same for something that the user should know, but that is no failure.
PRINTF_LIKE(1, 2) void cli_note(const char *format, ...);

// A command's options that are not hidden, its own and then the shared ones. NULL past the last.
const struct option *command_option_at(const struct command *command, size_t index);
