// Matches a user's words against names.
#include "analyze/match.h"

#include <stdio.h>

#include "analyze/script_labels.h"
#include "base/text.h"
#include "symbols/folding.h"

enum closeness {
    MATCH_EXACT,
    MATCH_MODULE,
    MATCH_PATTERN,
    MATCH_PART,
    MATCH_MODULE_PART,
    MATCH_KINDS
};

typedef bool item_matcher(const struct profile *profile, uint32_t index, const char *pattern,
                          enum closeness closeness);

static bool name_matches(const char *name, const char *pattern, enum closeness closeness)
{
    if (closeness == MATCH_PATTERN)
        return text_fits_pattern(name, pattern);
    if (closeness == MATCH_PART || closeness == MATCH_MODULE_PART)
        return *pattern && strstr(name, pattern);
    return strcmp(name, pattern) == 0;
}

// Code that several functions share is called by a list of their names, and answers to each.
static bool listed_name_matches(const char *list, const char *pattern, enum closeness closeness)
{
    if (!strstr(list, FOLDED_NAME_SEPARATOR))
        return false;
    struct buffer name = { 0 };
    bool matches = false;
    while (list && !matches) {
        const char *end = strstr(list, FOLDED_NAME_SEPARATOR);
        name.size = 0;
        buffer_add(&name, list, end ? (size_t)(end - list) : strlen(list));
        matches = name_matches(buffer_string(&name), pattern, closeness);
        list = end ? end + strlen(FOLDED_NAME_SEPARATOR) : NULL;
    }
    buffer_fini(&name);
    return matches;
}

// A script's file is matched as a module is.
static bool script_matches(const struct profile *profile, uint32_t index, const char *pattern,
                           enum closeness closeness)
{
    const char *file = profile_string(profile, profile->functions.items[index].file);
    if (!*file || !profile_function_in_script(profile, index))
        return false;
    if (closeness == MATCH_EXACT)
        return script_label_matches(profile, index, pattern);
    if (closeness == MATCH_MODULE)
        return script_file_ends_in(file, pattern, strlen(pattern));
    if (closeness == MATCH_PATTERN && text_fits_pattern(text_base_name(file), pattern))
        return true;
    return closeness != MATCH_PART && name_matches(file, pattern, closeness);
}

static bool function_matches(const struct profile *profile, uint32_t index, const char *pattern,
                             enum closeness closeness)
{
    if (script_matches(profile, index, pattern, closeness))
        return true;
    const char *name = profile_function_name(profile, index, false);
    string_id module = profile->modules.items[profile->functions.items[index].module].name;
    bool fits_module = module && name_matches(profile_string(profile, module), pattern, closeness);
    if (closeness == MATCH_MODULE || closeness == MATCH_MODULE_PART)
        return fits_module;
    if (closeness == MATCH_PATTERN && fits_module)
        return true;
    if (profile_function_in_kernel(profile, index) && text_starts_with(pattern, name) &&
        strcmp(pattern + strlen(name), "_[k]") == 0)
        return true;
    if (name_matches(name, pattern, closeness) || listed_name_matches(name, pattern, closeness))
        return true;
    // A part of a full name is as likely to be a parameter's type.
    const char *full_name = profile_function_name(profile, index, true);
    if (closeness == MATCH_EXACT && name_matches(full_name, pattern, closeness))
        return true;
    bool lists_bare_names = text_ends_with(name, " more");
    return (closeness == MATCH_EXACT || lists_bare_names) &&
           listed_name_matches(full_name, pattern, closeness);
}

static bool name_or_id_matches(const char *name, uint32_t id, const char *pattern,
                               enum closeness closeness)
{
    if (*pattern && pattern[strspn(pattern, "0123456789")] == '\0')
        return strtoull(pattern, NULL, 10) == id || strcmp(name, pattern) == 0;
    return name_matches(name, pattern, closeness);
}

static bool thread_matches(const struct profile *profile, uint32_t index, const char *pattern,
                           enum closeness closeness)
{
    const struct profile_thread *thread = &profile->threads.items[index];
    string_id name = thread->name ? thread->name : profile->processes.items[thread->process].name;
    return name_or_id_matches(profile_string(profile, name), thread->tid, pattern, closeness);
}

static bool process_matches(const struct profile *profile, uint32_t index, const char *pattern,
                            enum closeness closeness)
{
    const struct profile_process *process = &profile->processes.items[index];
    return name_or_id_matches(profile_string(profile, process->name), process->pid, pattern,
                              closeness);
}

static bool command_matches(const struct profile *profile, uint32_t index, const char *pattern,
                            enum closeness closeness)
{
    const struct profile_process *process = &profile->processes.items[index];
    return name_matches(profile_string(profile, process->command), pattern, closeness) ||
           name_matches(profile_string(profile, process->title), pattern, closeness);
}

static size_t match_closest(const struct profile *profile, size_t count, item_matcher *matches,
                            const char *pattern, bool *chosen)
{
    size_t found = 0;
    for (enum closeness closeness = MATCH_EXACT; closeness < MATCH_KINDS && !found; closeness++) {
        for (uint32_t i = 0; i < count; i++) {
            if (matches(profile, i, pattern, closeness)) {
                chosen[i] = true;
                found++;
            }
        }
    }
    return found;
}

static bool span_matches(const struct profile *profile, uint32_t index, const char *pattern,
                         enum closeness closeness)
{
    const struct profile_span *span = &profile->spans.items[index];
    return span_holds_samples(span) &&
           name_matches(profile_string(profile, span->name), pattern, closeness);
}

size_t match_spans(const struct profile *profile, const char *pattern, bool *chosen)
{
    return match_closest(profile, profile->spans.count, span_matches, pattern, chosen);
}

size_t match_functions(const struct profile *profile, const char *pattern, bool *chosen)
{
    return match_closest(profile, profile->functions.count, function_matches, pattern, chosen);
}

size_t match_threads(const struct profile *profile, const char *pattern, bool *chosen)
{
    return match_closest(profile, profile->threads.count, thread_matches, pattern, chosen);
}

size_t match_processes(const struct profile *profile, const char *pattern, bool *chosen)
{
    size_t count = profile->processes.count;
    size_t found = match_closest(profile, count, process_matches, pattern, chosen);
    bool is_id = pattern[strspn(pattern, "0123456789")] == '\0';
    return found || is_id ? found : match_closest(profile, count, command_matches, pattern, chosen);
}

// The name, or its part after some `::` or `.`, that is one slip from what was typed. NULL if none
// is.
static const char *part_meant(const char *name, const char *typed)
{
    while (!text_is_slip_for(typed, name)) {
        name += strcspn(name, ":.");
        if (!*name)
            return NULL;
        name += strspn(name, ":.");
    }
    return name;
}

struct match_advice match_advice_for_function(const struct profile *profile, const char *pattern)
{
    struct match_advice advice;
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        const char *meant = part_meant(profile_function_name(profile, i, false), pattern);
        if (meant && (size_t)snprintf(advice.text, sizeof advice.text, "did you mean \"%s\"?",
                                      meant) < sizeof advice.text)
            return advice;
    }
    return (struct match_advice){ "`hotstack report --limit 0` lists them" };
}
