// What `hotstack profiler` does to fit in with Cygwin, which matters only on Windows.
#pragma once

#include "base/buffer.h"

// Whether the target is to be watched for debug text and exceptions.
bool profiler_uses_debugger(void);

// Adds `path` as this system spells it: on Windows, /cygdrive/c/x is C:/x.
void profiler_add_path(struct buffer *out, const char *path);

// The system's id for what the user gave with -p. `negated` is for -N. False if it can be none.
bool profiler_find_pid(uint32_t number, bool negated, uint32_t *pid);

// Sets the variables that a launched command is to inherit.
void profiler_prepare_environment(void);
