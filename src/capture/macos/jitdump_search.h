// Finds a process's jitdump and marker files among the files that it has open. Runtimes do not map
// theirs on macOS. A marker file that names no thread is given to `tid`.
#pragma once

#include "base/map.h"
#include "capture/event.h"

// A zeroed one is due.
struct jitdump_search {
    uint64_t next_ns;
    uint64_t interval_ns;
    struct map found; // by the hash of a path
};

// Emits an event for each new one, if it is time to look again.
void jitdump_search_run(struct jitdump_search *search, uint32_t pid, uint32_t tid,
                        struct event_sink sink);
void jitdump_search_fini(struct jitdump_search *search); // leaves it zeroed
