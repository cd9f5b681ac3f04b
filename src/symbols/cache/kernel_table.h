// The functions that are built into the running kernel, kept for as long as it runs. Where the
// kernel lies is a secret, so the table holds only distances from a base that its user supplies.
#pragma once

#include "symbols/cache/entry.h"

struct kernel_function {
    uint64_t start_offset;
    uint64_t end_offset;
    const char *name;
};

// `boot_id_path` is that of the file which tells this boot from others. NULL if there is no table.
struct cache_entry *kernel_table_open(struct symbol_cache *cache, const char *boot_id_path);

// The name lasts as long as the table.
bool kernel_table_find(struct cache_entry *table, uint64_t offset, struct kernel_function *found);

// Gives the functions in order, from `*position` on, which is 0 at first. False after the last.
typedef bool kernel_function_reader(void *context, size_t *position, struct kernel_function *next);
void kernel_table_save(struct symbol_cache *cache, const char *boot_id_path,
                       kernel_function_reader *read_next, void *context);
