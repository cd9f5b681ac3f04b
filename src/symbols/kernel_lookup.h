// Asks the running kernel for the name of one address at a time.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// NULL where that cannot be done: it takes Linux 5.13 or later, and the right to load BPF programs.
struct kernel_lookup *kernel_lookup_new(void);
void kernel_lookup_free(struct kernel_lookup *lookup); // accepts NULL

// The name lasts until the next call. NULL if the address has none.
const char *kernel_lookup_find(struct kernel_lookup *lookup, uint64_t runtime_addr,
                               uint64_t *start_addr, bool *is_built_in);
