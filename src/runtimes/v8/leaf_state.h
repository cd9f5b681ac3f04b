// Whether compiled code that a sample has interrupted had its frame.
#pragma once

#include "runtimes/v8/code_cache.h"
#include "runtimes/v8/frame_state.h"

// False if the instructions have gone, as at an exit. `state` then says that there is a frame.
bool v8_find_leaf_state(const struct walk *walk, struct v8_code *code, uint64_t pc,
                        struct v8_frame_state *state);
