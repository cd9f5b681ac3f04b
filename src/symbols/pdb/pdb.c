// Names an address by the module that contributed it, or failing that by the public symbols, which
// are all that a stripped PDB has. The tables here hold the original addresses of layout.h.
#include "symbols/pdb/pdb.h"

#include "image/pe.h"
#include "symbols/cache/key.h"
#include "symbols/extent.h"
#include "symbols/pdb/module.h"

enum { MODULE_STREAM_OFFSET = 34, MODULE_HEADER_SIZE = 64 };
enum { CONTRIBUTION_SIZE = 28, CONTRIBUTION_IS_EXECUTABLE = 0x20000000 };
enum { S_PUB32 = 0x110e };

// With this version, each contribution has one more field.
#define CONTRIBUTIONS_V2 (0xeffe0000U + 20140516U)

// Modules that share blocks could otherwise make us copy the file many times over.
enum { MAX_COPIES_OF_FILE = 2 };

struct pdb {
    struct debug_info info;
    struct image *image;
    struct pdb_context context;
    VECTOR(struct pdb_module) modules;
    struct range_table contributions; // to a module's index
    uint64_t copied_size;

    bool has_read_publics;
    struct msf_stream symbols;
    struct range_table publics; // of one byte each, to the offset of a name in `symbols`
    struct unwind_table *unwind;
    struct buffer name;
};

static bool read_modules(struct pdb *pdb)
{
    struct cursor c = cursor_over(pdb->context.file.modules);
    for (; cursor_left(&c) >= MODULE_HEADER_SIZE; pdb_align(&c)) {
        struct cursor header = cursor_take(&c, MODULE_HEADER_SIZE);
        cursor_skip(&header, MODULE_STREAM_OFFSET);
        struct pdb_module module = { .stream_index = cursor_u16(&header) };
        module.symbols_size = cursor_u32(&header);
        module.old_lines_size = cursor_u32(&header);
        module.lines_size = cursor_u32(&header);
        cursor_string(&c); // its name
        cursor_string(&c); // its library's
        if (!vector_append(&pdb->modules, module))
            return false;
    }
    return true;
}

static bool read_contributions(struct pdb *pdb)
{
    struct cursor c = cursor_over(pdb->context.file.contributions);
    size_t entry_size = CONTRIBUTION_SIZE + (cursor_u32(&c) == CONTRIBUTIONS_V2 ? 4 : 0);
    while (cursor_left(&c) >= entry_size) {
        struct cursor entry = cursor_take(&c, entry_size);
        uint16_t section = (uint16_t)cursor_u32(&entry);
        uint64_t start_addr = pdb_section_addr(&pdb->context.layout, section, cursor_u32(&entry));
        uint64_t end_addr = start_addr + cursor_u32(&entry);
        bool is_code = cursor_u32(&entry) & CONTRIBUTION_IS_EXECUTABLE;
        uint16_t module = cursor_u16(&entry);
        if (is_code && start_addr && start_addr < end_addr && module < pdb->modules.count &&
            !range_table_add(&pdb->contributions, start_addr, end_addr, module))
            return false;
    }
    return range_table_sort(&pdb->contributions);
}

static void read_publics(struct pdb *pdb)
{
    pdb->has_read_publics = true;
    pdb->unwind = unwind_table_new(pdb->image);
    msf_read_stream(&pdb->context.file.msf, pdb->context.file.symbol_stream, &pdb->symbols);
    struct cursor c = cursor_over(pdb->symbols.bytes);
    struct pdb_record record;
    while (pdb_next_record(&c, &record)) {
        cursor_skip(&record.body, sizeof(uint32_t)); // flags, which assemblers do not set
        uint32_t offset = cursor_u32(&record.body);
        uint16_t section = cursor_u16(&record.body);
        uint64_t link_addr = pdb_section_addr(&pdb->context.layout, section, offset);
        size_t name_offset = c.offset - cursor_left(&record.body);
        if (record.kind == S_PUB32 && link_addr && link_addr < UINT64_MAX &&
            pdb_section_is_code(&pdb->context.layout, section) && cursor_string(&record.body)[0])
            range_table_add(&pdb->publics, link_addr, link_addr + 1, (uint32_t)name_offset);
    }
    range_table_sort(&pdb->publics);
}

static const char *public_name(struct pdb *pdb, const struct range *symbol)
{
    size_t length;
    const char *name =
        pe_undecorate(pdb->image->arch, bytes_string(pdb->symbols.bytes, symbol->value), &length);
    pdb->name.size = 0;
    buffer_add(&pdb->name, name, length);
    return buffer_string(&pdb->name);
}

// A public symbol has no size, and a static function after it has no symbol.
static bool public_reaches(struct pdb *pdb, const struct range *symbol, bool shares_contribution,
                           uint64_t link_addr)
{
    // 32-bit code has no unwind table to show where a function ends, so there the object file's
    // part of the section, often just one function, has to do.
    bool is_bounded = shares_contribution && pdb->image->arch == ARCH_X86;
    if (is_bounded && pdb->context.layout.is_rearranged)
        return true;
    uint64_t start_addr = pdb_image_addr(&pdb->context.layout, symbol->start_addr);
    return start_addr && start_addr <= link_addr &&
           extent_reaches(pdb->image, pdb->unwind, is_bounded, start_addr, link_addr);
}

static const struct range *find_public(struct pdb *pdb, uint64_t link_addr)
{
    uint64_t original_addr = pdb_original_addr(&pdb->context.layout, link_addr);
    uint32_t index = range_table_floor(&pdb->publics, original_addr);
    if (index == NO_INDEX)
        return NULL;
    const struct range *symbol = &pdb->publics.ranges.items[index];
    const struct range *contribution = range_table_find(&pdb->contributions, original_addr);
    if (contribution ? symbol->start_addr < contribution->start_addr
                     : pdb->contributions.ranges.count > 0)
        return NULL;
    return public_reaches(pdb, symbol, contribution != NULL, link_addr) ? symbol : NULL;
}

static bool resolve_public(struct pdb *pdb, uint64_t link_addr, struct resolved_address *resolved)
{
    if (!pdb->has_read_publics)
        read_publics(pdb);
    const struct range *symbol = find_public(pdb, link_addr);
    if (!symbol)
        symbol = find_public(pdb, extent_entry_addr(pdb->image, pdb->unwind, link_addr));
    if (!symbol)
        return false;
    resolved->frames[0] = (struct source_frame){ .name = public_name(pdb, symbol) };
    resolved->count = 1;
    resolved->function_addr = symbol->start_addr;
    return true;
}

static bool resolve_in_module(struct pdb *pdb, struct pdb_module *module, uint64_t link_addr,
                              struct resolved_address *resolved)
{
    if (module->loaded)
        return pdb_module_resolve(module, &pdb->context, link_addr, resolved);
    if (pdb->copied_size / MAX_COPIES_OF_FILE > pdb->context.file.msf.file.size)
        return false;
    bool found = pdb_module_resolve(module, &pdb->context, link_addr, resolved);
    pdb->copied_size += module->stream.bytes.size;
    return found;
}

static bool resolve(struct debug_info *info, uint64_t link_addr, struct resolved_address *resolved)
{
    struct pdb *pdb = (struct pdb *)info;
    uint64_t original_addr = pdb_original_addr(&pdb->context.layout, link_addr);
    const struct range *contribution = range_table_find(&pdb->contributions, original_addr);
    bool is_known =
        (contribution && resolve_in_module(pdb, &pdb->modules.items[contribution->value],
                                           original_addr, resolved)) ||
        resolve_public(pdb, link_addr, resolved);
    if (is_known)
        resolved->function_addr = pdb_image_addr(&pdb->context.layout, resolved->function_addr);
    return is_known;
}

// Every function that /OPT:ICF has folded keeps its public symbol. The stripped PDBs of Windows are
// left out, since they are full of true aliases such as NtClose and ZwClose.
static const char *find_shared_name(struct debug_info *info, uint64_t link_addr, size_t index)
{
    struct pdb *pdb = (struct pdb *)info;
    uint64_t start_addr = pdb_original_addr(&pdb->context.layout, link_addr);
    const struct range *contribution = range_table_find(&pdb->contributions, start_addr);
    if (!contribution ||
        !range_table_find(&pdb->modules.items[contribution->value].functions, start_addr))
        return NULL;
    if (!pdb->has_read_publics)
        read_publics(pdb);
    uint32_t last = range_table_floor(&pdb->publics, start_addr);
    if (last == NO_INDEX || index > last)
        return NULL;
    const struct range *symbol = &pdb->publics.ranges.items[last - index];
    return symbol->start_addr == start_addr ? public_name(pdb, symbol) : NULL;
}

static bool add_to_key(struct debug_info *info, struct buffer *key)
{
    const struct pdb *pdb = (struct pdb *)info;
    return cache_key_add_file(key, &pdb->context.file.mapping, pdb->image->opened_ns);
}

static void pdb_free(struct debug_info *info)
{
    struct pdb *pdb = (struct pdb *)info;
    for (size_t i = 0; i < pdb->modules.count; i++)
        pdb_module_fini(&pdb->modules.items[i]);
    vector_fini(&pdb->modules);
    range_table_fini(&pdb->contributions);
    range_table_fini(&pdb->publics);
    msf_stream_fini(&pdb->symbols);
    unwind_table_free(pdb->unwind);
    buffer_fini(&pdb->name);
    pdb_ids_fini(&pdb->context.ids);
    pdb_layout_fini(&pdb->context.layout);
    pdb_file_fini(&pdb->context.file);
    image_release(pdb->image);
    free(pdb);
}

struct debug_info *pdb_info_of_file(struct image *image, struct pdb_file *file)
{
    struct pdb *pdb = calloc(1, sizeof *pdb);
    if (!pdb) {
        pdb_file_fini(file);
        return NULL;
    }
    pdb->info = (struct debug_info){
        .resolve = resolve,
        .free = pdb_free,
        .find_shared_name = find_shared_name,
        .add_to_key = add_to_key,
    };
    pdb->image = image_retain(image);
    pdb->context = (struct pdb_context){ .file = *file };
    pdb_layout_init(&pdb->context.layout, image, &pdb->context.file);
    if (read_modules(pdb) && read_contributions(pdb))
        return &pdb->info;
    pdb_free(&pdb->info);
    return NULL;
}

struct debug_info *pdb_open(struct image *image, const struct symbol_search *search)
{
    struct pdb_file file;
    return pdb_file_find(image, search, true, &file) ? pdb_info_of_file(image, &file) : NULL;
}
