// Copies a snapshot, its ranges, its chain, its kernel names and the ranges' bytes into one
// allocation.
#include "capture/linux/collector/kept_snapshot.h"

struct thread_snapshot *kept_snapshot_new(const struct thread_snapshot *snapshot)
{
    size_t chain_size = snapshot->chain.link_count * sizeof *snapshot->chain.links;
    size_t size = sizeof *snapshot + snapshot->range_count * sizeof *snapshot->ranges + chain_size +
                  snapshot->kernel_names.size;
    for (size_t i = 0; i < snapshot->range_count; i++)
        size += snapshot->ranges[i].bytes.size;
    struct thread_snapshot *kept = malloc(size);
    if (!kept)
        return NULL;
    struct stack_range *ranges = (struct stack_range *)(kept + 1);
    struct chain_link *links = (struct chain_link *)(ranges + snapshot->range_count);
    uint8_t *bytes = (uint8_t *)(links + snapshot->chain.link_count);
    *kept = *snapshot;
    kept->ranges = ranges;
    if (chain_size)
        kept->chain.links = memcpy(links, snapshot->chain.links, chain_size);
    for (size_t i = 0; i < snapshot->range_count; i++) {
        ranges[i] = snapshot->ranges[i];
        ranges[i].bytes.data = memcpy(bytes, ranges[i].bytes.data, ranges[i].bytes.size);
        bytes += ranges[i].bytes.size;
    }
    if (snapshot->kernel_names.size)
        kept->kernel_names.data =
            memcpy(bytes, snapshot->kernel_names.data, snapshot->kernel_names.size);
    return kept;
}
