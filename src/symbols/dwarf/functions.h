// The function at an address in a unit, and the calls that were inlined there.
#pragma once

#include "symbols/dwarf/unit.h"

enum { MAX_CALL_DEPTH = 1024 };

// Fills `resolved`, except for the file and line of its innermost frame. False if no function of
// the unit covers the address.
bool functions_find(struct dwarf_unit *unit, uint64_t link_addr, struct resolved_address *resolved);

// The name of the function that the source calls with the instruction at `call_addr`, or NULL.
const char *functions_find_callee(struct dwarf_unit *unit, uint64_t call_addr);

void function_index_free(struct function_index *index); // accepts NULL
