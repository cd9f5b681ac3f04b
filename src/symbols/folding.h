// Finds the functions that share one piece of code, because a compiler or a linker found them
// identical and folded them. Their symbols look just like the aliases of a single function.
#pragma once

#include "symbols/debug_info.h"
#include "symbols/demangle/demangle.h"
#include "symbols/symbol_table.h"

// Stands between the names of functions of which any one may have run.
#define FOLDED_NAME_SEPARATOR " | "

struct folded_code {
    struct readable_name name; // lists them all
    const struct readable_name *functions;
    size_t function_count;
    bool has_redirected_calls; // so a call site may name another function than the source does
};

// Remembers its answers. A zeroed one is ready for use.
struct folding {
    VECTOR(struct folded_code) answers;
    struct map answers_by_addr;
    struct arena arena;
};

struct folding_sources {
    const struct image *image;
    const struct image *debug_file; // may be NULL
    struct symbol_table *symbols;
    struct debug_info *debug_info; // may be NULL
    const char *debug_name;        // what it calls the code in question, or NULL
    struct demangler *demangler;
};

// NULL if just one function starts at the address. The answer lasts until the next call.
const struct folded_code *folding_find(struct folding *folding,
                                       const struct folding_sources *sources, uint64_t start_addr);
void folding_fini(struct folding *folding);
