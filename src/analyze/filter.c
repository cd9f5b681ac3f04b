// Narrows a profile to some of its samples, or some of its functions, in every series.
#include "analyze/filter.h"

#include "profile/series.h"

// It may change the sample.
typedef bool sample_test(const struct profile *profile, struct profile_sample *sample,
                         const void *context);

static void keep_samples(struct profile *profile, sample_test *keeps, const void *context)
{
    for (uint32_t series = 0; series < profile->series.count; series++) {
        struct profile view = profile_series_view(profile, series);
        sample_list *samples = profile_series_samples(profile, series);
        size_t kept = 0;
        for (size_t i = 0; i < samples->count; i++) {
            struct profile_sample sample = samples->items[i];
            if (keeps(&view, &sample, context))
                samples->items[kept++] = sample;
        }
        // The CPU time was measured for the whole, and would make the part look poorly covered.
        if (kept < samples->count)
            profile->info.cpu_ns = 0;
        samples->count = kept;
    }
}

static bool in_thread(const struct profile *profile, struct profile_sample *sample,
                      const void *chosen)
{
    (void)profile;
    return ((const bool *)chosen)[sample->thread];
}

// `chosen` has a flag for each thread, or else for each process.
static void keep_spans(struct profile *profile, const bool *chosen, bool by_thread)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->spans.count; i++) {
        struct profile_span span = profile->spans.items[i];
        if (by_thread ? chosen[span.thread] || span.kind == SPAN_PAUSE
                      : chosen[profile->threads.items[span.thread].process])
            profile->spans.items[kept++] = span;
    }
    profile->spans.count = kept;
}

void filter_threads(struct profile *profile, const bool *chosen)
{
    keep_samples(profile, in_thread, chosen);
    keep_spans(profile, chosen, true);
}

static bool in_process(const struct profile *profile, struct profile_sample *sample,
                       const void *chosen)
{
    return ((const bool *)chosen)[profile->threads.items[sample->thread].process];
}

void filter_processes(struct profile *profile, const bool *chosen)
{
    keep_samples(profile, in_process, chosen);
    keep_spans(profile, chosen, false);
    size_t kept = 0;
    for (size_t i = 0; i < profile->resident.count; i++) {
        if (chosen[profile->resident.items[i].process])
            profile->resident.items[kept++] = profile->resident.items[i];
    }
    profile->resident.count = kept;
}

static bool in_state(const struct profile *profile, struct profile_sample *sample,
                     const void *context)
{
    (void)profile;
    switch (*(const enum sample_state *)context) {
    case STATE_RUNNING:
        return !sample->waiting;
    case STATE_BLOCKED:
        return wait_kind_is_blocked(sample->wait_kind);
    case STATE_READY:
        return sample->wait_kind == WAITING_READY;
    default:
        return sample->waiting;
    }
}

void filter_state(struct profile *profile, enum sample_state state)
{
    keep_samples(profile, in_state, &state);
    if (state != STATE_RUNNING)
        return;
    profile->wakeups.count = 0;
    profile->info.wall = false;
    for (size_t i = 0; i < profile->series.count; i++)
        profile->series.items[i].wall = false;
}

struct window {
    uint64_t from_ns;
    uint64_t to_ns;
};

// A long wait is one sample, of which only a part may lie inside.
static bool clip_sample(const struct profile *profile, struct profile_sample *sample,
                        const void *context)
{
    const struct window *window = context;
    uint64_t period_ns = profile_period_ns(profile);
    if (sample->time_ns > window->to_ns) {
        uint64_t late = period_ns ? (sample->time_ns - window->to_ns - 1) / period_ns + 1 : 0;
        if (!late || late >= sample->weight || late > sample->time_ns / period_ns)
            return false;
        sample->weight -= late;
        sample->time_ns -= late * period_ns;
    }
    if (window->from_ns == 0)
        return true;
    if (sample->time_ns <= window->from_ns)
        return false;
    sample->time_ns -= window->from_ns;
    if (period_ns && sample->weight > (sample->time_ns - 1) / period_ns + 1)
        sample->weight = (sample->time_ns - 1) / period_ns + 1;
    return true;
}

static uint64_t shift_time(const struct window *window, uint64_t time_ns)
{
    if (time_ns > window->to_ns)
        time_ns = window->to_ns;
    return time_ns > window->from_ns ? time_ns - window->from_ns : 0;
}

// An end of 0 means "never", so one before the window becomes 1.
static void shift_span(const struct window *window, uint64_t *start_ns, uint64_t *end_ns)
{
    *start_ns = shift_time(window, *start_ns);
    if (*end_ns)
        *end_ns = *end_ns > window->from_ns ? shift_time(window, *end_ns) : 1;
}

static void clip_frees(struct profile *profile, const struct window *window)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->frees.count; i++) {
        struct profile_free entry = profile->frees.items[i];
        if (entry.allocated_ns <= window->from_ns || entry.time_ns > window->to_ns)
            continue;
        entry.allocated_ns -= window->from_ns;
        entry.time_ns -= window->from_ns;
        profile->frees.items[kept++] = entry;
    }
    profile->frees.count = kept;
}

// Entries from before the window move to its start, where the last of each process holds.
static void clip_resident(struct profile *profile, const struct window *window)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->resident.count; i++) {
        struct profile_resident entry = profile->resident.items[i];
        if (entry.time_ns > window->to_ns)
            continue;
        entry.time_ns = shift_time(window, entry.time_ns);
        profile->resident.items[kept++] = entry;
    }
    profile->resident.count = kept;
}

// A span that reaches into the window keeps its whole length.
static void clip_spans(struct profile *profile, const struct window *window)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->spans.count; i++) {
        struct profile_span span = profile->spans.items[i];
        if (span.end_ns < 0 || (uint64_t)span.end_ns < window->from_ns ||
            (span.start_ns > 0 && (uint64_t)span.start_ns > window->to_ns))
            continue;
        span_shift(&span, -window->from_ns);
        profile->spans.items[kept++] = span;
    }
    profile->spans.count = kept;
}

// One that comes after the window may still have ended a wait inside it.
static void clip_wakeups(struct profile *profile, const struct window *window)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->wakeups.count; i++) {
        struct profile_wakeup wakeup = profile->wakeups.items[i];
        if (wakeup.time_ns < window->from_ns ||
            (wakeup.time_ns > window->to_ns && wakeup.time_ns - window->to_ns > wakeup.length_ns))
            continue;
        wakeup.time_ns -= window->from_ns;
        profile->wakeups.items[kept++] = wakeup;
    }
    profile->wakeups.count = kept;
}

void filter_time(struct profile *profile, uint64_t from_ns, uint64_t to_ns)
{
    struct window window = { from_ns, to_ns };
    keep_samples(profile, clip_sample, &window);
    clip_frees(profile, &window);
    clip_resident(profile, &window);
    clip_spans(profile, &window);
    clip_wakeups(profile, &window);
    for (size_t i = 0; i < profile->processes.count; i++) {
        struct profile_process *process = &profile->processes.items[i];
        shift_span(&window, &process->start_ns, &process->end_ns);
    }
    for (size_t i = 0; i < profile->threads.count; i++)
        shift_span(&window, &profile->threads.items[i].start_ns, &profile->threads.items[i].end_ns);
    for (size_t i = 0; i < profile->runs.count; i++)
        shift_span(&window, &profile->runs.items[i].start_ns, &profile->runs.items[i].end_ns);
    for (size_t i = 0; i < profile->mappings.count; i++) {
        struct profile_mapping *mapping = &profile->mappings.items[i];
        mapping->time_ns = shift_time(&window, mapping->time_ns);
    }
    struct profile_info *info = &profile->info;
    info->duration_ns = shift_time(&window, info->duration_ns);
    if (info->start_unix_ns)
        info->start_unix_ns = (int64_t)((uint64_t)info->start_unix_ns + from_ns);
}

static bool frame_has_chosen(const struct profile *profile, uint32_t index, const bool *chosen)
{
    const struct profile_frame *frame = &profile->frames.items[index];
    for (size_t i = 0; i < frame->location_count; i++) {
        if (chosen[profile_locations(profile, frame)[i].function])
            return true;
    }
    return false;
}

static bool in_stack(const struct profile *profile, struct profile_sample *sample,
                     const void *chosen)
{
    (void)profile;
    return ((const bool *)chosen)[sample->stack];
}

static bool outside_stack(const struct profile *profile, struct profile_sample *sample,
                          const void *chosen)
{
    return !in_stack(profile, sample, chosen);
}

// Flags the stacks that hold a chosen function, for the caller to free. NULL when memory runs out.
static bool *find_stacks_with(const struct profile *profile, const bool *chosen)
{
    bool *found = calloc(profile->stacks.count + 1, sizeof *found);
    for (size_t i = 0; found && i < profile->stacks.count; i++) {
        struct profile_stack stack = profile->stacks.items[i];
        found[i] = (stack.parent != NO_INDEX && found[stack.parent]) ||
                   frame_has_chosen(profile, stack.frame, chosen);
    }
    return found;
}

// Gives the stack to use in place of one that has no frame left, or NO_INDEX when memory runs out.
// `hidden` is that stack, or NO_INDEX until one is needed.
static uint32_t find_hidden_stack(struct profile *profile, uint32_t *hidden)
{
    if (*hidden == NO_INDEX) {
        uint32_t frame = profile_add_named_frame(profile, PROFILE_NO_MODULE, HIDDEN_NAME);
        *hidden = profile_intern_stack(profile, NO_INDEX, frame);
    }
    return *hidden;
}

bool filter_focus(struct profile *profile, const bool *chosen)
{
    bool *found = find_stacks_with(profile, chosen);
    if (!found)
        return false;
    keep_samples(profile, in_stack, found);
    free(found);
    return true;
}

bool filter_drop(struct profile *profile, const bool *chosen)
{
    bool *found = find_stacks_with(profile, chosen);
    if (!found)
        return false;
    keep_samples(profile, outside_stack, found);
    uint32_t hidden = NO_INDEX;
    bool ok = true;
    for (size_t i = 0; ok && i < profile->wakeups.count; i++) {
        uint32_t *stack = &profile->wakeups.items[i].waker_stack;
        if (found[*stack])
            *stack = find_hidden_stack(profile, &hidden);
        ok = *stack != NO_INDEX;
    }
    free(found);
    return ok;
}

// Keeps the locations whose flag in `chosen` is `kept_flag`. False, leaving the frame as it was, if
// that is none of them.
static bool thin_frame(struct profile *profile, struct profile_frame *frame, const bool *chosen,
                       bool kept_flag)
{
    struct profile_location *locations = &profile->locations.items[frame->first_location];
    uint32_t kept = 0;
    for (size_t i = 0; i < frame->location_count; i++) {
        // Hiding a mark would pass a broken stack off as whole.
        uint32_t function = locations[i].function;
        if (chosen[function] == kept_flag || profile_marks_missing_frames(profile, function))
            locations[kept++] = locations[i];
    }
    if (kept)
        frame->location_count = kept;
    return kept > 0;
}

// Builds the stack table anew without the frames that are not `shown`. A stack with nothing left
// moves to NO_INDEX.
static bool rebuild_stacks(struct profile *profile, const bool *shown, uint32_t *moved)
{
    struct profile_stack *old = profile->stacks.items;
    size_t count = profile->stacks.count;
    memset(&profile->stacks, 0, sizeof profile->stacks);
    index_set_fini(&profile->stack_index);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        moved[i] = old[i].parent == NO_INDEX ? NO_INDEX : moved[old[i].parent];
        if (shown[old[i].frame]) {
            moved[i] = profile_intern_stack(profile, moved[i], old[i].frame);
            ok = moved[i] != NO_INDEX;
        }
    }
    free(old);
    return ok;
}

static bool move_stack(struct profile *profile, uint32_t *stack, const uint32_t *moved,
                       uint32_t *hidden)
{
    *stack = moved[*stack] == NO_INDEX ? find_hidden_stack(profile, hidden) : moved[*stack];
    return *stack != NO_INDEX;
}

static bool move_samples(struct profile *profile, sample_list *samples, const uint32_t *moved,
                         uint32_t *hidden)
{
    bool ok = true;
    for (size_t i = 0; ok && i < samples->count; i++)
        ok = move_stack(profile, &samples->items[i].stack, moved, hidden);
    return ok;
}

// Gives where each stack has moved, for the caller to free. NULL when memory runs out.
static uint32_t *thin_stacks(struct profile *profile, const bool *chosen, bool kept_flag)
{
    bool *shown = calloc(profile->frames.count, sizeof *shown);
    uint32_t *moved = shown ? calloc(profile->stacks.count + 1, sizeof *moved) : NULL;
    for (size_t i = 0; moved && i < profile->frames.count; i++)
        shown[i] = thin_frame(profile, &profile->frames.items[i], chosen, kept_flag);
    if (moved && !rebuild_stacks(profile, shown, moved)) {
        free(moved);
        moved = NULL;
    }
    free(shown);
    return moved;
}

static bool move_every_series(struct profile *profile, const uint32_t *moved)
{
    uint32_t hidden = NO_INDEX;
    bool ok = true;
    for (uint32_t i = 0; ok && i < profile->series.count; i++)
        ok = move_samples(profile, profile_series_samples(profile, i), moved, &hidden);
    for (size_t i = 0; ok && i < profile->wakeups.count; i++)
        ok = move_stack(profile, &profile->wakeups.items[i].waker_stack, moved, &hidden);
    return ok;
}

bool filter_hide(struct profile *profile, const bool *chosen)
{
    uint32_t *moved = thin_stacks(profile, chosen, false);
    bool ok = moved && move_every_series(profile, moved);
    free(moved);
    return ok;
}

bool filter_keep_only(struct profile *profile, const bool *chosen, uint32_t stand_in)
{
    size_t count = profile->stacks.count;
    bool *has_chosen = find_stacks_with(profile, chosen);
    uint32_t *moved = has_chosen ? thin_stacks(profile, chosen, true) : NULL;
    struct profile_location location = { .function = stand_in };
    uint32_t frame = profile_add_frame(profile, (struct profile_frame){ 0 }, &location, 1);
    bool ok = moved && frame != NO_INDEX;
    for (size_t i = 0; ok && i < count; i++) {
        if (!has_chosen[i])
            moved[i] = profile_intern_stack(profile, moved[i], frame);
        ok = moved[i] != NO_INDEX;
    }
    ok = ok && move_every_series(profile, moved);
    free(has_chosen);
    free(moved);
    return ok;
}
