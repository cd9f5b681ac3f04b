// An entry holds a byte that says whether there are local symbols, and then a row for each extent.
// A name is an offset in one of the two images.
#include "symbols/cache/stored_symbols.h"

enum { HEADER_SIZE = 1, ROW_SIZE = 25 };

enum {
    IS_LOCAL = 1,
    IS_WEAK = 2,
    IS_FUNCTION = 4,
    IS_INDIRECT = 8,
    IS_STUB = 16,
    IS_IN_DEBUG_FILE = 32,
};

struct stored_symbols {
    struct cache_entry *entry;
    struct bytes image_names;
    struct bytes debug_names;
};

// Once the bytes end in a terminator, a name is safe to use without being read first.
static struct bytes names_in(const struct image *image)
{
    struct bytes bytes = image ? image->bytes : (struct bytes){ 0 };
    while (bytes.size && bytes.data[bytes.size - 1])
        bytes.size--;
    return bytes;
}

void stored_symbols_free(struct stored_symbols *stored)
{
    if (stored)
        cache_entry_free(stored->entry);
    free(stored);
}

bool stored_symbols_open(struct symbol_cache *cache, const struct buffer *key,
                         struct symbol_files files, struct symbol_table *table)
{
    struct cache_entry *entry = cache_entry_open(cache, key);
    if (!entry)
        return false;
    size_t count = cache_entry_size(entry) / ROW_SIZE;
    struct cursor header = cache_entry_cursor(entry, 0, HEADER_SIZE);
    struct symbol_table opened = { .has_locals = cursor_u8(&header) != 0 };
    opened.stored = malloc(sizeof *opened.stored);
    if (!opened.stored) {
        cache_entry_free(entry);
        return false;
    }
    *opened.stored =
        (struct stored_symbols){ entry, names_in(files.image), names_in(files.debug_file) };
    if (!header.failed && count && count <= MAX_SYMBOL_COUNT) {
        // Pages that are never written cost nothing.
        opened.symbols.items = calloc(count, sizeof *opened.symbols.items);
        opened.extents.ranges.items = calloc(count, sizeof *opened.extents.ranges.items);
    }
    if (!opened.symbols.items || !opened.extents.ranges.items) {
        symbol_table_fini(&opened);
        return false;
    }
    opened.symbols.count = opened.extents.ranges.count = count;
    *table = opened;
    return true;
}

void stored_symbols_load(struct symbol_table *table, uint32_t index)
{
    struct stored_symbols *stored = table->stored;
    struct cursor c =
        cache_entry_cursor(stored->entry, HEADER_SIZE + (uint64_t)index * ROW_SIZE, ROW_SIZE);
    struct range extent = { .value = index };
    extent.start_addr = cursor_u64(&c);
    extent.end_addr = cursor_u64(&c);
    extent.outer = cursor_u32(&c);
    uint32_t name_off = cursor_u32(&c);
    uint8_t flags = cursor_u8(&c);
    struct bytes names = flags & IS_IN_DEBUG_FILE ? stored->debug_names : stored->image_names;
    if (c.failed || name_off >= names.size || extent.end_addr < extent.start_addr ||
        (extent.outer >= index && extent.outer != NO_INDEX)) {
        cache_entry_remove(stored->entry);
        table->is_damaged = true;
        table->extents.ranges.items[index] = (struct range){ .value = index, .outer = NO_INDEX };
        table->symbols.items[index].name = "";
        return;
    }
    table->extents.ranges.items[index] = extent;
    table->symbols.items[index] = (struct table_symbol){
        .name = (const char *)names.data + name_off,
        .is_local = flags & IS_LOCAL,
        .is_weak = flags & IS_WEAK,
        .is_function = flags & IS_FUNCTION,
        .is_indirect = flags & IS_INDIRECT,
        .is_stub = flags & IS_STUB,
    };
}

static bool find_name(struct bytes names, const char *name, uint32_t *name_off)
{
    uint64_t offset = (uintptr_t)name - (uintptr_t)names.data;
    *name_off = (uint32_t)offset;
    return offset < names.size && offset <= UINT32_MAX;
}

// False if the name lies in neither image, as when a reader has made it up.
static bool add_row(struct buffer *row, const struct stored_symbols *stored,
                    const struct range *extent, const struct table_symbol *symbol)
{
    uint32_t name_off;
    bool is_in_image = find_name(stored->image_names, symbol->name, &name_off);
    if (!is_in_image && !find_name(stored->debug_names, symbol->name, &name_off))
        return false;
    buffer_add_uint(row, extent->start_addr, sizeof extent->start_addr);
    buffer_add_uint(row, extent->end_addr, sizeof extent->end_addr);
    buffer_add_uint(row, extent->outer, sizeof extent->outer);
    buffer_add_uint(row, name_off, sizeof name_off);
    buffer_add_byte(row, (uint8_t)(symbol->is_local * IS_LOCAL | symbol->is_weak * IS_WEAK |
                                   symbol->is_function * IS_FUNCTION |
                                   symbol->is_indirect * IS_INDIRECT | symbol->is_stub * IS_STUB |
                                   !is_in_image * IS_IN_DEBUG_FILE));
    return !row->failed;
}

void stored_symbols_save(struct symbol_cache *cache, const struct buffer *key,
                         struct symbol_files files, const struct symbol_table *table)
{
    struct stored_symbols stored = { cache_entry_create(cache, key), names_in(files.image),
                                     names_in(files.debug_file) };
    struct buffer row = { 0 };
    buffer_add_byte(&row, table->has_locals);
    bool is_whole = stored.entry != NULL;
    for (size_t i = 0; is_whole && i < table->extents.ranges.count; i++) {
        const struct range *extent = &table->extents.ranges.items[i];
        is_whole = add_row(&row, &stored, extent, &table->symbols.items[extent->value]);
        cache_entry_add(stored.entry, buffer_bytes(&row));
        row.size = 0;
    }
    if (is_whole)
        cache_entry_commit(stored.entry);
    cache_entry_free(stored.entry);
    buffer_fini(&row);
}
