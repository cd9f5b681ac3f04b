// The entries of Mach-O's __unwind_info, and the rules that their encodings stand for. The format
// is that of <mach-o/compact_unwind_encoding.h>.
#pragma once

#include "unwind/macho/compact.h"

// The linker merges neighbours that have one encoding, so an entry may cover several functions.
struct compact_entry {
    uint64_t start_addr;
    uint64_t end_addr;
    uint32_t encoding; // 0 if nothing is known of the code
};

bool compact_find_entry(const struct image *image, uint64_t link_addr, struct compact_entry *entry);

// The rule for the body of the function at `function_addr`, once its prologue has run.
enum compact_answer compact_decode(const struct image *image, uint32_t encoding,
                                   uint64_t function_addr, struct unwind_rule *rule,
                                   uint32_t *fde_offset);
