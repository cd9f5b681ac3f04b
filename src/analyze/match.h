// Finds what a user means by a name. The closest kind of match that anything has is the one used:
// the very name, else the name as a pattern with * and ?, else a part of the name.
#pragma once

#include "profile/profile.h"

// Each sets `chosen[index]` for what matches, leaves the rest alone, and gives how many matched.

// By name, full name, either with _[k], or module; a script's also by its label or its file.
size_t match_functions(const struct profile *profile, const char *pattern, bool *chosen);
// By name or id.
size_t match_threads(const struct profile *profile, const char *pattern, bool *chosen);
size_t match_processes(const struct profile *profile, const char *pattern, bool *chosen);
// Spans, and not marks, by name.
size_t match_spans(const struct profile *profile, const char *pattern, bool *chosen);

struct match_advice {
    char text[200];
};

// What to try when no function has matched: the name that was probably meant, or how to list them.
struct match_advice match_advice_for_function(const struct profile *profile, const char *pattern);
