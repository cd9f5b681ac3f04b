// Which of the pieces that came with no time of their own held an address at some time. All that
// is known of each is that it was listed between two looks at its file.
#pragma once

#include "symbols/jit/pieces.h"

// A look that found new pieces.
struct look {
    uint64_t absent_ns; // they were not yet listed; 0 if nothing is known
    uint64_t listed_ns; // they were; UINT64_MAX if nothing is known
};

// A zeroed one is empty.
struct listing {
    uint64_t grew_ns; // `absent_ns` of the latest look
    // Most runtimes list code before they run it. These two say that this one was seen not to.
    bool is_late;
    uint64_t delay_ns;
    VECTOR(uint32_t) found; // room to work in
};

void listing_fini(struct listing *listing);

// Says that the look found the table's pieces from `first_piece` on.
void listing_add_look(struct listing *listing, struct piece_table *table, size_t first_piece,
                      struct look look);

struct piece_query {
    uint64_t runtime_addr;
    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t looked_ns;   // when the file was last read
    uint64_t complete_ns; // code that was made later may be missing from it
};

// The piece that held the address all the while from `first_ns` to `last_ns`, or NO_INDEX,
// PIECE_IN_DOUBT or PIECE_TOO_OLD. The table's extents must be sorted.
uint32_t listing_find(struct listing *listing, const struct piece_table *table,
                      const struct piece_query *query);
