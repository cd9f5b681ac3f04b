// A server's credit, and the note that tells later commands of a silent one.
#include "symbols/servers/time_budget.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/map.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/process.h"

#define FULL_CREDIT_NS (2 * NS_PER_SECOND)
#define CREDIT_AFTER_SILENCE_NS (250 * NS_PER_MS)
#define CREDIT_FOR_ANSWER_NS NS_PER_SECOND
#define SILENCE_MEMORY_NS (600 * NS_PER_SECOND)

// A download pays its way if it comes at this rate, or at one that completes it in this time.
enum { SLOWEST_BYTES_PER_SECOND = 32 * 1024, SLOWEST_FILE_SECONDS = 30 };

enum { STALL_SECONDS = 60, LONGEST_TIMEOUT_SECONDS = 24 * 3600 };

// The note is an empty file, whose time is that of the silence.
static bool find_note(const struct time_budget *budget, bool make_folder, struct buffer *path)
{
    if (!os_cache_folder(path))
        return false;
    buffer_add_string(path, "/silent-servers");
    if (make_folder && !os_folder_make(buffer_string(path)))
        return false;
    buffer_printf(path, "/%016" PRIx64, budget->server);
    return !path->failed;
}

static bool has_recent_note(const struct time_budget *budget)
{
    struct buffer path = { 0 };
    struct os_file_identity note;
    bool is_recent = find_note(budget, false, &path) &&
                     os_file_identify(NULL, buffer_string(&path), &note) &&
                     (uint64_t)llabs(os_unix_time_ns() - note.modified_ns) < SILENCE_MEMORY_NS;
    buffer_fini(&path);
    return is_recent;
}

static void set_note(struct time_budget *budget, bool is_silent)
{
    // A note is not renewed, so that the server gets its full credit again in time.
    if (budget->was_silent == is_silent)
        return;
    budget->was_silent = is_silent;
    struct buffer path = { 0 };
    if (find_note(budget, is_silent, &path)) {
        os_file_remove(buffer_string(&path));
        FILE *note = is_silent ? os_file_open(buffer_string(&path), "wx") : NULL;
        if (note)
            fclose(note);
    }
    buffer_fini(&path);
}

// 0 if the user has not chosen. To libdebuginfod, a timeout of 0 or less means none.
static uint64_t chosen_timeout_ns(void)
{
    struct buffer text = { 0 };
    os_environment("DEBUGINFOD_TIMEOUT", &text);
    const char *start = buffer_string(&text);
    char *end = NULL;
    long seconds = strtol(start, &end, 10);
    bool is_chosen = end != start;
    buffer_fini(&text);
    if (seconds <= 0 || seconds > LONGEST_TIMEOUT_SECONDS)
        seconds = LONGEST_TIMEOUT_SECONDS;
    return is_chosen ? (uint64_t)seconds * NS_PER_SECOND : 0;
}

void time_budget_init(struct time_budget *budget, const char *url, bool afresh)
{
    uint64_t chosen_ns = chosen_timeout_ns();
    *budget = (struct time_budget){
        .server = hash_bytes(url, strlen(url)),
        .full_ns = chosen_ns ? chosen_ns : FULL_CREDIT_NS,
    };
    budget->was_silent = has_recent_note(budget);
    bool is_doubted = budget->was_silent && !afresh && !chosen_ns;
    budget->credit_ns = is_doubted ? CREDIT_AFTER_SILENCE_NS : budget->full_ns;
}

// Brings the credit up to date.
static void settle(struct time_budget *budget, uint64_t earned_ns)
{
    uint64_t now_ns = os_now_ns();
    uint64_t spent_ns = budget->owed ? now_ns - budget->counted_ns : 0;
    uint64_t left_ns = budget->credit_ns > spent_ns ? budget->credit_ns - spent_ns : 0;
    budget->credit_ns =
        earned_ns < budget->full_ns - left_ns ? left_ns + earned_ns : budget->full_ns;
    budget->counted_ns = now_ns;
}

void time_budget_note_request(struct time_budget *budget)
{
    settle(budget, 0);
    budget->owed++;
}

void time_budget_note_end(struct time_budget *budget)
{
    settle(budget, 0);
    budget->owed--;
}

void time_budget_note_answer(struct time_budget *budget)
{
    settle(budget, CREDIT_FOR_ANSWER_NS);
    set_note(budget, false);
}

void time_budget_note_bytes(struct time_budget *budget, uint64_t size, uint64_t whole_size)
{
    double bytes_per_second = SLOWEST_BYTES_PER_SECOND;
    if (whole_size && whole_size < (uint64_t)SLOWEST_BYTES_PER_SECOND * SLOWEST_FILE_SECONDS)
        bytes_per_second = (double)whole_size / SLOWEST_FILE_SECONDS;
    settle(budget, (uint64_t)((double)size / bytes_per_second * NS_PER_SECOND));
}

bool time_budget_has_run_out(struct time_budget *budget)
{
    settle(budget, 0);
    return budget->owed && !budget->credit_ns;
}

unsigned time_budget_stall_seconds(const struct time_budget *budget)
{
    return STALL_SECONDS + (unsigned)(budget->full_ns / NS_PER_SECOND);
}

void time_budget_give_up(struct time_budget *budget)
{
    settle(budget, budget->full_ns); // for the next try
    budget->retry_ns = budget->counted_ns + SILENCE_MEMORY_NS;
    set_note(budget, true);
}

bool time_budget_has_given_up(const struct time_budget *budget)
{
    return os_now_ns() < budget->retry_ns;
}
