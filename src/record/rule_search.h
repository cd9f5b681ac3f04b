// Looks for the unwind rules that are kept with an image's debug information: a separate file's
// .debug_frame, or a PDB's frame data. That can mean a slow disk, or the checksum of a huge file,
// so it has a thread of its own. Until it ends, walks follow the instructions.
#pragma once

#include "symbols/symbolizer.h"
#include "unwind/unwind.h"

// Zeroed, it has not started. It may be moved.
struct rule_search {
    bool has_started;
    struct rule_search_job *job; // until its rules are in the table
};

// Starts the search, or gives the table its rules if it has ended. It never waits. The image and
// `places` must outlive the search.
void rule_search_advance(struct rule_search *search, struct image *image,
                         const struct symbol_search *places, struct unwind_table *table);

// Does it all on this thread, for samples that can wait.
void rule_search_run(struct rule_search *search, struct image *image,
                     const struct symbol_search *places, struct unwind_table *table);

bool rule_search_is_running(const struct rule_search *search);
void rule_search_fini(struct rule_search *search); // waits while it is running
