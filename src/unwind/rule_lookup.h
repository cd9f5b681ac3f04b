// Everything that can yield a rule for one image, and the order in which it is asked.
#pragma once

#include "unwind/dwarf/cfi.h"
#include "unwind/go/frame_rule.h"
#include "unwind/go/mark_worker.h"
#include "unwind/unwind.h"

struct rule_lookup {
    struct image *image;
    struct cfi eh_frame;
    struct cfi debug_frame;
    struct image *frame_file; // if there is one, `debug_frame` reads it
    bool lacks_rules;         // a rule has had to be inferred
    bool is_prepared;         // the next three are filled
    struct go_table go;
    bool starts_stacks;             // some of its functions have zero for a return address
    uint64_t loader_thunk_addr;     // 0 if there is none
    struct rule_provider *provider; // may be NULL
    struct go_mark_worker go_worker;
};

void rule_lookup_init(struct rule_lookup *lookup, struct image *image);
void rule_lookup_fini(struct rule_lookup *lookup);

// With `is_call`, `link_addr` is a supposed return address less one.
void rule_lookup_find_rule(struct rule_lookup *lookup, uint64_t link_addr, bool is_call,
                           struct unwind_rule *rule);

bool rule_lookup_function_range(struct rule_lookup *lookup, uint64_t link_addr,
                                uint64_t *start_addr, uint64_t *end_addr);

// The distance from the stack pointer to the CFA, by the function's own instructions.
bool rule_lookup_frame_size(struct rule_lookup *lookup, uint64_t link_addr, bool is_call,
                            uint32_t *size);
