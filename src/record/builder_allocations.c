// Sampled allocations, and their frees.
#include "record/builder_state.h"

// Allocations and frees keep their nanoseconds, since their order decides the peak.
static uint64_t exact_time(const struct builder *builder, uint64_t time_ns)
{
    return time_ns > builder->options.origin_ns ? time_ns - builder->options.origin_ns : 0;
}

bool builder_add_allocation(struct builder *builder, struct known_thread *thread,
                            const struct message *message)
{
    uint64_t time_ns = exact_time(builder, message->time_ns);
    if (time_ns == 0) // it is late for the profile before, and needs a time of its own in this one
        time_ns = ++builder->late_allocation_count;
    thread->allocated_ns = time_ns > thread->allocated_ns ? time_ns : thread->allocated_ns + 1;
    struct profile_sample sample = {
        .time_ns = thread->allocated_ns,
        .weight = message->sample.weight,
        .stack = builder_place_stack(builder, thread, &thread->allocation_path, message->time_ns),
        .thread = thread->index,
    };
    return sample.stack != NO_INDEX &&
           block_table_allocate(&builder->blocks, builder->profile, sample, &message->sample);
}

bool builder_add_free(struct builder *builder, const struct message *message)
{
    for (size_t i = 0; !builder->profile->threads.count && i < builder->threads.count; i++) {
        struct known_thread *thread = &builder->threads.items[i];
        bool is_listed = builder->processes.items[thread->process_slot].index != NO_INDEX;
        if (is_listed && !builder_list_thread(builder, thread))
            return false;
    }
    return block_table_free(&builder->blocks, builder->profile,
                            exact_time(builder, message->time_ns), message->freed);
}

// One that has no sample in a file still holds its blocks, until a file tells of its end.
bool builder_list_running_processes(struct builder *builder)
{
    for (size_t i = 0; i < builder->processes.count; i++) {
        struct known_process *process = &builder->processes.items[i];
        if (process->pid && !process->end_ns && !builder_list_process(builder, process, NO_INDEX))
            return false;
    }
    return true;
}
