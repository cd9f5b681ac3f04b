// Finds the rotated files among a merge's inputs, moves them in time, and joins their tasks.
#include "analyze/rotation.h"

#include "analyze/spans.h"
#include "base/time_units.h"
#include "profile/memory.h"
#include "profile/series.h"

struct piece {
    const struct merged_input *input;
    size_t number;    // of the input
    size_t recording; // the least number among the pieces of its recording
    bool goes_on;     // from the piece before it
};

// For each run of the merged profile.
struct move {
    size_t order;
    uint32_t run;
    uint64_t shift_ns; // modulo 2^64
    uint64_t from_ns;  // where its piece began
    bool goes_on;
};

struct rejoiner {
    struct profile *profile;
    VECTOR(struct piece) pieces;
    bool keeps_clock;
    struct move *moves;
    uint32_t *old_runs;  // of each process
    uint32_t *processes; // where each entry of these two tables went
    uint32_t *threads;
};

static int compare_by_clock(const void *left, const void *right)
{
    const struct piece *a = left;
    const struct piece *b = right;
    if (a->input->origin_unix_ns != b->input->origin_unix_ns)
        return COMPARE(a->input->origin_unix_ns, b->input->origin_unix_ns);
    if (a->input->start_unix_ns != b->input->start_unix_ns)
        return COMPARE(a->input->start_unix_ns, b->input->start_unix_ns);
    return COMPARE(a->number, b->number);
}

static int compare_by_recording(const void *left, const void *right)
{
    const struct piece *a = left;
    const struct piece *b = right;
    return a->recording != b->recording ? COMPARE(a->recording, b->recording)
                                        : compare_by_clock(left, right);
}

static uint64_t distance_ns(const struct merged_input *earlier, const struct merged_input *later)
{
    return (uint64_t)later->start_unix_ns - (uint64_t)earlier->start_unix_ns;
}

// 0.1.0 gave no origin, but each of its files starts in the nanosecond in which the last ended.
static bool goes_on_from(const struct merged_input *later, const struct merged_input *earlier)
{
    if (later->run_count != 1 || earlier->run_count != 1 || !earlier->start_unix_ns ||
        !earlier->duration_ns || later->origin_unix_ns != earlier->origin_unix_ns)
        return false;
    uint64_t apart_ns = distance_ns(earlier, later);
    return later->origin_unix_ns ? apart_ns >= earlier->duration_ns
                                 : apart_ns == earlier->duration_ns;
}

// Recordings keep the order in which they were first named. False if none has two pieces.
static bool order_pieces(struct rejoiner *rejoiner)
{
    struct piece *pieces = rejoiner->pieces.items;
    size_t count = rejoiner->pieces.count;
    bool found = false;
    vector_sort(&rejoiner->pieces, compare_by_clock);
    for (size_t first = 0, end; first < count; first = end) {
        size_t recording = pieces[first].number;
        for (end = first + 1; end < count && goes_on_from(pieces[end].input, pieces[end - 1].input);
             end++) {
            found = pieces[end].goes_on = true;
            recording = pieces[end].number < recording ? pieces[end].number : recording;
        }
        for (size_t i = first; i < end; i++)
            pieces[i].recording = recording;
    }
    vector_sort(&rejoiner->pieces, compare_by_recording);
    return found;
}

// The inputs are in the order of their starts.
static uint64_t uncovered_ns(const struct merged_input *inputs, size_t count)
{
    uint64_t sum_ns = 0;
    uint64_t reached_ns = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t start_ns = distance_ns(&inputs[0], &inputs[i]);
        sum_ns += start_ns > reached_ns ? start_ns - reached_ns : 0;
        if (start_ns + inputs[i].duration_ns > reached_ns)
            reached_ns = start_ns + inputs[i].duration_ns;
    }
    return sum_ns;
}

static bool skips_a_file(const struct rejoiner *rejoiner)
{
    for (size_t i = 1; i < rejoiner->pieces.count; i++) {
        const struct piece *piece = &rejoiner->pieces.items[i];
        if (piece->goes_on &&
            distance_ns(piece[-1].input, piece->input) > piece[-1].input->duration_ns)
            return true;
    }
    return false;
}

static bool note_missing_time(const struct rejoiner *rejoiner, uint64_t missing_ns)
{
    struct profile *profile = rejoiner->profile;
    bool lacks_frees = profile->has_frees && skips_a_file(rejoiner);
    if (missing_ns == 0 || (profile->info.caveat && !lacks_frees))
        return true;
    struct buffer text = { 0 };
    if (profile->info.caveat)
        buffer_printf(&text, "%s ", profile_string(profile, profile->info.caveat));
    buffer_printf(&text, "%.1f s of its length were in %s", (double)missing_ns / NS_PER_SECOND,
                  rejoiner->keeps_clock ? "none of the files"
                                        : "rotated files that were not merged");
    if (lacks_frees)
        buffer_add_string(&text, ", so blocks that were freed then still count as live");
    profile->info.caveat = profile_intern(profile, buffer_string(&text));
    buffer_fini(&text);
    return profile->info.caveat != NO_INDEX;
}

static bool move_runs(struct rejoiner *rejoiner)
{
    struct profile *profile = rejoiner->profile;
    struct profile_run *runs = calloc(profile->runs.count, sizeof *runs);
    if (!runs)
        return false;
    const struct merged_input *first = rejoiner->pieces.items[0].input;
    uint32_t run_count = 0;
    size_t order = 0;
    uint64_t start_ns = 0;
    uint64_t end_ns = 0;
    for (size_t i = 0; i < rejoiner->pieces.count; i++) {
        const struct piece *piece = &rejoiner->pieces.items[i];
        const struct merged_input *input = piece->input;
        start_ns = piece->goes_on ? start_ns + distance_ns(piece[-1].input, input) : end_ns;
        if (rejoiner->keeps_clock)
            start_ns = distance_ns(first, input);
        if (start_ns + input->duration_ns > end_ns)
            end_ns = start_ns + input->duration_ns;
        uint64_t shift_ns = start_ns - input->offset_ns;
        for (uint32_t old = input->first_run; old < input->first_run + input->run_count; old++) {
            if (!piece->goes_on)
                runs[run_count++].start_ns = profile->runs.items[old].start_ns + shift_ns;
            runs[run_count - 1].end_ns = profile->runs.items[old].end_ns + shift_ns;
            rejoiner->moves[old] =
                (struct move){ order++, run_count - 1, shift_ns, input->offset_ns, piece->goes_on };
        }
    }
    memcpy(profile->runs.items, runs, run_count * sizeof *runs);
    profile->runs.count = run_count;
    free(runs);

    uint64_t missing_ns = rejoiner->keeps_clock ? uncovered_ns(first, rejoiner->pieces.count)
                                                : end_ns - profile->info.duration_ns;
    profile->info.start_unix_ns = first->start_unix_ns;
    profile->info.origin_unix_ns = run_count == 1 ? first->origin_unix_ns : 0;
    profile->info.duration_ns = end_ns;
    return note_missing_time(rejoiner, missing_ns);
}

static const struct move *move_of(const struct rejoiner *rejoiner, uint32_t old_process)
{
    return &rejoiner->moves[rejoiner->old_runs[old_process]];
}

// An entry of the process or thread table, to be visited in the order of time.
struct visit {
    size_t order;
    uint32_t index;
};

static int compare_visits(const void *left, const void *right)
{
    const struct visit *a = left;
    const struct visit *b = right;
    return a->order != b->order ? COMPARE(a->order, b->order) : COMPARE(a->index, b->index);
}

// True if the task had begun before its piece did.
static bool move_span(const struct move *move, uint64_t *start_ns, uint64_t *end_ns)
{
    bool is_older = move->goes_on && *start_ns == move->from_ns;
    *start_ns += move->shift_ns;
    *end_ns = *end_ns ? *end_ns + move->shift_ns : 0;
    return is_older;
}

// A missing file may hide an exec, or the reuse of an id.
static bool is_same_program(const struct profile_process *a, const struct profile_process *b)
{
    return a->name == b->name && (!a->command || !b->command || a->command == b->command);
}

static bool join_processes(struct rejoiner *rejoiner, const struct profile_process *old,
                           const struct visit *visits, size_t count)
{
    struct profile *profile = rejoiner->profile;
    struct profile_process *entries = profile->processes.items;
    struct map latest = { 0 };
    bool ok = true;
    profile->processes.count = 0;
    for (size_t i = 0; ok && i < count; i++) {
        struct profile_process process = old[visits[i].index];
        const struct move *move = move_of(rejoiner, visits[i].index);
        process.run = move->run;
        uint64_t key = (uint64_t)process.run << 32 | process.pid;
        bool is_older = move_span(move, &process.start_ns, &process.end_ns);
        uint32_t index = is_older ? map_get(&latest, key) : NO_INDEX;
        if (index != NO_INDEX && is_same_program(&entries[index], &process)) {
            // What it was before an exec may be listed after it, for a late sample.
            if (process.end_ns > entries[index].end_ns)
                entries[index].end_ns = process.end_ns;
            entries[index].arch = process.arch ? process.arch : entries[index].arch;
            entries[index].command = process.command ? process.command : entries[index].command;
            entries[index].title = process.title ? process.title : entries[index].title;
        } else {
            index = (uint32_t)profile->processes.count++;
            entries[index] = process;
            ok = map_put(&latest, key, index);
        }
        rejoiner->processes[visits[i].index] = index;
    }
    for (size_t i = 0; i < profile->processes.count; i++) {
        if (entries[i].parent != NO_INDEX)
            entries[i].parent = rejoiner->processes[entries[i].parent];
    }
    map_fini(&latest);
    return ok;
}

static bool join_threads(struct rejoiner *rejoiner, const struct profile_thread *old,
                         const struct visit *visits, size_t count)
{
    struct profile *profile = rejoiner->profile;
    struct profile_thread *entries = profile->threads.items;
    struct map latest = { 0 };
    bool ok = true;
    profile->threads.count = 0;
    for (size_t i = 0; ok && i < count; i++) {
        struct profile_thread thread = old[visits[i].index];
        bool is_older =
            move_span(move_of(rejoiner, thread.process), &thread.start_ns, &thread.end_ns);
        thread.process = rejoiner->processes[thread.process];
        uint64_t key = (uint64_t)thread.process << 32 | thread.tid;
        uint32_t index = is_older ? map_get(&latest, key) : NO_INDEX;
        if (index != NO_INDEX) {
            thread.start_ns = entries[index].start_ns;
        } else {
            index = (uint32_t)profile->threads.count++;
            ok = map_put(&latest, key, index);
        }
        entries[index] = thread;
        rejoiner->threads[visits[i].index] = index;
    }
    map_fini(&latest);
    return ok;
}

// Each file lists a process's mappings again.
static bool move_mappings(struct rejoiner *rejoiner)
{
    struct profile *profile = rejoiner->profile;
    struct map latest = { 0 };
    size_t kept = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < profile->mappings.count; i++) {
        struct profile_mapping mapping = profile->mappings.items[i];
        mapping.time_ns += move_of(rejoiner, mapping.process)->shift_ns;
        mapping.process = rejoiner->processes[mapping.process];
        uint64_t key = hash_combine(hash_u64(mapping.process), mapping.start_addr);
        uint32_t index = map_get(&latest, key);
        struct profile_mapping *known = index == NO_INDEX ? NULL : &profile->mappings.items[index];
        if (known && known->process == mapping.process && known->module == mapping.module &&
            known->end_addr == mapping.end_addr && known->bias == mapping.bias) {
            known->time_ns = mapping.time_ns < known->time_ns ? mapping.time_ns : known->time_ns;
            continue;
        }
        ok = map_put(&latest, key, (uint32_t)kept);
        profile->mappings.items[kept++] = mapping;
    }
    profile->mappings.count = kept;
    map_fini(&latest);
    return ok;
}

static int compare_samples(const void *left, const void *right)
{
    const struct profile_sample *a = left;
    const struct profile_sample *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
                                    : COMPARE((uint32_t)a->thread, (uint32_t)b->thread);
}

static void move_samples(struct rejoiner *rejoiner, const struct profile_thread *old_threads,
                         sample_list *samples)
{
    size_t order = 0;
    bool is_in_order = true;
    for (size_t i = 0; i < samples->count; i++) {
        struct profile_sample *sample = &samples->items[i];
        const struct move *move = move_of(rejoiner, old_threads[sample->thread].process);
        is_in_order &= move->order >= order;
        order = move->order;
        sample->time_ns += rejoiner->profile->info.timed ? move->shift_ns : 0;
        sample->thread = rejoiner->threads[sample->thread];
    }
    if (!is_in_order)
        vector_sort(samples, compare_samples);
}

static int compare_resident(const void *left, const void *right)
{
    const struct profile_resident *a = left;
    const struct profile_resident *b = right;
    return COMPARE(a->time_ns, b->time_ns);
}

static void move_resident(struct rejoiner *rejoiner)
{
    for (size_t i = 0; i < rejoiner->profile->resident.count; i++) {
        struct profile_resident *entry = &rejoiner->profile->resident.items[i];
        entry->time_ns += move_of(rejoiner, entry->process)->shift_ns;
        entry->process = rejoiner->processes[entry->process];
    }
    vector_sort(&rejoiner->profile->resident, compare_resident);
}

static void move_marked_spans(struct rejoiner *rejoiner, const struct profile_thread *old_threads)
{
    for (size_t i = 0; i < rejoiner->profile->spans.count; i++) {
        struct profile_span *span = &rejoiner->profile->spans.items[i];
        span_shift(span, move_of(rejoiner, old_threads[span->thread].process)->shift_ns);
        span->thread = rejoiner->threads[span->thread];
    }
    spans_drop_repeats(rejoiner->profile);
}

static void move_wakeups(struct rejoiner *rejoiner, const struct profile_thread *old_threads)
{
    for (size_t i = 0; i < rejoiner->profile->wakeups.count; i++) {
        struct profile_wakeup *wakeup = &rejoiner->profile->wakeups.items[i];
        wakeup->time_ns += move_of(rejoiner, old_threads[wakeup->thread].process)->shift_ns;
        wakeup->thread = rejoiner->threads[wakeup->thread];
        if (wakeup->waker == WAKER_THREAD)
            wakeup->waker_thread = rejoiner->threads[wakeup->waker_thread];
    }
}

// A file knows a block of an earlier one only by its time. The samples have been moved already.
static bool move_frees(struct rejoiner *rejoiner, const struct profile_thread *old_threads)
{
    struct profile *profile = rejoiner->profile;
    // --sample-type leaves one series, and until they are settled each has every block.
    uint32_t series = NO_INDEX;
    for (enum memory_series kind = SERIES_ALLOC_SPACE;
         series == NO_INDEX && kind < MEMORY_SERIES_END; kind++)
        series = profile_memory_series(profile, kind);
    const sample_list *blocks = series == NO_INDEX ? NULL : profile_series_samples(profile, series);
    struct map thread_by_time = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && blocks && i < blocks->count; i++)
        ok = map_put(&thread_by_time, blocks->items[i].time_ns, blocks->items[i].thread);
    for (size_t i = 0; ok && i < profile->frees.count; i++) {
        struct profile_free *entry = &profile->frees.items[i];
        const struct move *move = move_of(rejoiner, old_threads[entry->thread].process);
        bool is_older = (int64_t)(entry->allocated_ns - move->from_ns) <= 0;
        entry->allocated_ns += move->shift_ns;
        entry->time_ns += move->shift_ns;
        uint32_t thread = is_older ? map_get(&thread_by_time, entry->allocated_ns) : NO_INDEX;
        entry->thread = thread != NO_INDEX ? thread : rejoiner->threads[entry->thread];
    }
    map_fini(&thread_by_time);
    return ok;
}

static bool move_tasks(struct rejoiner *rejoiner, struct arena *arena)
{
    struct profile *profile = rejoiner->profile;
    size_t process_count = profile->processes.count;
    size_t thread_count = profile->threads.count;
    struct profile_process *processes = arena_alloc(arena, process_count + 1, sizeof *processes);
    struct profile_thread *threads = arena_alloc(arena, thread_count + 1, sizeof *threads);
    struct visit *visits = arena_alloc(arena, process_count + thread_count + 1, sizeof *visits);
    if (!processes || !threads || !visits)
        return false;
    for (uint32_t i = 0; i < process_count; i++) {
        processes[i] = profile->processes.items[i];
        rejoiner->old_runs[i] = processes[i].run;
        visits[i] = (struct visit){ move_of(rejoiner, i)->order, i };
    }
    vector_sort_items(visits, process_count, sizeof *visits, compare_visits);
    if (!join_processes(rejoiner, processes, visits, process_count))
        return false;
    for (uint32_t i = 0; i < thread_count; i++) {
        threads[i] = profile->threads.items[i];
        visits[i] = (struct visit){ move_of(rejoiner, threads[i].process)->order, i };
    }
    vector_sort_items(visits, thread_count, sizeof *visits, compare_visits);
    if (!join_threads(rejoiner, threads, visits, thread_count))
        return false;
    for (uint32_t series = 0; series < profile->series.count; series++)
        move_samples(rejoiner, threads, profile_series_samples(profile, series));
    move_resident(rejoiner);
    move_marked_spans(rejoiner, threads);
    move_wakeups(rejoiner, threads);
    return move_frees(rejoiner, threads) && move_mappings(rejoiner);
}

bool rotation_rejoin(struct profile *merged, const struct merged_input *inputs, size_t count,
                     bool keeps_clock)
{
    struct arena arena = { 0 };
    struct rejoiner rejoiner = {
        .profile = merged,
        .keeps_clock = keeps_clock,
        .moves = arena_alloc(&arena, merged->runs.count + 1, sizeof(struct move)),
        .old_runs = arena_alloc(&arena, merged->processes.count + 1, sizeof(uint32_t)),
        .processes = arena_alloc(&arena, merged->processes.count + 1, sizeof(uint32_t)),
        .threads = arena_alloc(&arena, merged->threads.count + 1, sizeof(uint32_t)),
    };
    bool ok = rejoiner.moves && rejoiner.old_runs && rejoiner.processes && rejoiner.threads;
    for (size_t i = 0; ok && i < count; i++)
        ok = vector_append(&rejoiner.pieces, (struct piece){ .input = &inputs[i], .number = i });
    if (ok && (order_pieces(&rejoiner) || (keeps_clock && count > 1)))
        ok = move_runs(&rejoiner) && move_tasks(&rejoiner, &arena);
    vector_fini(&rejoiner.pieces);
    arena_fini(&arena);
    return ok;
}
