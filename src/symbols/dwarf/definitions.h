// The names of the functions that units define, whether or not any code was kept for them.
#pragma once

#include "symbols/dwarf/unit.h"

// A zeroed set is empty.
struct definitions {
    struct map names; // by their hash
    struct map units; // that have been read, by their place in memory; 1 if they name all functions
    size_t read_size;
};

// False if the unit leaves names to other units, as with link-time optimisation.
bool definitions_add_unit(struct definitions *definitions, struct dwarf_unit *unit);
bool definitions_have(const struct definitions *definitions, const char *name, size_t length);
void definitions_fini(struct definitions *definitions);
