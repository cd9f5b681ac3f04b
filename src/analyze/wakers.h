// Pairs blocked samples with the wake-ups that ended their waits. Filters need then only choose
// samples.
#pragma once

#include "profile/profile.h"

// Zeroed, it is empty.
struct wakeup_finder {
    const struct profile *profile;
    VECTOR(struct profile_wakeup) sorted; // by thread, then time
};

// False when memory runs out; the caller finishes it either way.
bool wakeup_finder_init(struct wakeup_finder *finder, const struct profile *profile);
void wakeup_finder_fini(struct wakeup_finder *finder);

// Gives an index into `sorted`, or NO_INDEX if the sample has no wake-up.
uint32_t wakeup_finder_find(const struct wakeup_finder *finder,
                            const struct profile_sample *sample);

// Whether its source records wake-ups, even if it saw none.
bool profile_knows_wakers(const struct profile *profile);

// Keeps only the blocked samples of the chosen series, and moves each to the thread and stack of
// its waker. Each other kind of waker gets a process and a thread of its name. False when memory
// runs out, after which the profile can only be freed.
bool wakers_replace_waits(struct profile *profile);
