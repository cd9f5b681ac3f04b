// The modules that a Linux kernel has loaded, and where each ends.
#pragma once

#include <stdbool.h>

#include "base/map.h"
#include "base/vector.h"

// A zeroed list is empty.
struct kernel_modules {
    VECTOR(uint64_t) end_addrs;
    struct map by_name; // by its hash
    uint64_t hash;      // differs when a module has come or gone
    bool is_known;
};

// Reads a file in the form of /proc/modules, in place of what was read before.
void kernel_modules_read(struct kernel_modules *modules, const char *path);
void kernel_modules_fini(struct kernel_modules *modules);

// 0 if the module with these `length` bytes as its name is not listed, and UINT64_MAX if there is
// no list.
uint64_t kernel_modules_end(const struct kernel_modules *modules, const char *name, size_t length);
