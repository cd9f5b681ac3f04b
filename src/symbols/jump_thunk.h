// Recognises a function that does nothing but jump to another.
#pragma once

#include "image/image.h"

// Where the `size` bytes at `link_addr` jump to, or 0 if they are anything else.
uint64_t jump_thunk_target(const struct image *image, uint64_t link_addr, uint64_t size);
