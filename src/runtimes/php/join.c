// Each call of execute_ex runs one group of frames, and they are paired in order. A function that
// is written in C has a frame too, which is the innermost of its caller's group.
#include "runtimes/php/php.h"
#include "runtimes/script_stack.h"

struct pairing {
    const struct runtime_instance *instance;
    struct native_stack native;
    const struct chain_link *links;
    size_t link_count;
};

static bool is_generated(const struct unwind_frame *frame)
{
    return !frame->region || !frame->region->table;
}

// The loop jumps to the JIT's code, which takes over its frame. Its caller then stands for it.
static bool is_call(const struct pairing *pairing, size_t index)
{
    const struct unwind_frame *frame = &pairing->native.frames[index];
    if (!frame->region || frame->region->module != pairing->instance->module)
        return false;
    return (index && is_generated(frame - 1)) ||
           interpreter_loop_holds(&pairing->instance->interpreter->loop,
                                  frame->runtime_addr - frame->region->bias);
}

// The first from `index` on, or else the count of native frames.
static size_t find_call(const struct pairing *pairing, size_t index)
{
    while (index < pairing->native.count && !is_call(pairing, index))
        index++;
    return index < pairing->native.count ? index : pairing->native.count;
}

static bool is_fiber_start(const struct chain_link *link)
{
    return !link->code_addr && link->position == PHP_ENTRY_OF_FIBER;
}

// How many more groups than calls there are; 0 unless all of both are known.
static ptrdiff_t count_extra_groups(const struct pairing *pairing)
{
    if (!pairing->native.reaches_root)
        return 0;
    ptrdiff_t extra = 0;
    for (size_t i = 0; i < pairing->link_count; i++) {
        if (is_fiber_start(&pairing->links[i]))
            return 0;
        extra += !pairing->links[i].code_addr;
    }
    for (size_t i = 0; i < pairing->native.count; i++) {
        if (pairing->native.frames[i].has_gap)
            return 0;
        extra -= is_call(pairing, i);
    }
    return extra;
}

// The JIT's code does not keep track of its instruction, but for a call of a function.
static bool has_stale_line(const struct pairing *pairing, size_t caller)
{
    for (size_t i = 0; i < caller; i++) {
        if (is_generated(&pairing->native.frames[i]))
            return true;
    }
    return false;
}

// A group whose call is not on a whole native stack stays with the one before, after a gap.
static void place_links(struct join *join, const struct pairing *pairing, size_t caller)
{
    size_t last_caller = 0;
    bool is_in_doubt = false;
    bool has_calls = pairing->native.reaches_root; // for all the groups so far
    for (size_t i = 0; i < pairing->link_count; i++) {
        struct chain_link link = pairing->links[i];
        if (is_fiber_start(&link)) {
            if (is_in_doubt)
                join_add_gap(join);
            join_leave_stack(join);
            has_calls = is_in_doubt = false;
            caller = pairing->native.count;
            continue;
        }
        if (!link.code_addr) {
            caller = find_call(pairing, caller + 1);
            continue;
        }
        is_in_doubt = caller == pairing->native.count && has_calls;
        if (!is_in_doubt)
            last_caller = caller;
        if (i == 0 && has_stale_line(pairing, caller))
            link.position &= ~(uint64_t)UINT32_MAX;
        join_add_link(join, &link, last_caller);
    }
    if (is_in_doubt)
        join_add_gap(join);
}

// A callback's frame is linked before the loop is called, and unlinked before that returns. In the
// first case it is not yet running, and in the second the innermost call has no group.
void php_join(struct join *join, const struct runtime_instance *instance,
              struct native_stack native, const struct script_chain *chain)
{
    enum { FRAME_AND_ENTRY = 2 };
    struct pairing pairing = { instance, native, chain->links, chain->link_count };
    ptrdiff_t extra = chain->end == CHAIN_WHOLE ? count_extra_groups(&pairing) : 0;
    if (extra == 1 && pairing.link_count >= FRAME_AND_ENTRY && !pairing.links[1].code_addr) {
        pairing.links += FRAME_AND_ENTRY;
        pairing.link_count -= FRAME_AND_ENTRY;
    }
    size_t caller = find_call(&pairing, 0);
    place_links(join, &pairing, extra == -1 ? find_call(&pairing, caller + 1) : caller);
}
