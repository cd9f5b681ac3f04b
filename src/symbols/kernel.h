// Names for addresses in the running Linux kernel.
#pragma once

#include "symbols/symbolizer.h"

// Reads a file in the form of /proc/kallsyms, and the others of /proc beside it. NULL if the first
// is unreadable or hides its addresses. `cache` may be NULL.
struct kernel_symbols *kernel_symbols_open(const char *path, struct symbol_cache *cache);
// The same for this machine's own list.
struct kernel_symbols *kernel_symbols_open_running(struct symbol_cache *cache);
void kernel_symbols_free(struct kernel_symbols *symbols);

// Accepts NULL, which names nothing. True if the answer holds for ever: modules, BPF programs and
// trampolines come and go, and take each other's addresses.
bool kernel_symbols_resolve(struct kernel_symbols *symbols, uint64_t runtime_addr,
                            struct resolved_address *resolved);
