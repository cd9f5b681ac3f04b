// A program may make new code for ever. Line tables are dropped when there are too many, and read
// again; functions are in the profile, so past their limit new ones have no name.
#include "runtimes/script_names.h"

#include <stdio.h>

#include "base/search.h"

enum {
    MAX_KNOWN_CODES = 256 << 10,
    MAX_KNOWN_LINES = 4 << 20,
    MAX_FUNCTIONS = 1 << 20,
    MAX_STRING_BYTES = 128 << 20,
};

struct known_code {
    uint32_t function;
    uint32_t first_line;
    uint32_t line_count;
};

struct wanted_function {
    const struct script_names *names;
    struct script_function function;
};

static bool function_matches(const void *context, uint32_t index)
{
    const struct wanted_function *wanted = context;
    const struct script_function *a = &wanted->function;
    const struct script_function *b = &wanted->names->functions.items[index];
    return a->language == b->language && a->start_line == b->start_line &&
           a->is_stub == b->is_stub && strcmp(a->name, b->name) == 0 &&
           strcmp(a->file, b->file) == 0;
}

static const char *keep_string(struct script_names *names, const char *text)
{
    size_t count_before = names->strings.strings.count;
    uint32_t number = string_pool_add(&names->strings, text);
    if (number == count_before)
        names->string_bytes += strlen(text) + 1;
    return number == NO_INDEX ? NULL : names->strings.strings.items[number];
}

static uint32_t intern_function(struct script_names *names, struct script_function function,
                                bool may_add)
{
    uint64_t hash = hash_combine(hash_bytes(function.name, strlen(function.name)),
                                 hash_bytes(function.file, strlen(function.file)));
    hash = hash_combine(hash, function.start_line);
    uint32_t index = index_set_find(&names->function_index, hash, function_matches,
                                    &(struct wanted_function){ names, function });
    if (index != NO_INDEX || !may_add)
        return index;
    function.name = keep_string(names, function.name);
    function.file = keep_string(names, function.file);
    index = (uint32_t)names->functions.count;
    bool added = function.name && function.file && vector_append(&names->functions, function) &&
                 index_set_add(&names->function_index, hash, index);
    return added ? index : NO_INDEX;
}

uint32_t script_names_unknown(struct script_names *names, enum language language)
{
    char name[32];
    snprintf(name, sizeof name, "[unknown %s]", language_name(language));
    return intern_function(names, (struct script_function){ language, name, "", 0 }, true);
}

uint32_t script_names_add(struct script_names *names, struct script_function function)
{
    bool has_room =
        names->functions.count < MAX_FUNCTIONS && names->string_bytes < MAX_STRING_BYTES;
    return *function.name ? intern_function(names, function, has_room) : NO_INDEX;
}

static uint32_t add_function(struct script_names *names, enum language language,
                             struct script_code *code)
{
    struct script_function function = { language, buffer_string(&code->name),
                                        buffer_string(&code->file), code->start_line };
    // A zero byte would cut a name short, perhaps to another function's.
    if (strlen(function.name) != code->name.size || strlen(function.file) != code->file.size ||
        code->file.failed)
        return NO_INDEX;
    return script_names_add(names, function);
}

static uint32_t add_code(struct script_names *names, enum language language,
                         struct script_code *code)
{
    if (names->codes.count == MAX_KNOWN_CODES ||
        names->lines.count + code->lines.count > MAX_KNOWN_LINES) {
        names->codes.count = 0;
        names->lines.count = 0;
        map_fini(&names->by_fingerprint);
    }
    struct known_code known = {
        .function = code->is_hidden ? HIDDEN_FUNCTION : add_function(names, language, code),
        .first_line = (uint32_t)names->lines.count,
        .line_count = (uint32_t)code->lines.count,
    };
    for (size_t i = 0; i < code->lines.count; i++) {
        if (!vector_append(&names->lines, code->lines.items[i]))
            return NO_INDEX;
    }
    uint32_t index = (uint32_t)names->codes.count;
    bool added =
        vector_append(&names->codes, known) &&
        (code->is_provisional || map_put(&names->by_fingerprint, code->fingerprint, index));
    return added ? index : NO_INDEX;
}

static uint32_t read_code(struct script_names *names, const struct runtime_instance *instance,
                          const struct target_memory *memory, const struct chain_link *link)
{
    const struct runtime *runtime = instance->interpreter->runtime;
    struct script_code code = { 0 };
    uint32_t index = NO_INDEX;
    if (runtime->read_code(instance, memory, link, &code) && code.fingerprint == link->fingerprint)
        index = add_code(names, runtime->language, &code);
    buffer_fini(&code.name);
    buffer_fini(&code.file);
    vector_fini(&code.lines);
    return index;
}

static uint32_t find_line(const struct script_names *names, const struct known_code *code,
                          uint64_t position)
{
    if (code->line_count == 0)
        return (uint32_t)position;
    const struct line_range *ranges = &names->lines.items[code->first_line];
    if ((int64_t)position < ranges[0].start_position)
        return names->functions.items[code->function].start_line;
    size_t next = COUNT_LEADING(i, code->line_count, ranges[i].start_position <= position);
    return ranges[next ? next - 1 : 0].line;
}

struct script_place script_names_find(struct script_names *names,
                                      const struct runtime_instance *instance,
                                      const struct target_memory *memory,
                                      const struct chain_link *link)
{
    uint32_t index = map_get(&names->by_fingerprint, link->fingerprint);
    if (index == NO_INDEX && memory)
        index = read_code(names, instance, memory, link);
    if (index == NO_INDEX)
        return (struct script_place){ .function = NO_INDEX };
    const struct known_code *code = &names->codes.items[index];
    if (code->function == NO_INDEX || code->function == HIDDEN_FUNCTION)
        return (struct script_place){ .function = code->function };
    return (struct script_place){ code->function, find_line(names, code, link->position) };
}

void script_names_fini(struct script_names *names)
{
    vector_fini(&names->functions);
    index_set_fini(&names->function_index);
    string_pool_fini(&names->strings);
    vector_fini(&names->codes);
    vector_fini(&names->lines);
    map_fini(&names->by_fingerprint);
}
