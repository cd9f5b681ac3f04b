// Looks for the processes that have not sent us their task port.
#include "capture/macos/search.h"

#include <inttypes.h>

#include "base/text.h"
#include "capture/macos/attach.h"
#include "capture/macos/attach_restrictions.h"
#include "os/clock.h"
#include "os/process.h"

enum { MAX_CHILDREN = 1024 }; // of one process, at one search
enum { MAX_LISTED_PROCESSES = 32768 };

// After a launch the search only explains what is missing, so it can be rare.
#define ATTACHED_INTERVAL_NS (20 * NS_PER_MS)
#define LAUNCHED_INTERVAL_NS (100 * NS_PER_MS)
#define MATCH_INTERVAL_NS (250 * NS_PER_MS) // since it asks for the path of every process

static void note_refusal(struct mach_source *source, uint32_t pid,
                         const struct darwin_process *process, enum restriction restriction)
{
    char *note = source->source.facts.note;
    const char *cause =
        restriction_explain(process->translated ? RESTRICTION_OTHER_PROCESSOR : restriction);
    if (!note[0])
        snprintf(note, sizeof source->source.facts.note,
                 "Not sampled: %.64s (process %" PRIu32 ") and what it started: %.*s",
                 text_base_name(process->path), pid, (int)strcspn(cause, "\n"), cause);
}

// Each program of a process is refused only once. A child that has yet to exec may be refused, and
// what it becomes may not be.
static void consider(struct mach_source *source, uint32_t pid)
{
    struct darwin_process process;
    if (pid == (uint32_t)source->targets.watchdog.pid || !darwin_describe_process(pid, &process))
        return;
    uint64_t hash =
        hash_combine(hash_bytes(process.path, strlen(process.path)), process.started_us);
    uint32_t program = (uint32_t)hash >> 1; // never NO_INDEX
    if (map_get(&source->considered, pid) == program)
        return;
    mach_port_t task;
    hst_status status =
        source->command_pid ? HST_DENIED : attach_take_task(pid, source->arch, NULL, &task);
    if (status == HST_OK)
        targets_adopt(&source->targets, pid, task);
    if (status != HST_DENIED)
        return;

    struct attach_restrictions restrictions;
    attach_restrictions_find(process.path, source->arch, source->insertion.library, &restrictions);
    if (!source->command_pid)
        note_refusal(source, pid, &process, restrictions.to_attaching);
    else if (restrictions.to_insertion != RESTRICTION_NONE || process.translated)
        note_refusal(source, pid, &process, restrictions.to_insertion);
    source->targets.out_of_memory |= !map_put(&source->considered, pid, program);
}

static bool has_name(const struct process_selector *selector, const char *path)
{
    for (size_t i = 0; path[0] && i < selector->name_count; i++) {
        if (text_fits_pattern(text_base_name(path), selector->names[i]))
            return true;
    }
    return false;
}

// No process of our own program matches, since two that suspended each other would never resume.
static void consider_matches(struct mach_source *source)
{
    struct targets *targets = &source->targets;
    struct match_counts *matches = &source->source.state.matches;
    struct darwin_process own = { 0 };
    struct darwin_process process;
    darwin_describe_process(os_process_id(), &own);
    uint32_t *pids = calloc(MAX_LISTED_PROCESSES, sizeof *pids);
    size_t count = pids ? darwin_list_processes(pids, MAX_LISTED_PROCESSES) : 0;
    targets->out_of_memory |= !pids;
    for (size_t i = 0; i < count; i++) {
        if (targets_find(targets, pids[i]) || !darwin_describe_process(pids[i], &process) ||
            !has_name(&targets->options->selector, process.path) ||
            strcmp(process.path, own.path) == 0)
            continue;
        uint32_t refusal = map_get(&source->considered, pids[i]);
        consider(source, pids[i]);
        matches->followed += targets_find(targets, pids[i]) != NULL;
        matches->refused += map_get(&source->considered, pids[i]) != refusal;
    }
    matches->has_looked = true;
    free(pids);
}

void search_for_tasks(struct mach_source *source, uint64_t now_ns)
{
    if (source->targets.options->selector.name_count && now_ns >= source->next_match_ns) {
        source->next_match_ns = now_ns + MATCH_INTERVAL_NS;
        consider_matches(source);
    }
    if (now_ns < source->next_search_ns || (source->command_pid && source->source.facts.note[0]))
        return;
    source->next_search_ns =
        now_ns + (source->command_pid ? LAUNCHED_INTERVAL_NS : ATTACHED_INTERVAL_NS);
    struct targets *targets = &source->targets;
    for (size_t i = 0; i < targets->list.count; i++) {
        uint32_t pid = targets->list.items[i]->pid;
        if (!targets->list.items[i]->task && target_exists(targets->list.items[i]))
            consider(source, pid);
        if (!targets->options->follow_children)
            continue;
        uint32_t children[MAX_CHILDREN];
        size_t count = darwin_list_children(pid, children, MAX_CHILDREN);
        for (size_t j = 0; j < count; j++) {
            if (!targets_find(targets, children[j]))
                consider(source, children[j]);
        }
    }
}
