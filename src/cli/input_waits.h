// --state and --wakers, with what they say of a profile that cannot answer them.
#pragma once

#include "cli/input.h"

// `name` is the file's, for messages.
hst_status input_choose_state(const char *name, struct profile *profile, const char *state,
                              hst_error *err);

// The first is for a profile that no filter has changed yet.
hst_status input_check_wakers(const char *name, const struct profile *profile, hst_error *err);
hst_status input_choose_wakers(const char *name, struct profile *profile,
                               const struct input_arguments *arguments, hst_error *err);
