// Follows each process's resident memory.
#include "record/builder_state.h"

#include "os/clock.h"
#include "os/resident.h"

// Asking for the resident memory of many processes takes at most a thousandth of a processor.
#define REST_PER_RESIDENT_NS (10 * NS_PER_MS)

bool builder_measure_resident(struct builder *builder)
{
    uint64_t now_ns = os_now_ns();
    if (!builder->options.measures_resident || now_ns < builder->next_resident_ns)
        return true;
    uint64_t rest_ns = 0;
    for (size_t i = 0; i < builder->processes.count; i++) {
        struct known_process *process = &builder->processes.items[i];
        if (process->index == NO_INDEX || process->end_ns)
            continue;
        rest_ns += REST_PER_RESIDENT_NS;
        struct profile_resident entry = { profile_time(builder, now_ns),
                                          os_resident_bytes(process->pid), process->index };
        if (entry.bytes == 0 || entry.bytes == process->resident_bytes)
            continue;
        process->resident_bytes = entry.bytes;
        if (!vector_append(&builder->profile->resident, entry))
            return false;
    }
    builder->next_resident_ns = now_ns + rest_ns;
    return true;
}
