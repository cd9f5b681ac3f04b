// Parses .debug_abbrev (DWARF 5, section 7.5.3).
#include "symbols/dwarf/abbrev.h"

#include "symbols/dwarf/constants.h"

enum { MAX_ABBREV_SIZE = 2048 };

static enum field field_of(uint64_t attribute)
{
    switch (attribute) {
    case DW_AT_sibling:
        return FIELD_SIBLING;
    case DW_AT_name:
        return FIELD_NAME;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        return FIELD_LINKAGE_NAME;
    case DW_AT_low_pc:
    case DW_AT_call_return_pc:
        return FIELD_LOW_PC;
    case DW_AT_high_pc:
        return FIELD_HIGH_PC;
    case DW_AT_ranges:
        return FIELD_RANGES;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
    case DW_AT_call_origin:
        return FIELD_ORIGIN;
    case DW_AT_declaration:
        return FIELD_DECLARATION;
    case DW_AT_external:
        return FIELD_EXTERNAL;
    case DW_AT_decl_file:
        return FIELD_DECL_FILE;
    case DW_AT_decl_line:
        return FIELD_DECL_LINE;
    case DW_AT_call_file:
        return FIELD_CALL_FILE;
    case DW_AT_call_line:
        return FIELD_CALL_LINE;
    case DW_AT_stmt_list:
        return FIELD_STMT_LIST;
    case DW_AT_language:
        return FIELD_LANGUAGE;
    case DW_AT_comp_dir:
        return FIELD_COMP_DIR;
    case DW_AT_str_offsets_base:
        return FIELD_STR_OFFSETS_BASE;
    case DW_AT_addr_base:
    case DW_AT_GNU_addr_base:
        return FIELD_ADDR_BASE;
    case DW_AT_rnglists_base:
    case DW_AT_GNU_ranges_base:
        return FIELD_RANGES_BASE;
    case DW_AT_dwo_name:
    case DW_AT_GNU_dwo_name:
        return FIELD_DWO_NAME;
    case DW_AT_GNU_dwo_id:
        return FIELD_DWO_ID;
    default:
        return FIELD_UNUSED;
    }
}

struct abbrev_table *abbrev_table_at(struct dwarf_file *file, uint64_t offset,
                                     struct dwarf_format format)
{
    if (offset >= file->sections[DEBUG_ABBREV].size)
        return NULL;
    // Units may share a table, but what it means depends on their format.
    uint64_t key = offset << 12 | (unsigned)format.version << 8 |
                   (unsigned)format.offset_size << 4 | format.address_size;
    uint32_t index = map_get(&file->abbrev_tables_by_key, key);
    if (index != NO_INDEX)
        return file->abbrev_tables.items[index];
    struct abbrev_table *table = arena_alloc(&file->arena, 1, sizeof *table);
    if (!table || !vector_append(&file->abbrev_tables, table))
        return NULL;
    *table = (struct abbrev_table){ .file = file, .format = format, .unparsed_offset = offset };
    table->shortcuts[0] = (struct shortcut){ 1, -1 }; // the entry that ends a list of children
    map_put(&file->abbrev_tables_by_key, key, (uint32_t)file->abbrev_tables.count - 1);
    return table;
}

void abbrev_table_fini(struct abbrev_table *table)
{
    vector_fini(&table->abbrevs);
    map_fini(&table->sparse_codes);
}

static void read_attributes(struct cursor *c, struct dwarf_format format, struct abbrev *abbrev,
                            struct attribute *attributes, struct stride *strides)
{
    for (;;) {
        uint64_t name = cursor_uleb(c);
        uint64_t form = cursor_uleb(c);
        if (!name && !form)
            return;
        if (abbrev->attribute_count == MAX_ATTRIBUTE_COUNT) {
            cursor_fail(c);
            return;
        }
        struct attribute attribute = { 0, form_describe(form, format), (uint8_t)field_of(name) };
        if (form == DW_FORM_flag_present)
            attribute.constant = 1;
        else if (form == DW_FORM_implicit_const)
            attribute.constant = (uint32_t)cursor_sleb(c);
        if (attribute.form.layout <= MAX_FIXED_LAYOUT) {
            abbrev->tail_size += attribute.form.layout;
        } else {
            strides[abbrev->stride_count++] = (struct stride){ abbrev->tail_size, attribute.form };
            abbrev->tail_size = 0;
        }
        abbrev->fields |= 1U << attribute.field;
        attributes[abbrev->attribute_count++] = attribute;
    }
}

static struct shortcut shortcut_of(const struct abbrev *abbrev)
{
    uint32_t code_fields = 1U << FIELD_HIGH_PC | 1U << FIELD_RANGES;
    bool is_notable = (abbrev->fields & 1U << FIELD_SIBLING) ||
                      (abbrev->tag == DW_TAG_subprogram && (abbrev->fields & code_fields));
    if (is_notable || abbrev->stride_count || abbrev->tail_size >= UINT8_MAX)
        return (struct shortcut){ 0 };
    return (struct shortcut){ (uint8_t)(1 + abbrev->tail_size), (int8_t)abbrev->has_children };
}

static bool add_abbrev(struct abbrev_table *table, uint64_t code, const struct abbrev *parsed)
{
    size_t attributes_size = parsed->attribute_count * sizeof(struct attribute);
    size_t strides_size = parsed->stride_count * sizeof(struct stride);
    struct abbrev *abbrev =
        arena_alloc(&table->file->arena, 1, sizeof *abbrev + strides_size + attributes_size);
    if (!abbrev || !vector_append(&table->abbrevs, abbrev))
        return false;
    *abbrev = *parsed;
    uint8_t *after = (uint8_t *)(abbrev + 1);
    abbrev->strides = memcpy(after, parsed->strides, strides_size);
    abbrev->attributes = memcpy(after + strides_size, parsed->attributes, attributes_size);
    if (code < SHORT_CODE_COUNT && !table->shortcuts[code].size)
        table->shortcuts[code] = shortcut_of(abbrev);
    if (code != table->abbrevs.count || code != table->dense_count + 1)
        return map_put(&table->sparse_codes, code, (uint32_t)table->abbrevs.count - 1);
    table->dense_count++;
    return true;
}

// Gives the code of the abbreviation that it added, or 0 at the end of the table.
static uint64_t parse_next(struct abbrev_table *table)
{
    struct dwarf_file *file = table->file;
    struct cursor c =
        section_cursor(&file->sections[DEBUG_ABBREV], table->unparsed_offset, MAX_ABBREV_SIZE);
    uint64_t code = cursor_uleb(&c);
    if (!code)
        return 0;
    struct attribute attributes[MAX_ATTRIBUTE_COUNT];
    struct stride strides[MAX_ATTRIBUTE_COUNT];
    struct abbrev abbrev = { .attributes = attributes, .strides = strides };
    uint64_t tag = cursor_uleb(&c);
    abbrev.tag = tag <= UINT16_MAX ? (uint16_t)tag : 0;
    abbrev.has_children = cursor_u8(&c) != 0;
    read_attributes(&c, table->format, &abbrev, attributes, strides);
    size_t cost = COST_OF_ITEM + (c.offset - table->unparsed_offset) * sizeof(struct attribute);
    table->unparsed_offset = c.offset;
    return dwarf_file_spend(file, cost) && !c.failed && add_abbrev(table, code, &abbrev) ? code : 0;
}

const struct abbrev *abbrev_table_search(struct abbrev_table *table, uint64_t code)
{
    uint32_t index = map_get(&table->sparse_codes, code);
    if (index != NO_INDEX)
        return table->abbrevs.items[index];
    while (!table->ended) {
        uint64_t parsed = parse_next(table);
        if (!parsed)
            table->ended = true;
        else if (parsed == code)
            return table->abbrevs.items[table->abbrevs.count - 1];
    }
    return NULL;
}
