// Finds every process that the user may open, for --all or --name, and counts those that refuse.
#pragma once

#include "base/map.h"
#include "capture/windows/process_table.h"

// Zeroed, it has seen none.
struct all_processes {
    struct map refused; // those of the latest scan, which are not asked again
    size_t refused_count;
    uint32_t added_count;
    struct periodic_task scanning;
};

// Adds new processes to the table, if a scan is due.
void all_processes_poll(struct all_processes *all, struct process_table *table);
void all_processes_fini(struct all_processes *all);
