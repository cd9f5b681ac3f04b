// hotstack(1), in the macros of man(7).
#include "cli/manual.h"

#include "cli/command.h"

static const char introduction[] =
    ".TH HOTSTACK 1 \"\" \"hotstack " HST_VERSION "\"\n"
    ".nh\n.ad l\n"
    ".SH NAME\n"
    "hotstack \\- show where a program's time goes\n"
    ".SH SYNOPSIS\n"
    ".B hotstack\n.I COMMAND\n.RI [ OPTIONS ]\n"
    ".SH DESCRIPTION\n"
    "hotstack samples the call stacks of a command or of running processes.\n"
    "It needs no rebuild, no frame pointers, no root and no system setting.\n"
    ".PP\n"
    "A command that reads a profile takes " DEFAULT_PROFILE " unless it is given a file.\n"
    "It also reads perf.data, the text of perf script, pprof, gmon, folded stacks, and the JSON\n"
    "of V8, speedscope, samply and the Firefox Profiler, which it knows by their content.\n"
    ".SH COMMANDS\n";

static const char conclusion[] =
    ".SH EXIT STATUS\n"
    "\\fBrecord\\fR gives the status of the command that it ran, or 128 plus the signal that\n"
    "killed it; 125 for a failure of its own; and 126 or 127 as a shell does.\n"
    "\\fBdiff \\-\\-fail\\-over\\fR gives 1 for a regression.\n"
    "Otherwise the status is 0, or 2 for an error.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B NO_COLOR\nTurns colour off.\n"
    ".TP\n.B HOTSTACK_SYMBOL_CACHE_MB\nLimits the cache of names; 500 by default, and 0 for none.\n"
    ".TP\n.B DEBUGINFOD_URLS\nServers to ask for the debug information of ELF files.\n"
    ".TP\n.B DEBUGINFOD_TIMEOUT\nSeconds to wait for a silent symbol server; 2 by default.\n"
    ".TP\n.B _NT_SYMBOL_PATH\nFolders and servers that hold PDB files.\n"
    ".PP\nhotstack uses the network only for those servers, \\fB\\-\\-push\\fR and \\fBpull\\fR.\n"
    ".SH EXAMPLES\n"
    ".nf\n"
    "hotstack record \\-\\- make\n"
    "hotstack record \\-\\-wall \\-p 1234 \\-d 10\n"
    "hotstack report \\-\\-callers malloc\n"
    "hotstack stacks \\-p 1234\n"
    "hotstack view\n"
    ".fi\n";

// Adds text up to `length` or its end, and ends the line.
static void add_line(struct buffer *out, const char *text, size_t length)
{
    buffer_add_string(out, "\\&");
    for (size_t i = 0; i < length && text[i]; i++) {
        if (text[i] == '-')
            buffer_add_string(out, "\\-");
        else if (text[i] == '\\')
            buffer_add_string(out, "\\e");
        else if (text[i] == '\n')
            buffer_add_byte(out, ' ');
        else
            buffer_add_byte(out, (uint8_t)text[i]);
    }
    buffer_add_byte(out, '\n');
}

// With the name of a command as `prefix`, each line is a form of its usage.
static void add_lines(struct buffer *out, const char *prefix, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        if (length == 0)
            buffer_add_string(out, ".PP\n");
        if (prefix)
            buffer_printf(out, ".br\n.B hotstack %s\n", prefix);
        if (length)
            add_line(out, text, length);
        text += length + (text[length] == '\n');
    }
}

static void add_option(struct buffer *out, const struct option *option)
{
    struct buffer heading = { 0 };
    if (option->letter)
        buffer_printf(&heading, "-%c, ", option->letter);
    buffer_printf(&heading, "--%s", option->name);
    if (option->value_name)
        buffer_printf(&heading, " %s", option->value_name);
    buffer_add_string(out, ".TP\n.B ");
    add_line(out, buffer_string(&heading), SIZE_MAX);
    add_line(out, option->help, SIZE_MAX);
    out->failed |= heading.failed;
    buffer_fini(&heading);
}

void manual_add_page(struct buffer *out)
{
    buffer_add_string(out, introduction);
    for (size_t i = 0; commands[i]; i++) {
        const struct command *command = commands[i];
        buffer_printf(out, ".SS %s\n", command->name);
        add_lines(out, command->name, command->usage);
        buffer_printf(out, ".PP\n%s.\n", command->summary);
        if (command->description)
            add_lines(out, NULL, command->description);
        for (size_t j = 0; command_option_at(command, j); j++)
            add_option(out, command_option_at(command, j));
    }
    buffer_add_string(out, conclusion);
}
