// Indexes a unit's functions when it is first asked about, and inlined calls one level at a time.
#include "symbols/dwarf/functions.h"

#include "symbols/dwarf/constants.h"
#include "symbols/dwarf/lines.h"
#include "symbols/dwarf/names.h"
#include "symbols/dwarf/ranges.h"

// Most of a unit describes types, and functions with code are seldom inside those or inside each
// other. So the first pass jumps over all that it can, and only a miss brings a second.
enum pass { PASS_NONE, PASS_QUICK, PASS_THOROUGH };

// The processor fetches ahead neither over those jumps nor into the next page.
enum { PREFETCH_DISTANCE = 1024 };

struct function_index {
    enum pass pass;
    struct range_table extents;       // each value is an entry's offset from the start of the unit
    VECTOR(struct range_table) calls; // the same, for each function or call that was looked into
    struct map calls_by_offset;
    struct range_table scratch;
};

void function_index_free(struct function_index *index)
{
    if (!index)
        return;
    range_table_fini(&index->scratch);
    vector_fini(&index->calls);
    map_fini(&index->calls_by_offset);
    range_table_fini(&index->extents);
    free(index);
}

static void index_functions(struct dwarf_unit *unit, struct function_index *index, enum pass pass)
{
    bool jumped = false;
    struct cursor c = unit_cursor(unit, unit->root_offset);
    index->extents.ranges.count = 0;
    for (struct entry entry; entry_begin(unit, &c, &entry);
         entries_skip_plain(unit, &c, SIZE_MAX / 2)) {
        cursor_prefetch(&c, PREFETCH_DISTANCE);
        if (!entry.abbrev)
            continue;
        uint16_t tag = entry.abbrev->tag;
        bool is_function = tag == DW_TAG_subprogram && entry_has_code(&entry);
        bool may_jump = pass == PASS_QUICK && entry_has(&entry, FIELD_SIBLING) &&
                        tag != DW_TAG_namespace && tag != DW_TAG_module &&
                        entry.offset != unit->root_offset;
        if (!is_function && !may_jump) {
            entry_skip_values(unit, &c, &entry);
            continue;
        }
        entry_read_values(unit, &c, &entry);
        if (is_function && !c.failed)
            entry_add_ranges(unit, &entry, (uint32_t)(entry.offset - unit->offset),
                             &index->extents);
        if (may_jump)
            jumped |= entry_jump_to_sibling(unit, &c, &entry);
    }
    index->pass = jumped ? pass : PASS_THOROUGH;
    range_table_sort(&index->extents);
    section_forget(&unit->file->sections[DEBUG_INFO], unit->offset,
                   unit->end_offset - unit->offset);
}

static const struct range *find_function(struct dwarf_unit *unit, uint64_t link_addr)
{
    if (!unit->functions)
        unit->functions = calloc(1, sizeof *unit->functions);
    struct function_index *index = unit->functions;
    if (!index)
        return NULL;
    for (;;) {
        const struct range *extent = range_table_find(&index->extents, link_addr);
        if (extent || index->pass == PASS_THOROUGH)
            return extent;
        index_functions(unit, index, index->pass == PASS_NONE ? PASS_QUICK : PASS_THOROUGH);
    }
}

// Lists the calls that were inlined directly into an entry, looking through its lexical blocks.
static void list_calls(struct dwarf_unit *unit, uint32_t offset, struct range_table *calls)
{
    struct cursor c = unit_cursor(unit, unit->offset + offset);
    struct entry entry;
    if (!entry_begin(unit, &c, &entry) || !entry.abbrev || !entry.abbrev->has_children)
        return;
    entry_skip_values(unit, &c, &entry);
    for (size_t depth = 1; depth > 0 && entry_begin(unit, &c, &entry);) {
        if (!entry.abbrev) {
            depth--;
            continue;
        }
        bool is_call = entry.abbrev->tag == DW_TAG_inlined_subroutine;
        if (!is_call && entry.abbrev->tag != DW_TAG_subprogram) {
            entry_skip_values(unit, &c, &entry);
            depth += entry.abbrev->has_children;
            continue;
        }
        entry_read_values(unit, &c, &entry);
        if (is_call && !c.failed)
            entry_add_ranges(unit, &entry, (uint32_t)(entry.offset - unit->offset), calls);
        entry_skip_children(unit, &c, &entry);
    }
    range_table_sort(calls);
}

// The extent of the call that was inlined at the address directly into an entry, or NULL.
static const struct range *find_call(struct dwarf_unit *unit, uint32_t offset, uint64_t link_addr)
{
    struct function_index *index = unit->functions;
    uint32_t found = map_get(&index->calls_by_offset, offset);
    if (found == NO_INDEX) {
        index->scratch.ranges.count = 0;
        list_calls(unit, offset, &index->scratch);
        found = (uint32_t)index->calls.count;
        if (!dwarf_file_spend(unit->file, COST_OF_ITEM) ||
            !vector_append(&index->calls, range_table_copy(&index->scratch, &unit->file->arena)))
            return NULL;
        map_put(&index->calls_by_offset, offset, found);
    }
    return range_table_find(&index->calls.items[found], link_addr);
}

// Reading an entry again for each query must not use up the budget of a long recording.
static bool reread_entry(struct dwarf_unit *unit, uint32_t offset, struct entry *entry)
{
    int64_t budget = unit->file->budget;
    bool succeeded = entry_read_at(unit, unit->offset + offset, entry);
    if (budget - unit->file->budget < COST_OF_UNIT)
        unit->file->budget = budget;
    return succeeded;
}

static void add_frame(struct dwarf_unit *unit, const struct entry *entry,
                      struct resolved_address *resolved)
{
    // Past the limit, the innermost call takes the last place, since the address's line is in it.
    if (resolved->count == MAX_INLINE_DEPTH) {
        resolved->count--;
    } else if (resolved->count > 0) {
        struct source_frame *caller = &resolved->frames[resolved->count - 1];
        if (entry_has(entry, FIELD_CALL_FILE))
            caller->file = lines_file_path(unit, entry_number(entry, FIELD_CALL_FILE));
        caller->line = (uint32_t)entry_number(entry, FIELD_CALL_LINE);
    }
    struct function_name name = names_find(unit, entry);
    resolved->frames[resolved->count++] = (struct source_frame){
        .name = name.name,
        .start_file = name.file,
        .start_line = name.line,
    };
}

bool functions_find(struct dwarf_unit *unit, uint64_t link_addr, struct resolved_address *resolved)
{
    const struct range *extent = find_function(unit, link_addr);
    resolved->count = 0;
    if (extent)
        resolved->function_addr = extent->start_addr;
    for (size_t depth = 0; extent && depth < MAX_CALL_DEPTH; depth++) {
        struct entry entry;
        if (!reread_entry(unit, extent->value, &entry))
            break;
        add_frame(unit, &entry, resolved);
        extent = find_call(unit, extent->value, link_addr);
    }
    return resolved->count > 0;
}

static bool find_call_site(struct dwarf_unit *unit, uint32_t function_offset, uint64_t return_addr,
                           struct entry *entry)
{
    struct cursor c = unit_cursor(unit, unit->offset + function_offset);
    size_t depth = 0;
    while (entry_begin(unit, &c, entry)) {
        if (!entry->abbrev) {
            if (depth-- <= 1)
                return false;
            continue;
        }
        entry_read_values(unit, &c, entry);
        uint16_t tag = entry->abbrev->tag;
        uint64_t link_addr;
        if ((tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) && !c.failed &&
            entry_address(unit, entry, FIELD_LOW_PC, &link_addr) && link_addr == return_addr)
            return true;
        depth += entry->abbrev->has_children;
        if (!depth)
            return false;
    }
    return false;
}

const char *functions_find_callee(struct dwarf_unit *unit, uint64_t call_addr)
{
    const struct range *extent = find_function(unit, call_addr);
    // These searches repeat work, and must not use up the budget that names need.
    int64_t budget = unit->file->budget;
    struct entry site;
    bool found = extent && find_call_site(unit, extent->value, call_addr + 1, &site);
    unit->file->budget = budget;
    return found ? names_find(unit, &site).name : NULL;
}
