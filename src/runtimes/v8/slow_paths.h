// TurboFan puts a function's slow paths, such as those of write barriers, after its last source
// position. The instructions show which operation each of them serves.
#pragma once

#include "runtimes/v8/positions.h"
#include "unwind/step.h"

// For a frame that is at or after the code's last position. False if it cannot be told.
bool v8_find_late_position(const struct walk *walk, const struct frame *frame,
                           const struct v8_code_header *header,
                           const struct v8_positions *positions, struct v8_position *position);
