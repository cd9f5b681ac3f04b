// Notices new threads and processes without tracing their parents. The kernel hands out ids in
// order and shows the latest, so one read at each tick tells which ids are worth a look.
#pragma once

#include "capture/linux/proc.h"

struct newcomers {
    int latest_fd; // -1 if the system does not show the latest id
    uint32_t latest_id;
    id_list absent; // ids that were not there at the first look, and get a second
};

void newcomers_init(struct newcomers *newcomers);
void newcomers_fini(struct newcomers *newcomers);

// Visits each thread that has begun since the last call, ours or not, parents before children.
// False if some may have been missed.
typedef void newcomer_visitor(void *context, uint32_t tid, const struct proc_status *status);
bool newcomers_visit(struct newcomers *newcomers, newcomer_visitor *visit, void *context);

// A child whose parent exits before we have seen it has no link left to the command. So the command
// gets a mark that all its descendants inherit. 0 if it could not be marked.
uint64_t lineage_mark(uint32_t pid);
bool lineage_has_mark(uint32_t pid, uint64_t mark);
