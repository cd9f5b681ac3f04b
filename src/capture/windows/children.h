// Finds the processes that a target starts. A launched command is born in a job, which reports each
// one at once. A process can never leave a job, so one that we attach to is not put in any: its
// children, and those that break away from the job, are found by scanning the list of processes.
#pragma once

#include "capture/windows/process_table.h"

// Zeroed, it only scans.
struct child_finder {
    HANDLE job;
    HANDLE port;
    VECTOR(HANDLE) unborn; // children that have no program yet
    struct periodic_task scanning;
};

void child_finder_make_job(struct child_finder *finder); // leaves `job` NULL on failure
void child_finder_fini(struct child_finder *finder);

// Adds new children to the process table. `thorough` scans even if that is not yet due.
void child_finder_poll(struct child_finder *finder, struct process_table *table, bool thorough);

// Of all that ran in the job, even too briefly to be sampled. 0 if unknown.
uint64_t child_finder_cpu_time_ns(const struct child_finder *finder);
