// Parses as getopt_long does, and stops at the first word that is not an option.
#include "cli/compat/profiler/arguments.h"

#include <string.h>

#define FIELD(name) offsetof(struct profiler_arguments, name)

const struct option profiler_options[] = {
    { 'd', "debug", NULL, OPTION_FLAG, FIELD(debug), "debugging messages; turns on -e and -v" },
    { 'e', "events", NULL, OPTION_FLAG, FIELD(events), "log processes, threads and modules" },
    { 'f', "fork-profile", NULL, OPTION_FLAG, FIELD(fork_profile), "profile child processes too" },
    { 'o', "output", "FILE", OPTION_TEXT, FIELD(output), "write messages here, not to stdout" },
    { 'p', "pid", "N", OPTION_TEXT, FIELD(pid),
      "attach; on Windows, -N is a Windows pid and N a Cygwin one where Cygwin knows it" },
    { 's', "sample-rate", "N", OPTION_TEXT, FIELD(sample_rate), "samples a second (default 100)" },
    { 'v', "verbose", NULL, OPTION_FLAG, FIELD(verbose), "status messages" },
    { 'w', "new-window", NULL, OPTION_FLAG, FIELD(new_window),
      "Windows: run the command in a new console" },
    { 'V', "version", NULL, OPTION_FLAG, FIELD(version), "print the version" },
    { 'h', "help", NULL, OPTION_FLAG, FIELD(help), NULL },
    { 0 },
};

struct parser {
    char **next;
    struct profiler_arguments *arguments;
};

// `value` is NULL unless it was part of the option's own word.
static bool apply(struct parser *parser, const struct option *option, const char *value)
{
    struct profiler_arguments *arguments = parser->arguments;
    void *field = (char *)arguments + option->offset;
    if (option->kind == OPTION_FLAG) {
        if (value) {
            cli_error("--%s takes no value", option->name);
            return false;
        }
        bool *flag = field;
        *flag = !*flag || flag == &arguments->help || flag == &arguments->version;
        if (flag == &arguments->debug && arguments->debug)
            arguments->events = arguments->verbose = true;
        return true;
    }
    if (!value && !*parser->next) {
        cli_error("--%s needs a value", option->name);
        return false;
    }
    *(const char **)field = value ? value : *parser->next++;
    return true;
}

static bool parse_long(struct parser *parser, const char *name)
{
    size_t length = strcspn(name, "=");
    const struct option *found = NULL;
    size_t matches = 0;
    for (const struct option *option = profiler_options; option->name; option++) {
        if (strncmp(option->name, name, length) == 0) {
            found = option;
            matches++;
        }
    }
    if (matches == 1)
        return apply(parser, found, name[length] ? name + length + 1 : NULL);
    cli_error("--%.*s is %s; see 'hotstack profiler --help'", (int)length, name,
              matches ? "the start of several options" : "not an option");
    return false;
}

static bool parse_letters(struct parser *parser, const char *letters)
{
    for (; *letters; letters++) {
        const struct option *option = profiler_options;
        while (option->name && option->letter != *letters)
            option++;
        if (!option->name) {
            cli_error("-%c is not an option; see 'hotstack profiler --help'", *letters);
            return false;
        }
        if (option->kind != OPTION_FLAG)
            return apply(parser, option, letters[1] ? letters + 1 : NULL);
        apply(parser, option, NULL);
    }
    return true;
}

bool profiler_arguments_parse(char **argv, struct profiler_arguments *arguments)
{
    *arguments = (struct profiler_arguments){ 0 };
    struct parser parser = { argv + 1, arguments };
    while (*parser.next && (*parser.next)[0] == '-' && (*parser.next)[1]) {
        const char *word = *parser.next++;
        if (strcmp(word, "--") == 0)
            break;
        if (!(word[1] == '-' ? parse_long(&parser, word + 2) : parse_letters(&parser, word + 1)))
            return false;
    }
    arguments->command = *parser.next ? parser.next : NULL;
    return true;
}
