// Tells an interpreter's own frames from those that it runs, and rebuilds stacks without some.
#include "analyze/frames.h"

#include "base/text.h"
#include "profile/series.h"

static const char *const choice_names[FRAME_CHOICE_COUNT] = { "all", "mixed", "script", "native" };

// How the names of the C runtime's modules begin, in lower case.
static const char *const system_modules[] = {
    "libc.so",      "libc-2.",     "libc.musl", "libm.so",      "libm-2.",
    "libpthread",   "libdl.so",    "libdl-2.",  "librt.so",     "librt-2.",
    "ld-linux",     "ld-2.",       "ld-musl",   "[vdso]",       "libjemalloc",
    "libtcmalloc",  "libmimalloc", "ntdll.dll", "kernel32.dll", "kernelbase.",
    "ucrtbase.dll", "msvcrt.dll",  "vcruntime", "libsystem_",   "libdyld.dylib",
};

const char *frame_choice_name(enum frame_choice choice)
{
    return choice_names[choice];
}

enum frame_choice frame_choice_named(const char *name, enum frame_choice fallback)
{
    for (size_t i = 0; name && i < FRAME_CHOICE_COUNT; i++) {
        if (strcmp(name, choice_names[i]) == 0)
            return (enum frame_choice)i;
    }
    return fallback;
}

static bool is_system_module(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(system_modules); i++) {
        if (text_starts_with_any_case(name, system_modules[i]))
            return true;
    }
    return strcmp(name, "dyld") == 0;
}

// A program such as python3.13t or pythonw.exe, which only calls an interpreter in a library.
static bool is_launcher(const char *name)
{
    for (enum language language = LANGUAGE_NONE + 1; language < LANGUAGE_COUNT; language++) {
        if (!text_starts_with_any_case(name, language_name(language)))
            continue;
        const char *rest = name + strlen(language_name(language));
        rest += strspn(rest, "0123456789.dtw");
        if (!*rest || strcmp(rest, "exe") == 0)
            return true;
    }
    return false;
}

static bool replaces_generated_code(const struct profile_module *module)
{
    return module->role == ROLE_SCRIPT &&
           (module->language == LANGUAGE_JAVA || module->language == LANGUAGE_JAVASCRIPT);
}

static enum frame_kind kind_of_module(const struct profile *profile,
                                      const struct profile_module *module)
{
    const char *name = profile_string(profile, module->name);
    if (module->role == ROLE_SCRIPT)
        return replaces_generated_code(module) ? FRAME_GENERATED_SCRIPT : FRAME_SCRIPT;
    if (module->role == ROLE_INTERPRETER || (module->kind == MODULE_NATIVE && is_launcher(name)))
        return FRAME_INTERPRETER;
    return module->kind == MODULE_KERNEL || is_system_module(name) ? FRAME_SYSTEM : FRAME_OTHER;
}

// A frame goes by its real function, whatever is inlined into that.
static enum frame_kind kind_of_frame(const struct profile *profile,
                                     const struct profile_frame *frame, enum frame_kind of_module,
                                     const bool *kept)
{
    const struct profile_module *module = &profile->modules.items[frame->module];
    const struct profile_location *locations = profile_locations(profile, frame);
    if (frame_kind_is_script(of_module))
        return of_module;
    if (profile_marks_missing_frames(profile, locations->function))
        return FRAME_MARK;
    for (size_t i = 0; kept && i < frame->location_count; i++) {
        if (kept[locations[i].function])
            return FRAME_OTHER;
    }
    const char *name = profile_function_name(profile, locations->function, false);
    if (module->role == ROLE_HOST && language_owns_function(module->language, name))
        return FRAME_INTERPRETER;
    return of_module;
}

uint8_t *frames_classify(const struct profile *profile, const bool *kept)
{
    uint8_t *of_modules = malloc(profile->modules.count);
    uint8_t *kinds = of_modules ? calloc(profile->frames.count, 1) : NULL;
    for (size_t i = 0; kinds && i < profile->modules.count; i++)
        of_modules[i] = (uint8_t)kind_of_module(profile, &profile->modules.items[i]);
    for (size_t i = 0; kinds && i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        kinds[i] = (uint8_t)kind_of_frame(profile, frame, of_modules[frame->module], kept);
    }
    free(of_modules);
    return kinds;
}

// What a stack has become. Its nodes are those of the new table, or NO_INDEX for no frames.
struct thinned_stack {
    uint32_t thinned; // its shown frames, to which those of its callees are added
    uint32_t place;   // of its own samples, which differs if it has no script frame
    bool has_script;
    bool in_other;     // its last frame that is not the system's is neither script nor interpreter
    bool in_generated; // its last frame is a FRAME_GENERATED_SCRIPT
};

struct thinner {
    enum frame_choice choice;
    uint32_t no_script_frame;
    uint32_t generated_frame;
    struct profile *into; // only its stacks are used
    struct thinned_stack *stacks;
};

static bool is_shown(enum frame_choice choice, enum frame_kind kind, bool in_other)
{
    if (choice == FRAMES_NATIVE)
        return !frame_kind_is_script(kind);
    if (frame_kind_is_script(kind) || kind == FRAME_MARK)
        return true;
    return choice == FRAMES_MIXED && in_other;
}

// `caller_place` is the place of its parent.
static uint32_t find_place(struct thinner *thinner, const struct thinned_stack *stack,
                           uint32_t caller_place, uint32_t frame)
{
    if (thinner->choice == FRAMES_MIXED && !stack->has_script)
        return profile_intern_stack(thinner->into, caller_place, frame);
    if (thinner->choice == FRAMES_SCRIPT && !stack->has_script)
        return profile_intern_stack(thinner->into, stack->thinned, thinner->no_script_frame);
    // Something native ran those script frames.
    if (stack->thinned == NO_INDEX)
        return profile_intern_stack(thinner->into, NO_INDEX, PROFILE_TRUNCATED_FRAME);
    return stack->thinned;
}

static bool thin_stack(struct thinner *thinner, struct profile_stack stack, enum frame_kind kind,
                       struct thinned_stack *result)
{
    *result = stack.parent == NO_INDEX
                  ? (struct thinned_stack){ .thinned = NO_INDEX, .place = NO_INDEX }
                  : thinner->stacks[stack.parent];
    result->has_script |= frame_kind_is_script(kind);
    if (kind != FRAME_SYSTEM)
        result->in_other = kind == FRAME_OTHER || kind == FRAME_MARK;
    // Nothing tells which of them were inlined, so one frame stands for a whole run.
    bool starts_generated =
        thinner->choice == FRAMES_NATIVE && kind == FRAME_GENERATED_SCRIPT && !result->in_generated;
    result->in_generated = kind == FRAME_GENERATED_SCRIPT;
    if (starts_generated || is_shown(thinner->choice, kind, result->in_other)) {
        uint32_t frame = starts_generated ? thinner->generated_frame : stack.frame;
        result->thinned = profile_intern_stack(thinner->into, result->thinned, frame);
        if (result->thinned == NO_INDEX)
            return false;
    }
    result->place = find_place(thinner, result, result->place, stack.frame);
    return result->place != NO_INDEX;
}

// Frees `kinds`, which may be NULL.
static bool thin_stacks(struct thinner *thinner, const struct profile_stack *stacks, size_t count,
                        uint8_t *kinds)
{
    thinner->stacks = calloc(count + 1, sizeof *thinner->stacks);
    bool ok = kinds && thinner->stacks;
    for (size_t i = 0; ok && i < count; i++)
        ok = thin_stack(thinner, stacks[i], kinds[stacks[i].frame], &thinner->stacks[i]);
    free(kinds);
    return ok;
}

static void move_samples(const struct thinner *thinner, sample_list *samples)
{
    for (size_t i = 0; i < samples->count; i++)
        samples->items[i].stack = thinner->stacks[samples->items[i].stack].place;
}

// It is added only once, however often a growing profile is looked at.
static uint32_t intern_marker_frame(struct profile *profile, const char *name)
{
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        uint32_t function = profile_locations(profile, frame)->function;
        if (frame->module == PROFILE_NO_MODULE &&
            strcmp(profile_function_name(profile, function, false), name) == 0)
            return i;
    }
    return profile_add_named_frame(profile, PROFILE_NO_MODULE, name);
}

static bool changes_nothing(const struct profile *profile, enum frame_choice choice)
{
    return choice == FRAMES_ALL || (choice != FRAMES_SCRIPT && !profile_has_scripts(profile));
}

static bool has_generated_scripts(const struct profile *profile)
{
    for (size_t i = 0; i < profile->modules.count; i++) {
        if (replaces_generated_code(&profile->modules.items[i]))
            return true;
    }
    return false;
}

static struct thinner thinner_for(struct profile *profile, enum frame_choice choice,
                                  struct profile *into)
{
    struct thinner thinner = { choice, NO_INDEX, NO_INDEX, into };
    if (choice == FRAMES_SCRIPT)
        thinner.no_script_frame = intern_marker_frame(profile, NO_SCRIPT_NAME);
    if (choice == FRAMES_NATIVE && has_generated_scripts(profile))
        thinner.generated_frame = intern_marker_frame(profile, GENERATED_NAME);
    return thinner;
}

bool filter_frames(struct profile *profile, enum frame_choice choice, const bool *kept)
{
    if (changes_nothing(profile, choice))
        return true;
    uint8_t *kinds = frames_classify(profile, kept); // before a function is added that it lacks
    struct thinner thinner = thinner_for(profile, choice, profile);
    struct profile_stack *old = profile->stacks.items;
    size_t count = profile->stacks.count;
    memset(&profile->stacks, 0, sizeof profile->stacks);
    index_set_fini(&profile->stack_index);
    bool ok = thin_stacks(&thinner, old, count, kinds);
    for (uint32_t i = 0; ok && i < profile->series.count; i++)
        move_samples(&thinner, profile_series_samples(profile, i));
    for (size_t i = 0; ok && i < profile->wakeups.count; i++) {
        uint32_t *stack = &profile->wakeups.items[i].waker_stack;
        *stack = thinner.stacks[*stack].place;
    }
    free(thinner.stacks);
    free(old);
    return ok;
}

bool frames_view_init(struct profile *view, struct profile *profile, enum frame_choice choice)
{
    struct thinner thinner = thinner_for(profile, choice, view);
    *view = *profile;
    memset(&view->wakeups, 0, sizeof view->wakeups); // they refer to the profile's stacks
    if (changes_nothing(profile, choice)) {
        // With no capacity, the tables are known to be borrowed.
        view->stacks.capacity = view->samples.capacity = 0;
        view->stack_index = (struct index_set){ 0 };
        return true;
    }
    memset(&view->stacks, 0, sizeof view->stacks);
    view->stack_index = (struct index_set){ 0 };
    view->samples = (sample_list){ 0 };
    bool ok = thin_stacks(&thinner, profile->stacks.items, profile->stacks.count,
                          frames_classify(profile, NULL));
    for (size_t i = 0; ok && i < profile->samples.count; i++)
        ok = vector_append(&view->samples, profile->samples.items[i]);
    if (ok)
        move_samples(&thinner, &view->samples);
    free(thinner.stacks);
    return ok;
}

void frames_view_fini(struct profile *view)
{
    if (view->stacks.capacity)
        vector_fini(&view->stacks);
    if (view->samples.capacity)
        vector_fini(&view->samples);
    index_set_fini(&view->stack_index);
}
