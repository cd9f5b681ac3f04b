// What a thread dump reads beyond stacks. The input stands for a Go program and its heap, at one
// address, and for memory in which to look for locks.
#include "read_scripts.h"
#include "runtimes/goroutines/goroutines.h"
#include "runtimes/locks/lock.h"

enum { MAX_LOCK_OFFSET = 0x1000, LOCK_STRIDE = 0x100 };

static bool check_goroutine(void *context, const struct goroutine *goroutine)
{
    (void)context;
    if (strlen(goroutine->wait_reason) >= MAX_WAIT_REASON_SIZE ||
        goroutine->snapshot.ranges[0].bytes.size == 0)
        abort();
    return true;
}

static void list_goroutines(struct bytes bytes, enum arch arch, const struct target_memory *memory)
{
    static const char *const names[] = { ".gopclntab", ".noptrdata" };
    struct image *image = image_new(NULL, "input");
    image->arch = arch;
    struct image_segment segment = { FUZZED_HEAP_ADDR, bytes.size, .stored = bytes };
    bool succeeded = vector_append(&image->segments, segment);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct image_section section = { names[i], FUZZED_HEAP_ADDR, bytes.size, .stored = bytes };
        succeeded = succeeded && vector_append(&image->sections, section);
    }
    if (!succeeded)
        abort();
    struct go_table table;
    go_table_find(image, &table);
    goroutines_visit((struct go_program){ image, &table, 0, memory }, check_goroutine, NULL);
    image_release(image);
}

// At each place lie the operation and the value of a futex call, and then its word.
static void find_locks(struct bytes bytes, enum arch arch, const struct target_memory *memory)
{
    for (size_t offset = 0; offset < MAX_LOCK_OFFSET; offset += LOCK_STRIDE) {
        struct cursor c = cursor_at(bytes, offset);
        struct futex_call call = { FUZZED_HEAP_ADDR + offset + 2 * sizeof(uint32_t) };
        call.operation = cursor_u32(&c);
        call.value = cursor_u32(&c);
        mutex_find(memory, arch, call);
        struct stack_range range = { 0, bytes_slice(bytes, offset, bytes.size - offset) };
        critical_section_find(&(struct thread_snapshot){ { arch }, &range, 1, .memory = *memory },
                              FUZZED_THREAD_ID);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct target_memory_type type = { .read = read_fuzzed_heap };
    static const enum arch arches[] = { ARCH_X86_64, ARCH_X86, ARCH_ARM64 };
    struct bytes heap = { data, size };
    struct target_memory memory = { &type, { .pointer = &heap } };
    for (size_t i = 0; i < COUNT_OF(arches); i++) {
        list_goroutines(heap, arches[i], &memory);
        find_locks(heap, arches[i], &memory);
    }
    return 0;
}
