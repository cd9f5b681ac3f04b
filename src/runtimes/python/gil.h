// Whether a thread holds a GIL of CPython's.
#pragma once

#include "runtimes/runtime.h"

enum gil_state { GIL_UNKNOWN, GIL_NOT_HELD, GIL_HELD };

// As it is now, for the thread of the snapshot. The interpreter is a Python with no problem.
enum gil_state python_find_gil(const struct interpreter *interpreter, uint64_t bias, uint32_t tid,
                               const struct thread_snapshot *snapshot);
