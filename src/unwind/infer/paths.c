// The depth-first search through code.
#include "unwind/infer/paths.h"

#include "base/map.h"

struct paths *paths_new(const struct image *image, uint64_t link_addr)
{
    struct paths *paths = malloc(sizeof *paths);
    if (!paths)
        return NULL;
    paths->current = (struct path){ .doubtful_call = UNKNOWN_VALUE };
    machine_init(&paths->current.machine, image, link_addr);
    paths->pending_count = 0;
    paths->start_addr = 0;
    paths->end_addr = UINT64_MAX;
    paths->has_ended = false;
    paths->steps_left = MAX_PATH_STEPS;
    memset(paths->visited, 0, sizeof paths->visited);
    return paths;
}

void paths_free(struct paths *paths)
{
    free(paths);
}

static uint32_t visited_key(uint64_t link_addr)
{
    return (uint32_t)link_addr + 1;
}

// The slot that holds the address, or else the empty one where it would go.
static size_t visited_slot(const struct paths *paths, uint64_t link_addr)
{
    uint32_t key = visited_key(link_addr);
    size_t slot = hash_u64(key) % COUNT_OF(paths->visited);
    while (paths->visited[slot] && paths->visited[slot] != key)
        slot = (slot + 1) % COUNT_OF(paths->visited);
    return slot;
}

bool paths_have_visited(const struct paths *paths, uint64_t link_addr)
{
    return paths->visited[visited_slot(paths, link_addr)] != 0;
}

static bool visit(struct paths *paths, uint64_t link_addr)
{
    if (link_addr < paths->start_addr || link_addr >= paths->end_addr)
        return false;
    uint32_t *entry = &paths->visited[visited_slot(paths, link_addr)];
    if (*entry)
        return false;
    *entry = visited_key(link_addr);
    return true;
}

bool paths_advance(struct paths *paths)
{
    if (paths->steps_left == 0)
        return false;
    paths->steps_left--;
    while (paths->has_ended || !visit(paths, paths->current.machine.link_addr)) {
        if (paths->pending_count == 0)
            return false;
        paths->current = paths->pending[--paths->pending_count];
        paths->has_ended = false;
    }
    return true;
}

struct flow paths_execute(struct paths *paths)
{
    struct flow flow = machine_execute(&paths->current.machine);
    if (flow.kind == FLOW_JUMP) {
        paths->current.machine.link_addr = flow.target_addr;
    } else if (flow.kind == FLOW_BRANCH) {
        if (paths->pending_count < MAX_PENDING_PATHS) {
            struct path *taken = &paths->pending[paths->pending_count++];
            *taken = paths->current;
            taken->machine.link_addr = flow.target_addr;
        }
    } else if (flow.kind != FLOW_NEXT && flow.kind != FLOW_CALL) {
        paths->has_ended = true;
    }
    return flow;
}
