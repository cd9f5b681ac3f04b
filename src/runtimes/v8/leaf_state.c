// The instructions from the pc on tell. They are read from the target, well after the sample.
#include "runtimes/v8/leaf_state.h"

#include "runtimes/v8/code_window.h"

enum { MAX_BASELINE_ENTRY_SIZE = 64, MAX_FRAMED_OFFSETS = 96 };

// Pages that V8 has given back read as zeros, until it unmaps them.
static bool has_gone(const struct v8_window *window)
{
    struct cursor c = cursor_over(window->segment.stored);
    return !window->segment.size || (cursor_u32(&c) == 0 && !c.failed);
}

static bool read_state(const struct walk *walk, const struct v8_code_header *header, uint64_t pc,
                       struct v8_frame_state *state)
{
    // On x86-64, baseline code calls a builtin to make its frame.
    bool may_be_entry = header->tier == V8_SPARKPLUG && walk->arch == ARCH_X86_64 &&
                        pc - header->start_addr < MAX_BASELINE_ENTRY_SIZE;
    struct v8_window window;
    v8_read_window(&walk->snapshot->memory, walk->arch, header,
                   may_be_entry ? header->start_addr : pc, &window);
    if (has_gone(&window))
        return false;
    *state = may_be_entry && v8_is_before_first_call(&window.image, header->start_addr, pc)
                 ? v8_entry_state(walk->arch)
                 : v8_find_frame_state(&window.image, pc, header->tier != V8_BUILTIN);
    return true;
}

bool v8_find_leaf_state(const struct walk *walk, struct v8_code *code, uint64_t pc,
                        struct v8_frame_state *state)
{
    uint32_t offset = (uint32_t)(pc - code->header.start_addr);
    *state = offset ? (struct v8_frame_state){ .has_frame = true } : v8_entry_state(walk->arch);
    if (!offset || map_get(&code->framed_offsets, offset) != NO_INDEX)
        return true;
    if (!read_state(walk, &code->header, pc, state))
        return false;
    if (state->has_frame && code->framed_offsets.count < MAX_FRAMED_OFFSETS)
        map_put(&code->framed_offsets, offset, 0);
    return true;
}
