// The program: picks a command.
#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/downloads.h"
#include "os/process.h"

const struct command *const commands[] = {
    &command_record,   &command_report,    &command_view,
    &command_annotate, &command_diff,      &command_top,
    &command_stacks,   &command_export,    &command_merge,
    &command_pull,     &command_symbolize, &command_info,
    &command_doctor,   &command_profiler,  &command_launch,
    &command_attach,   &command_generate,  NULL,
};

static void print_overview(FILE *stream)
{
    fputs("hotstack shows where a program's time goes.\n\n"
          "  hotstack record -- ./program arguments     profile a command\n"
          "  hotstack record -p PID -d 10               or a running process\n"
          "  hotstack view                              then explore the result\n\n"
          "Commands:\n",
          stream);
    for (size_t i = 0; commands[i]; i++)
        fprintf(stream, "  %-12s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n'hotstack COMMAND --help' lists a command's options.\n", stream);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static bool is_one_of(const char *word, const char *first, const char *second, const char *third)
{
    return strcmp(word, first) == 0 || strcmp(word, second) == 0 || strcmp(word, third) == 0;
}

// Windows takes a program's name in any case.
static bool is_named_profiler(const char *path)
{
    char name[sizeof "profiler.exe" + 1] = "";
    const char *given = text_base_name(path);
    for (size_t i = 0; given[i] && i + 1 < sizeof name; i++)
        name[i] = (char)tolower((unsigned char)given[i]);
    return strcmp(name, "profiler") == 0 || strcmp(name, "profiler.exe") == 0;
}

static int run_command(int argc, char **argv)
{
    const struct command *command = find_command(argv[0]);
    if (command) {
        int status = command->run(argc, argv);
        cli_downloads_finish();
        return status;
    }
    for (size_t i = 0; commands[i]; i++)
        if (text_is_slip_for(argv[0], commands[i]->name))
            return cli_error("'%s' is not a command; did you mean '%s'?", argv[0],
                             commands[i]->name);
    if (argv[0][0] == '-')
        return cli_error("'%s' is not a command; options go after one, as 'hotstack --help' shows",
                         argv[0]);
    return cli_error("'%s' is not a command; see 'hotstack --help'\n"
                     "To profile a program, type: hotstack record -- PROGRAM",
                     argv[0]);
}

int main(int argc, char **argv)
{
    os_program_start(&argc, &argv);
    if (argc > 0 && is_named_profiler(argv[0]))
        return command_profiler.run(argc, argv);

    if (argc < 2) {
        print_overview(stderr);
        return EXIT_ERROR;
    }
    if (is_one_of(argv[1], "--version", "-V", "version")) {
        puts("hotstack " HST_VERSION);
        return 0;
    }
    if (!is_one_of(argv[1], "--help", "-h", "help"))
        return run_command(argc - 1, argv + 1);
    if (argc == 2) {
        print_overview(stdout);
        return 0;
    }
    char *words[] = { argv[2], "--help", NULL };
    return run_command(2, words);
}
