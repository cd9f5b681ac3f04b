// What the first instructions of a function show, for code whose return is far or out of sight.
#pragma once

#include "image/image.h"
#include "unwind/rule.h"

enum { MAX_PROLOGUE_DISTANCE = 16 << 10 };

// How far the first few instructions of a function move the stack pointer down.
uint32_t prologue_depth(const struct image *image, uint64_t function_addr);

// Whether the function has surely set the frame pointer to a record of its own by the time that it
// reaches `link_addr`. With `is_call`, the address is a call's last byte.
bool prologue_has_made_record(const struct image *image, uint64_t link_addr, bool is_call);

// Weaker evidence of the same, for generated code whose jumps lead to stubs that patch it. `rule`
// comes from its return, and takes down just the frame that the prologue before it builds.
bool prologue_matches_epilogue(const struct image *image, uint64_t link_addr, bool is_call,
                               const struct unwind_rule *rule);
