// One file's DWARF: its sections, and the units that have been opened so far.
#pragma once

#include "symbols/dwarf/form.h"
#include "symbols/dwarf/section.h"
#include "symbols/range_table.h"
#include "symbols/symbolizer.h"

enum dwarf_section_id {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_ARANGES,
    DEBUG_CU_INDEX,
    DEBUG_SECTION_COUNT,
};

enum dwarf_role {
    DWARF_MAIN,
    DWARF_SUPPLEMENT, // what dwz moved out of several files
    DWARF_SPLIT,      // a .dwo or .dwp file
};

struct dwarf_file {
    struct image *image;
    const struct symbol_search *search;
    const struct image *program; // the image that it describes; borrowed
    enum dwarf_role role;
    struct dwarf_section sections[DEBUG_SECTION_COUNT];
    uint64_t code_start_addr;
    uint64_t code_end_addr;

    // Everything that is read is remembered, so honest DWARF is read a few times at most. Tables
    // that are shared or overlap could make that quadratic, so all work is charged to this.
    int64_t budget;

    VECTOR(struct dwarf_unit *) units;
    struct map units_by_offset;
    struct range_table unit_extents; // of the units from the first on, as far as was needed
    VECTOR(struct abbrev_table *) abbrev_tables;
    struct map abbrev_tables_by_key;
    VECTOR(struct function_name) names;
    struct map names_by_offset;
    struct arena arena;

    bool sought_supplement;
    struct dwarf_file *supplement;
    bool sought_split_units;
    struct dwarf_file *package;
};

// Holds a reference to the image. NULL if it has no DWARF, or when memory runs out.
struct dwarf_file *dwarf_file_new(struct image *image, const struct symbol_search *search,
                                  enum dwarf_role role);
void dwarf_file_free(struct dwarf_file *file); // accepts NULL

struct dwarf_file *dwarf_file_supplement(struct dwarf_file *file); // or NULL

// What the budget is charged, besides one for each byte that is read.
enum { COST_OF_ITEM = 128, COST_OF_UNIT = 512, COST_OF_FILE = 1024 };

static inline bool dwarf_file_spend(struct dwarf_file *file, size_t cost)
{
    file->budget -= (int64_t)cost;
    return file->budget > 0;
}

// Linkers leave the DWARF of discarded code in place, at addresses such as 0 and -1.
static inline bool dwarf_file_has_code_at(const struct dwarf_file *file, uint64_t link_addr)
{
    return link_addr >= file->code_start_addr && link_addr < file->code_end_addr;
}
