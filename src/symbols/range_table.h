// Address ranges that may nest or overlap, searched by address. A zeroed table is empty.
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"

// A search looks at no more ranges than this, however many are piled on one address.
enum { MAX_RANGE_OVERLAP = 4096 };

struct range {
    uint64_t start_addr;
    uint64_t end_addr;
    uint32_t value;
    uint32_t outer; // the latest earlier range that is still open where this one starts
};

struct range_table {
    VECTOR(struct range) ranges;
};

// Each gives false when memory runs out. Sort after adding and before searching; ranges with the
// same start keep their order. A table that could not be sorted is left empty.
bool range_table_add(struct range_table *table, uint64_t start_addr, uint64_t end_addr,
                     uint32_t value);
bool range_table_sort(struct range_table *table);
void range_table_fini(struct range_table *table);

// A copy that wastes no room, and may only be searched. Empty when memory runs out.
struct range_table range_table_copy(const struct range_table *table, struct arena *arena);

// The index of the last range that starts at or before the address, or NO_INDEX.
uint32_t range_table_floor(const struct range_table *table, uint64_t addr);

struct range_search {
    const struct range_table *table;
    uint64_t addr;
    uint32_t next;
    uint32_t steps;
};

// Yields the ranges that hold the address, latest start first, and then NULL.
struct range_search range_search_start(const struct range_table *table, uint64_t addr);
const struct range *range_search_next(struct range_search *search);

// Passes over the remaining ranges that start where `range` does, which the search has just given.
void range_search_skip_start(struct range_search *search, const struct range *range);

// The first range that such a search yields.
const struct range *range_table_find(const struct range_table *table, uint64_t addr);
