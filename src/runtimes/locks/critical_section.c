// A thread that waits for a critical section waits on the address of one of its fields, and keeps
// that address on its stack, followed by its own id. The section's debug record points back to it.
#include "runtimes/heap.h"
#include "runtimes/locks/lock.h"

enum { MAX_SEARCHED_BYTES = 512 };

// RTL_CRITICAL_SECTION has a pointer to that record, two 32-bit counts, the owner and a semaphore.
// The record has its type, the section's address and two links, then counts of entries and of
// waits.
enum { COUNTS_SIZE = 8, WORDS_BEFORE_RECORD_COUNTS = 4 };

struct lock_wait critical_section_read(const struct target_memory *memory, enum arch arch,
                                       uint64_t runtime_addr)
{
    struct heap heap = { memory };
    size_t word_size = arch_pointer_size(arch);
    uint64_t record_addr = heap_uint(&heap, runtime_addr, word_size);
    uint64_t section_addr = heap_uint(&heap, record_addr + word_size, word_size);
    uint64_t owner_id = heap_uint(&heap, runtime_addr + word_size + COUNTS_SIZE, word_size);
    uint64_t waiters = heap_uint(&heap, runtime_addr + word_size, sizeof(uint32_t));
    uint64_t waits_addr = record_addr + WORDS_BEFORE_RECORD_COUNTS * word_size + sizeof(uint32_t);
    uint64_t waits = heap_uint(&heap, waits_addr, sizeof(uint32_t));
    if (heap.failed || section_addr != runtime_addr || owner_id == 0 || owner_id > UINT32_MAX)
        return (struct lock_wait){ 0 };
    return (struct lock_wait){ LOCK_CRITICAL_SECTION, runtime_addr, (uint32_t)owner_id,
                               .wait_counts = waits << 32 | waiters };
}

// Windows waits on the first count, and Wine on the semaphore.
static struct lock_wait find_around(const struct thread_snapshot *snapshot, uint64_t field_addr)
{
    enum arch arch = snapshot->registers.arch;
    size_t word_size = arch_pointer_size(arch);
    const uint64_t offsets[] = { word_size, 2 * word_size + COUNTS_SIZE };
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        struct lock_wait lock =
            critical_section_read(&snapshot->memory, arch, field_addr - offsets[i]);
        if (lock.kind)
            return lock;
    }
    return (struct lock_wait){ 0 };
}

struct lock_wait critical_section_find(const struct thread_snapshot *snapshot, uint32_t tid)
{
    struct lock_wait found = { 0 };
    size_t word_size = arch_pointer_size(snapshot->registers.arch);
    for (size_t offset = 0; snapshot->range_count && offset < MAX_SEARCHED_BYTES;
         offset += word_size) {
        struct cursor c = cursor_at(snapshot->ranges[0].bytes, offset);
        uint64_t field_addr = cursor_uint(&c, word_size);
        if (cursor_u32(&c) != tid)
            continue;
        struct lock_wait lock = find_around(snapshot, field_addr);
        // A thread never waits for its own section. Of two others, one is left from an earlier
        // wait.
        if (!lock.kind || lock.owner_id == tid)
            continue;
        if (found.kind && found.runtime_addr != lock.runtime_addr)
            return (struct lock_wait){ 0 };
        found = lock;
    }
    return found;
}
