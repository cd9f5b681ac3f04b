// Everything that can yield a rule for one image, and the order in which it is asked.
#pragma once

#include "unwind/dwarf/cfi.h"
#include "unwind/go/frame_rule.h"
#include "unwind/unwind.h"

struct rule_sources {
    struct image *image;
    struct cfi eh_frame;
    struct cfi debug_frame;
    struct image *frame_file; // if there is one, `debug_frame` reads it
    bool lacks_rules;         // a rule has had to be inferred
    bool is_prepared;         // the next three are filled
    struct go_table go;
    bool starts_windows_threads;
    uint64_t loader_thunk_addr;     // 0 if there is none
    struct rule_provider *provider; // may be NULL
};

void sources_init(struct rule_sources *sources, struct image *image);
void sources_fini(struct rule_sources *sources);

// With `is_call`, `link_addr` is a supposed return address less one.
void sources_find_rule(struct rule_sources *sources, uint64_t link_addr, bool is_call,
                       struct unwind_rule *rule);

bool sources_function_range(struct rule_sources *sources, uint64_t link_addr, uint64_t *start_addr,
                            uint64_t *end_addr);

// The distance from the stack pointer to the CFA, by the function's own instructions.
bool sources_frame_size(struct rule_sources *sources, uint64_t link_addr, bool is_call,
                        uint32_t *size);
