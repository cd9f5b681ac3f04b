// Reads a running target's memory. Each source supplies a type, so its users call no OS.
//
// A read never writes to the target or stops it. The target runs on meanwhile, so the bytes may be
// newer than a sample, or half changed, and are untrusted.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// One that comes with an event is borrowed like the rest of it. A zeroed one reads nothing.
struct target_memory {
    const struct target_memory_type *type;
    union memory_handle {
        uint32_t id;
        void *pointer;
    } handle;
};

// Gives the number of bytes read. That is short if an unreadable page comes first, and 0 once the
// process has gone. It does not allocate.
size_t target_memory_read(const struct target_memory *memory, uint64_t start_addr, void *bytes,
                          size_t size);

// The same memory, for any thread and any later time, even after the source is freed. It never
// reads a process that has taken over the id. Counted; safe across threads.
struct held_memory {
    struct target_memory memory;
    atomic_uint references;
};

// May give NULL, if the process has gone or resources run out. The other two accept that.
struct held_memory *target_memory_hold(const struct target_memory *memory);
struct held_memory *held_memory_retain(struct held_memory *held);
void held_memory_release(struct held_memory *held);

struct memory_piece {
    uint64_t start_addr;
    void *bytes;
};

enum { MAX_MEMORY_PIECES = 64 };

// What a source supplies.
struct target_memory_type {
    size_t (*read)(union memory_handle handle, uint64_t start_addr, void *bytes, size_t size);
    bool reads_all_or_nothing; // so a read that fails is tried again, a page at a time

    // Reads pieces of one size with one call, and gives how many of the first it read. May be NULL.
    size_t (*read_pieces)(union memory_handle handle, const struct memory_piece *pieces,
                          size_t count, size_t size);

    // Makes a `lasting` memory with a handle of its own, for the `close` of its type. May be NULL.
    bool (*duplicate)(union memory_handle handle, struct target_memory *lasting);
    void (*close)(union memory_handle handle);
};
