// hotstack stacks: what every thread of a running process is doing now.
#include <errno.h>

#include "analyze/frames.h"
#include "cli/recording.h"
#include "cli/target.h"
#include "os/process.h"
#include "report/dump/print.h"

struct arguments {
    struct target_arguments target;
    const char *frames;
    bool full_names;
    bool json;
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct option options[] = {
    { 'p', "pid", "PID[,PID...]", OPTION_LIST, FIELD(target.pids), "show these processes" },
    { 0, "name", "PATTERN", OPTION_LIST, FIELD(target.names),
      "show each process of this name; * and ? are wildcards" },
    { 0, "cgroup", "PATH", OPTION_TEXT, FIELD(target.cgroup),
      "Linux: show each process in this cgroup, such as nginx.service" },
    { 0, "frames", FRAME_CHOICE_NAMES, OPTION_CHOICE, FIELD(frames),
      "which to show (default: mixed, or with --json all)" },
    { 0, "full-names", NULL, OPTION_FLAG, FIELD(full_names), "show functions' parameters" },
    { 0, "json", NULL, OPTION_FLAG, FIELD(json), "print JSON, with no threads grouped" },
    { 0, "stack-size", "SIZE", OPTION_TEXT, FIELD(target.stack_size),
      "the most to copy of a thread's stack, such as 64m" },
    { 0, "symbols", "DIR", OPTION_LIST, FIELD(target.symbols),
      "look here too for debug information" },
    { 0 },
};

static bool is_interrupted(void)
{
    return os_interrupt_count() > 0 || os_termination_requested();
}

// A reader such as `head` may have had enough, and SIGPIPE is caught.
static int write_out(const struct buffer *out)
{
    if (out->failed)
        return cli_error("out of memory");
    bool is_written = fwrite(out->data, out->size, 1, stdout) == 1 && fflush(stdout) == 0;
    return is_written || errno == EPIPE
               ? 0
               : cli_error("cannot write standard output: %s", strerror(errno));
}

static int print(const struct arguments *arguments, const struct dump *dump)
{
    recording_note_matches(&dump->matches);
    if (dump->threads.count == 0)
        return dump->matches.has_looked && !dump->matches.followed
                   ? EXIT_ERROR
                   : cli_error("the process ended before its threads could be read");
    enum frame_choice frames =
        frame_choice_named(arguments->frames, arguments->json ? FRAMES_ALL : FRAMES_MIXED);
    if (!filter_frames(dump->profile, frames, NULL))
        return cli_error("out of memory");
    struct buffer out = { 0 };
    if (arguments->json)
        dump_print_json(dump, arguments->full_names, &out);
    else
        dump_print_text(dump, arguments->full_names, &out);
    int status = write_out(&out);
    buffer_fini(&out);
    for (size_t i = 0; !arguments->json && i < dump->notes.count; i++)
        cli_note("%s", dump->notes.items[i]);
    return status;
}

static int show(const struct arguments *arguments, const struct session_options *session)
{
    // A signal must not end us between stopping a thread and restarting its system call.
    os_interrupts_catch();
    struct dump_options dump_options = { session->capture, session->search, is_interrupted };
    struct dump dump;
    hst_error failure;
    int status = dump_take(&dump_options, &failure, &dump) == HST_OK
                     ? print(arguments, &dump)
                     : cli_error("%s", failure.message);
    dump_fini(&dump);
    return status;
}

static int run(int argc, char **argv)
{
    struct arguments arguments = { 0 };
    struct target_arguments *target = &arguments.target;
    struct operands operands;
    int status;
    if (!command_parse(&command_stacks, argc, argv, &arguments, &operands, &status))
        return status;
    const char *word = operands.count == 1 ? operands.words[0] : "";
    if (word[0] && word[strspn(word, "0123456789")] == 0)
        return cli_error("for the process with that id, write -p %s", word);
    bool selects = target->names.count || target->cgroup;
    if (operands.count || (target->pids.count > 0) == selects)
        return cli_error(
            "stacks takes one running target: -p PID, --name PATTERN or --cgroup PATH");
    struct session_options session = { 0 };
    status =
        target_configure(target, &operands, &session) ? show(&arguments, &session) : EXIT_ERROR;
    target_arguments_fini(target);
    return status;
}

const struct command command_stacks = {
    .name = "stacks",
    .usage = "[OPTIONS] -p PID[,PID...] | --name PATTERN | --cgroup PATH",
    .summary = "Show every thread's stack now, with owners of locks and deadlocks",
    .description =
        "Stacks are leaf first, and threads with the same stack are grouped. Go's parked\n"
        "goroutines are listed too, and the thread that has Python's GIL is marked.\n"
        "Owners and deadlocks are found for pthread mutexes and Windows's critical sections,\n"
        "but not for the locks of Java, Go, Python or Rust.",
    .options = options,
    .run = run,
};
