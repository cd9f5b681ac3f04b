// The functions of a Mach-O image: where they start, their symbols, and the stubs for imports.
#include "image/macho.h"

#include "base/search.h"
#include "image/readers.h"

typedef VECTOR(uint64_t) address_list;

static bool section_holds(const struct image_section *section, uint64_t link_addr)
{
    return section->executable && link_addr - section->link_addr < section->size;
}

const struct image_section *macho_code_section_at(const struct image *image, uint64_t link_addr)
{
    for (size_t i = 0; i < image->sections.count; i++) {
        if (section_holds(&image->sections.items[i], link_addr))
            return &image->sections.items[i];
    }
    return NULL;
}

const char *macho_symbol_name(const struct macho_details *details, struct macho_symbol symbol)
{
    const char *name = symbol.name_off ? bytes_string(details->strings, symbol.name_off) : NULL;
    if (name && name[0] == '_')
        name++;
    // The shared cache's builder may put this in place of every local name.
    return name && name[0] && strcmp(name, "<redacted>") != 0 ? name : NULL;
}

// Assemblers keep some of their own labels, such as "ltmp0", in object files.
static bool is_temporary_label(const struct macho_details *details, struct macho_symbol symbol)
{
    struct cursor c = cursor_at(details->strings, symbol.name_off);
    uint8_t first = cursor_u8(&c);
    return !(symbol.type & MACHO_SYMBOL_EXTERNAL) && (first == 'l' || first == 'L');
}

static bool lies_in_code(const struct image *image, struct macho_symbol symbol)
{
    return !(symbol.type & MACHO_SYMBOL_STAB_MASK) &&
           (symbol.type & MACHO_SYMBOL_KIND_MASK) == MACHO_SYMBOL_IN_SECTION &&
           symbol.section >= 1 && symbol.section <= image->sections.count &&
           section_holds(&image->sections.items[symbol.section - 1], symbol.value) &&
           !is_temporary_label(macho_details(image), symbol);
}

// The list holds each function's distance from the one before, and ends with a zero.
static bool add_listed_starts(const struct image *image, struct bytes list, address_list *starts)
{
    struct cursor c = cursor_over(list);
    uint64_t link_addr = image->base_link_addr;
    for (uint64_t step; (step = cursor_uleb(&c)) != 0 && step <= UINT64_MAX - link_addr;) {
        link_addr += step;
        if (!vector_append(starts, link_addr))
            return false;
    }
    return true;
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool add_symbol_starts(const struct image *image, address_list *starts)
{
    struct bytes table = macho_details(image)->symbols;
    for (size_t i = 0; i < table.size / MACHO_SYMBOL_SIZE; i++) {
        struct macho_symbol symbol = macho_read_symbol(table, i);
        if (!lies_in_code(image, symbol) || (symbol.description & MACHO_SYMBOL_ALTERNATE_ENTRY))
            continue;
        if (!vector_append(starts, symbol.value))
            return false;
    }
    vector_sort(starts, compare_addresses);
    return true;
}

bool macho_find_starts(struct image *image, struct bytes list, struct macho_details *details)
{
    address_list starts = { 0 };
    bool ok = add_listed_starts(image, list, &starts);
    details->starts_are_complete = starts.count > 0;
    if (ok && starts.count == 0)
        ok = add_symbol_starts(image, &starts);
    if (ok && starts.count > 0) {
        uint64_t *kept = arena_alloc(&image->arena, starts.count, sizeof *kept);
        ok = kept != NULL;
        if (ok) {
            details->starts = memcpy(kept, starts.items, starts.count * sizeof *kept);
            details->start_count = starts.count;
        }
    }
    vector_fini(&starts);
    return ok;
}

static bool function_in_section(const struct macho_details *details,
                                const struct image_section *section, uint64_t link_addr,
                                uint64_t *start_addr, uint64_t *end_addr)
{
    size_t next = COUNT_LEADING(i, details->start_count, details->starts[i] <= link_addr);
    if (next == 0 || details->starts[next - 1] < section->link_addr)
        return false;
    *start_addr = details->starts[next - 1];
    *end_addr = section->link_addr + section->size;
    if (next < details->start_count && details->starts[next] < *end_addr)
        *end_addr = details->starts[next];
    return true;
}

bool macho_function_at(const struct image *image, uint64_t link_addr, uint64_t *start_addr,
                       uint64_t *end_addr)
{
    const struct image_section *section = macho_code_section_at(image, link_addr);
    return section &&
           function_in_section(macho_details(image), section, link_addr, start_addr, end_addr);
}

static enum symbol_binding binding_of(struct macho_symbol symbol)
{
    if (!(symbol.type & MACHO_SYMBOL_EXTERNAL))
        return SYMBOL_LOCAL;
    return symbol.description & MACHO_SYMBOL_WEAK ? SYMBOL_WEAK : SYMBOL_GLOBAL;
}

static bool visit_functions(const struct image *image, image_symbol_visitor *visit, void *context)
{
    const struct macho_details *details = macho_details(image);
    for (size_t i = 0; i < details->symbols.size / MACHO_SYMBOL_SIZE; i++) {
        struct macho_symbol entry = macho_read_symbol(details->symbols, i);
        if (!lies_in_code(image, entry))
            continue;
        struct image_symbol symbol = {
            .name = macho_symbol_name(details, entry),
            .link_addr = entry.value,
            .binding = binding_of(entry),
            .is_function = true,
        };
        uint64_t start_addr, end_addr;
        if (details->starts_are_complete &&
            function_in_section(details, &image->sections.items[entry.section - 1], entry.value,
                                &start_addr, &end_addr))
            symbol.size = end_addr - entry.value;
        if (symbol.name && !visit(context, &symbol))
            return false;
    }
    return true;
}

static bool visit_stubs(const struct macho_details *details, const struct macho_stubs *stubs,
                        image_symbol_visitor *visit, void *context)
{
    struct cursor c = cursor_at(details->indirect_symbols,
                                (uint64_t)stubs->first_indirect_symbol * sizeof(uint32_t));
    uint64_t count = stubs->stub_size ? stubs->size / stubs->stub_size : 0;
    for (uint64_t i = 0; i < count; i++) {
        uint32_t index = cursor_u32(&c);
        if (c.failed)
            break;
        struct image_symbol symbol = {
            .name = macho_symbol_name(details, macho_read_symbol(details->symbols, index)),
            .link_addr = stubs->link_addr + i * stubs->stub_size,
            .size = stubs->stub_size,
            .binding = SYMBOL_LOCAL,
            .is_function = true,
            .is_stub = true,
        };
        if (symbol.name && !visit(context, &symbol))
            return false;
    }
    return true;
}

void macho_visit_symbols(const struct image *image, image_symbol_visitor *visit, void *context)
{
    const struct macho_details *details = macho_details(image);
    bool going = visit_functions(image, visit, context);
    for (const struct macho_stubs *stubs = details->stubs; stubs && going; stubs = stubs->next)
        going = visit_stubs(details, stubs, visit, context);
}

uint64_t macho_find_symbol(const struct image *image, const char *name)
{
    const struct macho_details *details = macho_details(image);
    for (size_t i = 0; i < details->symbols.size / MACHO_SYMBOL_SIZE; i++) {
        struct macho_symbol symbol = macho_read_symbol(details->symbols, i);
        if (symbol.type != (MACHO_SYMBOL_IN_SECTION | MACHO_SYMBOL_EXTERNAL))
            continue;
        const char *found = macho_symbol_name(details, symbol);
        if (found && strcmp(found, name) == 0)
            return symbol.value;
    }
    return 0;
}
