// Finds the unit that covers an address, and asks it for the functions and the line there.
#include "symbols/cache/key.h"
#include "symbols/debug_info.h"
#include "symbols/dwarf/definitions.h"
#include "symbols/dwarf/functions.h"
#include "symbols/dwarf/lines.h"
#include "symbols/dwarf/ranges.h"
#include "symbols/dwarf/split.h"

enum { ARANGES_VERSION = 2, MAX_SIZE_READ_FOR_DEFINITIONS = 64 << 20 };

// .debug_aranges is cheap, but leaves out whatever clang compiled. Reading each unit's own ranges
// touches all of .debug_info, so that waits for an address that the first does not cover.
enum coverage { COVERS_NOTHING, COVERS_LISTED_UNITS, COVERS_ALL_UNITS };

struct dwarf {
    struct debug_info info;
    struct dwarf_file *file;
    enum coverage coverage;
    VECTOR(uint64_t) unit_offsets;
    struct range_table extents; // each value is an index in `unit_offsets`
    struct definitions definitions;
    bool sought_all_definitions;
    bool has_all_definitions;
};

static void read_listed_unit(struct dwarf *dwarf, struct cursor *c, size_t start,
                             uint8_t offset_size)
{
    uint16_t version = cursor_u16(c);
    uint64_t unit_offset = cursor_uint(c, offset_size);
    size_t address_size = cursor_u8(c);
    uint8_t segment_size = cursor_u8(c);
    uint32_t index = (uint32_t)dwarf->unit_offsets.count;
    if (version != ARANGES_VERSION || segment_size || (address_size != 4 && address_size != 8) ||
        !vector_append(&dwarf->unit_offsets, unit_offset))
        return;
    size_t pair_size = 2 * address_size;
    cursor_skip(c, (pair_size - (c->offset - start) % pair_size) % pair_size);
    while (cursor_left(c) >= pair_size) {
        uint64_t start_addr = address_size == 8 ? cursor_u64(c) : cursor_u32(c);
        uint64_t end_addr = start_addr + (address_size == 8 ? cursor_u64(c) : cursor_u32(c));
        if (start_addr < end_addr && dwarf_file_has_code_at(dwarf->file, start_addr))
            range_table_add(&dwarf->extents, start_addr, end_addr, index);
    }
}

static void cover_listed_units(struct dwarf *dwarf)
{
    struct dwarf_section *section = &dwarf->file->sections[DEBUG_ARANGES];
    section_load(section, 0, section->size);
    for (size_t offset = 0; offset < section->size;) {
        uint8_t offset_size;
        struct cursor c = section_table(section, offset, &offset_size);
        if (c.failed)
            break;
        read_listed_unit(dwarf, &c, offset, offset_size);
        offset = c.size;
    }
    section_forget(section, 0, section->size);
}

static void cover_unit(struct dwarf *dwarf, size_t offset)
{
    struct dwarf_unit *unit = unit_at(dwarf->file, offset, NULL);
    uint32_t index = (uint32_t)dwarf->unit_offsets.count;
    struct entry root;
    if (unit && entry_read_at(unit, unit->root_offset, &root) && entry_has_code(&root) &&
        vector_append(&dwarf->unit_offsets, offset))
        entry_add_ranges(unit, &root, index, &dwarf->extents);
}

static void cover_other_units(struct dwarf *dwarf)
{
    struct map listed = { 0 };
    for (size_t i = 0; i < dwarf->unit_offsets.count; i++)
        map_put(&listed, dwarf->unit_offsets.items[i], 0);
    struct dwarf_section *section = &dwarf->file->sections[DEBUG_INFO];
    section_load(section, 0, section->size);
    size_t offset = 0;
    do {
        if (map_get(&listed, offset) == NO_INDEX)
            cover_unit(dwarf, offset);
        offset = unit_next_offset(dwarf->file, offset);
    } while (offset);
    section_forget(section, 0, section->size);
    map_fini(&listed);
}

// When several units had a copy of a function, the linker kept the first one's.
static uint64_t first_unit_offset(const struct dwarf *dwarf, uint64_t link_addr)
{
    uint64_t first = UINT64_MAX;
    struct range_search search = range_search_start(&dwarf->extents, link_addr);
    for (const struct range *extent; (extent = range_search_next(&search));) {
        uint64_t offset = dwarf->unit_offsets.items[extent->value];
        first = offset < first ? offset : first;
    }
    return first;
}

static struct dwarf_unit *find_unit(struct dwarf *dwarf, uint64_t link_addr)
{
    for (;;) {
        uint64_t offset = first_unit_offset(dwarf, link_addr);
        if (offset != UINT64_MAX)
            return unit_at(dwarf->file, offset, NULL);
        if (dwarf->coverage == COVERS_ALL_UNITS)
            return NULL;
        if (dwarf->coverage == COVERS_NOTHING)
            cover_listed_units(dwarf);
        else
            cover_other_units(dwarf);
        dwarf->coverage++;
        range_table_sort(&dwarf->extents);
    }
}

static bool resolve(struct debug_info *info, uint64_t link_addr, struct resolved_address *resolved)
{
    struct dwarf *dwarf = (struct dwarf *)info;
    struct dwarf_unit *unit =
        dwarf_file_has_code_at(dwarf->file, link_addr) ? find_unit(dwarf, link_addr) : NULL;
    if (!unit)
        return false;
    struct dwarf_unit *body = split_body_of(unit);
    bool has_function = functions_find(body, link_addr, resolved);
    // The chain of calls may have been cut, which would put the line in the wrong function.
    if (body->file->budget <= 0)
        return false;
    if (!has_function) {
        resolved->frames[0] = (struct source_frame){ 0 };
        resolved->count = 1;
    }
    return lines_find(unit, link_addr, &resolved->frames[resolved->count - 1]) || has_function;
}

static const char *find_callee(struct debug_info *info, uint64_t call_addr)
{
    struct dwarf_unit *unit = find_unit((struct dwarf *)info, call_addr);
    return unit ? functions_find_callee(split_body_of(unit), call_addr) : NULL;
}

static bool read_all_definitions(struct dwarf *dwarf)
{
    if (dwarf->file->sections[DEBUG_INFO].size > MAX_SIZE_READ_FOR_DEFINITIONS)
        return false;
    size_t offset = 0;
    do {
        struct dwarf_unit *unit = unit_at(dwarf->file, offset, NULL);
        if (unit)
            definitions_add_unit(&dwarf->definitions, split_body_of(unit));
        offset = unit_next_offset(dwarf->file, offset);
    } while (offset && dwarf->definitions.read_size < MAX_SIZE_READ_FOR_DEFINITIONS);
    return !offset && dwarf->file->budget > 0;
}

static enum definition find_definition(struct debug_info *info, uint64_t link_addr,
                                       const char *name, size_t length, bool in_any_unit)
{
    struct dwarf *dwarf = (struct dwarf *)info;
    struct dwarf_unit *unit = find_unit(dwarf, link_addr);
    bool names_all = unit && definitions_add_unit(&dwarf->definitions, split_body_of(unit));
    if (definitions_have(&dwarf->definitions, name, length))
        return DEFINITION_PRESENT;
    if (!in_any_unit && names_all)
        return DEFINITION_ABSENT;
    if (!dwarf->sought_all_definitions)
        dwarf->has_all_definitions = read_all_definitions(dwarf);
    dwarf->sought_all_definitions = true;
    if (definitions_have(&dwarf->definitions, name, length))
        return DEFINITION_PRESENT;
    return dwarf->has_all_definitions ? DEFINITION_ABSENT : DEFINITION_UNKNOWN;
}

static bool add_to_key(struct debug_info *info, struct buffer *key)
{
    struct dwarf_file *file = ((struct dwarf *)info)->file;
    if (!cache_key_add_image(key, file->image))
        return false;
    const struct dwarf_file *supplement = dwarf_file_supplement(file);
    return !supplement || cache_key_add_image(key, supplement->image);
}

static bool has_left_key(struct debug_info *info)
{
    const struct dwarf_file *file = ((struct dwarf *)info)->file;
    return file->sought_split_units || file->budget <= 0 ||
           (file->supplement && file->supplement->budget <= 0);
}

static void dwarf_free(struct debug_info *info)
{
    struct dwarf *dwarf = (struct dwarf *)info;
    dwarf_file_free(dwarf->file);
    vector_fini(&dwarf->unit_offsets);
    range_table_fini(&dwarf->extents);
    definitions_fini(&dwarf->definitions);
    free(dwarf);
}

struct debug_info *dwarf_open_separate(const struct image *program, struct image *debug_file,
                                       const struct symbol_search *search)
{
    struct dwarf_file *file = dwarf_file_new(debug_file, search, DWARF_MAIN);
    struct dwarf *dwarf = file ? calloc(1, sizeof *dwarf) : NULL;
    if (!dwarf) {
        dwarf_file_free(file);
        return NULL;
    }
    file->program = program;
    dwarf->info = (struct debug_info){
        .resolve = resolve,
        .free = dwarf_free,
        .find_callee = find_callee,
        .find_definition = find_definition,
        .add_to_key = add_to_key,
        .has_left_key = has_left_key,
    };
    dwarf->file = file;
    return &dwarf->info;
}

struct debug_info *dwarf_open(struct image *image, const struct symbol_search *search)
{
    return dwarf_open_separate(image, image, search);
}
