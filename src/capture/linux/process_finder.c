// Decides which processes to test, and when.
#include "capture/linux/process_finder.h"

#include "base/map.h"
#include "capture/linux/process_matcher.h"
#include "capture/linux/ptrace/new_tasks.h"
#include "os/clock.h"
#include "os/thread.h"

// Restarts come in bursts, so for a while after a match, or after the last process has gone, the
// finder is alert, and looks more often.
#define ALERT_INTERVAL_NS (2 * NS_PER_MS)
#define CALM_INTERVAL_NS (20 * NS_PER_MS)
#define ALERT_NS (5 * NS_PER_SECOND)
#define NEW_NS (50 * NS_PER_MS) // later, it may have done much under another name
#define YOUTH_NS (2 * NS_PER_SECOND)
#define SHORTEST_SCAN_INTERVAL_NS (500 * NS_PER_MS)
#define SHORTEST_RESCAN_INTERVAL_NS (20 * NS_PER_MS) // when new ids may have been missed

enum {
    MOST_CANDIDATES = 512,
    ALERT_CHECKS_PER_AGE = 8, // a candidate rests for its age, divided by this while we are alert
    REST_PER_SCAN = 1000,
    REST_PER_RESCAN = 100,
};

struct candidate {
    struct found_process process;
    uint64_t seen_ns;
    uint64_t due_ns;
    bool is_in_exec;
};

struct process_finder {
    struct process_matcher matcher;
    struct match_counts *counts;
    struct new_tasks new_tasks;
    bool counts_runs;
    bool missed_new_tasks;
    VECTOR(struct candidate) candidates;
    found_list found;
    struct map refused; // by pid
    size_t followed_count;
    uint64_t alert_until_ns;
    uint64_t next_look_ns;
    uint64_t next_scan_ns;
    uint64_t next_rescan_ns;
};

struct process_finder *process_finder_new(const struct process_selector *selector,
                                          struct match_counts *counts)
{
    struct process_finder *finder = calloc(1, sizeof *finder);
    if (!finder)
        return NULL;
    finder->counts = counts;
    finder->counts_runs = proc_find_features().has_schedule;
    finder->alert_until_ns = os_now_ns() + ALERT_NS;
    new_tasks_init(&finder->new_tasks);
    if (process_matcher_init(&finder->matcher, selector))
        return finder;
    process_finder_free(finder);
    return NULL;
}

void process_finder_free(struct process_finder *finder)
{
    if (!finder)
        return;
    process_matcher_fini(&finder->matcher);
    new_tasks_fini(&finder->new_tasks);
    vector_fini(&finder->candidates);
    vector_fini(&finder->found);
    map_fini(&finder->refused);
    free(finder);
}

static void add_candidate(struct process_finder *finder, uint32_t pid, bool is_new)
{
    for (size_t i = 0; i < finder->candidates.count; i++) {
        struct candidate *known = &finder->candidates.items[i];
        if (known->process.pid == pid) {
            known->process.is_new |= is_new;
            known->due_ns = 0;
            return;
        }
    }
    struct candidate candidate = { .process = { pid, is_new }, .seen_ns = os_now_ns() };
    if (finder->candidates.count == MOST_CANDIDATES ||
        !vector_append(&finder->candidates, candidate))
        finder->missed_new_tasks = true;
}

void process_finder_note_renamed(struct process_finder *finder, uint32_t pid)
{
    add_candidate(finder, pid, false);
    finder->next_look_ns = 0;
}

static void note_new_task(void *context, uint32_t tid, const struct proc_status *status)
{
    if (tid == status->pid)
        add_candidate(context, tid, true);
}

// A process shows in /proc before its fork is over. Only once it has run is it certain that the
// kernel has told the source whether it is followed as a child.
static bool is_unborn(const struct process_finder *finder, uint32_t pid)
{
    struct proc_schedule schedule;
    return finder->counts_runs && proc_read_schedule(pid, pid, &schedule) && schedule.runs == 0;
}

static void add_found(struct process_finder *finder, struct found_process process)
{
    for (size_t i = 0; i < finder->found.count; i++) {
        if (finder->found.items[i].pid == process.pid)
            return;
    }
    (void)vector_append(&finder->found, process); // or else a later scan finds it
}

// False once it needs no more checks.
static bool check_candidate(struct process_finder *finder, struct candidate *candidate,
                            uint64_t now_ns)
{
    uint32_t pid = candidate->process.pid;
    uint64_t age_ns = now_ns - candidate->seen_ns;
    candidate->process.is_new &= age_ns < NEW_NS;
    enum process_match match = process_matcher_test(&finder->matcher, pid);
    candidate->is_in_exec = match == PROCESS_IN_EXEC;
    if (match == PROCESS_MATCHES && is_unborn(finder, pid))
        return true;
    if (match == PROCESS_MATCHES)
        add_found(finder, candidate->process);
    candidate->due_ns =
        now_ns + age_ns / (now_ns < finder->alert_until_ns ? ALERT_CHECKS_PER_AGE : 1);
    // One that matches stays too: it may refuse us now, between a change of user and its exec.
    return match != PROCESS_GONE && age_ns < YOUTH_NS;
}

static void check_candidates(struct process_finder *finder)
{
    uint64_t now_ns = os_now_ns();
    size_t kept = 0;
    for (size_t i = 0; i < finder->candidates.count; i++) {
        struct candidate candidate = finder->candidates.items[i];
        if (now_ns < candidate.due_ns || check_candidate(finder, &candidate, now_ns))
            finder->candidates.items[kept++] = candidate;
    }
    finder->candidates.count = kept;
}

static void scan(struct process_finder *finder)
{
    uint64_t began_ns = os_thread_cpu_ns();
    id_list pids = { 0 };
    struct map refused = { 0 };
    proc_list_processes(&pids);
    for (size_t i = 0; i < pids.count; i++) {
        uint32_t pid = pids.items[i];
        if (process_matcher_test(&finder->matcher, pid) != PROCESS_MATCHES ||
            is_unborn(finder, pid))
            continue;
        add_found(finder, (struct found_process){ .pid = pid });
        if (map_get(&finder->refused, pid) != NO_INDEX)
            map_put(&refused, pid, true);
    }
    vector_fini(&pids);
    map_fini(&finder->refused);
    finder->refused = refused;
    finder->missed_new_tasks = false;
    uint64_t cost_ns = os_thread_cpu_ns() - began_ns;
    uint64_t now_ns = os_now_ns();
    finder->next_scan_ns = now_ns + SHORTEST_SCAN_INTERVAL_NS + cost_ns * REST_PER_SCAN;
    finder->next_rescan_ns = now_ns + SHORTEST_RESCAN_INTERVAL_NS + cost_ns * REST_PER_RESCAN;
}

bool process_finder_awaits_exec(const struct process_finder *finder)
{
    for (size_t i = 0; i < finder->candidates.count; i++) {
        if (finder->candidates.items[i].is_in_exec)
            return true;
    }
    return false;
}

uint64_t process_finder_next_ns(const struct process_finder *finder)
{
    return finder->next_look_ns;
}

const found_list *process_finder_look(struct process_finder *finder, size_t followed_count)
{
    uint64_t now_ns = os_now_ns();
    if (followed_count == 0 && finder->followed_count > 0)
        finder->alert_until_ns = now_ns + ALERT_NS;
    finder->followed_count = followed_count;
    finder->found.count = 0;
    if (now_ns < finder->next_look_ns)
        return &finder->found;

    if (!new_tasks_visit(&finder->new_tasks, note_new_task, finder))
        finder->missed_new_tasks = true;
    check_candidates(finder);
    if (now_ns >= (finder->missed_new_tasks ? finder->next_rescan_ns : finder->next_scan_ns))
        scan(finder);
    finder->counts->has_looked = true;
    finder->next_look_ns =
        os_now_ns() + (now_ns < finder->alert_until_ns ? ALERT_INTERVAL_NS : CALM_INTERVAL_NS);
    return &finder->found;
}

void process_finder_note_result(struct process_finder *finder, uint32_t pid, bool is_followed)
{
    bool has_refused = map_get(&finder->refused, pid) != NO_INDEX;
    if (is_followed) {
        finder->alert_until_ns = os_now_ns() + ALERT_NS;
        finder->counts->followed++;
        finder->counts->refused -= has_refused;
        map_remove(&finder->refused, pid);
    } else if (!has_refused && process_matcher_test(&finder->matcher, pid) == PROCESS_MATCHES) {
        finder->counts->refused += map_put(&finder->refused, pid, true);
    }
}
