// Copies profiles into one, sharing what they have in common.
#include "analyze/merge.h"

#include "analyze/execs.h"
#include "analyze/rescale.h"
#include "analyze/rotation.h"
#include "profile/caveat.h"
#include "profile/memory.h"
#include "profile/series.h"

#define SUMMED_LEVELS                                                                              \
    "its live memory is the sum of several files', so if they are of one process, blocks that "    \
    "were freed between them count as live"

// The samples that one profile gave to one series.
struct merged_part {
    uint32_t series;
    size_t first;
    size_t end;
    uint64_t period;
};

struct merger {
    struct profile *merged;
    struct buffer first_name;
    struct index_set module_index;
    struct index_set frame_index;
    VECTOR(struct merged_part) parts;
    VECTOR(struct merged_input) inputs;
    bool keeps_clock;
    bool has_fixed_levels; // live memory that no later file's frees can lower
    size_t profile_count;
    size_t profiles_with_series[MAX_SERIES];
    VECTOR(struct profile_location) locations;
};

// Where the entries of the profile that is being added went.
struct addition {
    struct merger *merger;
    const struct profile *from;
    uint32_t *strings; // 0 until it is needed
    uint32_t *modules;
    uint32_t *functions;
    uint32_t *frames;
    uint32_t *stacks;
    uint32_t first_run;
    uint32_t first_process;
    uint32_t first_thread;
    uint64_t offset_ns;
    bool failed;
};

// A string that nothing needs, such as the command of a process that was filtered out, stays
// behind.
static string_id copy_string(struct addition *addition, string_id id)
{
    if (id && !addition->strings[id]) {
        string_id copy =
            profile_intern(addition->merger->merged, profile_string(addition->from, id));
        addition->failed |= copy == NO_INDEX;
        addition->strings[id] = copy == NO_INDEX ? 0 : copy;
    }
    return addition->strings[id];
}

static const char *what_it_measures(const struct profile *profile)
{
    if (profile->info.event)
        return profile_string(profile, profile->info.event);
    if (!profile->info.period)
        return "samples of unknown length";
    return profile_measures_execution_time(profile) ? "time" : profile_series_name(profile);
}

// Such as folded stacks, whose samples are most likely of time.
static bool may_be_execution_time(const struct profile *profile)
{
    return profile_measures_execution_time(profile) ||
           (!profile->info.event && !profile->info.period);
}

hst_status profiles_check_comparable(const struct profile *a, const char *a_name,
                                     const struct profile *b, const char *b_name, hst_error *err)
{
    if (strcmp(what_it_measures(a), what_it_measures(b)) != 0 || !a->info.period != !b->info.period)
        return hst_fail(err, HST_INVALID, "%s measures %s, but %s measures %s%s", a_name,
                        what_it_measures(a), b_name, what_it_measures(b),
                        may_be_execution_time(a) && may_be_execution_time(b)
                            ? "; if their rates are the same, export both as folded stacks"
                            : "");
    if (a->info.wall != b->info.wall)
        return hst_fail(err, HST_INVALID,
                        "%s includes waiting and %s does not; add --state running to leave it out",
                        a->info.wall ? a_name : b_name, a->info.wall ? b_name : a_name);
    return HST_OK;
}

struct merger *merger_new(void)
{
    struct merger *merger = calloc(1, sizeof *merger);
    if (merger)
        merger->merged = profile_new();
    if (merger && merger->merged)
        return merger;
    free(merger);
    return NULL;
}

void merger_free(struct merger *merger)
{
    if (!merger)
        return;
    profile_free(merger->merged);
    buffer_fini(&merger->first_name);
    index_set_fini(&merger->module_index);
    index_set_fini(&merger->frame_index);
    vector_fini(&merger->parts);
    vector_fini(&merger->inputs);
    vector_fini(&merger->locations);
    free(merger);
}

void merger_keep_clock(struct merger *merger)
{
    merger->keeps_clock = true;
}

struct profile *merger_take(struct merger *merger)
{
    struct profile *merged = merger->merged;
    merger->merged = NULL;
    return merged;
}

struct wanted_module {
    const struct profile *merged;
    struct profile_module module;
};

// One build is one module, wherever each machine keeps it.
static bool module_matches(const void *context, uint32_t index)
{
    const struct wanted_module *wanted = context;
    const struct profile_module *a = &wanted->module;
    const struct profile_module *b = &wanted->merged->modules.items[index];
    if (a->kind != b->kind || a->arch != b->arch || a->base_link_addr != b->base_link_addr ||
        (a->role == ROLE_SCRIPT) != (b->role == ROLE_SCRIPT))
        return false;
    if (a->build_id.size || b->build_id.size)
        return build_id_equal(&a->build_id, &b->build_id);
    return a->path == b->path && a->name == b->name && a->file_size == b->file_size &&
           a->modified_ns == b->modified_ns;
}

static uint32_t copy_module(struct addition *addition, struct profile_module module)
{
    struct merger *merger = addition->merger;
    module.path = copy_string(addition, module.path);
    module.name = copy_string(addition, module.name);
    uint64_t hash = module.build_id.size ? hash_bytes(module.build_id.bytes, module.build_id.size)
                                         : hash_combine(hash_u64(module.path), module.name);
    struct wanted_module wanted = { merger->merged, module };
    uint32_t index = index_set_find(&merger->module_index, hash, module_matches, &wanted);
    if (index != NO_INDEX) {
        // A recording without script frames does not know that a binary is an interpreter.
        struct profile_module *known = &merger->merged->modules.items[index];
        if (known->role == ROLE_NONE) {
            known->language = module.language;
            known->role = module.role;
        }
        return index;
    }
    index = (uint32_t)merger->merged->modules.count;
    bool ok = vector_append(&merger->merged->modules, module) &&
              index_set_add(&merger->module_index, hash, index);
    return ok ? index : NO_INDEX;
}

static uint32_t copy_function(struct addition *addition, struct profile_function function)
{
    function.name = copy_string(addition, function.name);
    function.full_name = copy_string(addition, function.full_name);
    function.file = copy_string(addition, function.file);
    function.module = addition->modules[function.module];
    return profile_intern_function(addition->merger->merged, function);
}

struct wanted_frame {
    const struct merger *merger; // its `locations` are the frame's
    struct profile_frame frame;
};

static bool frame_matches(const void *context, uint32_t index)
{
    const struct wanted_frame *wanted = context;
    const struct profile *merged = wanted->merger->merged;
    const struct profile_frame *a = &wanted->frame;
    const struct profile_frame *b = &merged->frames.items[index];
    return a->module == b->module && a->link_addr == b->link_addr && a->is_call == b->is_call &&
           a->location_count == b->location_count &&
           memcmp(wanted->merger->locations.items, profile_locations(merged, b),
                  a->location_count * sizeof(struct profile_location)) == 0;
}

static uint32_t copy_frame(struct addition *addition, struct profile_frame frame)
{
    struct merger *merger = addition->merger;
    merger->locations.count = 0;
    uint64_t hash = hash_u64(frame.link_addr);
    for (size_t i = 0; i < frame.location_count; i++) {
        struct profile_location location = profile_locations(addition->from, &frame)[i];
        location.function = addition->functions[location.function];
        location.file = copy_string(addition, location.file);
        if (!vector_append(&merger->locations, location))
            return NO_INDEX;
        hash = hash_combine(hash, (uint64_t)location.function << 32 | location.line);
    }
    frame.module = addition->modules[frame.module];
    struct wanted_frame wanted = { merger, frame };
    uint32_t index = index_set_find(&merger->frame_index, hash, frame_matches, &wanted);
    if (index != NO_INDEX)
        return index;
    index = profile_add_frame(merger->merged, frame, merger->locations.items, frame.location_count);
    return index != NO_INDEX && index_set_add(&merger->frame_index, hash, index) ? index : NO_INDEX;
}

// Entry 0 of the strings, modules, functions and frames is the same in every profile.
static bool copy_code(struct addition *addition)
{
    const struct profile *from = addition->from;
    struct profile *merged = addition->merger->merged;
    uint32_t last = 0;
    for (size_t i = 1; last != NO_INDEX && i < from->modules.count; i++)
        last = addition->modules[i] = copy_module(addition, from->modules.items[i]);
    for (size_t i = 1; last != NO_INDEX && i < from->functions.count; i++)
        last = addition->functions[i] = copy_function(addition, from->functions.items[i]);
    for (size_t i = 1; last != NO_INDEX && i < from->frames.count; i++)
        last = addition->frames[i] = copy_frame(addition, from->frames.items[i]);
    for (size_t i = 0; last != NO_INDEX && i < from->stacks.count; i++) {
        struct profile_stack stack = from->stacks.items[i];
        uint32_t parent = stack.parent == NO_INDEX ? NO_INDEX : addition->stacks[stack.parent];
        last = addition->stacks[i] =
            profile_intern_stack(merged, parent, addition->frames[stack.frame]);
    }
    return last != NO_INDEX;
}

// What outlived its own recording ends with that recording.
static void move_span(const struct addition *addition, uint64_t *start_ns, uint64_t *end_ns)
{
    *start_ns += addition->offset_ns;
    *end_ns = addition->offset_ns + (*end_ns ? *end_ns : addition->from->info.duration_ns);
    if (!addition->from->info.duration_ns)
        *end_ns = 0;
}

static bool copy_tasks(struct addition *addition)
{
    const struct profile *from = addition->from;
    struct profile *merged = addition->merger->merged;
    // Once some entries are marked as execs, all must be.
    uint32_t *first_entries = calloc(from->processes.count + 1, sizeof *first_entries);
    bool ok = first_entries && execs_find_first_entries(from, first_entries);
    for (size_t i = 0; ok && (i == 0 || i < from->runs.count); i++) {
        struct profile_run run = from->runs.count ? from->runs.items[i] : (struct profile_run){ 0 };
        move_span(addition, &run.start_ns, &run.end_ns);
        ok = vector_append(&merged->runs, run);
    }
    for (size_t i = 0; ok && i < from->processes.count; i++) {
        struct profile_process process = from->processes.items[i];
        if (process.parent != NO_INDEX)
            process.parent += addition->first_process;
        process.follows_exec = first_entries[i] != i;
        process.run += addition->first_run;
        process.name = copy_string(addition, process.name);
        process.command = process.title = 0;
        move_span(addition, &process.start_ns, &process.end_ns);
        ok = vector_append(&merged->processes, process);
    }
    for (size_t i = 0; ok && i < from->threads.count; i++) {
        struct profile_thread thread = from->threads.items[i];
        thread.process += addition->first_process;
        thread.name = copy_string(addition, thread.name);
        move_span(addition, &thread.start_ns, &thread.end_ns);
        ok = vector_append(&merged->threads, thread);
    }
    free(first_entries);
    return ok;
}

static bool copy_mappings(struct addition *addition)
{
    const struct profile *from = addition->from;
    struct profile *merged = addition->merger->merged;
    bool ok = true;
    for (size_t i = 0; ok && i < from->mappings.count; i++) {
        struct profile_mapping mapping = from->mappings.items[i];
        mapping.process += addition->first_process;
        mapping.module = addition->modules[mapping.module];
        mapping.time_ns += addition->offset_ns;
        ok = vector_append(&merged->mappings, mapping);
    }
    return ok;
}

static void copy_arguments(struct addition *addition, uint32_t process)
{
    const struct profile_process *from = &addition->from->processes.items[process];
    struct profile_process *to =
        &addition->merger->merged->processes.items[addition->first_process + process];
    to->command = copy_string(addition, from->command);
    to->title = copy_string(addition, from->title);
}

static bool copy_memory(struct addition *addition)
{
    const struct profile *from = addition->from;
    struct profile *merged = addition->merger->merged;
    merged->has_frees = from->has_frees && (addition->first_run == 0 || merged->has_frees);
    addition->merger->has_fixed_levels |= !profile_follows_blocks(from);
    merged->is_memory_unsettled |= from->is_memory_unsettled;
    bool needs_frees = merged->has_frees || merged->is_memory_unsettled;
    if (!needs_frees)
        merged->frees.count = 0;
    bool ok = true;
    for (size_t i = 0; ok && needs_frees && i < from->frees.count; i++) {
        struct profile_free entry = from->frees.items[i];
        entry.allocated_ns += addition->offset_ns;
        entry.time_ns += addition->offset_ns;
        entry.thread += addition->first_thread;
        ok = vector_append(&merged->frees, entry);
    }
    for (size_t i = 0; ok && i < from->resident.count; i++) {
        struct profile_resident entry = from->resident.items[i];
        entry.time_ns += addition->offset_ns;
        entry.process += addition->first_process;
        ok = vector_append(&merged->resident, entry);
    }
    return ok;
}

static bool copy_spans(struct addition *addition)
{
    const struct profile *from = addition->from;
    struct profile *merged = addition->merger->merged;
    for (size_t cause = 0; cause < SPAN_LOSS_COUNT; cause++)
        merged->span_losses[cause] += from->span_losses[cause];
    bool ok = true;
    for (size_t i = 0; ok && i < from->spans.count; i++) {
        struct profile_span span = from->spans.items[i];
        span_shift(&span, addition->offset_ns);
        span.thread += addition->first_thread;
        span.name = copy_string(addition, span.name);
        ok = vector_append(&merged->spans, span);
    }
    return ok;
}

static bool copy_wakeups(struct addition *addition)
{
    bool ok = true;
    for (size_t i = 0; ok && i < addition->from->wakeups.count; i++) {
        struct profile_wakeup wakeup = addition->from->wakeups.items[i];
        wakeup.time_ns += addition->offset_ns;
        wakeup.thread += addition->first_thread;
        wakeup.waker_thread += wakeup.waker == WAKER_THREAD ? addition->first_thread : 0;
        wakeup.waker_stack = addition->stacks[wakeup.waker_stack];
        ok = vector_append(&addition->merger->merged->wakeups, wakeup);
    }
    return ok;
}

// Adds the chosen series of `from` to the chosen one of the result.
static bool copy_samples(struct addition *addition, const struct profile *from)
{
    struct merger *merger = addition->merger;
    struct profile *merged = merger->merged;
    struct profile_info *info = &merged->info;
    bool is_first = merger->profiles_with_series[merged->chosen_series]++ == 0;
    if (is_first) {
        const struct profile_series *named = &from->series.items[from->chosen_series];
        merged->series.items[merged->chosen_series].name = copy_string(addition, named->name);
        merged->series.items[merged->chosen_series].unit = copy_string(addition, named->unit);
        info->event = copy_string(addition, from->info.event);
        info->wall = from->info.wall;
    }
    if (is_first || from->info.period < info->period) {
        info->period = from->info.period;
        info->rate_hz = from->info.rate_hz;
    }
    info->lost += from->info.lost;

    struct merged_part part = { merged->chosen_series, merged->samples.count,
                                merged->samples.count + from->samples.count, from->info.period };
    for (size_t i = 0; i < from->samples.count; i++) {
        struct profile_sample sample = from->samples.items[i];
        sample.time_ns += addition->offset_ns;
        copy_arguments(addition, from->threads.items[sample.thread].process);
        sample.stack = addition->stacks[sample.stack];
        sample.thread += addition->first_thread;
        if (!vector_append(&merged->samples, sample))
            return false;
    }
    return vector_append(&merger->parts, part);
}

// The series of the result that `from`'s chosen one belongs to, or else the number of a new one.
static uint32_t find_counterpart(const struct merger *merger, const struct profile *from)
{
    const struct profile *merged = merger->merged;
    uint32_t series = 0;
    for (; series < merged->series.count; series++) {
        struct profile view = profile_series_view(merged, series);
        if (merger->profiles_with_series[series] <= merger->profile_count &&
            strcmp(profile_series_name(&view), profile_series_name(from)) == 0 &&
            profiles_check_comparable(&view, "", from, "", NULL) == HST_OK)
            break;
    }
    return series;
}

// The first profile sets the order of the series, and the default.
static bool copy_series(struct addition *addition)
{
    struct merger *merger = addition->merger;
    struct profile *merged = merger->merged;
    const struct profile *from = addition->from;
    bool is_first = merger->profile_count == 0;
    if (is_first) {
        if (!profile_add_series(merged, from->series.count))
            return false;
        profile_choose_series(merged, from->chosen_series);
    }
    uint32_t default_series = merged->chosen_series;
    bool ok = copy_samples(addition, from);
    for (uint32_t i = 0; ok && i < from->series.count; i++) {
        if (i == from->chosen_series)
            continue;
        struct profile view = profile_series_view(from, i);
        uint32_t series = is_first ? i : find_counterpart(merger, &view);
        if (series == MAX_SERIES)
            continue;
        if (!profile_add_series(merged, (size_t)series + 1))
            return false;
        profile_choose_series(merged, series);
        ok = copy_samples(addition, &view);
    }
    profile_choose_series(merged, default_series);
    return ok;
}

// An interval in which nothing ran has a true 0.
static bool knows_cpu_time(const struct profile *profile)
{
    return profile->info.cpu_ns || !profile->samples.count;
}

static void merge_info(struct addition *addition)
{
    struct profile_info next = addition->from->info;
    next.command = copy_string(addition, next.command);
    next.source = copy_string(addition, next.source);
    next.system = copy_string(addition, next.system);
    next.caveat = copy_string(addition, next.caveat);
    struct profile *merged = addition->merger->merged;
    struct profile_info *info = &merged->info;
    merged->lacks_unknown_tables |= addition->from->lacks_unknown_tables;
    if (addition->first_run == 0) {
        next.event = 0; // the series bring their own
        next.lost = 0;
        *info = next;
        return;
    }
    info->command = info->command == next.command ? info->command : 0;
    info->system = info->system == next.system ? info->system : 0;
    if (info->source != next.source)
        info->source = profile_intern(merged, "merged");
    info->exit_status = info->exit_status ? info->exit_status : next.exit_status;
    info->caveat = info->caveat ? info->caveat : next.caveat;
    info->origin_unix_ns = 0;
    info->timed &= next.timed;
    info->complete &= next.complete;
    info->duration_ns += next.duration_ns;
    bool is_cpu_known = knows_cpu_time(merged) && knows_cpu_time(addition->from);
    info->cpu_ns = is_cpu_known ? info->cpu_ns + next.cpu_ns : 0;
}

hst_status merger_add(struct merger *merger, const struct profile *profile, const char *name,
                      hst_error *err)
{
    struct profile *merged = merger->merged;
    if (merger->profile_count == 0)
        buffer_add_string(&merger->first_name, name);
    else if (profiles_check_comparable(merged, buffer_string(&merger->first_name), profile, name,
                                       err) != HST_OK)
        return HST_INVALID;

    struct arena arena = { 0 };
    struct addition addition = {
        .merger = merger,
        .from = profile,
        .strings = arena_alloc(&arena, profile->strings.strings.count, sizeof(uint32_t)),
        .modules = arena_alloc(&arena, profile->modules.count, sizeof(uint32_t)),
        .functions = arena_alloc(&arena, profile->functions.count, sizeof(uint32_t)),
        .frames = arena_alloc(&arena, profile->frames.count, sizeof(uint32_t)),
        .stacks = arena_alloc(&arena, profile->stacks.count + 1, sizeof(uint32_t)),
        .first_run = (uint32_t)merged->runs.count,
        .first_process = (uint32_t)merged->processes.count,
        .first_thread = (uint32_t)merged->threads.count,
        .offset_ns = merged->info.duration_ns,
    };
    bool ok = addition.strings && addition.modules && addition.functions && addition.frames &&
              addition.stacks && copy_code(&addition) && copy_tasks(&addition) &&
              copy_mappings(&addition) && copy_memory(&addition) && copy_spans(&addition) &&
              copy_wakeups(&addition);
    if (ok)
        merge_info(&addition);
    struct merged_input input = {
        .origin_unix_ns = profile->info.origin_unix_ns,
        .start_unix_ns = profile->info.start_unix_ns,
        .duration_ns = profile->info.duration_ns,
        .offset_ns = addition.offset_ns,
        .first_run = addition.first_run,
        .run_count = (uint32_t)merged->runs.count - addition.first_run,
    };
    ok = ok && copy_series(&addition) && !addition.failed && vector_append(&merger->inputs, input);
    merger->profile_count++;
    arena_fini(&arena);
    return ok && merged->info.source != NO_INDEX ? HST_OK : hst_fail_memory(err);
}

const char *merger_default_series(const struct merger *merger)
{
    return profile_series_name(merger->merged);
}

static hst_status finish_chosen_series(struct merger *merger, hst_error *err)
{
    struct profile *profile = merger->merged;
    uint64_t room = MAX_TOTAL_WEIGHT;
    for (size_t i = 0; i < merger->parts.count; i++) {
        struct merged_part part = merger->parts.items[i];
        if (part.series != profile->chosen_series)
            continue;
        uint64_t period = part.period ? part.period : 1;
        for (size_t k = part.first; k < part.end; k++) {
            if (profile->samples.items[k].weight > room / period)
                return hst_fail(err, HST_LIMIT, "the profiles add up to more than 2^62");
            room -= profile->samples.items[k].weight * period;
        }
        if (part.period != profile->info.period &&
            !rescale_samples(profile, part.first, part.end, part.period))
            return hst_fail_memory(err);
    }
    for (size_t i = 0; !profile->info.timed && i < profile->samples.count; i++)
        profile->samples.items[i].time_ns = 0;
    if (!profile->info.timed)
        profile->spans.count = 0;
    return HST_OK;
}

hst_status merger_finish(struct merger *merger, struct buffer *left_out, hst_error *err,
                         const struct profile **merged)
{
    struct profile *profile = merger->merged;
    uint32_t default_series = profile->chosen_series;
    for (uint32_t i = 0; i < profile->series.count; i++) {
        profile_choose_series(profile, i);
        hst_status status = finish_chosen_series(merger, err);
        if (status != HST_OK)
            return status;
        if (merger->profiles_with_series[i] < merger->profile_count)
            buffer_printf(left_out, "%s%s", left_out->size ? ", " : "",
                          profile_series_name(profile));
    }
    profile_choose_series(profile, default_series);
    // Such a series would pass for the sum of all the profiles.
    for (uint32_t i = (uint32_t)profile->series.count; i-- > 0;) {
        if (merger->profiles_with_series[i] < merger->profile_count)
            profile_remove_series(profile, i);
    }
    if (!rotation_rejoin(profile, merger->inputs.items, merger->inputs.count, merger->keeps_clock))
        return hst_fail_memory(err);
    if (merger->has_fixed_levels && merger->profile_count > 1 && profile_has_levels(profile) &&
        !profile_add_caveat(profile, SUMMED_LEVELS))
        return hst_fail_memory(err);
    *merged = profile;
    return HST_OK;
}
