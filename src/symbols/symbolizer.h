// Names addresses in one image, from whatever symbols and debug information can be found for it.
#pragma once

#include "image/image.h"

// Where to look, besides beside the image and in the system's usual places.
struct symbol_search {
    const char *const *folders; // --symbols
    size_t folder_count;
    struct downloads *downloads; // NULL to ask no server
    bool never_waits;            // for a download; a later symbolizer will find the file
    // How long Spotlight has taken so far, for all images; NULL not to ask it.
    uint64_t *spotlight_spent_ns;
    struct symbol_cache *cache; // NULL to keep nothing between runs
};

// One function at an address: the real one, or one inlined into it.
struct source_frame {
    const char *name;       // demangled and bare: no parameters, clone suffix or Rust hash
    const char *full_name;  // demangled whole; NULL if that is `name`
    const char *file;       // NULL if unknown
    uint32_t line;          // 0 if unknown; in all but the innermost frame, the line of the call
    uint32_t start_line;    // where the function is declared; 0 if unknown
    const char *start_file; // the file of `start_line`; NULL if unknown
};

enum { MAX_INLINE_DEPTH = 128 };

// Its strings last until the next call on the object that filled it.
struct resolved_address {
    struct source_frame frames[MAX_INLINE_DEPTH]; // outermost first
    size_t count;                                 // 0 if the address has no name
    // Where the outermost function starts, by symbols, else by unwind tables, else the address
    // itself.
    uint64_t function_addr;
};

// Cheap: nothing is read until it is needed. It holds a reference to the image, and borrows
// `search`. For one thread at a time. NULL when memory runs out.
struct symbolizer *symbolizer_new(struct image *image, const struct symbol_search *search);
void symbolizer_free(struct symbolizer *symbolizer);

// Frees what it has read, and stores its answers in the cache, unless reading that again so often
// would cost much, or might fail. The names that it has given are then gone.
void symbolizer_trim(struct symbolizer *symbolizer);

// Missing or damaged information is no error: the answer just says less.
void symbolizer_resolve(struct symbolizer *symbolizer, uint64_t link_addr,
                        struct resolved_address *resolved);

// Identical functions may have been folded into one piece of code, and symbolizer_resolve then
// gives any one of them. This corrects the answer that it has just given: to the function called
// `callee`, if that is one of them, and otherwise to a name that lists them all. `callee` may be
// NULL, mangled or not. False if the code is not folded.
bool symbolizer_unfold(struct symbolizer *symbolizer, const char *callee,
                       struct resolved_address *resolved);

// What the source calls with the instruction at `call_addr`, or NULL if that is not known. The name
// lasts until the symbolizer is trimmed or freed.
const char *symbolizer_callee(struct symbolizer *symbolizer, uint64_t call_addr);
