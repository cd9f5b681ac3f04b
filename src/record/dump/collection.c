// Keeps what the events say of each thread, and reads its wait while its sample is fresh.
#include "record/dump/collection.h"

static uint64_t key_of(uint32_t pid, uint32_t tid)
{
    return (uint64_t)pid << 32 | tid;
}

const char *collection_keep_text(struct collection *collection, const char *text)
{
    const char *kept = text && *text ? arena_copy_string(&collection->dump->arena, text) : "";
    collection->out_of_memory |= !kept;
    return kept ? kept : "";
}

void collection_note(struct collection *collection, const char *format, ...)
{
    struct buffer text = { 0 };
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    const char *note = collection_keep_text(collection, buffer_string(&text));
    if (text.failed || !vector_append(&collection->dump->notes, note))
        collection->out_of_memory = true;
    buffer_fini(&text);
}

struct seen_thread *collection_find(const struct collection *collection, uint32_t pid, uint32_t tid)
{
    uint32_t index = map_get(&collection->thread_by_ids, key_of(pid, tid));
    return index < collection->threads.count ? &collection->threads.items[index] : NULL;
}

struct seen_thread *collection_add(struct collection *collection, uint32_t process, uint32_t tid)
{
    const struct seen_process *owner = &collection->processes.items[process];
    struct seen_thread seen = {
        .thread = { process, tid, .name = owner->name, .sample = NO_INDEX, .owner = NO_INDEX },
    };
    uint32_t index = (uint32_t)collection->threads.count;
    if (vector_append(&collection->threads, seen) &&
        map_put(&collection->thread_by_ids, key_of(owner->pid, tid), index))
        return &collection->threads.items[index];
    collection->out_of_memory = true;
    return NULL;
}

static void end_threads_of(struct collection *collection, uint32_t process)
{
    for (size_t i = 0; process != NO_INDEX && i < collection->threads.count; i++) {
        struct seen_thread *seen = &collection->threads.items[i];
        seen->has_ended |= seen->thread.process == process;
    }
}

static void add_process(struct collection *collection, const struct event *event)
{
    end_threads_of(collection, map_get(&collection->process_by_pid, event->pid));
    struct seen_process process = { event->pid,
                                    collection_keep_text(collection, event->process.name) };
    uint32_t index = (uint32_t)collection->processes.count;
    if (!vector_append(&collection->processes, process) ||
        !map_put(&collection->process_by_pid, event->pid, index))
        collection->out_of_memory = true;
}

static struct seen_thread *find_or_add(struct collection *collection, uint32_t process,
                                       const struct event *event)
{
    uint32_t index = map_get(&collection->thread_by_ids, key_of(event->pid, event->tid));
    if (index < collection->threads.count &&
        collection->threads.items[index].thread.process == process)
        return &collection->threads.items[index];
    return collection_add(collection, process, event->tid);
}

// A sampler's wait may be old, or be one for a processor.
static enum thread_activity activity_of(const struct collection *collection,
                                        const struct event *event)
{
    if (!event->sample.waiting)
        return ACTIVITY_RUNNING;
    enum thread_activity now = thread_activity_now(event->pid, event->tid);
    bool has_woken = collection->is_exact && (now == ACTIVITY_RUNNING || now == ACTIVITY_UNKNOWN);
    return has_woken ? ACTIVITY_BLOCKED : now;
}

// A thread's latest sample is the one that counts.
static void take_sample(struct collection *collection, uint32_t index, const struct event *event)
{
    const struct sample_event *sample = &event->sample;
    if (sample->same_stack || sample->snapshot.registers.arch == ARCH_UNKNOWN)
        return;
    struct seen_process *process = &collection->processes.items[index];
    struct seen_thread *seen = find_or_add(collection, index, event);
    if (!seen)
        return;
    if (!process->memory)
        process->memory = target_memory_hold(&sample->snapshot.memory);
    seen->is_sampled = true;
    seen->thread.gil = collection->is_exact ? collection_find_gil(process, event) : GIL_UNKNOWN;
    seen->thread.activity = activity_of(collection, event);
    seen->thread.wait = (struct thread_wait){ 0 };
    if (collection->is_exact && sample->waiting)
        seen->thread.wait = thread_wait_read(event);
    collection->awaited_sample_count += seen->is_awaited;

    struct event counted = *event;
    counted.sample.weight = 1;
    collection->recorder.emit(collection->recorder.context, &counted);
}

static void note_event(struct collection *collection, uint32_t process, const struct event *event)
{
    struct seen_thread *seen;
    switch (event->kind) {
    case EVENT_THREAD_START:
    case EVENT_THREAD_NAME:
        seen = find_or_add(collection, process, event);
        if (seen && event->text)
            seen->thread.name = collection_keep_text(collection, event->text);
        break;
    case EVENT_THREAD_EXIT:
        seen = collection_find(collection, event->pid, event->tid);
        if (seen)
            seen->has_ended = true;
        break;
    case EVENT_PROCESS_EXIT:
        end_threads_of(collection, process);
        break;
    case EVENT_MODULE_MAP:
        collection_note_module(&collection->processes.items[process], &event->module);
        break;
    default:
        break;
    }
}

static void emit(void *context, const struct event *event)
{
    struct collection *collection = context;
    if (event->kind == EVENT_PROCESS_START || event->kind == EVENT_PROCESS_EXEC)
        add_process(collection, event);
    uint32_t process = map_get(&collection->process_by_pid, event->pid);
    if (process >= collection->processes.count)
        return;
    if (event->kind == EVENT_SAMPLE) {
        take_sample(collection, process, event);
        return;
    }
    note_event(collection, process, event);
    collection->recorder.emit(collection->recorder.context, event);
}

struct event_sink collection_sink(struct collection *collection)
{
    return (struct event_sink){ emit, collection, collection->recorder.recipes };
}

static void find_samples(struct collection *collection)
{
    const struct profile *profile = collection->dump->profile;
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        const struct profile_thread *thread =
            &profile->threads.items[profile->samples.items[i].thread];
        struct seen_thread *seen =
            collection_find(collection, profile->processes.items[thread->process].pid, thread->tid);
        if (seen && seen->is_sampled)
            seen->thread.sample = i;
    }
}

static int compare_threads(const void *left, const void *right)
{
    const struct dump_thread *a = left;
    const struct dump_thread *b = right;
    if (a->process != b->process)
        return COMPARE(a->process, b->process);
    return a->goroutine_id != b->goroutine_id ? COMPARE(a->goroutine_id, b->goroutine_id)
                                              : COMPARE(a->tid, b->tid);
}

// One that came or went meanwhile is shown only if it was read, and none from before an exec.
static bool is_shown(const struct collection *collection, const struct seen_thread *seen)
{
    uint32_t pid = collection->processes.items[seen->thread.process].pid;
    return map_get(&collection->process_by_pid, pid) == seen->thread.process &&
           (seen->is_sampled || (seen->is_awaited && !seen->has_ended));
}

bool collection_fill_dump(struct collection *collection)
{
    struct dump *dump = collection->dump;
    find_samples(collection);
    for (size_t i = 0; i < collection->threads.count; i++) {
        const struct seen_thread *seen = &collection->threads.items[i];
        if (is_shown(collection, seen) && !vector_append(&dump->threads, seen->thread))
            return false;
    }
    vector_sort(&dump->threads, compare_threads);
    uint32_t latest = NO_INDEX;
    for (size_t i = 0; i < dump->threads.count; i++) {
        struct dump_thread *thread = &dump->threads.items[i];
        const struct seen_process *seen = &collection->processes.items[thread->process];
        struct dump_process process = { seen->pid, seen->name };
        if (thread->process != latest && !vector_append(&dump->processes, process))
            return false;
        latest = thread->process;
        thread->process = (uint32_t)dump->processes.count - 1;
    }
    return !collection->out_of_memory;
}

void collection_fini(struct collection *collection)
{
    for (size_t i = 0; i < collection->processes.count; i++) {
        struct seen_process *process = &collection->processes.items[i];
        held_memory_release(process->memory);
        interpreter_free(process->python);
        image_release(process->go_image);
    }
    vector_fini(&collection->processes);
    vector_fini(&collection->threads);
    map_fini(&collection->process_by_pid);
    map_fini(&collection->thread_by_ids);
}
