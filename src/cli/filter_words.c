// Writes the filters back out from the table that they were parsed by.
#include "cli/filter_words.h"

// The other options say how to read the file, and may name the user's folders.
static bool is_filter(const struct option *option)
{
    static const char *const filters[] = { "thread", "process", "from", "to",
                                           "focus",  "drop",    "hide", "mine",
                                           "frames", "state",   "span", "slower-than" };
    for (size_t i = 0; i < sizeof filters / sizeof *filters; i++) {
        if (strcmp(option->name, filters[i]) == 0)
            return true;
    }
    return false;
}

static void add_option(struct buffer *out, const struct option *option, const char *value)
{
    buffer_printf(out, "%s--%s%s%s", out->size ? " " : "", option->name, *value ? " " : "", value);
}

void add_filter_words(struct buffer *out, const struct input_arguments *arguments)
{
    for (const struct option *option = input_options; option->name; option++) {
        if (!is_filter(option))
            continue;
        const void *field = (const char *)arguments + option->offset;
        if (option->kind == OPTION_LIST) {
            const struct word_list *list = field;
            for (size_t i = 0; i < list->count; i++)
                add_option(out, option, list->words[i]);
        } else if (option->kind == OPTION_CHOICE) {
            const char *choice = *(const char *const *)field;
            if (choice && strcmp(choice, "all") != 0)
                add_option(out, option, choice);
        } else if (option->kind == OPTION_TEXT && *(const char *const *)field) {
            add_option(out, option, *(const char *const *)field);
        } else if (option->kind == OPTION_FLAG && *(const bool *)field) {
            add_option(out, option, "");
        }
    }
}
