// Says which thread owns each lock, and which threads are deadlocked.
//
// Threads are read one after another, so waits that never overlapped could seem to form a cycle.
// A cycle counts only if each of its waits has lasted until all had been read.
#include "record/dump/collection.h"

void collection_check_waits(struct collection *collection)
{
    bool has_locks = false;
    for (size_t i = 0; i < collection->threads.count; i++) {
        struct dump_thread *thread = &collection->threads.items[i].thread;
        const struct seen_process *process = &collection->processes.items[thread->process];
        if (!thread->wait.lock.kind || !process->memory)
            continue;
        has_locks = true;
        thread->has_lasted = thread_wait_has_lasted(process->pid, thread->tid,
                                                    &process->memory->memory, &thread->wait);
    }
    for (size_t i = 0; has_locks && i < collection->threads.count; i++) {
        struct seen_thread *seen = &collection->threads.items[i];
        seen->inner_id = seen->has_ended ? 0 : thread_inner_id(seen->thread.tid);
    }
}

// Only the frames in the C library count. In 32-bit code its calls go by way of the vDSO.
static bool is_in_locking_function(const struct profile *profile, uint32_t stack,
                                   const struct lock_wait *lock)
{
    uint32_t library = NO_INDEX;
    for (int depth = 0; depth < MAX_LOCKING_FRAMES && stack != NO_INDEX; depth++) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->stacks.items[stack].frame];
        const char *module_name =
            profile_string(profile, profile->modules.items[frame->module].name);
        if (library != NO_INDEX && frame->module != library)
            return false;
        if (strcmp(module_name, "[vdso]") != 0)
            library = frame->module;
        uint32_t function = profile_locations(profile, frame)->function;
        enum lock_evidence evidence =
            lock_weigh_frame(lock, module_name, profile_function_name(profile, function, false));
        if (evidence != EVIDENCE_NONE)
            return evidence == EVIDENCE_FOR;
        stack = profile->stacks.items[stack].parent;
    }
    return false;
}

static uint64_t owner_key(uint32_t process, uint32_t inner_id)
{
    return (uint64_t)process << 32 | inner_id;
}

// Each thread has one owner at most, so a walk from each, which marks its way, finds every cycle.
static bool mark_deadlocks(struct dump *dump)
{
    struct dump_thread *threads = dump->threads.items;
    uint32_t *walks = calloc(dump->threads.count + 1, sizeof *walks);
    for (uint32_t start = 0; walks && start < dump->threads.count; start++) {
        uint32_t index = start;
        for (; index != NO_INDEX && !walks[index] && threads[index].has_lasted;
             index = threads[index].owner)
            walks[index] = start + 1;
        if (index == NO_INDEX || walks[index] != start + 1)
            continue;
        uint32_t first = index;
        for (uint32_t next = threads[index].owner; next != index; next = threads[next].owner)
            first = next < first ? next : first;
        threads[first].starts_deadlock = true;
    }
    bool succeeded = walks;
    free(walks);
    return succeeded;
}

bool dump_find_owners(struct dump *dump, const struct collection *collection)
{
    struct map by_inner_id = { 0 };
    bool succeeded = true;
    for (uint32_t i = 0; succeeded && i < dump->threads.count; i++) {
        const struct dump_thread *thread = &dump->threads.items[i];
        uint32_t pid = dump->processes.items[thread->process].pid;
        uint32_t inner_id = collection_find(collection, pid, thread->tid)->inner_id;
        succeeded = !inner_id || map_put(&by_inner_id, owner_key(thread->process, inner_id), i);
    }
    for (size_t i = 0; i < dump->threads.count; i++) {
        struct dump_thread *thread = &dump->threads.items[i];
        struct lock_wait *lock = &thread->wait.lock;
        uint32_t stack = dump_stack_of(dump, thread);
        if (lock->kind &&
            (stack == NO_INDEX || !is_in_locking_function(dump->profile, stack, lock)))
            *lock = (struct lock_wait){ 0 };
        // A thread of another process may have that id too, in another pid namespace.
        if (lock->kind && !lock->may_be_shared)
            thread->owner = map_get(&by_inner_id, owner_key(thread->process, lock->owner_id));
    }
    map_fini(&by_inner_id);
    return succeeded && mark_deadlocks(dump);
}
