// Names kernel addresses. The kernel takes some 60 ms to write out /proc/kallsyms, so where we may,
// we ask it about each address instead; otherwise the list is read when a name is first wanted, and
// again when modules have come or gone. The cache spares that for the built-in functions.
#include "symbols/kernel.h"

#include "base/text.h"
#include "os/clock.h"
#include "symbols/cache/kernel_table.h"
#include "symbols/demangle/demangle.h"
#include "symbols/kernel_lookup.h"
#include "symbols/kernel_modules.h"
#include "symbols/range_table.h"

#define RUNNING_LIST_PATH "/proc/kallsyms"

enum {
    MAX_LINE_SIZE = 1024,
    MAX_KERNEL_SYMBOLS = 4 << 20,
    // Per-CPU variables come first on some kernels, and the first few may really be at 0.
    HIDDEN_LINE_COUNT = 16,
    MAX_LINES_BEFORE_CODE = 4096,
    // The list has no sizes. Past this, the gap before the next symbol is not one function.
    MAX_FUNCTION_SIZE = 256 << 10,
};

// A burst of queries shares one check of the modules.
#define MODULE_CHECK_INTERVAL_NS (10 * NS_PER_MS)

struct kernel_symbols {
    bool may_open_lookup;
    struct kernel_lookup *lookup;
    struct buffer path;
    struct buffer modules_path;
    FILE *stream; // NULL once it has been read
    struct kernel_modules modules;
    uint64_t next_module_check_ns;
    // Each value is an offset in `names`, or NO_INDEX where named code ends. A module's symbols end
    // where it does, and the kernel's own are empty.
    struct range_table starts;
    struct buffer names;
    struct demangler demangler;

    struct symbol_cache *cache; // NULL if there is none, or once the table has been saved
    struct buffer boot_id_path;
    bool sought_table;
    struct cache_entry *table;
    uint64_t base_addr; // of the first function in the list, from which the table counts
};

struct kernel_match {
    const char *name; // NULL if there is none
    uint64_t start_addr;
    bool is_built_in;
};

static bool names_code(char type, const char *name)
{
    return (type == 't' || type == 'T' || type == 'w' || type == 'W') &&
           strcmp(name, "_etext") != 0 && strcmp(name, "_einittext") != 0;
}

// `tag` is "MODULE]". BPF programs and trampolines are listed like modules, but with no size, and
// come and go so quickly that the nearest one in the list is likely to be another.
static uint64_t module_end(const struct kernel_symbols *symbols, const char *tag)
{
    if (text_starts_with(tag, "bpf]") || text_starts_with(tag, "__builtin__"))
        return 0;
    return kernel_modules_end(&symbols->modules, tag, strcspn(tag, "]"));
}

// Reads "ADDRESS TYPE NAME", with perhaps a tab and a module. False at the end or on failure.
static bool read_symbol(struct kernel_symbols *symbols)
{
    char line[MAX_LINE_SIZE];
    if (symbols->starts.ranges.count >= MAX_KERNEL_SYMBOLS ||
        !fgets(line, sizeof line, symbols->stream))
        return false;
    char *rest;
    uint64_t addr = strtoull(line, &rest, 16);
    if (!addr || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return true;
    char *name = rest + 3;
    size_t length = strcspn(name, "\t\r\n");
    bool is_loaded = text_starts_with(name + length, "\t[");
    uint64_t end_addr = is_loaded ? module_end(symbols, name + length + strlen("\t[")) : addr;
    name[length] = 0;
    uint32_t name_offset = NO_INDEX;
    if (is_loaded && end_addr <= addr) {
        end_addr = addr;
    } else if (names_code(rest[1], name)) {
        // The padding before each function has a symbol of its own, and never runs.
        if (text_starts_with(name, "__pfx_"))
            return true;
        if (!symbols->base_addr && !is_loaded)
            symbols->base_addr = addr;
        name_offset = (uint32_t)symbols->names.size;
        buffer_add(&symbols->names, name, length + 1);
    }
    return !symbols->names.failed && range_table_add(&symbols->starts, addr, end_addr, name_offset);
}

struct kernel_symbols *kernel_symbols_open(const char *path, struct symbol_cache *cache)
{
    struct kernel_symbols *symbols = calloc(1, sizeof *symbols);
    if (!symbols)
        return NULL;
    symbols->may_open_lookup = strcmp(path, RUNNING_LIST_PATH) == 0;
    buffer_add_string(&symbols->path, path);
    int folder_length = (int)(text_base_name(path) - path);
    buffer_printf(&symbols->modules_path, "%.*smodules", folder_length, path);
    buffer_printf(&symbols->boot_id_path, "%.*ssys/kernel/random/boot_id", folder_length, path);
    symbols->cache = cache;
    kernel_modules_read(&symbols->modules, buffer_string(&symbols->modules_path));
    symbols->stream = os_file_open(path, "r");
    for (size_t i = 0; symbols->stream && i < HIDDEN_LINE_COUNT && read_symbol(symbols); i++) {
        if (symbols->starts.ranges.count)
            return symbols;
    }
    kernel_symbols_free(symbols);
    return NULL;
}

struct kernel_symbols *kernel_symbols_open_running(struct symbol_cache *cache)
{
    return kernel_symbols_open(RUNNING_LIST_PATH, cache);
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    if (symbols->stream)
        fclose(symbols->stream);
    range_table_fini(&symbols->starts);
    kernel_lookup_free(symbols->lookup);
    kernel_modules_fini(&symbols->modules);
    buffer_fini(&symbols->path);
    buffer_fini(&symbols->modules_path);
    buffer_fini(&symbols->boot_id_path);
    cache_entry_free(symbols->table);
    buffer_fini(&symbols->names);
    demangler_fini(&symbols->demangler);
    free(symbols);
}

static void read_list(struct kernel_symbols *symbols)
{
    while (read_symbol(symbols))
        continue;
    // With symbols missing, their neighbours would seem to cover them.
    if (!feof(symbols->stream))
        range_table_fini(&symbols->starts);
    fclose(symbols->stream);
    symbols->stream = NULL;
    range_table_sort(&symbols->starts);
}

// True if the list is to be read again.
static bool follow_modules(struct kernel_symbols *symbols)
{
    uint64_t now_ns = os_now_ns();
    if (now_ns < symbols->next_module_check_ns)
        return false;
    symbols->next_module_check_ns = now_ns + MODULE_CHECK_INTERVAL_NS;
    uint64_t known_hash = symbols->modules.hash;
    kernel_modules_read(&symbols->modules, buffer_string(&symbols->modules_path));
    if (symbols->modules.hash == known_hash)
        return false;
    range_table_fini(&symbols->starts);
    symbols->names.size = 0;
    symbols->stream = os_file_open(buffer_string(&symbols->path), "r");
    return true;
}

// Of the names at one address, markers such as __sched_text_start have the most underscores.
// `last` is the index of the last symbol that starts at or before the address.
static struct kernel_match choose_name(const struct kernel_symbols *symbols, uint32_t last,
                                       uint64_t runtime_addr)
{
    struct kernel_match best = { 0 };
    const struct range *starts = symbols->starts.ranges.items;
    uint64_t start_addr = starts[last].start_addr;
    for (uint32_t i = last; i != NO_INDEX && starts[i].start_addr == start_addr; i--) {
        bool is_built_in = starts[i].end_addr == start_addr;
        if (starts[i].value == NO_INDEX || (!is_built_in && runtime_addr >= starts[i].end_addr))
            continue;
        const char *name = (const char *)symbols->names.data + starts[i].value;
        if (!best.name || strspn(name, "_") <= strspn(best.name, "_"))
            best = (struct kernel_match){ name, start_addr, is_built_in };
    }
    return best;
}

static bool read_built_in(void *context, size_t *position, struct kernel_function *next)
{
    const struct kernel_symbols *symbols = context;
    const struct range *starts = symbols->starts.ranges.items;
    while (++*position < symbols->starts.ranges.count) {
        uint64_t start_addr = starts[*position - 1].start_addr;
        uint64_t size = starts[*position].start_addr - start_addr;
        uint64_t offset = start_addr - symbols->base_addr;
        if (!size || offset > INT32_MAX)
            continue;
        struct kernel_match match = choose_name(symbols, (uint32_t)*position - 1, start_addr);
        size = size < MAX_FUNCTION_SIZE ? size : MAX_FUNCTION_SIZE;
        *next = (struct kernel_function){ offset, offset + size, match.name };
        if (match.is_built_in)
            return true;
    }
    return false;
}

static struct kernel_match find_in_list(struct kernel_symbols *symbols, uint64_t runtime_addr)
{
    if (symbols->stream)
        read_list(symbols);
    uint32_t last = range_table_floor(&symbols->starts, runtime_addr);
    if (last == NO_INDEX ||
        runtime_addr - symbols->starts.ranges.items[last].start_addr >= MAX_FUNCTION_SIZE)
        return (struct kernel_match){ 0 };
    struct kernel_match match = choose_name(symbols, last, runtime_addr);
    // The table should have had this one, so it is missing or damaged.
    if (match.is_built_in && symbols->cache && match.start_addr - symbols->base_addr <= INT32_MAX) {
        kernel_table_save(symbols->cache, buffer_string(&symbols->boot_id_path), read_built_in,
                          symbols);
        symbols->cache = NULL;
    }
    return match;
}

// The base comes from the list, so the table serves only those to whom the kernel shows addresses.
static struct kernel_match find_in_table(struct kernel_symbols *symbols, uint64_t runtime_addr)
{
    if (symbols->cache && !symbols->sought_table) {
        for (size_t i = 0; i < MAX_LINES_BEFORE_CODE && !symbols->base_addr; i++)
            read_symbol(symbols);
        if (symbols->base_addr)
            symbols->table =
                kernel_table_open(symbols->cache, buffer_string(&symbols->boot_id_path));
        else
            symbols->cache = NULL;
    }
    symbols->sought_table = true;
    struct kernel_function found;
    if (!symbols->table ||
        !kernel_table_find(symbols->table, runtime_addr - symbols->base_addr, &found))
        return (struct kernel_match){ 0 };
    return (struct kernel_match){ found.name, symbols->base_addr + found.start_offset, true };
}

static struct kernel_match find(struct kernel_symbols *symbols, uint64_t runtime_addr)
{
    if (symbols->may_open_lookup)
        symbols->lookup = kernel_lookup_new();
    symbols->may_open_lookup = false;
    struct kernel_match match = { 0 };
    if (symbols->lookup) {
        match.name = kernel_lookup_find(symbols->lookup, runtime_addr, &match.start_addr,
                                        &match.is_built_in);
        return match;
    }
    match = find_in_table(symbols, runtime_addr);
    if (!match.name)
        match = find_in_list(symbols, runtime_addr);
    if (!match.is_built_in && follow_modules(symbols))
        match = find_in_list(symbols, runtime_addr);
    return match;
}

bool kernel_symbols_resolve(struct kernel_symbols *symbols, uint64_t runtime_addr,
                            struct resolved_address *resolved)
{
    resolved->count = 0;
    resolved->function_addr = runtime_addr;
    if (!symbols)
        return true;
    struct kernel_match match = find(symbols, runtime_addr);
    if (!match.name)
        return false;
    struct readable_name name = demangle(&symbols->demangler, match.name);
    resolved->frames[0] = (struct source_frame){ .name = name.bare, .full_name = name.whole };
    resolved->count = name.bare ? 1 : 0;
    resolved->function_addr = match.start_addr;
    return match.is_built_in;
}
