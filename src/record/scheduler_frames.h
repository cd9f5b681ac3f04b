// Reads the kernel frames of a wait or a waker by their names. Paths are root first.
#pragma once

#include "record/builder_state.h"

// The path's depth without the frames, at its leaf, of the scheduler and of our own tracing.
size_t scheduler_frames_trim(struct namer *namer, const struct stack_path *path);

// Whether the waker is `task`, which was on the processor, or an interrupt or timer that came
// meanwhile. For those two, `first_depth` is where their frames begin. WAKER_UNKNOWN if the frames
// do not tell.
enum waker_kind scheduler_frames_find_waker(struct namer *namer, const struct stack_path *path,
                                            enum waker_kind task, size_t *first_depth);
