// The part of a symbolizer that works answers out from the image and its debug files.
#pragma once

#include "symbols/folding.h"

// Set the first two members, and zero the rest.
struct symbol_reader {
    struct image *image; // a reference of its own
    const struct symbol_search *search;
    struct image *debug_file; // or the MiniDebugInfo; NULL if there is neither
    bool is_debug_file_embedded;
    struct debug_info *debug_info;
    bool sought_pdb;
    struct debug_info *pdb;
    struct buffer symbols_key; // empty unless `symbols` is to be cached
    bool has_read_symbols;
    struct symbol_table symbols;
    struct unwind_table *unwind;
    struct demangler demangler;
    struct folding folding;
    // Of the latest answer: the debug information that gave it, and its name for the function.
    struct debug_info *answering_info;
    const char *debug_name;
    struct buffer stub_name;
    struct buffer stub_full_name;
};

void symbol_reader_fini(struct symbol_reader *reader);
// Frees all that it has read, and is then as after symbol_reader_find_files. False, with nothing
// changed, unless it is sure to have the same files as before: some may have been deleted since.
bool symbol_reader_reset(struct symbol_reader *reader);
bool symbol_reader_was_overwritten(const struct symbol_reader *reader);

// Comes before all that follows.
void symbol_reader_find_files(struct symbol_reader *reader);

// As the symbolizer's functions of these names.
void symbol_reader_resolve(struct symbol_reader *reader, uint64_t link_addr,
                           struct resolved_address *resolved);
bool symbol_reader_unfold(struct symbol_reader *reader, const char *callee,
                          struct resolved_address *resolved);
const char *symbol_reader_callee(struct symbol_reader *reader, uint64_t call_addr);

// True if the latest answer met damage in the cache. Its address must then be resolved again.
bool symbol_reader_drop_damage(struct symbol_reader *reader);

// A key of the cache for the files that were found. False if they cannot be identified.
bool symbol_reader_make_key(struct symbol_reader *reader, struct buffer *key);

// True once answers may depend on more than that key, such as on which libraries are installed.
bool symbol_reader_has_left_key(struct symbol_reader *reader);
