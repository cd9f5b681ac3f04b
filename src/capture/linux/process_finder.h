// Finds the processes that match a selector, as they appear. It needs no privilege: new process ids
// are checked often while they are young, since a name comes only with the exec, and all of /proc
// now and then.
#pragma once

#include "capture/linux/proc.h"
#include "capture/source.h"

struct found_process {
    uint32_t pid;
    bool is_new; // it has just begun, so all its CPU time belongs to the recording
};

typedef VECTOR(struct found_process) found_list;

// It borrows the selector, and keeps `counts` up to date. NULL when memory runs out.
struct process_finder *process_finder_new(const struct process_selector *selector,
                                          struct match_counts *counts);
void process_finder_free(struct process_finder *finder);

// For a source that hears of every exec and change of name.
void process_finder_note_renamed(struct process_finder *finder, uint32_t pid);

// When `process_finder_look` is next due. It is sooner while a restart is likely.
uint64_t process_finder_next_ns(const struct process_finder *finder);

// Whether a process must be tested again once its exec is over, of which no record will tell.
bool process_finder_awaits_exec(const struct process_finder *finder);

// Gives processes that match, valid until the next call, or none if no look is due. The caller may
// be following some already; `followed_count` is how many it follows in all.
const found_list *process_finder_look(struct process_finder *finder, size_t followed_count);

// Says what became of one that was not yet followed. One that refused is offered again later.
void process_finder_note_result(struct process_finder *finder, uint32_t pid, bool is_followed);
