// Follows the images that dyld has loaded into one process, and emits the events about them.
#pragma once

#include "capture/macos/dyld_list.h"
#include "capture/macos/task_memory.h"
#include "capture/source.h"
#include "image/macho.h"

enum { MAX_MODULES = 1 << 14, RECENT_GENERATED_COUNT = 32 };

struct module {
    uint64_t header_addr;
    uint64_t path_addr;
    struct macho_placement placement;
    bool emitted;
    bool listed; // by the reading that is under way
};

// Zeroed but for its first four fields, it knows of no module.
struct module_list {
    const struct source_options *options;
    uint32_t pid;
    uint32_t task; // a borrowed port
    struct target_memory memory;

    uint64_t list_addr;
    struct dyld_list seen;                                // when `modules` was read
    VECTOR(struct module) modules;                        // ascending
    size_t waiting_count;                                 // of those not emitted yet
    struct task_region generated[RECENT_GENERATED_COUNT]; // a ring of those emitted last
    size_t generated_count;                               // ever
};

// Emits what has changed, except for system libraries. False if dyld is in the middle of a change,
// or the list cannot be read; the earlier one then stands.
bool modules_refresh(struct module_list *list);

// Refreshes, and emits whatever else a sample may need. A process has hundreds of system libraries,
// each of which must be copied from its memory, so they wait until a stack points into them.
void modules_prepare(struct module_list *list, const struct thread_snapshot *snapshot);

void modules_fini(struct module_list *list);
