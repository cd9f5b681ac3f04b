// A few of a function's instructions, as an image that the symbolic machine can run.
#pragma once

#include "runtimes/v8/code_header.h"

enum { V8_WINDOW_SIZE = 384 };

// It points into itself, and so must not be copied.
struct v8_window {
    struct image image;
    struct image_segment segment;
    uint8_t bytes[V8_WINDOW_SIZE];
};

// From `start_addr`, which is in the code, up to the code's end at most.
static inline void v8_read_window(const struct target_memory *memory, enum arch arch,
                                  const struct v8_code_header *header, uint64_t start_addr,
                                  struct v8_window *window)
{
    uint64_t left = header->start_addr + header->size - start_addr;
    size_t size = target_memory_read(memory, start_addr, window->bytes,
                                     left < V8_WINDOW_SIZE ? (size_t)left : V8_WINDOW_SIZE);
    window->segment = (struct image_segment){ .link_addr = start_addr,
                                              .size = size,
                                              .stored = { window->bytes, size } };
    window->image = (struct image){ .arch = arch, .segments = { &window->segment, 1 } };
}
