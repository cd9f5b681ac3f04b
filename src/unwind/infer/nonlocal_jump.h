// longjmp, setcontext and the end of a throw. Their tables lead to where the thread is going, and
// not to the functions that called them.
#pragma once

#include "unwind/dwarf/cfi.h"

// If `rule`, which comes from `entry`, is of that kind, replaces it with one that leads to the true
// caller. If the way there is gone, that is RULE_NONE with RULE_NONLOCAL_JUMP.
void nonlocal_jump_correct_rule(const struct image *image, const struct cfi_entry *entry,
                                uint64_t link_addr, bool is_call, struct unwind_rule *rule);
