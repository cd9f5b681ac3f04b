// The C++ demanglers that come with the toolchain or the system. Each platform has its own file.
#pragma once

#include "base/buffer.h"

struct system_demangler *system_demangler_new(void);            // NULL when memory runs out
void system_demangler_free(struct system_demangler *demangler); // accepts NULL

bool system_demangler_lacks_library(const struct system_demangler *demangler);

// Adds the whole name to `out`. False if the name is invalid, or nothing here knows its scheme.
bool system_demangle(struct system_demangler *demangler, const char *name, struct buffer *out);
