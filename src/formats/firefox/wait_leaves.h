// The format has no states, so the kind of a wait is the subcategory of its innermost frame. Each
// such leaf needs a frame and a stack of its own. The profiler merges them by function.
#pragma once

#include "profile/profile.h"

struct wait_leaf {
    uint32_t stack;
    enum wait_kind kind;
};

// Zeroed, it is empty.
struct wait_leaves {
    VECTOR(struct wait_leaf) list;
    struct map indexes;
};

// Adds the sample's leaf, if it needs a new one. False when memory runs out.
bool wait_leaves_add(struct wait_leaves *leaves, const struct profile_sample *sample);
// NO_INDEX if the sample has none.
uint32_t wait_leaves_find(const struct wait_leaves *leaves, const struct profile_sample *sample);
void wait_leaves_fini(struct wait_leaves *leaves);
