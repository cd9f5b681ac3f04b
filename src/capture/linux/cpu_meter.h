// The CPU time that some processes and their descendants have used, those that have exited too.
#pragma once

#include "base/map.h"
#include "capture/linux/proc.h"

// Zeroed, with `follow_children` set as wanted, it is empty.
struct cpu_meter {
    bool follow_children;
    VECTOR(struct cpu_meter_process) processes;
    struct map by_pid;
    uint64_t before_ns;   // used before the processes were added
    uint64_t departed_ns; // of processes that have gone, and that no process of ours waited for
    uint64_t total_ns;
};

// Counts from now what `pid` uses, and its present and future descendants if those are followed.
// False when memory runs out.
bool cpu_meter_add(struct cpu_meter *meter, uint32_t pid);

// The same for a process that has just begun, whose past counts too.
bool cpu_meter_add_new(struct cpu_meter *meter, uint32_t pid);

// Given the live descendants, adds with all their past those that lost their parent before the
// meter saw them, and that it therefore cannot find.
void cpu_meter_add_orphans(struct cpu_meter *meter, const id_list *descendants);

// For a process that we reaped ourselves: `cpu_ns` is the launch's figure, from its rusage.
void cpu_meter_note_reaped(struct cpu_meter *meter, uint32_t pid, uint64_t cpu_ns);

// Never goes back. It reads a few files for each live process. Call it a few times a second:
// a process that an outsider reaps counts only as far as it was last seen.
uint64_t cpu_meter_read(struct cpu_meter *meter);

// The same with no search for children, for a caller who knows that there is no new one.
uint64_t cpu_meter_read_known(struct cpu_meter *meter);

void cpu_meter_fini(struct cpu_meter *meter);
