// Works out from the instructions what no table says.
#pragma once

#include "unwind/dwarf/cfi.h"

// Follows the code from `link_addr` to a return, and gives the rule that this implies: RULE_STEP;
// RULE_NONE if the function surely has no frame record and its frame's size is hidden; or
// RULE_FRAME_POINTER if nothing was learned. With `is_call`, the address is a call's last byte.
void scan_rule(const struct image *image, uint64_t link_addr, bool is_call,
               struct unwind_rule *rule);

struct scan_bounds {
    uint64_t start_addr;
    uint64_t end_addr;
    size_t step_count; // at most MAX_PATH_STEPS
};

// The same by the code of one function alone, which a call that never returns cannot lead astray.
void scan_rule_within(const struct image *image, const struct scan_bounds *bounds,
                      uint64_t link_addr, bool is_call, struct unwind_rule *rule);

// The same for code that `cfi`, its image's table, leaves out. It may be a runtime's threaded code,
// which gives RULE_NONE with RULE_OTHER_STACK.
void scan_rule_outside_table(struct cfi *cfi, uint64_t link_addr, bool is_call,
                             struct unwind_rule *rule);

// The same for generated code. Gives a bit for each register that the code goes on to store on the
// stack or to jump through, as it would one that held its return address.
uint32_t scan_generated_code(const struct image *image, uint64_t link_addr, bool is_call,
                             struct unwind_rule *rule);

// How far the stack pointer has moved down between a function's entry and the instruction at
// `link_addr`. False if that is not a constant.
bool scan_frame_size(const struct image *image, uint64_t function_addr, uint64_t end_addr,
                     uint64_t link_addr, uint32_t *size);
