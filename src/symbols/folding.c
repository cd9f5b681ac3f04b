// Mangled names tell functions apart by themselves. For other names, debug information says which
// have a definition of their own; without it, we go by how libraries name their aliases and by what
// the toolchain can fold.
#include "symbols/folding.h"

#include "base/text.h"
#include "symbols/jump_thunk.h"

enum {
    MAX_FOLDED_FUNCTIONS = 1024,
    MAX_SHOWN_NAMES = 4,
    MAX_COMMENT_SIZE = 64 << 10,
    THUNK_SEARCH_SYMBOLS = 256, // on each side of the function
};

struct candidates {
    const struct folding_sources *sources;
    uint64_t start_addr;
    const struct range *extents; // of the symbols that start there
    size_t extent_count;
    bool linker_folds;
    bool has_global;
    bool has_thunk;
    VECTOR(struct readable_name) functions;
};

void folding_fini(struct folding *folding)
{
    vector_fini(&folding->answers);
    map_fini(&folding->answers_by_addr);
    arena_fini(&folding->arena);
    *folding = (struct folding){ 0 };
}

// GNU ld folds nothing, and is the only linker that leaves no mark.
static bool has_folding_linker(const struct image *image)
{
    if (!image)
        return false;
    if (image_find_section(image, ".note.gnu.gold-version"))
        return true;
    const struct image_section *comment = image_find_section(image, ".comment");
    if (!comment || comment->stored.size > MAX_COMMENT_SIZE)
        return false;
    struct cursor c = cursor_over(comment->stored);
    while (cursor_left(&c) && !c.failed) {
        const char *text = cursor_string(&c);
        if (text_starts_with(text, "Linker: ") || text_starts_with(text, "mold "))
            return true;
    }
    return false;
}

static const struct table_symbol *symbol_of(const struct candidates *found,
                                            const struct range *extent)
{
    return &found->sources->symbols->symbols.items[extent->value];
}

// C libraries keep such names for their aliases: __libc_malloc, _IO_puts.
static bool is_reserved(const char *name)
{
    return name[0] == '_' && (name[1] == '_' || (name[1] >= 'A' && name[1] <= 'Z'));
}

// C++ thunks, initialisers of thread-local variables and the like are often aliases.
static bool is_special(const char *name)
{
    return text_starts_with(name, "_ZT") || text_starts_with(name, "_ZG") ||
           text_starts_with(name, "??_");
}

// Whether the symbol is one that a library exports under a version, or the prefixed name by which
// it calls one of its own exports.
static bool is_library_alias(const struct candidates *found, const struct table_symbol *symbol)
{
    size_t length = strlen(symbol->name);
    for (size_t i = 0; i < found->extent_count; i++) {
        const struct table_symbol *other = symbol_of(found, &found->extents[i]);
        size_t other_length = strcspn(other->name, "@");
        if (other->name[other_length] && strncmp(symbol->name, other->name, other_length) == 0 &&
            (!symbol->name[other_length] || symbol->name[other_length] == '@'))
            return true;
        if (!found->linker_folds && symbol->is_local && !other->is_local && length > other_length &&
            symbol->name[length - other_length - 1] == '_' &&
            text_ends_with(symbol->name, other->name))
            return true;
    }
    return false;
}

static bool has_definitions(const struct folding_sources *sources)
{
    return sources->debug_name && sources->debug_info && sources->debug_info->find_definition;
}

static enum definition definition_of(const struct candidates *found, const char *name)
{
    struct debug_info *info = found->sources->debug_info;
    if (!has_definitions(found->sources))
        return DEFINITION_UNKNOWN;
    return info->find_definition(info, found->start_addr, name, name_stem_length(name),
                                 found->linker_folds);
}

static bool is_own_function(struct candidates *found, const struct range *extent)
{
    const struct table_symbol *symbol = symbol_of(found, extent);
    if (!symbol->is_function || symbol->is_indirect || symbol->is_stub || !symbol->name[0])
        return false;
    if (name_is_mangled(symbol->name))
        return !is_special(symbol->name);
    if (is_reserved(symbol->name) || extent->end_addr == extent->start_addr)
        return false;
    // A compiler must give different addresses to functions that other files can see.
    if (!found->linker_folds && !symbol->is_local && found->has_global)
        return false;
    enum definition definition = definition_of(found, symbol->name);
    if (definition == DEFINITION_ABSENT ||
        (definition == DEFINITION_UNKNOWN && (symbol->is_weak || is_library_alias(found, symbol))))
        return false;
    found->has_global |= !symbol->is_local;
    return true;
}

// Rust's copies of one generic function differ only by a hash.
static const char *identity_of(struct readable_name name)
{
    bool has_hash = name.whole && text_starts_with(name.whole, name.bare) &&
                    text_starts_with(name.whole + strlen(name.bare), "::h");
    const char *text = name.whole && !has_hash ? name.whole : name.bare;
    return text + strspn(text, "_");
}

static void add_function(struct candidates *found, const char *symbol_name)
{
    size_t length = symbol_table_stem_length(found->sources->symbols, symbol_name);
    struct readable_name name = demangle_stem(found->sources->demangler, symbol_name, length);
    if (!name.bare || found->functions.count == MAX_FOLDED_FUNCTIONS)
        return;
    for (size_t i = 0; i < found->functions.count; i++) {
        if (strcmp(identity_of(found->functions.items[i]), identity_of(name)) == 0)
            return;
    }
    vector_append(&found->functions, name);
}

// Most aliases are told by their names, which spares the search of the debug information.
static bool has_two_plain_names(const struct candidates *found)
{
    const char *first = NULL;
    for (size_t i = 0; i < found->extent_count; i++) {
        const struct table_symbol *symbol = symbol_of(found, &found->extents[i]);
        const char *name = symbol->name;
        if (is_reserved(name) && !name_is_mangled(name))
            continue;
        size_t length = name_stem_length(name);
        if (first && (name_stem_length(first) != length || memcmp(first, name, length) != 0))
            return true;
        first = name;
    }
    return false;
}

static bool may_be_folded(const struct candidates *found)
{
    bool may_fold = found->linker_folds;
    for (size_t i = 0; i < found->extent_count && !may_fold; i++) {
        const struct table_symbol *symbol = symbol_of(found, &found->extents[i]);
        may_fold =
            name_is_mangled(symbol->name) || (symbol->is_local && !is_reserved(symbol->name));
    }
    return may_fold && has_two_plain_names(found);
}

// GCC turns a duplicate that must keep an address of its own into a jump, and sends its callers
// straight to the other function. Unlike a wrapper in the source, it is defined but has no code.
static bool is_folded_thunk(const struct candidates *found, const struct range *extent)
{
    struct debug_info *info = found->sources->debug_info;
    if (jump_thunk_target(found->sources->image, extent->start_addr,
                          extent->end_addr - extent->start_addr) != found->start_addr)
        return false;
    struct resolved_address there = { .count = 0 };
    bool has_code = info->resolve(info, extent->start_addr, &there) && there.frames[0].name;
    return !has_code && definition_of(found, symbol_of(found, extent)->name) == DEFINITION_PRESENT;
}

static void add_thunks(struct candidates *found, const char *own_name)
{
    struct symbol_table *symbols = found->sources->symbols;
    const struct range_table *all = &symbols->extents;
    size_t place = (size_t)(found->extents - all->ranges.items);
    size_t first = place > THUNK_SEARCH_SYMBOLS ? place - THUNK_SEARCH_SYMBOLS : 0;
    for (size_t i = first; i < all->ranges.count && i < place + THUNK_SEARCH_SYMBOLS; i++) {
        const struct range *extent = symbol_table_extent(symbols, i);
        if (!is_folded_thunk(found, extent))
            continue;
        found->has_thunk = true;
        if (!found->functions.count)
            add_function(found, own_name);
        add_function(found, symbol_of(found, extent)->name);
    }
}

static void find_functions(struct candidates *found)
{
    const struct folding_sources *sources = found->sources;
    struct symbol_match best;
    if (!symbol_table_find(sources->symbols, found->start_addr, sources->debug_name, &best) ||
        best.start_addr != found->start_addr)
        return;
    size_t first = (size_t)symbol_table_floor(sources->symbols, found->start_addr) + 1;
    while (first > 0 && found->extent_count < MAX_FOLDED_FUNCTIONS &&
           symbol_table_extent(sources->symbols, first - 1)->start_addr == found->start_addr) {
        first--;
        found->extent_count++;
    }
    found->extents = sources->symbols->extents.ranges.items + first;
    found->linker_folds = found->extent_count > 1 && (has_folding_linker(sources->image) ||
                                                      has_folding_linker(sources->debug_file));
    size_t count = may_be_folded(found) ? found->extent_count : 0;
    for (size_t i = 0; i < count; i++) {
        if (is_own_function(found, &found->extents[i]))
            add_function(found, symbol_of(found, &found->extents[i])->name);
    }
    if (has_definitions(sources))
        add_thunks(found, best.symbol->name);
}

// A PE image usually has no symbols but those of its PDB.
static void add_shared_names(struct candidates *found)
{
    struct debug_info *info = found->sources->debug_info;
    for (size_t i = 0; info && info->find_shared_name && i < MAX_FOLDED_FUNCTIONS; i++) {
        const char *name = info->find_shared_name(info, found->start_addr, i);
        if (!name)
            return;
        if (name_is_mangled(name) ? !is_special(name) : !is_reserved(name))
            add_function(found, name);
    }
}

static int compare_names(const void *left, const void *right)
{
    const struct readable_name *a = left;
    const struct readable_name *b = right;
    int order = strcmp(a->bare, b->bare);
    return order ? order : strcmp(identity_of(*a), identity_of(*b));
}

// Lists up to `limit` different names, and gives how many there are.
static size_t list_names(const struct candidates *found, bool whole, size_t limit,
                         struct buffer *out)
{
    size_t count = 0;
    size_t left_out = 0;
    const char *previous = "";
    for (size_t i = 0; i < found->functions.count; i++) {
        struct readable_name function = found->functions.items[i];
        const char *name = whole && function.whole ? function.whole : function.bare;
        if (strcmp(name, previous) == 0)
            continue;
        previous = name;
        if (count++ < limit && out->size < MAX_DEMANGLED_SIZE)
            buffer_printf(out, "%s%s", out->size ? FOLDED_NAME_SEPARATOR : "", name);
        else
            left_out++;
    }
    if (left_out)
        buffer_printf(out, FOLDED_NAME_SEPARATOR "%zu more", left_out);
    return count;
}

// Where the name leaves some out, the whole name has them all.
static struct folded_code describe(struct folding *folding, struct candidates *found)
{
    size_t count = found->functions.count;
    qsort(found->functions.items, count, sizeof *found->functions.items, compare_names);
    struct buffer bare = { 0 };
    struct buffer whole = { 0 };
    bool is_cut = list_names(found, false, MAX_SHOWN_NAMES, &bare) > MAX_SHOWN_NAMES;
    list_names(found, !is_cut, SIZE_MAX, &whole);
    struct folded_code code = {
        .name.bare = arena_copy_string(&folding->arena, buffer_string(&bare)),
        .has_redirected_calls = found->has_thunk,
    };
    if (strcmp(buffer_string(&bare), buffer_string(&whole)) != 0)
        code.name.whole = arena_copy_string(&folding->arena, buffer_string(&whole));
    struct readable_name *functions = arena_alloc(&folding->arena, count, sizeof *functions);
    if (functions) {
        code.functions = memcpy(functions, found->functions.items, count * sizeof *functions);
        code.function_count = count;
    }
    buffer_fini(&bare);
    buffer_fini(&whole);
    return code;
}

const struct folded_code *folding_find(struct folding *folding,
                                       const struct folding_sources *sources, uint64_t start_addr)
{
    const uint32_t not_folded = NO_INDEX - 1;
    uint32_t index = map_get(&folding->answers_by_addr, start_addr);
    if (index == NO_INDEX) {
        struct candidates found = { .sources = sources, .start_addr = start_addr };
        find_functions(&found);
        add_shared_names(&found);
        index = not_folded;
        if (found.functions.count > 1 &&
            vector_append(&folding->answers, describe(folding, &found)))
            index = (uint32_t)folding->answers.count - 1;
        vector_fini(&found.functions);
        map_put(&folding->answers_by_addr, start_addr, index);
    }
    return index == not_folded ? NULL : &folding->answers.items[index];
}
