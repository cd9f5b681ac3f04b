// Abbreviations, which say what each entry of a unit holds. A table is parsed only as far as
// needed.
#pragma once

#include "symbols/dwarf/file.h"

enum { MAX_ATTRIBUTE_COUNT = 128 };

// The attributes that we use.
enum field {
    FIELD_SIBLING,
    FIELD_NAME,
    FIELD_LINKAGE_NAME,
    FIELD_LOW_PC, // or where a call returns to
    FIELD_HIGH_PC,
    FIELD_RANGES,
    FIELD_ORIGIN, // an abstract origin, a specification, or what a call site calls
    FIELD_DECLARATION,
    FIELD_EXTERNAL,
    FIELD_DECL_FILE,
    FIELD_DECL_LINE,
    FIELD_CALL_FILE,
    FIELD_CALL_LINE,
    FIELD_STMT_LIST,
    FIELD_LANGUAGE,
    FIELD_COMP_DIR,
    FIELD_STR_OFFSETS_BASE,
    FIELD_ADDR_BASE,
    FIELD_RANGES_BASE,
    FIELD_DWO_NAME,
    FIELD_DWO_ID,
    FIELD_UNUSED,
    FIELD_COUNT,
};

struct attribute {
    uint32_t constant; // the value, if the form takes no bytes; otherwise 0
    struct form form;
    uint8_t field;
};

// How to get past values quickly: so many bytes, and then one value of varying size.
struct stride {
    uint16_t fixed_size;
    struct form form;
};

struct abbrev {
    const struct attribute *attributes;
    const struct stride *strides;
    uint32_t fields;    // bit N is set if it has field N
    uint16_t tail_size; // of the values after the last stride
    uint16_t tag;
    uint8_t attribute_count;
    uint8_t stride_count;
    bool has_children;
};

// The codes below this take one byte, and compilers give them to the commonest entries.
enum { SHORT_CODE_COUNT = 128 };

// For passing a plain entry: one of fixed size that is no function with code and has no sibling
// link.
struct shortcut {
    uint8_t size; // of the whole entry; 0 if it is not plain
    int8_t depth_change;
};

struct abbrev_table {
    struct dwarf_file *file;
    struct dwarf_format format;
    uint64_t unparsed_offset;
    bool ended;
    struct shortcut shortcuts[SHORT_CODE_COUNT];
    VECTOR(const struct abbrev *) abbrevs;
    size_t dense_count;      // so many at the start have the codes 1, 2, 3...
    struct map sparse_codes; // the others
};

// The file owns the table. NULL when memory runs out.
struct abbrev_table *abbrev_table_at(struct dwarf_file *file, uint64_t offset,
                                     struct dwarf_format format);
void abbrev_table_fini(struct abbrev_table *table);

const struct abbrev *abbrev_table_search(struct abbrev_table *table, uint64_t code);

static inline const struct abbrev *abbrev_table_find(struct abbrev_table *table, uint64_t code)
{
    if (code - 1 < table->dense_count)
        return table->abbrevs.items[code - 1];
    return abbrev_table_search(table, code);
}
