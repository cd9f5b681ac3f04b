// The pieces of code that a process has generated, and the readers of the files that list them.
#pragma once

#include "base/cursor.h"
#include "base/string_pool.h"
#include "symbols/range_table.h"

enum {
    MAX_PIECE_COUNT = 4 << 20,
    MAX_PIECE_LINE_COUNT = 16 << 20,
    MAX_PIECE_NAME_SIZE = 4096,
    MAX_PIECE_TEXT_SIZE = 256 << 20, // of all names together
};

// Answers that are no piece's index, beside NO_INDEX for an address that nothing is listed at.
#define PIECE_IN_DOUBT (NO_INDEX - 1) // one of several pieces that had the address in turn
#define PIECE_TOO_OLD (NO_INDEX - 2)  // so many have had it since, or it has been forgotten

struct piece {
    uint64_t start_addr;
    uint64_t size;
    uint64_t start_ns; // when it was made, or if not `timed` a moment before it was listed
    uint64_t end_ns;   // when it moved away; 0 if it has not
    // If not `timed`, the look that found it: see `struct look`.
    uint64_t listed_ns;
    uint64_t previous_growth_ns; // when the file had last grown before that, at the earliest
    uint32_t name;
    uint32_t first_line;
    uint32_t line_count;
    bool timed;
    bool has_replaced; // an earlier piece at one of its addresses may have been forgotten
};

// From when it surely had its addresses.
static inline uint64_t piece_known_ns(const struct piece *piece)
{
    return piece->timed ? piece->start_ns : piece->listed_ns;
}

// Holds from `offset` in its piece to the next entry.
struct piece_line {
    uint32_t offset;
    uint32_t file;
    uint32_t line;
};

// A zeroed table is empty.
struct piece_table {
    VECTOR(struct piece) pieces;
    VECTOR(struct piece_line) lines;
    // Of the pieces without and with a time. The caller sorts them after reading.
    struct range_table extents;
    struct range_table timed_extents;
    struct string_pool strings;
    size_t text_size;
    bool is_closed; // pieces are missing, from `closed_ns` on
    uint64_t closed_ns;
};

// Each gives NO_INDEX past a limit, or when memory runs out.
uint32_t piece_table_add_text(struct piece_table *table, struct bytes text);
uint32_t piece_table_add(struct piece_table *table, struct piece piece);
void piece_table_fini(struct piece_table *table);

// Says that a piece of that time was left out. It may have replaced any other.
void piece_table_close(struct piece_table *table, uint64_t time_ns);

// Leaves out pieces whose every address had been given to a later one by `time_ns`. The extents
// must be sorted, and are then to be sorted again. It gives each old index's new one, or NO_INDEX,
// in an array that the caller frees. If memory runs out, that is NULL and no piece is left out.
uint32_t *piece_table_forget_replaced(struct piece_table *table, uint64_t time_ns);

// Each reader takes the whole file, starts at `offset`, and gives the offset at which to go on once
// the file has grown. The new entries were not there at `absent_ns`.
size_t perf_map_read(struct piece_table *table, struct bytes file, size_t offset,
                     uint64_t absent_ns);

// What a jitdump's later records need from its earlier ones. Zeroed at the start of the file.
struct jitdump_state {
    struct map pieces_by_code_index;
    struct map line_records_by_addr; // gives an index in `line_record_offsets`
    VECTOR(size_t) line_record_offsets;
    int64_t monotonic_lead_ns; // the caller sets it before a read, from os_monotonic_lead_ns
};

size_t jitdump_read(struct piece_table *table, struct jitdump_state *state, struct bytes file,
                    size_t offset, uint64_t absent_ns);
// Takes what piece_table_forget_replaced gave.
void jitdump_state_renumber(struct jitdump_state *state, const uint32_t *new_indexes);
void jitdump_state_fini(struct jitdump_state *state);
