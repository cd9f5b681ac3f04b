// The words and the frames that a dump's text and its JSON share.
#include "report/dump/print.h"

const char *dump_activity_name(enum thread_activity activity)
{
    static const char *const names[] = {
        [ACTIVITY_UNKNOWN] = "unknown", [ACTIVITY_RUNNING] = "running",
        [ACTIVITY_READY] = "ready",     [ACTIVITY_BLOCKED] = "blocked",
        [ACTIVITY_STOPPED] = "stopped", [ACTIVITY_UNINTERRUPTIBLE] = "uninterruptible",
        [ACTIVITY_TRACED] = "traced",
    };
    return names[activity];
}

const char *dump_lock_name(enum lock_kind kind)
{
    return kind == LOCK_CRITICAL_SECTION ? "critical section" : "mutex";
}

bool dump_deadlock_has_timeout(const struct dump *dump, uint32_t first_thread)
{
    uint32_t index = first_thread;
    do {
        if (dump->threads.items[index].wait.lock.has_timeout)
            return true;
        index = dump->threads.items[index].owner;
    } while (index != first_thread);
    return false;
}

bool frame_walk_next(struct frame_walk *walk, struct dump_frame *frame)
{
    if (walk->stack == NO_INDEX)
        return false;
    const struct profile *profile = walk->profile;
    struct profile_stack node = profile->stacks.items[walk->stack];
    const struct profile_frame *code = &profile->frames.items[node.frame];
    uint32_t index = code->location_count - ++walk->locations_done;
    const struct profile_location *location = &profile_locations(profile, code)[index];
    const struct profile_module *module = &profile->modules.items[code->module];
    *frame = (struct dump_frame){
        .name = profile_function_name(profile, location->function, walk->full_names),
        .module = code->module == PROFILE_NO_MODULE ? "" : profile_string(profile, module->name),
        .file = profile_string(profile, location->file),
        .line = location->line,
        .is_inlined = index > 0,
    };
    if (index == 0) {
        walk->stack = node.parent;
        walk->locations_done = 0;
    }
    return true;
}
