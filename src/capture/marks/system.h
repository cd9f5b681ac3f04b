// What each system supplies for reaching a process's marks. Nothing here writes to its own memory.
#pragma once

#include "base/target_memory.h"
#include "capture/marks/layout.h"

struct marks_target {
    uint32_t pid;
    struct held_memory *memory; // that of its EVENT_MODULE_MAP; may be NULL
};

bool marks_system_read(struct marks_target target, uint64_t start_addr, void *bytes, size_t size);

// Maps what an untrusted anchor leads to, if that is shared memory of the right size and magic.
// Otherwise it gives NULL, and a cause, as a clause.
struct hst_marks_segment *marks_system_map(struct marks_target target,
                                           const struct hst_marks_anchor *anchor,
                                           const char **cause);
void marks_system_unmap(struct hst_marks_segment *segment);

// The id that the process knows itself by.
uint32_t marks_system_inner_pid(uint32_t pid);

// Our id for the thread that such a process calls `inner_tid`; 0 if it has none.
uint32_t marks_system_outer_tid(uint32_t pid, uint32_t inner_tid);
