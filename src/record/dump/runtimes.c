// What a dump asks of a runtime, beyond its frames: Python's GIL, and Go's parked goroutines.
#include <inttypes.h>

#include "os/clock.h"
#include "record/dump/collection.h"
#include "runtimes/goroutines/goroutines.h"
#include "runtimes/python/python.h"

void collection_note_module(struct seen_process *process, const struct module_event *module)
{
    if (!module->image)
        return;
    if (!process->python) {
        process->python = python_runtime.detect(module->image);
        process->python_bias = module->bias;
    }
    if (process->go_image)
        return;
    go_table_find(module->image, &process->go_table);
    if (process->go_table.function_count) {
        process->go_image = image_retain(module->image);
        process->go_bias = module->bias;
    }
}

enum gil_state collection_find_gil(const struct seen_process *process, const struct event *sample)
{
    if (!process->python || process->python->problem)
        return GIL_UNKNOWN;
    return python_find_gil(process->python, process->python_bias, sample->tid,
                           &sample->sample.snapshot);
}

struct goroutine_listing {
    struct collection *collection;
    uint32_t process;
    uint32_t next_tid; // counts down, past those of threads
    bool (*goes_on)(void *context);
    void *context;
};

// The recorder takes it for a thread.
static bool add_goroutine(void *context, const struct goroutine *goroutine)
{
    struct goroutine_listing *listing = context;
    struct collection *collection = listing->collection;
    uint32_t pid = collection->processes.items[listing->process].pid;
    while (collection_find(collection, pid, listing->next_tid))
        listing->next_tid--;
    struct seen_thread *seen = collection_add(collection, listing->process, listing->next_tid);
    if (!seen)
        return false;
    seen->is_sampled = true;
    seen->thread.goroutine_id = goroutine->id;
    seen->thread.name = collection_keep_text(collection, goroutine->wait_reason);
    seen->thread.activity = goroutine->is_ready ? ACTIVITY_READY : ACTIVITY_BLOCKED;

    struct event event = {
        .kind = EVENT_SAMPLE, .time_ns = os_now_ns(), .pid = pid, .tid = listing->next_tid
    };
    event.sample = (struct sample_event){ goroutine->snapshot, .waiting = true, .weight = 1 };
    collection->recorder.emit(collection->recorder.context, &event);
    return listing->goes_on(listing->context);
}

void collection_add_goroutines(struct collection *collection, bool (*goes_on)(void *context),
                               void *context)
{
    for (uint32_t i = 0; i < collection->processes.count; i++) {
        const struct seen_process *process = &collection->processes.items[i];
        if (!process->go_image || map_get(&collection->process_by_pid, process->pid) != i)
            continue;
        struct goroutine_listing listing = { collection, i, INT32_MAX, goes_on, context };
        struct goroutine_outcome outcome = { .problem = "its memory could not be read" };
        if (process->memory)
            outcome =
                goroutines_visit((struct go_program){ process->go_image, &process->go_table,
                                                      process->go_bias, &process->memory->memory },
                                 add_goroutine, &listing);
        collection->out_of_memory |= outcome.out_of_memory;
        if (outcome.problem)
            collection_note(collection,
                            "Parked goroutines of process %" PRIu32 " are missing, since %s.",
                            process->pid, outcome.problem);
        if (outcome.changed_count)
            collection_note(collection,
                            "Process %" PRIu32 " has goroutines that kept changing while they were "
                            "read; %zu are left out.",
                            process->pid, outcome.changed_count);
    }
}
