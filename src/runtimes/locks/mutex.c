// The layouts are those of glibc's bits/struct_mutex.h and musl's pthread_impl.h.
#include "runtimes/heap.h"
#include "runtimes/locks/lock.h"

// From linux/futex.h.
enum { FUTEX_WAIT = 0, FUTEX_LOCK_PI = 6, FUTEX_WAIT_BITSET = 9, FUTEX_LOCK_PI2 = 13 };
enum { FUTEX_COMMAND_MASK = 0x7f, FUTEX_IS_PRIVATE = 0x80, FUTEX_OWNER_MASK = 0x3fffffff };
#define FUTEX_HAS_WAITERS 0x80000000U

enum { GLIBC_COUNT = 4, GLIBC_OWNER = 8, GLIBC_CONTENDED = 2 };
enum { GLIBC_TYPE_MASK = 3, GLIBC_RECURSIVE = 1, GLIBC_ROBUST = 16 };
enum { GLIBC_PLAIN_FLAGS = 128 | 256 | 512 }; // shared between processes, and two for elision

// The type comes before the word. A normal mutex puts EBUSY in its word, and not an owner.
enum { MUSL_WORD = 4, MUSL_TYPE_MASK = 15, MUSL_SHARED = 128 };

struct glibc_mutex {
    uint32_t count;
    uint32_t owner;
    uint32_t users;
    uint32_t kind;
};

static uint32_t read_field(struct heap *heap, uint64_t runtime_addr)
{
    return (uint32_t)heap_uint(heap, runtime_addr, sizeof(uint32_t));
}

// The two fields after the owner are the other way round in 32-bit code.
static struct glibc_mutex read_glibc(struct heap *heap, enum arch arch, uint64_t runtime_addr)
{
    uint32_t first = read_field(heap, runtime_addr + GLIBC_OWNER + sizeof(uint32_t));
    uint32_t second = read_field(heap, runtime_addr + GLIBC_OWNER + 2 * sizeof(uint32_t));
    return (struct glibc_mutex){
        .count = read_field(heap, runtime_addr + GLIBC_COUNT),
        .owner = read_field(heap, runtime_addr + GLIBC_OWNER),
        .users = arch == ARCH_X86 ? second : first,
        .kind = arch == ARCH_X86 ? first : second,
    };
}

static struct lock_wait find_plain(struct heap *heap, enum arch arch, uint64_t word_addr)
{
    struct glibc_mutex mutex = read_glibc(heap, arch, word_addr);
    bool is_recursive = (mutex.kind & GLIBC_TYPE_MASK) == GLIBC_RECURSIVE;
    if (mutex.users == 0 || (mutex.kind & ~(uint32_t)(GLIBC_TYPE_MASK | GLIBC_PLAIN_FLAGS)) ||
        (mutex.count > 0) != is_recursive)
        return (struct lock_wait){ 0 };
    return (struct lock_wait){ LOCK_GLIBC_MUTEX, word_addr, mutex.owner };
}

static struct lock_wait find_with_owner_in_word(struct heap *heap, enum arch arch,
                                                uint64_t word_addr, uint32_t owner_id)
{
    struct glibc_mutex mutex = read_glibc(heap, arch, word_addr);
    if (mutex.owner == owner_id && (mutex.kind & GLIBC_ROBUST))
        return (struct lock_wait){ LOCK_GLIBC_ROBUST_MUTEX, word_addr, owner_id };
    uint32_t type = read_field(heap, word_addr - MUSL_WORD) & ~(uint32_t)MUSL_SHARED;
    if (type == 0 || type > MUSL_TYPE_MASK)
        return (struct lock_wait){ 0 };
    return (struct lock_wait){ LOCK_MUSL_MUTEX, word_addr - MUSL_WORD, owner_id };
}

struct lock_wait mutex_find(const struct target_memory *memory, enum arch arch,
                            struct futex_call call)
{
    struct heap heap = { memory };
    uint32_t command = call.operation & FUTEX_COMMAND_MASK;
    // Without a timeout, the second is how glibc waits for a condition, and never for a mutex.
    bool is_wait = command == FUTEX_WAIT || (command == FUTEX_WAIT_BITSET && call.has_timeout);
    uint32_t word = read_field(&heap, call.word_addr);
    uint32_t owner_id = word & FUTEX_OWNER_MASK;
    struct lock_wait lock = { 0 };
    if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
        lock = (struct lock_wait){ LOCK_INHERITING_MUTEX, call.word_addr, owner_id };
    else if (is_wait && call.value == GLIBC_CONTENDED && word > 0 && word <= GLIBC_CONTENDED)
        lock = find_plain(&heap, arch, call.word_addr);
    else if (is_wait && (call.value & FUTEX_HAS_WAITERS))
        lock = find_with_owner_in_word(&heap, arch, call.word_addr, owner_id);
    if (heap.failed || lock.owner_id == 0 || lock.owner_id >= FUTEX_OWNER_MASK)
        return (struct lock_wait){ 0 };
    lock.has_timeout = call.has_timeout;
    lock.may_be_shared = !(call.operation & FUTEX_IS_PRIVATE);
    return lock;
}
