// Finds the object that holds a piece of generated code, or of bytecode.
#pragma once

#include "runtimes/v8/objects.h"

enum v8_tier {
    V8_IGNITION, // bytecode
    V8_SPARKPLUG,
    V8_MAGLEV,
    V8_TURBOFAN,
    V8_REGEXP,
    V8_BUILTIN, // a copy of the interpreter's entry, which --interpreted-frames-native-stack makes
    V8_OTHER_CODE,
};

// Headers are compared as bytes, so there is no padding.
struct v8_code_header {
    uint64_t start_addr; // of the first instruction; for bytecode, the pointer to it
    uint32_t size;
    uint32_t tier;       // enum v8_tier
    uint64_t data;       // pointers: to the bytecode, or in optimized code to deoptimization data
    uint64_t positions;  // to the table that maps addresses
    uint64_t start_hash; // of the first bytecodes, which tell most functions of one size apart
};

static inline bool v8_is_function(const struct v8_code_header *header)
{
    return header->tier <= V8_TURBOFAN;
}

static inline bool v8_is_optimized(const struct v8_code_header *header)
{
    return header->tier == V8_MAGLEV || header->tier == V8_TURBOFAN;
}

// Larger code has a page of its own.
enum { V8_PAGE_SIZE = 256 << 10 };

// Looks for the nearest code that starts from `highest_addr` down to `lowest_addr`.
bool v8_find_code_header(struct v8_heap *heap, uint64_t lowest_addr, uint64_t highest_addr,
                         struct v8_code_header *header);

bool v8_read_bytecode_header(struct v8_heap *heap, uint64_t pointer, struct v8_code_header *header);

// The SharedFunctionInfo that a function's code was made from. Optimized code knows it. For other
// code `candidate` is checked, which points to one.
bool v8_read_owner(struct v8_heap *heap, const struct v8_code_header *header, uint64_t candidate,
                   struct v8_object *shared);
