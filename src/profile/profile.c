// Builds a profile in memory.
#include "profile/profile.h"

struct profile *profile_new(void)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return NULL;
    if (string_pool_add(&profile->strings, "") != 0 ||
        !vector_append(&profile->modules, (struct profile_module){ .kind = MODULE_NONE }) ||
        !vector_append(&profile->series, (struct profile_series){ 0 }) ||
        profile_add_named_frame(profile, PROFILE_NO_MODULE, "[truncated]") == NO_INDEX) {
        profile_free(profile);
        return NULL;
    }
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    string_pool_fini(&profile->strings);
    vector_fini(&profile->modules);
    vector_fini(&profile->mappings);
    vector_fini(&profile->functions);
    vector_fini(&profile->locations);
    vector_fini(&profile->frames);
    vector_fini(&profile->stacks);
    vector_fini(&profile->processes);
    vector_fini(&profile->threads);
    vector_fini(&profile->runs);
    vector_fini(&profile->wakeups);
    vector_fini(&profile->resident);
    vector_fini(&profile->frees);
    vector_fini(&profile->spans);
    vector_fini(&profile->samples);
    for (size_t i = 0; i < profile->series.count; i++)
        vector_fini(&profile->series.items[i].samples);
    vector_fini(&profile->series);
    vector_fini(&profile->renamed_frames);
    index_set_fini(&profile->function_index);
    index_set_fini(&profile->stack_index);
    map_fini(&profile->function_at_addr);
    free(profile);
}

string_id profile_intern(struct profile *profile, const char *text)
{
    return text && *text ? string_pool_add(&profile->strings, text) : 0;
}

const char *profile_function_name(const struct profile *profile, uint32_t function, bool full)
{
    const struct profile_function *entry = &profile->functions.items[function];
    return profile_string(profile, full && entry->full_name ? entry->full_name : entry->name);
}

bool profile_has_scripts(const struct profile *profile)
{
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        if (profile_function_in_script(profile, i))
            return true;
    }
    return false;
}

bool profile_function_is_gap(const struct profile *profile, uint32_t function)
{
    return profile->functions.items[function].module == PROFILE_NO_MODULE &&
           strcmp(profile_function_name(profile, function, false), PROFILE_GAP_NAME) == 0;
}

struct wanted_function {
    const struct profile *profile;
    struct profile_function function;
};

static uint32_t identifying_line(const struct profile *profile,
                                 const struct profile_function *function)
{
    return profile->modules.items[function->module].role == ROLE_SCRIPT ? function->start_line : 0;
}

static uint64_t hash_function(const struct profile *profile,
                              const struct profile_function *function)
{
    uint64_t names = (uint64_t)function->name << 32 | function->full_name;
    uint64_t place = (uint64_t)function->module << 32 | (function->nameless ? 0 : function->file);
    return hash_combine(hash_u64(names) + identifying_line(profile, function), place);
}

static bool function_matches(const void *context, uint32_t index)
{
    const struct wanted_function *wanted = context;
    const struct profile_function *a = &wanted->function;
    const struct profile_function *b = &wanted->profile->functions.items[index];
    return a->name == b->name && a->full_name == b->full_name && a->module == b->module &&
           a->nameless == b->nameless && (a->nameless || a->file == b->file) &&
           identifying_line(wanted->profile, a) == identifying_line(wanted->profile, b);
}

// Both indexes catch up only when they are asked, so a profile that is just read never builds them.
uint32_t profile_intern_function(struct profile *profile, struct profile_function function)
{
    if (function.name == NO_INDEX || function.full_name == NO_INDEX || function.file == NO_INDEX ||
        function.module == NO_INDEX)
        return NO_INDEX;
    if (function.full_name == function.name)
        function.full_name = 0;

    struct index_set *index = &profile->function_index;
    for (size_t i = index->count; i < profile->functions.count; i++) {
        if (!index_set_add(index, hash_function(profile, &profile->functions.items[i]),
                           (uint32_t)i))
            return NO_INDEX;
    }
    struct wanted_function wanted = { profile, function };
    uint32_t found =
        index_set_find(index, hash_function(profile, &function), function_matches, &wanted);
    if (found != NO_INDEX)
        return found;
    if (profile->functions.count >= NO_INDEX || !vector_append(&profile->functions, function))
        return NO_INDEX;
    return (uint32_t)profile->functions.count - 1;
}

struct wanted_stack {
    const struct profile *profile;
    struct profile_stack stack;
};

static uint64_t hash_stack(struct profile_stack stack)
{
    return hash_u64((uint64_t)stack.parent << 32 | stack.frame);
}

static bool stack_matches(const void *context, uint32_t index)
{
    const struct wanted_stack *wanted = context;
    struct profile_stack stack = wanted->profile->stacks.items[index];
    return stack.parent == wanted->stack.parent && stack.frame == wanted->stack.frame;
}

uint32_t profile_intern_stack(struct profile *profile, uint32_t parent, uint32_t frame)
{
    if (frame == NO_INDEX)
        return NO_INDEX;

    struct index_set *index = &profile->stack_index;
    for (size_t i = index->count; i < profile->stacks.count; i++) {
        if (!index_set_add(index, hash_stack(profile->stacks.items[i]), (uint32_t)i))
            return NO_INDEX;
    }
    struct wanted_stack wanted = { profile, { parent, frame } };
    uint32_t found = index_set_find(index, hash_stack(wanted.stack), stack_matches, &wanted);
    if (found != NO_INDEX)
        return found;
    if (profile->stacks.count >= NO_INDEX || !vector_append(&profile->stacks, wanted.stack))
        return NO_INDEX;
    return (uint32_t)profile->stacks.count - 1;
}

uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame,
                           const struct profile_location *locations, size_t count)
{
    if (frame.module == NO_INDEX || count == 0 || count >= NO_INDEX - profile->locations.count)
        return NO_INDEX;
    for (size_t i = 0; i < count; i++) {
        if (locations[i].function == NO_INDEX || locations[i].file == NO_INDEX)
            return NO_INDEX;
    }
    frame.first_location = (uint32_t)profile->locations.count;
    frame.location_count = (uint32_t)count;
    if (!vector_reserve(&profile->locations, profile->locations.count + count) ||
        !vector_append(&profile->frames, frame))
        return NO_INDEX;
    for (size_t i = 0; i < count; i++)
        profile->locations.items[profile->locations.count++] = locations[i];
    return (uint32_t)profile->frames.count - 1;
}

uint32_t profile_add_named_frame(struct profile *profile, uint32_t module, const char *name)
{
    struct profile_function function = { .name = profile_intern(profile, name), .module = module };
    struct profile_location location = { .function = profile_intern_function(profile, function) };
    return profile_add_frame(profile, (struct profile_frame){ .module = module }, &location, 1);
}

uint32_t profile_intern_function_at(struct profile *profile, struct profile_function function,
                                    uint64_t function_addr)
{
    uint64_t key = hash_combine(hash_u64(function.module), function_addr);
    uint32_t index = map_get(&profile->function_at_addr, key);
    if (index != NO_INDEX && function.file != NO_INDEX) {
        const struct profile_function *known = &profile->functions.items[index];
        if (known->name == function.name && known->module == function.module &&
            known->start_line == function.start_line)
            return index;
    }
    index = profile_intern_function(profile, function);
    return index != NO_INDEX && map_put(&profile->function_at_addr, key, index) ? index : NO_INDEX;
}

bool profile_rename_frame(struct profile *profile, uint32_t earlier)
{
    profile->frames.items[earlier] = profile->frames.items[--profile->frames.count];
    return vector_append(&profile->renamed_frames, earlier);
}

uint32_t profile_add_sole_thread(struct profile *profile, const char *name)
{
    struct profile_process process = { .parent = NO_INDEX, .name = profile_intern(profile, name) };
    struct profile_thread thread = { .process = (uint32_t)profile->processes.count,
                                     .name = process.name };
    if (process.name == NO_INDEX || !vector_append(&profile->processes, process) ||
        !vector_append(&profile->threads, thread))
        return NO_INDEX;
    return (uint32_t)profile->threads.count - 1;
}
