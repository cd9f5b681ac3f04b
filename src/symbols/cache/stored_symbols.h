// A sorted symbol table in the cache, from which a search reads only the rows that it passes.
#pragma once

#include "symbols/cache/entry.h"
#include "symbols/symbol_table.h"

// The images that the table was made of, and in which its names lie.
struct symbol_files {
    const struct image *image;
    const struct image *debug_file; // may be NULL
};

// Makes an empty table stand for the stored one. False, with the table unchanged, if there is none.
bool stored_symbols_open(struct symbol_cache *cache, const struct buffer *key,
                         struct symbol_files files, struct symbol_table *table);
void stored_symbols_free(struct stored_symbols *stored); // accepts NULL

// Fills the extent at `index`, and its symbol. At damage they are empty, and the table says so.
void stored_symbols_load(struct symbol_table *table, uint32_t index);

void stored_symbols_save(struct symbol_cache *cache, const struct buffer *key,
                         struct symbol_files files, const struct symbol_table *table);
