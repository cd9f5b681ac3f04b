// Numbers the distinct pairs of a stack and a kind of wait.
#include "formats/firefox/wait_leaves.h"

static uint64_t key_of(const struct profile_sample *sample)
{
    return (uint64_t)sample->stack * WAIT_KIND_COUNT + sample->wait_kind;
}

bool wait_leaves_add(struct wait_leaves *leaves, const struct profile_sample *sample)
{
    if (sample->wait_kind == WAITING_UNTOLD || wait_leaves_find(leaves, sample) != NO_INDEX)
        return true;
    return map_put(&leaves->indexes, key_of(sample), (uint32_t)leaves->list.count) &&
           vector_append(&leaves->list, (struct wait_leaf){ sample->stack, sample->wait_kind });
}

uint32_t wait_leaves_find(const struct wait_leaves *leaves, const struct profile_sample *sample)
{
    return map_get(&leaves->indexes, key_of(sample));
}

void wait_leaves_fini(struct wait_leaves *leaves)
{
    vector_fini(&leaves->list);
    map_fini(&leaves->indexes);
}
