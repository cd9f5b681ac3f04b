// Finds the lock that a blocked thread waits for, and the owner that the lock records.
//
// Any memory can look like a lock. So what is found here is only a candidate, until the thread's
// stack shows that it is in a function that takes such locks.
#pragma once

#include "unwind/unwind.h"

enum lock_kind {
    LOCK_NONE,
    LOCK_GLIBC_MUTEX,
    LOCK_GLIBC_ROBUST_MUTEX,
    LOCK_MUSL_MUTEX,
    LOCK_INHERITING_MUTEX, // the kernel itself takes its word for the owner's id
    LOCK_CRITICAL_SECTION,
};

// Zeroed, it is none.
struct lock_wait {
    enum lock_kind kind;
    uint64_t runtime_addr;
    uint32_t owner_id; // as the owner knows itself, in its own pid namespace
    bool has_timeout;
    bool may_be_shared;   // with another process, whose thread may be the owner
    uint64_t wait_counts; // of a critical section; they change when a wait begins or ends
};

// The first arguments of Linux's futex call.
struct futex_call {
    uint64_t word_addr;
    uint32_t operation;
    uint32_t value;
    bool has_timeout;
};

struct lock_wait mutex_find(const struct target_memory *memory, enum arch arch,
                            struct futex_call call);

// Of a Windows thread, whose stack has been copied.
struct lock_wait critical_section_find(const struct thread_snapshot *snapshot, uint32_t tid);

// As it is now. It is none unless a section lies there, and has an owner.
struct lock_wait critical_section_read(const struct target_memory *memory, enum arch arch,
                                       uint64_t runtime_addr);

// So many frames from the leaf may lie inside the function that takes a lock.
enum { MAX_LOCKING_FRAMES = 6 };

enum lock_evidence { EVIDENCE_NONE, EVIDENCE_FOR, EVIDENCE_AGAINST };

// What one of those frames says of a candidate. The first that says anything decides.
enum lock_evidence lock_weigh_frame(const struct lock_wait *lock, const char *module,
                                    const char *function);
