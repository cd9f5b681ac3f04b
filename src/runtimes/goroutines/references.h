// Finds Go's variables in a program that may be stripped: its table still names every function, and
// their instructions hold the addresses.
#pragma once

#include "image/go_table.h"

enum { MAX_GO_REFERENCES = 128 };

// Zeroed, it is empty. Further addresses are left out.
struct go_references {
    uint64_t link_addrs[MAX_GO_REFERENCES];
    size_t count;
};

// Adds the addresses that the functions of that name use, in x86-64 or arm64 code.
void go_references_add(struct go_references *references, const struct image *image,
                       const struct go_table *table, const char *function_name);

bool go_references_have(const struct go_references *references, uint64_t link_addr);
