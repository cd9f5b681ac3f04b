// The symbols of an image and of its debug files, searched by address. A zeroed table is empty.
#pragma once

#include "base/string_pool.h"
#include "image/image.h"
#include "symbols/range_table.h"

enum { MAX_SYMBOL_COUNT = 16 << 20, MAX_NAMES_COMPARED = 64 << 20 };

struct table_symbol {
    const char *name;
    bool is_local;
    bool is_weak;
    bool is_function;
    bool is_indirect;
    bool is_stub;
};

struct symbol_table {
    VECTOR(struct table_symbol) symbols;
    struct range_table extents; // a symbol with no size has an empty one
    bool has_locals;            // so it lists unexported code too

    // A table from the cache has gaps, so its extents are read through symbol_table_extent.
    struct stored_symbols *stored; // NULL for any other
    bool is_damaged;               // so its answers are worthless

    // Few symbols are ever sought by name, so those searches are linear, remembered and rationed.
    struct string_pool sought_names;
    VECTOR(const char *) best_aliases;
    size_t names_compared;

    // What other symbols say of each stem whose suffix is in doubt, by its hash. Made when needed.
    bool has_stem_uses;
    struct map stem_uses;
};

struct symbol_match {
    const struct table_symbol *symbol;
    uint64_t start_addr;
    bool has_size; // if not, it is only the nearest symbol, and may end before the address
};

// The image must outlive the table. Sort before searching.
void symbol_table_add_image(struct symbol_table *table, const struct image *image);
void symbol_table_sort(struct symbol_table *table);
void symbol_table_fini(struct symbol_table *table);

// The extents are sorted by their start. An extent's value is the index of its symbol.
const struct range *symbol_table_extent(struct symbol_table *table, size_t index);
uint32_t symbol_table_floor(struct symbol_table *table, uint64_t link_addr); // as range_table_floor

// Of several aliases it gives the best known; among equals, the one called `hint`, if not NULL.
bool symbol_table_find(struct symbol_table *table, uint64_t link_addr, const char *hint,
                       struct symbol_match *match);

// As name_stem_length, but the other symbols decide whether Tree.cold is a part of a function Tree
// or a function in a scope Tree.
size_t symbol_table_stem_length(struct symbol_table *table, const char *name);

// The best known alias of the symbol whose name is these `length` bytes, or NULL.
const char *symbol_table_best_alias(struct symbol_table *table, const char *name, size_t length);
