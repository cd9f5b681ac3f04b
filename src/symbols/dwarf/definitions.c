// An alias has no entry, or only a declaration.
#include "symbols/dwarf/definitions.h"

#include "symbols/demangle/demangle.h"
#include "symbols/dwarf/constants.h"

static void add_function(struct definitions *definitions, struct dwarf_unit *unit,
                         const struct entry *entry)
{
    // A method's mangled name is on its declaration in the class.
    const char *name = entry_string(unit, entry, FIELD_LINKAGE_NAME);
    if (entry_has(entry, FIELD_DECLARATION) && !(name && name_is_mangled(name)))
        return;
    if (!name)
        name = entry_string(unit, entry, FIELD_NAME);
    if (!name)
        return;
    size_t length = name_stem_length(name);
    if (dwarf_file_spend(unit->file, length))
        map_put(&definitions->names, hash_bytes(name, length), 0);
}

bool definitions_add_unit(struct definitions *definitions, struct dwarf_unit *unit)
{
    // An assembler describes each alias as a function.
    if (unit->language == DW_LANG_Mips_Assembler)
        return true;
    uint32_t known = map_get(&definitions->units, (uintptr_t)unit);
    if (known != NO_INDEX)
        return known;
    bool names_all = true;
    definitions->read_size += unit->end_offset - unit->offset;
    struct cursor c = unit_cursor(unit, unit->root_offset);
    for (struct entry entry; entry_begin(unit, &c, &entry);) {
        if (!entry.abbrev)
            continue;
        if (entry.abbrev->tag != DW_TAG_subprogram) {
            entry_skip_values(unit, &c, &entry);
            continue;
        }
        entry_read_values(unit, &c, &entry);
        if (c.failed)
            break;
        add_function(definitions, unit, &entry);
        if (entry_has(&entry, FIELD_ORIGIN))
            names_all &= entry.values[FIELD_ORIGIN].kind == VALUE_UNIT_REFERENCE;
    }
    section_forget(&unit->file->sections[DEBUG_INFO], unit->offset,
                   unit->end_offset - unit->offset);
    map_put(&definitions->units, (uintptr_t)unit, names_all);
    return names_all;
}

bool definitions_have(const struct definitions *definitions, const char *name, size_t length)
{
    return map_get(&definitions->names, hash_bytes(name, length)) != NO_INDEX;
}

void definitions_fini(struct definitions *definitions)
{
    map_fini(&definitions->names);
    map_fini(&definitions->units);
}
