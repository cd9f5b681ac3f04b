// Filters change a profile in place, so that whatever reads it next need not know of them.
// A `chosen` array has a flag for each entry of its table, as analyze/match.h sets them.
#pragma once

#include "profile/profile.h"

// The one frame of a stack whose every function has been hidden.
#define HIDDEN_NAME "[hidden]"

void filter_threads(struct profile *profile, const bool *chosen);
void filter_processes(struct profile *profile, const bool *chosen);

enum sample_state { STATE_RUNNING, STATE_WAITING, STATE_BLOCKED, STATE_READY };
void filter_state(struct profile *profile, enum sample_state state);

// Keeps the periods that end after `from_ns` and no later than `to_ns`, and makes `from_ns` time 0.
void filter_time(struct profile *profile, uint64_t from_ns, uint64_t to_ns);

// These give false when memory runs out, after which the profile can only be freed.

// Keeps the samples that have a chosen function anywhere in their stack.
bool filter_focus(struct profile *profile, const bool *chosen);
// Keeps the others. A waker's stack that has one is hidden.
bool filter_drop(struct profile *profile, const bool *chosen);
// Takes the chosen functions out of every stack, so that their own time goes to their callers.
bool filter_hide(struct profile *profile, const bool *chosen);
// Takes out all but the chosen functions. A stack that has none of them ends in the function
// `stand_in`, below any marks of missing frames.
bool filter_keep_only(struct profile *profile, const bool *chosen, uint32_t stand_in);
