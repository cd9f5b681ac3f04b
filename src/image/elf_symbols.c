// Reads an ELF file's symbol tables.
#include "image/elf.h"
#include "image/readers.h"

enum {
    ENTRY_SIZE_32 = 16,
    ENTRY_SIZE_64 = 24,
    TYPE_NONE = 0,
    TYPE_FUNCTION = 2,
    TYPE_INDIRECT_FUNCTION = 10,
    BINDING_LOCAL = 0,
    BINDING_WEAK = 2,
    SECTION_INDEX_EXTENDED = 0xffff,
};

static size_t entry_size(size_t word_size)
{
    return word_size == 8 ? ENTRY_SIZE_64 : ENTRY_SIZE_32;
}

struct elf_symbol_table elf_symbol_table(const struct image *image, size_t section)
{
    struct elf_symbol_table table = { .word_size = elf_word_size(image) };
    if (section >= image->sections.count)
        return table;
    const struct image_section *symbols = &image->sections.items[section];
    bool is_table =
        symbols->type == ELF_SECTION_SYMBOLS || symbols->type == ELF_SECTION_DYNAMIC_SYMBOLS;
    if (!is_table || symbols->encoding != SECTION_PLAIN || symbols->link >= image->sections.count)
        return table;

    table.entries = symbols->stored;
    table.count = table.entries.size / entry_size(table.word_size);
    // Once the names end in a terminator, each is safe to use without being read first.
    table.names = image->sections.items[symbols->link].stored;
    while (table.names.size && table.names.data[table.names.size - 1] != 0)
        table.names.size--;
    return table;
}

struct elf_symbol elf_symbol_at(const struct elf_symbol_table *table, uint64_t index)
{
    struct elf_symbol symbol = { 0 };
    if (index >= table->count)
        return symbol;
    struct cursor c = cursor_at(table->entries, index * entry_size(table->word_size));
    uint32_t name_off = cursor_u32(&c);
    if (table->word_size == 4) {
        symbol.value = cursor_u32(&c);
        symbol.size = cursor_u32(&c);
    }
    uint8_t info = cursor_u8(&c);
    cursor_skip(&c, 1); // visibility
    symbol.section = cursor_u16(&c);
    if (table->word_size == 8) {
        symbol.value = cursor_u64(&c);
        symbol.size = cursor_u64(&c);
    }
    symbol.type = info & 0xf;
    symbol.binding = info >> 4;
    if (name_off && name_off < table->names.size)
        symbol.name = (const char *)table->names.data + name_off;
    return symbol;
}

static bool is_function(const struct elf_symbol *symbol)
{
    return symbol->type == TYPE_FUNCTION || symbol->type == TYPE_INDIRECT_FUNCTION;
}

static bool lies_in_code(const struct image *image, const struct elf_symbol *symbol)
{
    if (symbol->section == SECTION_INDEX_EXTENDED)
        return is_function(symbol);
    if (symbol->section >= image->sections.count)
        return false;
    const struct image_section *section = &image->sections.items[symbol->section];
    if (!section->executable || symbol->value - section->link_addr >= section->size)
        return false;
    // Arm's $x and $d only mark where code and data begin, and .L is the assembler's own.
    return is_function(symbol) ||
           (symbol->type == TYPE_NONE && symbol->name[0] != '$' && symbol->name[0] != '.');
}

static enum symbol_binding binding_of(const struct elf_symbol *symbol)
{
    if (symbol->binding == BINDING_LOCAL)
        return SYMBOL_LOCAL;
    return symbol->binding == BINDING_WEAK ? SYMBOL_WEAK : SYMBOL_GLOBAL;
}

static bool visit_table(const struct image *image, const struct elf_symbol_table *table,
                        image_symbol_visitor *visit, void *context)
{
    for (size_t i = 0; i < table->count; i++) {
        struct elf_symbol entry = elf_symbol_at(table, i);
        if (!entry.name || !lies_in_code(image, &entry))
            continue;
        struct image_symbol symbol = {
            .name = entry.name,
            .link_addr = entry.value,
            .size = entry.size,
            .binding = binding_of(&entry),
            .is_function = is_function(&entry),
            .is_indirect = entry.type == TYPE_INDIRECT_FUNCTION,
        };
        if (!visit(context, &symbol))
            return false;
    }
    return true;
}

void elf_visit_symbols(const struct image *image, image_symbol_visitor *visit, void *context)
{
    // A file has at most one table of each type.
    static const uint32_t types[] = { ELF_SECTION_DYNAMIC_SYMBOLS, ELF_SECTION_SYMBOLS };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        size_t section = 0;
        while (section < image->sections.count && image->sections.items[section].type != types[i])
            section++;
        struct elf_symbol_table table = elf_symbol_table(image, section);
        if (!visit_table(image, &table, visit, context))
            return;
    }
    elf_visit_stubs(image, visit, context);
}
