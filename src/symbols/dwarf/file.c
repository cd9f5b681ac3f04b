// Opens and frees one file's DWARF.
#include "symbols/dwarf/file.h"

#include "symbols/debug_file.h"
#include "symbols/dwarf/abbrev.h"
#include "symbols/dwarf/unit.h"

enum { BASE_BUDGET = 16 << 20, BUDGET_PER_BYTE = 64 };

static const struct {
    const char *name;
    const char *other_name; // cut to Mach-O's 16 characters
    const char *split_name;
} section_names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = { ".debug_info", NULL, ".debug_info.dwo" },
    [DEBUG_ABBREV] = { ".debug_abbrev", NULL, ".debug_abbrev.dwo" },
    [DEBUG_STR] = { ".debug_str", NULL, ".debug_str.dwo" },
    [DEBUG_STR_OFFSETS] = { ".debug_str_offsets", ".debug_str_offs", ".debug_str_offsets.dwo" },
    [DEBUG_LINE] = { ".debug_line", NULL, NULL },
    [DEBUG_LINE_STR] = { ".debug_line_str", NULL, NULL },
    [DEBUG_ADDR] = { ".debug_addr", NULL, NULL },
    [DEBUG_RANGES] = { ".debug_ranges", NULL, NULL },
    [DEBUG_RNGLISTS] = { ".debug_rnglists", NULL, ".debug_rnglists.dwo" },
    [DEBUG_ARANGES] = { ".debug_aranges", NULL, NULL },
    [DEBUG_CU_INDEX] = { NULL, NULL, ".debug_cu_index" },
};

// A .dwo file has a section of the same name for each type unit, and then one for the code.
static const struct image_section *find_last_section(const struct image *image, const char *name)
{
    for (size_t i = image->sections.count; name && i-- > 0;) {
        const struct image_section *section = &image->sections.items[i];
        if (section->stored.size && strcmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

static const struct image_section *find_section(const struct dwarf_file *file, size_t id)
{
    if (file->role == DWARF_SPLIT)
        return find_last_section(file->image, section_names[id].split_name);
    const struct image_section *section = find_last_section(file->image, section_names[id].name);
    return section ? section : find_last_section(file->image, section_names[id].other_name);
}

static void find_code(struct dwarf_file *file)
{
    file->code_start_addr = UINT64_MAX;
    for (size_t i = 0; i < file->image->sections.count; i++) {
        const struct image_section *section = &file->image->sections.items[i];
        if (!section->executable || !section->size)
            continue;
        if (section->link_addr < file->code_start_addr)
            file->code_start_addr = section->link_addr;
        if (section->link_addr + section->size > file->code_end_addr)
            file->code_end_addr = section->link_addr + section->size;
    }
    if (!file->code_end_addr) {
        file->code_start_addr = 2;
        file->code_end_addr = UINT64_MAX - 1;
    }
}

struct dwarf_file *dwarf_file_new(struct image *image, const struct symbol_search *search,
                                  enum dwarf_role role)
{
    struct dwarf_file *file = calloc(1, sizeof *file);
    if (!file)
        return NULL;
    file->image = image_retain(image);
    file->program = image;
    file->search = search;
    file->role = role;
    file->budget = BASE_BUDGET;
    struct symbol_cache *cache = search ? search->cache : NULL;
    for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++) {
        section_init(&file->sections[id], image, find_section(file, id), cache);
        file->budget += (int64_t)file->sections[id].size * BUDGET_PER_BYTE;
    }
    find_code(file);
    // dwz may move nothing but strings.
    if (file->sections[DEBUG_INFO].size || role == DWARF_SUPPLEMENT)
        return file;
    dwarf_file_free(file);
    return NULL;
}

void dwarf_file_free(struct dwarf_file *file)
{
    if (!file)
        return;
    for (size_t i = 0; i < file->units.count; i++)
        unit_fini(file->units.items[i]);
    for (size_t i = 0; i < file->abbrev_tables.count; i++)
        abbrev_table_fini(file->abbrev_tables.items[i]);
    for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
        section_fini(&file->sections[id]);
    vector_fini(&file->units);
    map_fini(&file->units_by_offset);
    range_table_fini(&file->unit_extents);
    vector_fini(&file->abbrev_tables);
    map_fini(&file->abbrev_tables_by_key);
    vector_fini(&file->names);
    map_fini(&file->names_by_offset);
    arena_fini(&file->arena);
    dwarf_file_free(file->supplement);
    dwarf_file_free(file->package);
    image_release(file->image);
    free(file);
}

struct dwarf_file *dwarf_file_supplement(struct dwarf_file *file)
{
    if (file->sought_supplement || file->role != DWARF_MAIN)
        return file->supplement;
    file->sought_supplement = true;
    struct image *image = debug_file_find_supplement(file->image, file->search);
    if (image)
        file->supplement = dwarf_file_new(image, file->search, DWARF_SUPPLEMENT);
    image_release(image);
    return file->supplement;
}
