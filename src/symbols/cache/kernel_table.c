// An entry holds a row for each function, then the names, and last the number of rows.
#include "symbols/cache/kernel_table.h"

enum { FIELD_SIZE = 4, ROW_SIZE = 4 * FIELD_SIZE, MAX_BOOT_ID_SIZE = 64 };

static bool make_key(const char *boot_id_path, struct buffer *key)
{
    bool has_id = os_file_read(boot_id_path, MAX_BOOT_ID_SIZE, NULL, key) == HST_OK && key->size;
    buffer_add_string(key, "kernel");
    return has_id;
}

struct cache_entry *kernel_table_open(struct symbol_cache *cache, const char *boot_id_path)
{
    struct buffer key = { 0 };
    struct cache_entry *table = make_key(boot_id_path, &key) ? cache_entry_open(cache, &key) : NULL;
    buffer_fini(&key);
    return table;
}

static bool read_name(struct cache_entry *table, uint64_t names_offset, struct cursor *row,
                      struct kernel_function *found)
{
    uint64_t offset = names_offset + cursor_u32(row);
    struct cursor name = cache_entry_cursor(table, offset, cursor_u32(row));
    found->name = cursor_string(&name);
    return !name.failed;
}

bool kernel_table_find(struct cache_entry *table, uint64_t offset, struct kernel_function *found)
{
    struct cursor last =
        cache_entry_cursor(table, (uint64_t)cache_entry_size(table) - FIELD_SIZE, FIELD_SIZE);
    uint64_t count = cursor_u32(&last);
    for (uint64_t low = 0, high = count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        struct cursor row = cache_entry_cursor(table, middle * ROW_SIZE, ROW_SIZE);
        found->start_offset = cursor_u32(&row);
        found->end_offset = cursor_u32(&row);
        if (row.failed)
            return false;
        if (offset < found->start_offset)
            high = middle;
        else if (offset >= found->end_offset)
            low = middle + 1;
        else
            return read_name(table, count * ROW_SIZE, &row, found);
    }
    return false;
}

static void write_table(struct cache_entry *table, kernel_function_reader *read_next, void *context)
{
    struct buffer row = { 0 };
    struct kernel_function function;
    size_t count = 0;
    size_t name_offset = 0;
    for (size_t position = 0; read_next(context, &position, &function); count++) {
        size_t name_size = strlen(function.name) + 1;
        row.size = 0;
        buffer_add_uint(&row, function.start_offset, FIELD_SIZE);
        buffer_add_uint(&row, function.end_offset, FIELD_SIZE);
        buffer_add_uint(&row, name_offset, FIELD_SIZE);
        buffer_add_uint(&row, name_size, FIELD_SIZE);
        cache_entry_add(table, buffer_bytes(&row));
        name_offset += name_size;
    }
    for (size_t position = 0; read_next(context, &position, &function);)
        cache_entry_add(
            table, (struct bytes){ (const uint8_t *)function.name, strlen(function.name) + 1 });
    row.size = 0;
    buffer_add_uint(&row, count, FIELD_SIZE);
    cache_entry_add(table, buffer_bytes(&row));
    if (count && !row.failed)
        cache_entry_commit(table);
    buffer_fini(&row);
}

void kernel_table_save(struct symbol_cache *cache, const char *boot_id_path,
                       kernel_function_reader *read_next, void *context)
{
    struct buffer key = { 0 };
    struct cache_entry *table =
        make_key(boot_id_path, &key) ? cache_entry_create(cache, &key) : NULL;
    if (table)
        write_table(table, read_next, context);
    cache_entry_free(table);
    buffer_fini(&key);
}
