// Where the code of one process lies. A zeroed map is empty.
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct code_region {
    uint64_t start_addr;
    uint64_t end_addr;
    uint64_t bias;              // runtime_addr - link_addr
    struct unwind_table *table; // borrowed; NULL for generated code, or an image that is unreadable
    uint32_t module;            // the caller's own number for it
};

struct code_map {
    VECTOR(struct code_block) blocks; // their regions are ascending and disjoint
    uint64_t change_count;
};

// A new region replaces whatever it overlaps. Each gives false when memory runs out.
bool code_map_add(struct code_map *map, struct code_region region);
bool code_map_remove(struct code_map *map, uint64_t start_addr, uint64_t end_addr);
bool code_map_copy(const struct code_map *from, struct code_map *to);

// The region that holds the address, or NULL. It lasts until the map next changes.
const struct code_region *code_map_find(const struct code_map *map, uint64_t runtime_addr);
// The same, or else the first region above the address.
const struct code_region *code_map_next(const struct code_map *map, uint64_t runtime_addr);

// Visits each region, lowest first. Gives false as soon as `visit` does.
typedef bool code_region_visitor(void *context, const struct code_region *region);
bool code_map_visit(const struct code_map *map, code_region_visitor *visit, void *context);

void code_map_fini(struct code_map *map);
