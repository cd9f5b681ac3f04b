// Checks the user's choice of target.
#include "cli/target.h"

#include "cli/downloads.h"
#include "cli/values.h"

enum { HIGHEST_RATE_HZ = 1000000000, SMALLEST_STACK_SIZE = 1024, LARGEST_STACK_SIZE = 1 << 30 };

#define FIELD(name) offsetof(struct target_arguments, name)

const struct option target_options[] = {
    { 'p', "pid", "PID[,PID...]", OPTION_LIST, FIELD(pids), "sample running processes" },
    { 0, "name", "PATTERN", OPTION_LIST, FIELD(names),
      "sample each process of this name, now or later; * and ? are wildcards" },
    { 0, "cgroup", "PATH", OPTION_TEXT, FIELD(cgroup),
      "Linux: the same for each process in this cgroup, such as nginx.service" },
    { 0, "all", NULL, OPTION_FLAG, FIELD(all), "sample every process (Linux as root, or Windows)" },
    { 'r', "rate", "HZ", OPTION_TEXT, FIELD(rate),
      "samples a second in each thread (default 997)" },
    { 0, "wall", NULL, OPTION_FLAG, FIELD(wall), "count waiting as well as CPU time" },
    { 0, "no-children", NULL, OPTION_FLAG, FIELD(no_children), "leave out child processes" },
    { 0, "no-arguments", NULL, OPTION_FLAG, FIELD(no_arguments),
      "keep command lines and titles out of the profile" },
    { 0, "arguments", NULL, OPTION_FLAG, FIELD(with_arguments),
      "with --all, record them; otherwise they are left out" },
    { 0, "source", "auto|bpf|perf|ptrace|win32|mach", OPTION_CHOICE, FIELD(source),
      "how to sample (default: the best that this system allows)" },
    { 0, "event", "NAME", OPTION_TEXT, FIELD(event),
      "Linux: sample a counter or tracepoint, such as page-faults or sched:sched_waking" },
    { 0, "stack-size", "SIZE", OPTION_TEXT, FIELD(stack_size),
      "the most stack to copy for a sample, such as 16k or 8m" },
    { 0, "symbols", "DIR", OPTION_LIST, FIELD(symbols), "look here too for debug information" },
    { 0 },
};

static bool add_pid(struct target_arguments *arguments, uint32_t pid)
{
    for (size_t i = 0; i < arguments->pid_numbers.count; i++)
        if (arguments->pid_numbers.items[i] == pid)
            return true;
    return vector_append(&arguments->pid_numbers, pid);
}

// pidof and pgrep part their answers with spaces and line ends.
static bool add_pids(struct target_arguments *arguments, const char *list)
{
    static const char separators[] = ", \n";
    const char *next = list + strspn(list, separators);
    do {
        char word[24] = "";
        size_t length = strcspn(next, separators);
        if (length < sizeof word)
            memcpy(word, next, length);
        uint64_t pid = 0;
        if (!parse_count(word, &pid) || pid == 0 || pid > INT32_MAX) {
            cli_error("--pid takes process ids such as 1234 or 1234,5678, not '%s'", list);
            return false;
        }
        if (!add_pid(arguments, (uint32_t)pid)) {
            cli_error("out of memory");
            return false;
        }
        next += length;
        next += strspn(next, separators);
    } while (*next);
    return true;
}

static bool set_amounts(const struct target_arguments *arguments, struct source_options *capture)
{
    uint64_t rate_hz = 0;
    if (arguments->rate && (!parse_count(arguments->rate, &rate_hz) || rate_hz == 0)) {
        cli_error("--rate takes a whole number of samples a second, 1 or more, not '%s'",
                  arguments->rate);
        return false;
    }
    capture->rate_hz = (uint32_t)(rate_hz < HIGHEST_RATE_HZ ? rate_hz : HIGHEST_RATE_HZ);

    uint64_t size = 0;
    if (arguments->stack_size && (!parse_size(arguments->stack_size, &size) ||
                                  size < SMALLEST_STACK_SIZE || size > LARGEST_STACK_SIZE)) {
        cli_error("--stack-size takes a size from 1k to 1g, such as 8m, not '%s'",
                  arguments->stack_size);
        return false;
    }
    capture->stack_limit_bytes = (size_t)size;
    return true;
}

static bool check_folders(const struct word_list *folders)
{
    for (size_t i = 0; i < folders->count; i++) {
        if (os_path_kind(folders->words[i]) != OS_PATH_FOLDER) {
            cli_error("--symbols: %s is not a folder", folders->words[i]);
            return false;
        }
    }
    return true;
}

static bool check_selector(const struct process_selector *selector)
{
    for (size_t i = 0; i < selector->name_count; i++) {
        if (!selector->names[i][0] || selector->names[i][0] == '/') {
            cli_error("--name takes a program's name without its folder, such as nginx, not '%s'",
                      selector->names[i]);
            return false;
        }
    }
    if (selector->cgroup && !selector->cgroup[0]) {
        cli_error("--cgroup takes a path, such as system.slice/nginx.service");
        return false;
    }
    return true;
}

bool target_configure(struct target_arguments *arguments, const struct operands *command,
                      struct session_options *options)
{
    struct process_selector selector = { arguments->names.words, arguments->names.count,
                                         arguments->cgroup };
    int targets = (command->count > 0) + (arguments->pids.count > 0) + arguments->all +
                  process_selector_is_set(&selector);
    if (targets > 1 && command->count && strcmp(command->words[0], "sleep") == 0) {
        cli_error("to sample running processes for some time, write -d SECONDS in place of sleep");
        return false;
    }
    if (targets != 1) {
        cli_error("%s: give a command after --, or -p PID, --name PATTERN, --cgroup PATH or --all",
                  targets ? "more than one target" : "nothing to sample");
        return false;
    }
    if (arguments->wall && arguments->event) {
        cli_error("--wall measures time, so it cannot go with --event");
        return false;
    }
    if (arguments->no_arguments && arguments->with_arguments) {
        cli_error("--arguments cannot go with --no-arguments");
        return false;
    }
    for (size_t i = 0; i < arguments->pids.count; i++)
        if (!add_pids(arguments, arguments->pids.words[i]))
            return false;

    struct source_options *capture = &options->capture;
    capture->command = command->count ? (const char *const *)command->words : NULL;
    capture->pids = arguments->pid_numbers.items;
    capture->pid_count = arguments->pid_numbers.count;
    capture->all = arguments->all;
    capture->selector = selector;
    capture->wall = arguments->wall;
    capture->follow_children = !arguments->no_children;
    capture->no_arguments = arguments->no_arguments;
    capture->all_arguments = arguments->with_arguments;
    capture->event = arguments->event;
    options->source = arguments->source;
    options->search = cli_symbol_search(&arguments->symbols);
    return check_selector(&selector) && set_amounts(arguments, capture) &&
           check_folders(&arguments->symbols);
}

void target_arguments_fini(struct target_arguments *arguments)
{
    vector_fini(&arguments->pid_numbers);
}
