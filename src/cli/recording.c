// Runs a session for a user at a terminal.
#include "cli/recording.h"

#include "cli/command.h"
#include "cli/event_log.h"
#include "cli/output.h"
#include "os/clock.h"
#include "os/heap.h"
#include "os/process.h"
#include "os/terminal.h"
#include "report/units.h"

enum {
    EXIT_NOT_RUNNABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_INTERRUPTED = 130, // 128 + SIGINT
    EXIT_TERMINATED = 143,  // 128 + SIGTERM
};

#define PROGRESS_NS (500 * NS_PER_MS)

struct display {
    const struct recording_style *style;
    bool launched;
    bool on_terminal;
    uint64_t origin_ns;
    uint64_t next_progress_ns;
    bool progress_shown;
    bool greeted;
    uint64_t lingering_ns; // when the command exited and its children ran on; 0 if it has not
    bool told_of_children;
    bool told_of_waiting;
    bool told_of_failure;
    bool told_of_no_match;
    struct buffer line;
};

// What the interrupts so far ask of a session. The first Ctrl+C is a launched command's own.
static enum session_request recording_request(bool launched)
{
    unsigned interrupts = os_interrupt_count();
    if (os_termination_requested() || interrupts > (launched ? 1U : 0U))
        return SESSION_STOP;
    return interrupts ? SESSION_LAST_RUN : SESSION_GO_ON;
}

static void erase_progress(struct display *display)
{
    if (display->progress_shown)
        fputs("\033[K", stderr);
    display->progress_shown = false;
}

// A launched command writes to this terminal too. So the figures go at the right-hand end of the
// line, and the cursor goes back to where the command left it.
static void show_progress(struct display *display, const struct session_progress *progress)
{
    unsigned columns = 0;
    unsigned rows = 0;
    if (!os_terminal_is_ours(stderr) || !os_terminal_size(stderr, &columns, &rows))
        return;
    struct buffer *line = &display->line;
    line->size = 0;
    buffer_printf(line, "%8.1f s, %s samples", (double)progress->elapsed_ns / NS_PER_SECOND,
                  figure_count(progress->samples).text);
    if (progress->lost)
        buffer_printf(line, ", %s lost", figure_count(progress->lost).text);
    if (line->size >= columns)
        return;
    struct palette palette = output_palette(stderr);
    unsigned column = display->launched ? columns - (unsigned)line->size : 1;
    fprintf(stderr, "\0337\033[%uG%s%s%s\0338", column, palette.dim, buffer_string(line),
            palette.reset);
    display->progress_shown = true;
}

static void tell_once(struct display *display, bool *told, const char *message)
{
    if (*told)
        return;
    *told = true;
    erase_progress(display);
    cli_note("%s", message);
}

static void report_progress(struct display *display, const struct session_progress *progress)
{
    if (!display->launched)
        tell_once(display, &display->greeted, "recording; Ctrl+C ends it");
    if (progress->matches.has_looked && !progress->matches.followed)
        tell_once(display, &display->told_of_no_match,
                  progress->matches.refused
                      ? "this user may not profile any process that matches; waiting for another"
                      : "no process matches yet; waiting for one");
    if (progress->command_exited && !display->lingering_ns)
        display->lingering_ns = progress->elapsed_ns;
    else if (!progress->command_exited)
        display->lingering_ns = 0;

    if (!progress->sampling && !progress->command_exited)
        tell_once(display, &display->told_of_waiting,
                  "sampling has ended; waiting for the command to exit");
    if (progress->sampling && progress->command_exited &&
        progress->elapsed_ns > display->lingering_ns + 4 * PROGRESS_NS)
        tell_once(display, &display->told_of_children,
                  "the command has exited; recording its children until they rest, or Ctrl+C");

    if (display->on_terminal && progress->sampling &&
        progress->elapsed_ns >= display->next_progress_ns) {
        display->next_progress_ns = progress->elapsed_ns + PROGRESS_NS;
        show_progress(display, progress);
    }
}

// A launched command may run on for hours, so this does not wait for it.
static void report_failure(struct display *display, const hst_error *failure)
{
    if (display->told_of_failure)
        return;
    display->told_of_failure = true;
    erase_progress(display);
    cli_error("%s", failure->message);
}

static enum session_request on_tick(void *context, const struct session_progress *progress)
{
    struct display *display = context;
    if (progress->failure)
        report_failure(display, progress->failure);
    if (!display->style->quiet)
        report_progress(display, progress);
    return recording_request(display->launched && !display->style->stop_at_first_interrupt);
}

static void on_profile(void *context, struct profile *profile)
{
    const struct display *display = context;
    display->style->on_profile(display->style->context, profile);
}

static void on_event(void *context, const struct event *event)
{
    struct display *display = context;
    if (display->style->on_event)
        display->style->on_event(display->style->context, event);
    if (!display->style->log_events)
        return;
    display->line.size = 0;
    event_log_add(&display->line, event, display->origin_ns);
    if (display->line.size == 0)
        return;
    erase_progress(display);
    fputs(buffer_string(&display->line), stderr);
}

static int exit_status_of(hst_status status, bool launched, const struct session_result *result)
{
    if (status == HST_COMMAND_NOT_FOUND)
        return EXIT_NOT_FOUND;
    if (status == HST_COMMAND_NOT_RUNNABLE)
        return EXIT_NOT_RUNNABLE;
    if (status != HST_OK)
        return EXIT_RECORD_ERROR;
    if (!launched)
        return 0;
    if (result->command_exited)
        return result->exit_status;
    return os_termination_requested() ? EXIT_TERMINATED : EXIT_INTERRUPTED;
}

void recording_note_matches(const struct match_counts *matches)
{
    if (matches->refused)
        cli_note("left out %u matching process%s that this user may not profile; run as root",
                 (unsigned)matches->refused, plural(matches->refused, "es"));
    else if (matches->has_looked && !matches->followed)
        cli_note("no process matched. --name takes a whole name as `ps -e` shows it, or a pattern "
                 "such as 'php*'; --cgroup takes a path as in /proc/PID/cgroup");
}

int recording_run(struct session_options *options, const struct recording_style *style,
                  struct session_result *result, bool *saved)
{
    struct display display = {
        .style = style,
        .launched = options->capture.command != NULL,
        .on_terminal = os_is_terminal(stderr),
        .origin_ns = os_now_ns(),
        .next_progress_ns = PROGRESS_NS,
    };
    options->on_tick = on_tick;
    options->on_event = style->log_events || style->on_event ? on_event : NULL;
    options->on_profile = style->on_profile ? on_profile : NULL;
    options->context = &display;
    options->capture.debug_events |= style->log_events;
    options->capture.exits_after = true;

    if (options->rotate_ns)
        os_heap_stay_small();
    os_interrupts_catch();
    hst_error err;
    hst_status status = session_run(options, &err, result);
    options->context = NULL;
    erase_progress(&display);
    buffer_fini(&display.line);
    if (status != HST_OK)
        report_failure(&display, &err);
    if (status == HST_OK && !style->quiet)
        recording_note_matches(&result->matches);
    *saved = status == HST_OK;
    return exit_status_of(status, display.launched, result);
}
