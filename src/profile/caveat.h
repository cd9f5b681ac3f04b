// What every reader of a profile should be told.
#pragma once

#include "profile/profile.h"

// Adds a clause to the profile's caveat, unless that has it already. False when memory runs out.
bool profile_add_caveat(struct profile *profile, const char *clause);
