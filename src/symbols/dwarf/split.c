// Finds the other half of a split unit, and accepts it only if it bears the skeleton's id.
#include "symbols/dwarf/split.h"

#include "symbols/debug_file.h"
#include "symbols/dwarf/constants.h"

enum { MAX_INDEX_PROBES = 1024, MAX_INDEX_COLUMNS = 16, MAX_UNITS_IN_DWO = 65536 };

// The index of a package (DWARF 5, section 7.3.5), which has one row for each unit.
struct package_index {
    uint16_t version;
    uint32_t column_count;
    uint32_t slot_count;
    struct bytes ids;
    struct bytes rows;
    struct bytes columns;
    struct bytes offsets;
};

static bool read_index(struct dwarf_file *package, struct package_index *index)
{
    struct dwarf_section *section = &package->sections[DEBUG_CU_INDEX];
    struct cursor c = section_cursor(section, 0, section->size);
    index->version = (uint16_t)cursor_u32(&c);
    index->column_count = cursor_u32(&c);
    uint64_t row_count = cursor_u32(&c);
    index->slot_count = cursor_u32(&c);
    if (index->column_count > MAX_INDEX_COLUMNS)
        return false;
    index->ids = cursor_bytes(&c, (uint64_t)index->slot_count * sizeof(uint64_t));
    index->rows = cursor_bytes(&c, (uint64_t)index->slot_count * sizeof(uint32_t));
    index->columns = cursor_bytes(&c, index->column_count * sizeof(uint32_t));
    index->offsets = cursor_bytes(&c, row_count * index->column_count * sizeof(uint32_t));
    return !c.failed && index->slot_count;
}

// Rows count from 1; 0 means that the package lacks the unit.
static uint32_t find_row(const struct package_index *index, uint64_t dwo_id)
{
    uint64_t mask = index->slot_count - 1;
    uint64_t slot = dwo_id & mask;
    for (size_t probes = 0; probes < MAX_INDEX_PROBES; probes++) {
        struct cursor id = cursor_at(index->ids, slot * sizeof(uint64_t));
        struct cursor rows = cursor_at(index->rows, slot * sizeof(uint32_t));
        uint32_t row = cursor_u32(&rows);
        if (!row || cursor_u64(&id) == dwo_id)
            return row;
        slot = (slot + (((dwo_id >> 32) & mask) | 1)) & mask;
    }
    return 0;
}

static struct dwarf_unit *open_body(struct dwarf_file *file, uint64_t offset,
                                    const struct split_place *place)
{
    struct dwarf_unit *body = unit_at(file, offset, place);
    bool matches =
        body && body->skeleton == place->skeleton && body->dwo_id == place->skeleton->dwo_id;
    return matches ? body : NULL;
}

static struct dwarf_unit *find_in_package(struct dwarf_file *package, struct dwarf_unit *skeleton)
{
    struct package_index index;
    uint32_t row = read_index(package, &index) ? find_row(&index, skeleton->dwo_id) : 0;
    if (!row)
        return NULL;
    struct split_place place = { .skeleton = skeleton };
    uint64_t info_offset = 0;
    struct cursor columns = cursor_over(index.columns);
    struct cursor offsets = cursor_at(index.offsets, (uint64_t)(row - 1) * index.columns.size);
    while (cursor_left(&columns)) {
        uint32_t column = cursor_u32(&columns);
        uint32_t offset = cursor_u32(&offsets);
        if (column == DW_SECT_INFO)
            info_offset = offset;
        else if (column == DW_SECT_ABBREV)
            place.abbrev_offset = offset;
        else if (column == DW_SECT_STR_OFFSETS)
            place.str_offsets_offset = offset;
        else if (column == DW_SECT_RNGLISTS && index.version >= 5)
            place.rnglists_offset = offset;
    }
    return offsets.failed ? NULL : open_body(package, info_offset, &place);
}

static struct dwarf_unit *find_in_dwo(struct dwarf_file *dwo, struct dwarf_unit *skeleton)
{
    struct split_place place = { .skeleton = skeleton };
    size_t offset = 0;
    for (size_t i = 0; i < MAX_UNITS_IN_DWO; i++) {
        struct dwarf_unit *body = open_body(dwo, offset, &place);
        if (body || !(offset = unit_next_offset(dwo, offset)))
            return body;
    }
    return NULL;
}

// Keeps the file in `kept` if it holds the skeleton's other half.
struct candidate_check {
    struct dwarf_unit *skeleton;
    struct dwarf_file **kept;
};

static bool holds_body(void *context, struct image *candidate)
{
    struct candidate_check *check = context;
    struct dwarf_unit *skeleton = check->skeleton;
    struct dwarf_file *file = dwarf_file_new(candidate, skeleton->file->search, DWARF_SPLIT);
    if (!file)
        return false;
    struct dwarf_unit *body = file->sections[DEBUG_CU_INDEX].size ? find_in_package(file, skeleton)
                                                                  : find_in_dwo(file, skeleton);
    if (!body) {
        dwarf_file_free(file);
        return false;
    }
    skeleton->body = body;
    *check->kept = file;
    return true;
}

static void seek_body(struct dwarf_unit *unit, const struct entry *root)
{
    struct dwarf_file *file = unit->file;
    file->sought_split_units = true;
    struct dwarf_unit *body = file->package ? find_in_package(file->package, unit) : NULL;
    if (body) {
        unit->body = body;
        return;
    }
    if (!dwarf_file_spend(file, COST_OF_FILE))
        return;
    struct candidate_check check = { unit, &file->package };
    if (!file->package &&
        debug_file_find_package(file->program, file->image, file->search, holds_body, &check))
        return;
    const char *name = entry_string(unit, root, FIELD_DWO_NAME);
    check.kept = &unit->dwo_file;
    if (name)
        debug_file_find_named(file->program, entry_string(unit, root, FIELD_COMP_DIR), name,
                              file->search, holds_body, &check);
}

struct dwarf_unit *split_body_of(struct dwarf_unit *unit)
{
    struct entry root;
    if (!unit->sought_body && entry_read_at(unit, unit->root_offset, &root) &&
        entry_has(&root, FIELD_DWO_NAME))
        seek_body(unit, &root);
    unit->sought_body = true;
    return unit->body;
}
