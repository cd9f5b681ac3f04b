// The filters --span and --slower-than.
#pragma once

#include "cli/input.h"

// Does nothing unless the arguments concern spans. `path` is for messages.
hst_status input_filter_spans(const char *path, struct profile *profile,
                              const struct input_arguments *arguments, hst_error *err);

// Fails, with the remedy, if the profile has none and the arguments need some.
hst_status input_require_spans(const char *path, const struct profile *profile,
                               const struct input_arguments *arguments, hst_error *err);
