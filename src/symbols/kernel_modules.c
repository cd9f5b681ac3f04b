// Reads lines of "NAME SIZE USERS DEPENDANTS STATE 0xADDRESS".
#include "symbols/kernel_modules.h"

#include <string.h>

#include "os/file.h"

enum { MAX_LIST_SIZE = 4 << 20 };

static void add_module(struct kernel_modules *modules, const char *line)
{
    size_t length = strcspn(line, " ");
    const char *address = strstr(line, " 0x");
    if (!address)
        return;
    uint64_t name_hash = hash_bytes(line, length);
    uint64_t end_addr = strtoull(address, NULL, 16) + strtoull(line + length, NULL, 10);
    modules->hash = hash_combine(modules->hash, hash_combine(name_hash, end_addr));
    if (vector_append(&modules->end_addrs, end_addr))
        map_put(&modules->by_name, name_hash, (uint32_t)modules->end_addrs.count - 1);
}

void kernel_modules_read(struct kernel_modules *modules, const char *path)
{
    kernel_modules_fini(modules);
    struct buffer text = { 0 };
    modules->is_known = os_file_read(path, MAX_LIST_SIZE, NULL, &text) == HST_OK;
    for (size_t start = 0, offset = 0; modules->is_known && offset < text.size; offset++) {
        if (text.data[offset] != '\n')
            continue;
        text.data[offset] = 0;
        add_module(modules, (const char *)text.data + start);
        start = offset + 1;
    }
    buffer_fini(&text);
}

void kernel_modules_fini(struct kernel_modules *modules)
{
    vector_fini(&modules->end_addrs);
    map_fini(&modules->by_name);
    *modules = (struct kernel_modules){ 0 };
}

uint64_t kernel_modules_end(const struct kernel_modules *modules, const char *name, size_t length)
{
    if (!modules->is_known)
        return UINT64_MAX;
    uint32_t index = map_get(&modules->by_name, hash_bytes(name, length));
    return index == NO_INDEX ? 0 : modules->end_addrs.items[index];
}
