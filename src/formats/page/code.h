// The source and machine code that go into a page.
#pragma once

#include "formats/page/page.h"
#include "formats/page/payload.h"

// The hottest files and functions go first, up to these limits.
enum {
    MAX_PAGE_SOURCE_BYTES = 16 << 20,
    MAX_PAGE_ROUTINES = 500,
    MAX_PAGE_INSTRUCTIONS = 150000,
};

// Adds "sources" and "routines" to the open header. The subset's strings must hold its frames'
// files. False when memory runs out.
bool page_add_code(struct payload *payload, const struct subset *subset,
                   const struct code_search *search, struct page_contents *contents);
