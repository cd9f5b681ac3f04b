// CPython's frames. The input is a target's heap, which starts with _PyRuntime. Its last byte
// chooses the version; from 3.13 the layout comes from the heap too.
#include "read_scripts.h"
#include "runtimes/python/gil.h"
#include "runtimes/python/python.h"

enum { VERSION_COUNT = PYTHON_LAST_MINOR - PYTHON_FIRST_MINOR + 1 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct bytes heap = { data, size };
    unsigned minor = PYTHON_FIRST_MINOR + data[size - 1] % VERSION_COUNT;
    struct python python = { .interpreter.runtime = runtimes[0] };
    if (minor < PYTHON_FIRST_DESCRIBED_MINOR)
        python.layout = python_layout_of(minor);
    else if (!python_read_layout(heap, minor, &python.layout))
        return 0;
    python_write_recipe(&python);
    read_scripts(&python.interpreter, heap);

    static const struct target_memory_type type = { .read = read_fuzzed_heap };
    struct thread_snapshot snapshot = { .thread_pointer = FUZZED_HEAP_ADDR,
                                        .memory = { &type, { .pointer = &heap } } };
    python_find_gil(&python.interpreter, FUZZED_HEAP_ADDR, FUZZED_THREAD_ID, &snapshot);
    return 0;
}
