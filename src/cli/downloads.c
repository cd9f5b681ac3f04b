// Shows the wait for symbol servers, and lets Ctrl+C end it.
#include "cli/downloads.h"

#include "base/text.h"
#include "cli/output.h"
#include "os/clock.h"
#include "os/interrupt_trap.h"
#include "os/process.h"
#include "os/terminal.h"
#include "report/units.h"
#include "symbols/cache/cache.h"
#include "symbols/servers/downloads.h"

// A shorter wait is not worth a word.
#define SHOWN_WAIT_NS (500 * NS_PER_MS)
#define BYTES_PER_MB 1e6

// Like the handling of Ctrl+C, which it shares in, this belongs to the whole program.
static struct download_display {
    struct downloads *downloads;
    struct symbol_cache *cache;
    bool is_quiet;
    bool afresh;
    bool is_waiting;
    uint64_t earlier_ns; // spent in earlier waits
    bool has_line;
    bool has_told;
} program_display;

static void draw_line(const struct download_progress *progress, unsigned columns)
{
    struct buffer line = { 0 };
    buffer_add_string(&line, "hotstack: Ctrl+C skips; ");
    if (progress->name) {
        buffer_printf(&line, "downloaded %.1f", (double)progress->size / BYTES_PER_MB);
        if (progress->whole_size)
            buffer_printf(&line, " of %.1f", (double)progress->whole_size / BYTES_PER_MB);
        buffer_printf(&line, " MB for %s", progress->name);
    } else {
        buffer_add_string(&line, "waiting for a symbol server");
    }
    buffer_printf(&line, " (%zu debug file%s to go)", progress->files_left,
                  plural(progress->files_left, "s"));
    struct buffer fitted = { 0 };
    text_add_fitted(&fitted, buffer_string(&line), columns - 1);
    fprintf(stderr, "\r%s\r", buffer_string(&fitted));
    buffer_fini(&fitted);
    buffer_fini(&line);
}

static void show(struct download_display *display, const struct download_progress *progress)
{
    enum { USUAL_COLUMNS = 80 };
    if (os_is_terminal(stderr) && os_terminal_is_ours(stderr)) {
        unsigned columns;
        unsigned rows;
        draw_line(progress, os_terminal_size(stderr, &columns, &rows) ? columns : USUAL_COLUMNS);
        display->has_line = true;
    } else if (!display->has_told && progress->name) {
        cli_note("downloading debug files; Ctrl+C skips them");
        display->has_told = true;
    }
}

static bool on_wait(void *context, const struct download_progress *progress)
{
    struct download_display *display = context;
    if (!display->is_waiting)
        os_interrupt_trap_set();
    display->is_waiting = !progress->is_over;
    if (progress->is_over) {
        os_interrupt_trap_clear();
        if (display->has_line)
            fputs("\033[K", stderr);
        display->has_line = false;
        display->earlier_ns += progress->waited_ns;
    } else if (!display->is_quiet && display->earlier_ns + progress->waited_ns >= SHOWN_WAIT_NS) {
        show(display, progress);
    }
    // One earlier Ctrl+C only ended the recording.
    return !os_interrupt_trap_was_hit() && os_interrupt_count() <= 1 && !os_termination_requested();
}

struct symbol_search cli_symbol_search(const struct word_list *folders)
{
    struct download_display *display = &program_display;
    if (!display->downloads) {
        display->downloads =
            downloads_new(&(struct download_options){ on_wait, display, display->afresh });
        hst_error err;
        if (symbol_cache_new(&err, &display->cache) == HST_INVALID)
            cli_note("%s, so the cache of names is off", err.message);
    }
    return (struct symbol_search){ folders->words, folders->count, display->downloads,
                                   .cache = display->cache };
}

void cli_downloads_be_quiet(void)
{
    program_display.is_quiet = true;
}

void cli_downloads_start_afresh(void)
{
    program_display.afresh = true;
}

// Less the user name and the password.
static const char *host_of(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + strlen("://") : url;
    for (const char *next = host; *next && *next != '/'; next++)
        if (*next == '@')
            host = next + 1;
    return host;
}

static void report_trouble(void *context, const char *server, enum download_trouble trouble)
{
    static const char *const causes[] = {
        [TROUBLE_SKIPPED] = "its downloads were skipped. hotstack symbolize fetches them later",
        [TROUBLE_WRONG_FILE] = "it sent something other than the file that was asked for",
        [TROUBLE_POINTS_NOWHERE] = "its file.ptr leads to a file that cannot be read",
        [TROUBLE_POINTS_ELSEWHERE] = ("its file.ptr leads outside the folders that you named.\n"
                                      "If you trust that place, add it with --symbols"),
        [TROUBLE_CANNOT_EXPAND] = "a compressed PDB needs libmspack, which this build lacks",
        [TROUBLE_TOO_LARGE] = "a file was larger than the limit",
        [TROUBLE_REFUSED] = "it answered with an error",
        [TROUBLE_BROKEN] = "the connection failed",
        [TROUBLE_SILENT] = ("it was silent, or too slow.\n"
                            "With DEBUGINFOD_TIMEOUT=60, hotstack symbolize gives it a minute"),
        [TROUBLE_CANNOT_STORE] = "its cache folder cannot be written",
        [TROUBLE_NO_RESOURCES] =
            "downloading needs more file descriptors or threads than are allowed",
        [TROUBLE_NO_CLIENT] = "downloading needs curl, which is not installed",
    };
    (void)context;
    const char *host = host_of(server);
    cli_note("names from %.*s may be missing: %s.", (int)strcspn(host, "/?"), host,
             causes[trouble]);
}

void cli_downloads_finish(void)
{
    struct download_display *display = &program_display;
    symbol_cache_free(display->cache);
    display->cache = NULL;
    if (display->downloads && !display->is_quiet)
        downloads_visit_troubles(display->downloads, report_trouble, NULL);
    downloads_free(display->downloads);
    display->downloads = NULL;
}
