// Finding the symbol at an address, and choosing among its aliases.
#include "symbols/symbol_table.h"

#include "base/search.h"
#include "symbols/cache/stored_symbols.h"
#include "symbols/demangle/demangle.h"

static bool add_symbol(void *context, const struct image_symbol *symbol)
{
    struct symbol_table *table = context;
    if (symbol->size > UINT64_MAX - symbol->link_addr)
        return true;
    struct table_symbol entry = { .name = symbol->name,
                                  .is_local = symbol->binding == SYMBOL_LOCAL,
                                  .is_weak = symbol->binding == SYMBOL_WEAK,
                                  .is_function = symbol->is_function,
                                  .is_indirect = symbol->is_indirect,
                                  .is_stub = symbol->is_stub };
    table->has_locals |= entry.is_local && !entry.is_stub;
    uint32_t index = (uint32_t)table->symbols.count;
    return index < MAX_SYMBOL_COUNT && vector_append(&table->symbols, entry) &&
           range_table_add(&table->extents, symbol->link_addr, symbol->link_addr + symbol->size,
                           index);
}

// Room that is never used costs nothing, and growing by steps costs a copy and fresh pages each
// time.
static void reserve_for(struct symbol_table *table, const struct image *image)
{
    enum { ELF_SYMBOL_SIZE = 24 };
    const struct image_section *all = image_find_section(image, ".symtab");
    const struct image_section *exported = image_find_section(image, ".dynsym");
    size_t size = (all ? all->stored.size : 0) + (exported ? exported->stored.size : 0);
    size_t count = table->symbols.count + size / ELF_SYMBOL_SIZE;
    if (count <= MAX_SYMBOL_COUNT && vector_reserve(&table->symbols, count))
        (void)vector_reserve(&table->extents.ranges, count);
}

void symbol_table_add_image(struct symbol_table *table, const struct image *image)
{
    reserve_for(table, image);
    image_visit_symbols(image, add_symbol, table);
}

void symbol_table_sort(struct symbol_table *table)
{
    range_table_sort(&table->extents);
}

void symbol_table_fini(struct symbol_table *table)
{
    vector_fini(&table->symbols);
    range_table_fini(&table->extents);
    string_pool_fini(&table->sought_names);
    vector_fini(&table->best_aliases);
    map_fini(&table->stem_uses);
    stored_symbols_free(table->stored);
    *table = (struct symbol_table){ 0 };
}

const struct range *symbol_table_extent(struct symbol_table *table, size_t index)
{
    if (table->stored && !table->symbols.items[index].name)
        stored_symbols_load(table, (uint32_t)index);
    return &table->extents.ranges.items[index];
}

uint32_t symbol_table_floor(struct symbol_table *table, uint64_t link_addr)
{
    if (!table->stored)
        return range_table_floor(&table->extents, link_addr);
    size_t next = COUNT_LEADING(i, table->extents.ranges.count,
                                symbol_table_extent(table, i)->start_addr <= link_addr);
    return next ? (uint32_t)next - 1 : NO_INDEX;
}

static size_t leading_underscores(const char *name)
{
    return name_is_mangled(name) ? 0 : strspn(name, "_");
}

static bool is_called(const char *name, const char *wanted)
{
    size_t length = name_stem_length(name);
    return wanted && name_stem_length(wanted) == length && memcmp(name, wanted, length) == 0;
}

// Libraries mark their internal aliases with underscores, and keep them local. Of two public ones,
// the longer is usually a variant or a relic: fopen64, cfree, gsignal.
static bool is_better_known(const struct table_symbol *a, const struct table_symbol *b,
                            const char *hint)
{
    if (a->is_function != b->is_function)
        return a->is_function;
    int order = COMPARE(leading_underscores(a->name), leading_underscores(b->name));
    if (!order)
        order = COMPARE(a->is_local, b->is_local);
    if (!order)
        order = COMPARE(is_called(b->name, hint), is_called(a->name, hint));
    if (!order)
        order = COMPARE(name_stem_length(a->name), name_stem_length(b->name));
    return (order ? order : strcmp(a->name, b->name)) < 0;
}

static void consider(const struct symbol_table *table, const struct range *extent, const char *hint,
                     struct symbol_match *match)
{
    const struct table_symbol *symbol = &table->symbols.items[extent->value];
    if (!match->symbol || is_better_known(symbol, match->symbol, hint))
        *match = (struct symbol_match){ symbol, extent->start_addr,
                                        extent->end_addr > extent->start_addr };
}

static bool find_sized(struct symbol_table *table, uint64_t link_addr, const char *hint,
                       struct symbol_match *match)
{
    uint32_t next = symbol_table_floor(table, link_addr);
    for (size_t steps = 0; next != NO_INDEX && steps < MAX_RANGE_OVERLAP; steps++) {
        const struct range *extent = symbol_table_extent(table, next);
        next = extent->outer;
        if (link_addr >= extent->end_addr)
            continue;
        if (match->symbol && extent->start_addr != match->start_addr)
            break;
        consider(table, extent, hint, match);
    }
    return match->symbol != NULL;
}

static bool find_nearest(struct symbol_table *table, uint64_t link_addr, const char *hint,
                         struct symbol_match *match)
{
    uint32_t last = symbol_table_floor(table, link_addr);
    if (last == NO_INDEX)
        return false;
    uint64_t start_addr = symbol_table_extent(table, last)->start_addr;
    for (uint32_t back = 0; back <= last && back < MAX_RANGE_OVERLAP; back++) {
        const struct range *extent = symbol_table_extent(table, last - back);
        if (extent->start_addr != start_addr)
            break;
        // An alias with a size says that the function ends before the address.
        if (extent->end_addr > extent->start_addr)
            return false;
        consider(table, extent, hint, match);
    }
    return true;
}

bool symbol_table_find(struct symbol_table *table, uint64_t link_addr, const char *hint,
                       struct symbol_match *match)
{
    *match = (struct symbol_match){ 0 };
    return find_sized(table, link_addr, hint, match) || find_nearest(table, link_addr, hint, match);
}

static const char *search_by_name(struct symbol_table *table, const char *name)
{
    for (size_t i = 0; i < table->extents.ranges.count; i++) {
        if (++table->names_compared > MAX_NAMES_COMPARED)
            break;
        const struct range *extent = symbol_table_extent(table, i);
        const struct table_symbol *symbol = &table->symbols.items[extent->value];
        if (symbol->is_stub || strcmp(symbol->name, name) != 0)
            continue;
        struct symbol_match match;
        bool found = symbol_table_find(table, extent->start_addr, name, &match);
        return found && match.start_addr == extent->start_addr ? match.symbol->name : NULL;
    }
    return NULL;
}

const char *symbol_table_best_alias(struct symbol_table *table, const char *name, size_t length)
{
    if (!vector_reserve(&table->best_aliases, table->best_aliases.count + 1))
        return NULL;
    uint32_t index = string_pool_add_text(&table->sought_names, name, length);
    if (index == NO_INDEX)
        return NULL;
    if (index == table->best_aliases.count)
        table->best_aliases.items[table->best_aliases.count++] =
            search_by_name(table, table->sought_names.strings.items[index]);
    return table->best_aliases.items[index];
}
