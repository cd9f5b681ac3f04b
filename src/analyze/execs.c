// Joins the entries of a process that called exec.
#include "analyze/execs.h"

#include "profile/series.h"

enum { NAMED_FRACTION = 10 };

// For each entry of the process table. All but `weight` are of the first entry of a process.
struct program {
    uint64_t weight;
    uint64_t process_weight;
    uint32_t busiest;
    uint32_t main_thread; // NO_INDEX until one is met
    string_id last_name;
    struct buffer names;
};

bool execs_are_marked(const struct profile *profile)
{
    for (size_t i = 0; i < profile->processes.count; i++) {
        if (profile->processes.items[i].follows_exec)
            return true;
    }
    return false;
}

// After an exec a new entry goes on where another ended, which a reused pid never does.
static bool goes_on_from(const struct profile_process *later, const struct profile_process *earlier)
{
    return later->pid && (earlier->end_ns == 0 || earlier->end_ns >= later->start_ns);
}

bool execs_find_first_entries(const struct profile *profile, uint32_t *first_entries)
{
    struct map latest = { 0 };
    bool are_marked = execs_are_marked(profile);
    bool ok = true;
    for (uint32_t i = 0; ok && i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        uint64_t key = (uint64_t)process->run << 32 | process->pid;
        uint32_t earlier = map_get(&latest, key);
        bool goes_on = earlier != NO_INDEX &&
                       (are_marked ? process->follows_exec
                                   : goes_on_from(process, &profile->processes.items[earlier]));
        first_entries[i] = goes_on ? first_entries[earlier] : i;
        ok = map_put(&latest, key, i);
    }
    map_fini(&latest);
    return ok;
}

static void weigh(const struct profile *profile, const uint32_t *firsts, struct program *programs)
{
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        uint32_t entry = profile->threads.items[sample->thread].process;
        programs[entry].weight += sample->weight;
        programs[firsts[entry]].process_weight += sample->weight;
    }
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        struct program *first = &programs[firsts[i]];
        if (firsts[i] == i || programs[i].weight >= programs[first->busiest].weight)
            first->busiest = i;
        programs[i].main_thread = NO_INDEX;
    }
}

static void list_names(const struct profile *profile, const uint32_t *firsts,
                       struct program *programs)
{
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        struct program *first = &programs[firsts[i]];
        string_id name = profile->processes.items[i].name;
        bool matters = programs[i].weight > first->process_weight / NAMED_FRACTION;
        if ((matters || first->busiest == i) && name != first->last_name) {
            buffer_printf(&first->names, "%s%s", first->names.size ? " -> " : "",
                          profile_string(profile, name));
            first->last_name = name;
        }
    }
}

static bool join_processes(struct profile *profile, const uint32_t *firsts,
                           struct program *programs)
{
    struct profile_process *entries = profile->processes.items;
    bool ok = true;
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        struct profile_process *first = &entries[firsts[i]];
        first->end_ns = entries[i].end_ns;
        if (programs[firsts[i]].busiest == i) {
            first->command = entries[i].command;
            first->title = entries[i].title;
            first->arch = entries[i].arch;
        }
        entries[i].name = firsts[i] == i
                              ? profile_intern(profile, buffer_string(&programs[i].names))
                              : entries[i].name;
        ok = ok && entries[i].name != NO_INDEX && !programs[i].names.failed;
        buffer_fini(&programs[i].names);
    }
    return ok;
}

// Gives the thread that takes its samples.
static uint32_t join_thread(struct profile *profile, const uint32_t *firsts,
                            struct program *programs, uint32_t index)
{
    struct profile_thread *thread = &profile->threads.items[index];
    uint32_t entry = thread->process;
    struct program *first = &programs[firsts[entry]];
    thread->process = firsts[entry];
    if (!thread->tid || thread->tid != profile->processes.items[entry].pid)
        return index;
    if (first->main_thread == NO_INDEX)
        first->main_thread = index;
    struct profile_thread *joined = &profile->threads.items[first->main_thread];
    if (first->busiest == entry)
        joined->name = thread->name;
    joined->end_ns = thread->end_ns;
    return first->main_thread;
}

bool execs_join(struct profile *profile)
{
    uint32_t *firsts = calloc(profile->processes.count + 1, sizeof *firsts);
    struct program *programs = calloc(profile->processes.count + 1, sizeof *programs);
    uint32_t *threads = calloc(profile->threads.count + 1, sizeof *threads);
    bool ok = firsts && programs && threads && execs_find_first_entries(profile, firsts);
    if (ok) {
        weigh(profile, firsts, programs);
        list_names(profile, firsts, programs);
        ok = join_processes(profile, firsts, programs);
    }
    for (uint32_t i = 0; ok && i < profile->threads.count; i++)
        threads[i] = join_thread(profile, firsts, programs, i);
    for (uint32_t series = 0; ok && series < profile->series.count; series++) {
        sample_list *samples = profile_series_samples(profile, series);
        for (size_t i = 0; i < samples->count; i++)
            samples->items[i].thread = threads[samples->items[i].thread];
    }
    for (size_t i = 0; ok && i < profile->wakeups.count; i++) {
        struct profile_wakeup *wakeup = &profile->wakeups.items[i];
        wakeup->thread = threads[wakeup->thread];
        wakeup->waker_thread = threads[wakeup->waker_thread];
    }
    for (size_t i = 0; ok && i < profile->frees.count; i++)
        profile->frees.items[i].thread = threads[profile->frees.items[i].thread];
    for (size_t i = 0; ok && i < profile->spans.count; i++)
        profile->spans.items[i].thread = threads[profile->spans.items[i].thread];
    for (size_t i = 0; ok && i < profile->resident.count; i++)
        profile->resident.items[i].process = firsts[profile->resident.items[i].process];
    free(firsts);
    free(programs);
    free(threads);
    return ok;
}
