// Each interpreter leads to a GIL, which says whether it is taken and by which thread's state.
#include "runtimes/python/gil.h"

#include "runtimes/heap.h"
#include "runtimes/python/python.h"

enum { MAX_INTERPRETERS = 1024 };

static bool is_state_of(const struct python *python, struct heap *heap, uint64_t state_addr,
                        uint32_t tid, uint64_t thread_pointer)
{
    uint64_t id = heap_pointer(heap, state_addr + (uint64_t)python->layout.thread_id);
    if (python->is_windows)
        return (uint32_t)id == tid;
    return id && thread_pointer - id < MOST_DESCRIPTOR_BYTES;
}

enum gil_state python_find_gil(const struct interpreter *interpreter, uint64_t bias, uint32_t tid,
                               const struct thread_snapshot *snapshot)
{
    const struct python *python = (const struct python *)interpreter;
    const struct python_layout *layout = &python->layout;
    struct heap heap = { &snapshot->memory };
    uint64_t runtime_addr = python->slot_link_addr
                                ? heap_pointer(&heap, python->slot_link_addr + bias)
                                : python->runtime_link_addr + bias;
    uint64_t addr = heap_pointer(&heap, runtime_addr + (uint64_t)layout->runtime_interpreters);
    bool is_known = addr && (python->is_windows || snapshot->thread_pointer);
    for (unsigned count = 0; is_known && addr && count < MAX_INTERPRETERS; count++) {
        uint64_t gil_addr = layout->interpreter_gil
                                ? heap_pointer(&heap, addr + (uint64_t)layout->interpreter_gil)
                                : runtime_addr + (uint64_t)layout->runtime_gil;
        uint64_t holder_addr = heap_pointer(&heap, gil_addr + (uint64_t)layout->gil_holder);
        uint64_t locked =
            heap_uint(&heap, gil_addr + (uint64_t)layout->gil_locked, sizeof(int32_t));
        if (locked == 1 && holder_addr &&
            is_state_of(python, &heap, holder_addr, tid, snapshot->thread_pointer))
            return GIL_HELD;
        is_known = locked <= 1;
        addr = heap_pointer(&heap, addr + (uint64_t)layout->interpreter_next);
    }
    return is_known && !heap.failed ? GIL_NOT_HELD : GIL_UNKNOWN;
}
