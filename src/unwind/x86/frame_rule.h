// Works out the unwind rule at any instruction of an x86-64 function, from its code. In Mach-O
// files neither compact unwind entries nor DWARF describe epilogues.
#pragma once

#include "image/image.h"
#include "unwind/rule.h"

// As arm64_refine_rule.
bool x64_refine_rule(const struct image *image, uint64_t function_start, uint64_t function_end,
                     uint64_t link_addr, struct unwind_rule *rule);
