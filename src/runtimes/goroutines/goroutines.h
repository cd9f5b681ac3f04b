// Reads the goroutines that are on no thread from a running Go program, which need not have
// symbols.
#pragma once

#include "image/go_table.h"
#include "unwind/unwind.h"

enum { MAX_WAIT_REASON_SIZE = 48 };

struct goroutine {
    uint64_t id;
    bool is_ready;                          // it waits only for a thread
    char wait_reason[MAX_WAIT_REASON_SIZE]; // in the runtime's words; "" if unknown
    struct thread_snapshot snapshot;
};

struct go_program {
    const struct image *image;
    const struct go_table *table;
    uint64_t bias;
    const struct target_memory *memory;
};

// The goroutine is borrowed for the call. False ends the visit.
typedef bool goroutine_visitor(void *context, const struct goroutine *goroutine);

struct goroutine_outcome {
    const char *problem;  // why some or all are missing, as a clause; or NULL
    size_t changed_count; // of those that kept changing while they were read
    bool out_of_memory;
};

struct goroutine_outcome goroutines_visit(struct go_program program, goroutine_visitor *visit,
                                          void *context);
