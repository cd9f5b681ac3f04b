// A stack comes after its parent in the table, so a path's steps are in ascending order.
#include "formats/pprof/location_path.h"

// Drops the steps that cannot be `stack` or its callers.
static bool ends_at(struct location_path *path, uint32_t stack)
{
    while (path->steps.count && path->steps.items[path->steps.count - 1].stack > stack)
        path->steps.count--;
    return path->steps.count && path->steps.items[path->steps.count - 1].stack == stack;
}

void location_path_move(struct location_path *path, const struct profile *profile, uint32_t stack,
                        bool *frame_used)
{
    struct buffer ids = path->spare;
    ids.size = 0;
    bool ok = !path->ids.failed;
    path->added.count = 0;
    for (; stack != NO_INDEX && !ends_at(path, stack);
         stack = profile->stacks.items[stack].parent) {
        uint32_t frame = profile->stacks.items[stack].frame;
        frame_used[frame] = true;
        ok = ok && vector_append(&path->added, (struct path_step){ stack, ids.size });
        buffer_add_uleb(&ids, (uint64_t)frame + 1);
    }
    if (stack == NO_INDEX)
        path->steps.count = 0;
    if (ok && path->steps.count) {
        size_t shared_size = path->steps.items[path->steps.count - 1].size;
        buffer_add(&ids, path->ids.data + path->ids.size - shared_size, shared_size);
    }
    for (size_t i = path->added.count; ok && i-- > 0;) {
        struct path_step step = path->added.items[i]; // so far, with the size of what is before it
        step.size = ids.size - step.size;
        ok = vector_append(&path->steps, step);
    }
    ids.failed |= !ok;
    path->spare = path->ids;
    path->ids = ids;
}

void location_path_fini(struct location_path *path)
{
    buffer_fini(&path->ids);
    buffer_fini(&path->spare);
    vector_fini(&path->steps);
    vector_fini(&path->added);
}
