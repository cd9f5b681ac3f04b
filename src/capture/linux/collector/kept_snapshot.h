// A snapshot with its own copy of the stack, for a sample that is emitted after its buffer has
// gone.
#pragma once

#include "capture/event.h"

// One allocation, to be freed with free(). NULL when memory runs out.
struct thread_snapshot *kept_snapshot_new(const struct thread_snapshot *snapshot);
