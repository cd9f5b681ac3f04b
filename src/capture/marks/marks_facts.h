// What a recording has heard from the programs that mark their work.
#pragma once

#include "profile/span.h"

struct marks_facts {
    uint64_t span_count;
    uint64_t mark_count;
    uint64_t paused_ns;     // in each run, that of the process that was paused for longest
    uint64_t paused_weight; // of the running samples that were left out
    uint64_t losses[SPAN_LOSS_COUNT];
    const char *unreadable_cause; // the latest, as a clause; NULL if there is none
};
