// Joins what an image's symbols, debug information and unwind tables say about an address.
#include "symbols/symbol_reader.h"

#include <errno.h>

#include "base/text.h"
#include "image/elf.h"
#include "symbols/cache/key.h"
#include "symbols/cache/stored_symbols.h"
#include "symbols/debug_file.h"
#include "symbols/extent.h"

// glibc calls its own functions by hidden aliases with this prefix.
#define GLIBC_INTERNAL_PREFIX "__GI_"

// A smaller table is made as quickly as an entry of the cache is opened.
enum { MIN_CACHED_SYMBOLS = 1024 };

void symbol_reader_fini(struct symbol_reader *reader)
{
    if (reader->debug_info)
        reader->debug_info->free(reader->debug_info);
    if (reader->pdb)
        reader->pdb->free(reader->pdb);
    if (reader->unwind)
        unwind_table_free(reader->unwind);
    symbol_table_fini(&reader->symbols);
    demangler_fini(&reader->demangler);
    folding_fini(&reader->folding);
    buffer_fini(&reader->symbols_key);
    buffer_fini(&reader->stub_name);
    buffer_fini(&reader->stub_full_name);
    image_release(reader->debug_file);
    image_release(reader->image);
}

bool symbol_reader_was_overwritten(const struct symbol_reader *reader)
{
    return image_was_overwritten(reader->image) ||
           (reader->debug_file && image_was_overwritten(reader->debug_file));
}

static struct debug_info *open_debug_info(struct symbol_reader *reader)
{
    struct image *image = reader->image;
    const struct symbol_search *search = reader->search;
    if (image->format == IMAGE_MACHO)
        return macho_debug_open(image, search);
    struct debug_info *info = dwarf_open(image, search);
    if (info)
        return info;
    if (!reader->debug_file)
        reader->debug_file = debug_file_find(image, search);
    return reader->debug_file ? dwarf_open_separate(image, reader->debug_file, search) : NULL;
}

static void seek_pdb(struct symbol_reader *reader)
{
    if (reader->sought_pdb || reader->image->format != IMAGE_PE)
        return;
    reader->sought_pdb = true;
    reader->pdb = pdb_open(reader->image, reader->search);
}

void symbol_reader_find_files(struct symbol_reader *reader)
{
    reader->debug_info = open_debug_info(reader);
}

static bool add_to_key(struct debug_info *info, struct buffer *key)
{
    buffer_add_byte(key, info != NULL);
    return !info || (info->add_to_key && info->add_to_key(info, key));
}

static bool read_same_files(struct debug_info *a, struct debug_info *b)
{
    struct buffer a_key = { 0 };
    struct buffer b_key = { 0 };
    bool are_same = add_to_key(a, &a_key) && add_to_key(b, &b_key) && !a_key.failed &&
                    a_key.size == b_key.size &&
                    bytes_start_with(buffer_bytes(&a_key), b_key.data, b_key.size);
    buffer_fini(&a_key);
    buffer_fini(&b_key);
    return are_same;
}

// Other formats' debug files, and split DWARF, are found by name as they are needed.
bool symbol_reader_reset(struct symbol_reader *reader)
{
    struct debug_info *info = reader->debug_info;
    if (reader->image->format != IMAGE_ELF || (info && info->has_left_key(info)))
        return false;
    struct symbol_reader fresh = { image_retain(reader->image), reader->search };
    if (!reader->is_debug_file_embedded)
        fresh.debug_file = image_retain(reader->debug_file);
    symbol_reader_find_files(&fresh);
    bool is_same = read_same_files(info, fresh.debug_info);
    symbol_reader_fini(is_same ? reader : &fresh);
    if (is_same)
        *reader = fresh;
    return is_same;
}

bool symbol_reader_make_key(struct symbol_reader *reader, struct buffer *key)
{
    seek_pdb(reader);
    buffer_add_string(key, "names");
    buffer_add_byte(key, reader->debug_file != NULL);
    return cache_key_add_image(key, reader->image) &&
           (!reader->debug_file || cache_key_add_image(key, reader->debug_file)) &&
           add_to_key(reader->debug_info, key) && add_to_key(reader->pdb, key);
}

bool symbol_reader_has_left_key(struct symbol_reader *reader)
{
    struct debug_info *info = reader->debug_info;
    return demangler_lacks_library(&reader->demangler) ||
           (info && info->has_left_key && info->has_left_key(info));
}

static void read_symbols(struct symbol_reader *reader)
{
    struct symbol_table *table = &reader->symbols;
    struct symbol_cache *cache = reader->symbols_key.size ? reader->search->cache : NULL;
    reader->has_read_symbols = true;
    if (!reader->debug_info && !reader->debug_file) {
        reader->debug_file = debug_file_find_embedded(reader->image);
        reader->is_debug_file_embedded = true;
    }
    struct symbol_files files = { reader->image, reader->debug_file };
    if (cache && stored_symbols_open(cache, &reader->symbols_key, files, table))
        return;
    symbol_table_add_image(table, files.image);
    if (files.debug_file)
        symbol_table_add_image(table, files.debug_file);
    symbol_table_sort(table);
    if (cache && table->extents.ranges.count >= MIN_CACHED_SYMBOLS && errno != ENOMEM &&
        !symbol_reader_was_overwritten(reader))
        stored_symbols_save(cache, &reader->symbols_key, files, table);
}

bool symbol_reader_drop_damage(struct symbol_reader *reader)
{
    if (!reader->symbols.is_damaged)
        return false;
    symbol_table_fini(&reader->symbols);
    folding_fini(&reader->folding);
    buffer_fini(&reader->symbols_key);
    reader->has_read_symbols = false;
    return true;
}

static bool ask(struct symbol_reader *reader, struct debug_info *info, uint64_t link_addr,
                struct resolved_address *resolved)
{
    resolved->count = 0;
    resolved->function_addr = 0;
    bool knows = info && info->resolve(info, link_addr, resolved) && resolved->count;
    reader->answering_info = knows ? info : NULL;
    return knows;
}

// A PE image can have both: clang's CodeView goes to the PDB, and mingw's runtime keeps its DWARF.
static bool ask_debug_info(struct symbol_reader *reader, uint64_t link_addr,
                           struct resolved_address *resolved)
{
    if (ask(reader, reader->debug_info, link_addr, resolved))
        return true;
    seek_pdb(reader);
    return ask(reader, reader->pdb, link_addr, resolved);
}

static struct unwind_table *unwind_table_of(struct symbol_reader *reader)
{
    if (!reader->unwind)
        reader->unwind = unwind_table_new(reader->image);
    return reader->unwind;
}

static bool find_symbol(struct symbol_reader *reader, uint64_t link_addr, const char *debug_name,
                        struct symbol_match *match)
{
    if (!symbol_table_find(&reader->symbols, link_addr, debug_name, match) ||
        !match->symbol->name[0])
        return false;
    if (match->has_size)
        return true;
    // Debug information knows where its functions end, so it outranks a guess.
    if (debug_name && !reader->symbols.has_locals)
        return false;
    return extent_reaches(reader->image, unwind_table_of(reader), reader->symbols.has_locals,
                          match->start_addr, link_addr);
}

static uint64_t function_start(struct symbol_reader *reader, uint64_t link_addr)
{
    return extent_entry_addr(reader->image, unwind_table_of(reader), link_addr);
}

// A piece of a PE function that is chained to its first has no symbol of its own.
static bool find_function_symbol(struct symbol_reader *reader, uint64_t link_addr,
                                 const char *debug_name, struct symbol_match *match)
{
    return find_symbol(reader, link_addr, debug_name, match) ||
           (reader->image->format == IMAGE_PE &&
            find_symbol(reader, function_start(reader, link_addr), debug_name, match));
}

// A clone or an inlined copy has its function's internal name, and goes under the known one.
static const char *known_name(struct symbol_reader *reader, const char *name, size_t length)
{
    if (name[0] != '_' || name_is_mangled(name))
        return name;
    bool is_internal = text_starts_with(name, GLIBC_INTERNAL_PREFIX);
    if (!is_internal && name[length] != '.')
        return name;
    const char *alias = symbol_table_best_alias(&reader->symbols, name, length);
    if (alias)
        name = alias;
    if (text_starts_with(name, GLIBC_INTERNAL_PREFIX))
        name += strlen(GLIBC_INTERNAL_PREFIX);
    return name;
}

// `debug_name` is what debug information calls the function, or NULL.
static size_t stem_length(struct symbol_reader *reader, const char *name, const char *debug_name)
{
    size_t length = name_stem_length(name);
    if (debug_name && strncmp(name, debug_name, length) == 0 && !debug_name[length])
        return length;
    return symbol_table_stem_length(&reader->symbols, name);
}

static struct readable_name readable(struct symbol_reader *reader, const char *name,
                                     const char *debug_name)
{
    size_t length = stem_length(reader, name, debug_name);
    const char *known = known_name(reader, name, length);
    if (known != name)
        length = stem_length(reader, known, debug_name);
    return demangle_stem(&reader->demangler, known, length);
}

// Demangles each frame's name, and drops the frames that have none.
static void make_readable(struct symbol_reader *reader, const char *debug_name,
                          struct resolved_address *resolved)
{
    size_t kept = 0;
    for (size_t i = 0; i < resolved->count; i++) {
        struct source_frame frame = resolved->frames[i];
        struct readable_name name = { 0 };
        if (frame.name && frame.name[0])
            name = readable(reader, frame.name, debug_name);
        if (!name.bare && i == 0)
            break;
        frame.name = name.bare;
        frame.full_name = name.whole;
        if (name.bare)
            resolved->frames[kept++] = frame;
    }
    resolved->count = kept;
}

static const char *stub_name(struct buffer *storage, const char *target)
{
    if (!target)
        return NULL;
    storage->size = 0;
    buffer_printf(storage, "%s@plt", target);
    return storage->failed ? target : buffer_string(storage);
}

static bool resolve_stub(struct symbol_reader *reader, uint64_t link_addr,
                         struct resolved_address *resolved)
{
    struct symbol_match match;
    if (!symbol_table_find(&reader->symbols, link_addr, NULL, &match) || !match.symbol->is_stub ||
        !find_symbol(reader, link_addr, NULL, &match))
        return false;
    struct readable_name target = demangle(&reader->demangler, match.symbol->name);
    resolved->frames[0] = (struct source_frame){
        .name = stub_name(&reader->stub_name, target.bare),
        .full_name = stub_name(&reader->stub_full_name, target.whole),
    };
    resolved->count = target.bare ? 1 : 0;
    resolved->function_addr = match.start_addr;
    return true;
}

void symbol_reader_resolve(struct symbol_reader *reader, uint64_t link_addr,
                           struct resolved_address *resolved)
{
    reader->answering_info = NULL;
    reader->debug_name = NULL;
    if (!reader->has_read_symbols)
        read_symbols(reader);
    if (resolve_stub(reader, link_addr, resolved))
        return;
    struct source_frame *outermost = &resolved->frames[0];
    // No debug information covers a table of stubs, and finding that out can mean reading all of
    // it.
    if (elf_is_in_stub_table(reader->image, link_addr) ||
        !ask_debug_info(reader, link_addr, resolved)) {
        *outermost = (struct source_frame){ 0 };
        resolved->count = 1;
        resolved->function_addr = 0;
    }

    const char *debug_name = reader->debug_name = outermost->name;
    struct symbol_match match;
    if (find_function_symbol(reader, link_addr, debug_name, &match)) {
        outermost->name = match.symbol->name;
        resolved->function_addr = match.start_addr;
    } else if (!resolved->function_addr) {
        resolved->function_addr = function_start(reader, link_addr);
    }
    make_readable(reader, debug_name, resolved);
}

static const struct folded_code *find_folded(struct symbol_reader *reader,
                                             const struct resolved_address *resolved)
{
    if (!resolved->count)
        return NULL;
    struct folding_sources sources = {
        .image = reader->image,
        .debug_file = reader->debug_file,
        .symbols = &reader->symbols,
        .debug_info = reader->answering_info,
        .debug_name = reader->debug_name,
        .demangler = &reader->demangler,
    };
    return folding_find(&reader->folding, &sources, resolved->function_addr);
}

// The one function of the folded code that has this name, or NULL.
static const struct readable_name *find_called(struct symbol_reader *reader,
                                               const struct folded_code *code, const char *name)
{
    struct readable_name wanted = { 0 };
    if (name)
        wanted = readable(reader, name, NULL);
    const char *text = wanted.whole ? wanted.whole : wanted.bare;
    const struct readable_name *found = NULL;
    for (size_t i = 0; text && i < code->function_count; i++) {
        const struct readable_name *function = &code->functions[i];
        if (strcmp(function->bare, text) != 0 &&
            !(function->whole && strcmp(function->whole, text) == 0))
            continue;
        if (found)
            return NULL;
        found = function;
    }
    return found;
}

bool symbol_reader_unfold(struct symbol_reader *reader, const char *callee,
                          struct resolved_address *resolved)
{
    const struct folded_code *code = find_folded(reader, resolved);
    if (!code)
        return false;
    const struct readable_name *called =
        code->has_redirected_calls ? NULL : find_called(reader, code, callee);
    // Lines and inlined calls are those of the copy that was kept. Gold describes every copy, and
    // the lines may then be an earlier function's.
    const struct source_frame *innermost = &resolved->frames[resolved->count - 1];
    if (!called || called != find_called(reader, code, reader->debug_name) ||
        (innermost->line && innermost->line < innermost->start_line)) {
        resolved->frames[0] = (struct source_frame){ 0 };
        resolved->count = 1;
    }
    resolved->frames[0].name = called ? called->bare : code->name.bare;
    resolved->frames[0].full_name = called ? called->whole : code->name.whole;
    return true;
}

const char *symbol_reader_callee(struct symbol_reader *reader, uint64_t call_addr)
{
    struct resolved_address caller;
    symbol_reader_resolve(reader, call_addr, &caller);
    struct debug_info *info = reader->answering_info;
    // The calls in folded code are described for one of its functions only.
    if (!reader->debug_name || !info || !info->find_callee || find_folded(reader, &caller))
        return NULL;
    return info->find_callee(info, call_addr);
}
