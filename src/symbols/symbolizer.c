// Joins what an image's symbols, debug information and unwind tables say about an address.
#include "symbols/symbolizer.h"

#include <errno.h>

#include "base/text.h"
#include "os/clock.h"
#include "symbols/cache/answers.h"
#include "symbols/cache/key.h"
#include "symbols/debug_file.h"
#include "symbols/debug_info.h"
#include "symbols/demangle/demangle.h"
#include "symbols/extent.h"
#include "symbols/folding.h"
#include "symbols/go.h"
#include "symbols/symbol_table.h"

// glibc calls its own functions by hidden aliases with this prefix.
#define GLIBC_INTERNAL_PREFIX "__GI_"

// Checking the files costs as much as naming an address, so a burst of queries shares one check.
#define FILE_CHECK_INTERVAL_NS NS_PER_MS

// Smaller files are read as quickly as an entry of the cache is.
enum { MIN_CACHED_SIZE = 128 << 10 };

struct symbolizer {
    struct image *image;
    const struct symbol_search *search;
    uint64_t next_check_ns;
    bool is_overwritten;
    bool sought_go_table;
    struct go_table go_table;
    bool sought_files;
    struct image *debug_file; // or the MiniDebugInfo; NULL if there is neither
    struct debug_info *debug_info;
    bool sought_pdb;
    struct debug_info *pdb;
    bool has_read_symbols;
    struct symbol_table symbols;
    struct unwind_table *unwind;
    struct demangler demangler;
    struct folding folding;
    // Of the latest answer: the debug information that gave it, and its name for the function.
    struct debug_info *answering_info;
    const char *debug_name;
    struct buffer stub_name;
    struct buffer stub_full_name;

    struct answers *answers; // NULL if none are cached
    bool adds_answers;
    uint64_t latest_addr;
    enum { FROM_NOWHERE, FROM_CACHE, FROM_FILES } latest_source; // of what `resolve` gave for it
};

struct symbolizer *symbolizer_new(struct image *image, const struct symbol_search *search)
{
    static const struct symbol_search no_folders = { 0 };
    struct symbolizer *symbolizer = calloc(1, sizeof *symbolizer);
    if (!symbolizer)
        return NULL;
    symbolizer->image = image_retain(image);
    symbolizer->search = search ? search : &no_folders;
    return symbolizer;
}

static bool is_overwritten_now(const struct symbolizer *symbolizer)
{
    return symbolizer->is_overwritten || image_was_overwritten(symbolizer->image) ||
           (symbolizer->debug_file && image_was_overwritten(symbolizer->debug_file));
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    if (symbolizer->answers && !is_overwritten_now(symbolizer))
        answers_save(symbolizer->answers);
    answers_free(symbolizer->answers);
    if (symbolizer->debug_info)
        symbolizer->debug_info->free(symbolizer->debug_info);
    if (symbolizer->pdb)
        symbolizer->pdb->free(symbolizer->pdb);
    if (symbolizer->unwind)
        unwind_table_free(symbolizer->unwind);
    symbol_table_fini(&symbolizer->symbols);
    demangler_fini(&symbolizer->demangler);
    folding_fini(&symbolizer->folding);
    buffer_fini(&symbolizer->stub_name);
    buffer_fini(&symbolizer->stub_full_name);
    image_release(symbolizer->debug_file);
    image_release(symbolizer->image);
    free(symbolizer);
}

static struct debug_info *open_debug_info(struct symbolizer *symbolizer)
{
    struct image *image = symbolizer->image;
    const struct symbol_search *search = symbolizer->search;
    if (image->format == IMAGE_MACHO)
        return macho_debug_open(image, search);
    struct debug_info *info = dwarf_open(image, search);
    if (info)
        return info;
    symbolizer->debug_file = debug_file_find(image, search);
    if (symbolizer->debug_file)
        return dwarf_open_separate(image, symbolizer->debug_file, search);
    symbolizer->debug_file = debug_file_find_embedded(image);
    return NULL;
}

static void seek_pdb(struct symbolizer *symbolizer)
{
    if (symbolizer->sought_pdb || symbolizer->image->format != IMAGE_PE)
        return;
    symbolizer->sought_pdb = true;
    symbolizer->adds_answers = false; // unless a key is made after this
    symbolizer->pdb = pdb_open(symbolizer->image, symbolizer->search);
}

static bool make_key(struct symbolizer *symbolizer, struct buffer *key)
{
    const struct image *image = symbolizer->image;
    const struct image *debug_file = symbolizer->debug_file;
    if (!symbolizer->debug_info)
        seek_pdb(symbolizer);
    struct debug_info *info = symbolizer->debug_info ? symbolizer->debug_info : symbolizer->pdb;
    bool is_small = image->bytes.size + (debug_file ? debug_file->bytes.size : 0) < MIN_CACHED_SIZE;
    if (is_small && image->format == IMAGE_ELF)
        return false;
    buffer_add_string(key, "answers");
    // MiniDebugInfo has no file of its own.
    buffer_add_byte(key, debug_file != NULL);
    return cache_key_add_image(key, image) &&
           (!debug_file || !debug_file->mapping.bytes.size ||
            cache_key_add_image(key, debug_file)) &&
           (!info || (info->add_to_key && info->add_to_key(info, key)));
}

// The search is made in every run, since what it finds is part of the key.
static void seek_files(struct symbolizer *symbolizer)
{
    symbolizer->sought_files = true;
    symbolizer->debug_info = open_debug_info(symbolizer);
    struct buffer key = { 0 };
    if (symbolizer->search->cache && make_key(symbolizer, &key))
        symbolizer->answers = answers_open(symbolizer->search->cache, &key);
    symbolizer->adds_answers = symbolizer->answers != NULL;
    buffer_fini(&key);
}

static void read_symbols(struct symbolizer *symbolizer)
{
    symbolizer->has_read_symbols = true;
    symbol_table_add_image(&symbolizer->symbols, symbolizer->image);
    if (symbolizer->debug_file)
        symbol_table_add_image(&symbolizer->symbols, symbolizer->debug_file);
    symbol_table_sort(&symbolizer->symbols);
}

static bool ask(struct symbolizer *symbolizer, struct debug_info *info, uint64_t link_addr,
                struct resolved_address *resolved)
{
    resolved->count = 0;
    resolved->function_addr = 0;
    bool knows = info && info->resolve(info, link_addr, resolved) && resolved->count;
    symbolizer->answering_info = knows ? info : NULL;
    return knows;
}

// A PE image can have both: clang's CodeView goes to the PDB, and mingw's runtime keeps its DWARF.
static bool ask_debug_info(struct symbolizer *symbolizer, uint64_t link_addr,
                           struct resolved_address *resolved)
{
    if (ask(symbolizer, symbolizer->debug_info, link_addr, resolved))
        return true;
    seek_pdb(symbolizer);
    return ask(symbolizer, symbolizer->pdb, link_addr, resolved);
}

static struct unwind_table *unwind_table_of(struct symbolizer *symbolizer)
{
    if (!symbolizer->unwind)
        symbolizer->unwind = unwind_table_new(symbolizer->image);
    return symbolizer->unwind;
}

static bool find_symbol(struct symbolizer *symbolizer, uint64_t link_addr, const char *debug_name,
                        struct symbol_match *match)
{
    if (!symbol_table_find(&symbolizer->symbols, link_addr, debug_name, match) ||
        !match->symbol->name[0])
        return false;
    if (match->has_size)
        return true;
    // Debug information knows where its functions end, so it outranks a guess.
    if (debug_name && !symbolizer->symbols.has_locals)
        return false;
    return extent_reaches(symbolizer->image, unwind_table_of(symbolizer),
                          symbolizer->symbols.has_locals, match->start_addr, link_addr);
}

static uint64_t function_start(struct symbolizer *symbolizer, uint64_t link_addr)
{
    return extent_entry_addr(symbolizer->image, unwind_table_of(symbolizer), link_addr);
}

// A piece of a PE function that is chained to its first has no symbol of its own.
static bool find_function_symbol(struct symbolizer *symbolizer, uint64_t link_addr,
                                 const char *debug_name, struct symbol_match *match)
{
    return find_symbol(symbolizer, link_addr, debug_name, match) ||
           (symbolizer->image->format == IMAGE_PE &&
            find_symbol(symbolizer, function_start(symbolizer, link_addr), debug_name, match));
}

// A clone or an inlined copy has its function's internal name, and goes under the known one.
static const char *known_name(struct symbolizer *symbolizer, const char *name, size_t length)
{
    if (name[0] != '_' || name_is_mangled(name))
        return name;
    bool is_internal = text_starts_with(name, GLIBC_INTERNAL_PREFIX);
    if (!is_internal && name[length] != '.')
        return name;
    const char *alias = symbol_table_best_alias(&symbolizer->symbols, name, length);
    if (alias)
        name = alias;
    if (text_starts_with(name, GLIBC_INTERNAL_PREFIX))
        name += strlen(GLIBC_INTERNAL_PREFIX);
    return name;
}

// `debug_name` is what debug information calls the function, or NULL.
static size_t stem_length(struct symbolizer *symbolizer, const char *name, const char *debug_name)
{
    size_t length = name_stem_length(name);
    if (debug_name && strncmp(name, debug_name, length) == 0 && !debug_name[length])
        return length;
    return symbol_table_stem_length(&symbolizer->symbols, name);
}

static struct readable_name readable(struct symbolizer *symbolizer, const char *name,
                                     const char *debug_name)
{
    size_t length = stem_length(symbolizer, name, debug_name);
    const char *known = known_name(symbolizer, name, length);
    if (known != name)
        length = stem_length(symbolizer, known, debug_name);
    return demangle_stem(&symbolizer->demangler, known, length);
}

// Demangles each frame's name, and drops the frames that have none.
static void make_readable(struct symbolizer *symbolizer, const char *debug_name,
                          struct resolved_address *resolved)
{
    size_t kept = 0;
    for (size_t i = 0; i < resolved->count; i++) {
        struct source_frame frame = resolved->frames[i];
        struct readable_name name = { 0 };
        if (frame.name && frame.name[0])
            name = readable(symbolizer, frame.name, debug_name);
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

// No debug information covers a stub, and finding that out can mean reading all of it.
static bool resolve_stub(struct symbolizer *symbolizer, uint64_t link_addr,
                         struct resolved_address *resolved)
{
    struct symbol_match match;
    if (!symbol_table_find(&symbolizer->symbols, link_addr, NULL, &match) ||
        !match.symbol->is_stub || !find_symbol(symbolizer, link_addr, NULL, &match))
        return false;
    struct readable_name target = demangle(&symbolizer->demangler, match.symbol->name);
    resolved->frames[0] = (struct source_frame){
        .name = stub_name(&symbolizer->stub_name, target.bare),
        .full_name = stub_name(&symbolizer->stub_full_name, target.whole),
    };
    resolved->count = target.bare ? 1 : 0;
    resolved->function_addr = match.start_addr;
    return true;
}

// Go's own table survives stripping, and costs far less than its compressed DWARF. Its names are
// final: strings.clone is no clone.
static bool resolve_go(struct symbolizer *symbolizer, uint64_t link_addr,
                       struct resolved_address *resolved)
{
    if (!symbolizer->sought_go_table)
        go_table_find(symbolizer->image, &symbolizer->go_table);
    symbolizer->sought_go_table = true;
    return go_resolve(&symbolizer->go_table, link_addr, resolved);
}

// A file that is written over in place changes under our mapping, and would give another's names.
static bool is_overwritten(struct symbolizer *symbolizer)
{
    uint64_t now_ns = os_now_ns();
    if (!symbolizer->is_overwritten && now_ns >= symbolizer->next_check_ns) {
        symbolizer->next_check_ns = now_ns + FILE_CHECK_INTERVAL_NS;
        symbolizer->is_overwritten = is_overwritten_now(symbolizer);
    }
    return symbolizer->is_overwritten;
}

static void resolve_from_files(struct symbolizer *symbolizer, uint64_t link_addr,
                               struct resolved_address *resolved)
{
    symbolizer->latest_source = FROM_FILES;
    symbolizer->answering_info = NULL;
    symbolizer->debug_name = NULL;
    if (!symbolizer->has_read_symbols)
        read_symbols(symbolizer);
    if (resolve_stub(symbolizer, link_addr, resolved))
        return;
    struct source_frame *outermost = &resolved->frames[0];
    if (!ask_debug_info(symbolizer, link_addr, resolved)) {
        *outermost = (struct source_frame){ 0 };
        resolved->count = 1;
        resolved->function_addr = 0;
    }

    const char *debug_name = symbolizer->debug_name = outermost->name;
    struct symbol_match match;
    if (find_function_symbol(symbolizer, link_addr, debug_name, &match)) {
        outermost->name = match.symbol->name;
        resolved->function_addr = match.start_addr;
    } else if (!resolved->function_addr) {
        resolved->function_addr = function_start(symbolizer, link_addr);
    }
    make_readable(symbolizer, debug_name, resolved);
}

static const struct folded_code *find_folded(struct symbolizer *symbolizer,
                                             const struct resolved_address *resolved)
{
    if (!resolved->count)
        return NULL;
    struct folding_sources sources = {
        .image = symbolizer->image,
        .debug_file = symbolizer->debug_file,
        .symbols = &symbolizer->symbols,
        .debug_info = symbolizer->answering_info,
        .debug_name = symbolizer->debug_name,
        .demangler = &symbolizer->demangler,
    };
    return folding_find(&symbolizer->folding, &sources, resolved->function_addr);
}

// The one function of the folded code that has this name, or NULL.
static const struct readable_name *find_called(struct symbolizer *symbolizer,
                                               const struct folded_code *code, const char *name)
{
    struct readable_name wanted = { 0 };
    if (name)
        wanted = readable(symbolizer, name, NULL);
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

static bool unfold(struct symbolizer *symbolizer, const char *callee,
                   struct resolved_address *resolved)
{
    const struct folded_code *code = find_folded(symbolizer, resolved);
    if (!code)
        return false;
    const struct readable_name *called =
        code->has_redirected_calls ? NULL : find_called(symbolizer, code, callee);
    // Lines and inlined calls are those of the copy that was kept. Gold describes every copy, and
    // the lines may then be an earlier function's.
    const struct source_frame *innermost = &resolved->frames[resolved->count - 1];
    if (!called || called != find_called(symbolizer, code, symbolizer->debug_name) ||
        (innermost->line && innermost->line < innermost->start_line)) {
        resolved->frames[0] = (struct source_frame){ 0 };
        resolved->count = 1;
    }
    resolved->frames[0].name = called ? called->bare : code->name.bare;
    resolved->frames[0].full_name = called ? called->whole : code->name.whole;
    return true;
}

static const char *find_callee(struct symbolizer *symbolizer, uint64_t call_addr)
{
    struct resolved_address caller;
    resolve_from_files(symbolizer, call_addr, &caller);
    struct debug_info *info = symbolizer->answering_info;
    // The calls in folded code are described for one of its functions only.
    if (!symbolizer->debug_name || !info || !info->find_callee || find_folded(symbolizer, &caller))
        return NULL;
    return info->find_callee(info, call_addr);
}

// An answer with no frames says that the code is not folded, or that the callee is not known.
static void work_out(struct symbolizer *symbolizer, struct question question,
                     struct resolved_address *answer)
{
    if (question.kind == QUESTION_CALLEE) {
        answer->frames[0] =
            (struct source_frame){ .name = find_callee(symbolizer, question.link_addr) };
        answer->count = answer->frames[0].name != NULL;
        return;
    }
    if (question.kind == QUESTION_RESOLVE || symbolizer->latest_source == FROM_CACHE)
        resolve_from_files(symbolizer, question.link_addr, answer);
    if (question.kind == QUESTION_UNFOLD && !unfold(symbolizer, question.callee, answer))
        answer->count = 0;
}

// Whether a later run that has the same key could give a better answer than the latest.
static bool may_be_bettered(struct symbolizer *symbolizer)
{
    struct debug_info *info = symbolizer->debug_info;
    return errno == ENOMEM || demangler_lacks_library(&symbolizer->demangler) ||
           (info && info->has_left_key && info->has_left_key(info));
}

static void answer_question(struct symbolizer *symbolizer, struct question question,
                            struct resolved_address *answer)
{
    if (!symbolizer->adds_answers) {
        work_out(symbolizer, question, answer);
        return;
    }
    uint64_t start_ns = os_now_ns();
    errno = 0;
    work_out(symbolizer, question, answer);
    symbolizer->adds_answers &= !may_be_bettered(symbolizer);
    if (symbolizer->adds_answers)
        answers_add(symbolizer->answers, question, answer, os_now_ns() - start_ns);
}

static bool recall(struct symbolizer *symbolizer, struct question question,
                   struct resolved_address *answer)
{
    return symbolizer->answers && answers_find(symbolizer->answers, question, answer);
}

// Gives the answer, and false, if symbols and debug information have no part in it.
static bool needs_files(struct symbolizer *symbolizer, uint64_t link_addr,
                        struct resolved_address *resolved)
{
    resolved->count = 0;
    resolved->function_addr = link_addr;
    symbolizer->latest_addr = link_addr;
    symbolizer->latest_source = FROM_NOWHERE;
    if (is_overwritten(symbolizer) || resolve_go(symbolizer, link_addr, resolved))
        return false;
    if (!symbolizer->sought_files)
        seek_files(symbolizer);
    return true;
}

void symbolizer_resolve(struct symbolizer *symbolizer, uint64_t link_addr,
                        struct resolved_address *resolved)
{
    struct question question = { QUESTION_RESOLVE, link_addr };
    if (!needs_files(symbolizer, link_addr, resolved))
        return;
    if (recall(symbolizer, question, resolved))
        symbolizer->latest_source = FROM_CACHE;
    else
        answer_question(symbolizer, question, resolved);
}

static void copy_answer(const struct resolved_address *from, struct resolved_address *to)
{
    memcpy(to->frames, from->frames, from->count * sizeof *from->frames);
    to->count = from->count;
    to->function_addr = from->function_addr;
}

bool symbolizer_unfold(struct symbolizer *symbolizer, const char *callee,
                       struct resolved_address *resolved)
{
    struct question question = { QUESTION_UNFOLD, symbolizer->latest_addr, callee };
    struct resolved_address unfolded;
    if (!resolved->count || symbolizer->latest_source == FROM_NOWHERE)
        return false;
    if (!recall(symbolizer, question, &unfolded)) {
        copy_answer(resolved, &unfolded);
        answer_question(symbolizer, question, &unfolded);
    }
    if (unfolded.count)
        copy_answer(&unfolded, resolved);
    return unfolded.count > 0;
}

const char *symbolizer_callee(struct symbolizer *symbolizer, uint64_t call_addr)
{
    struct question question = { QUESTION_CALLEE, call_addr };
    struct resolved_address callee;
    if (!needs_files(symbolizer, call_addr, &callee))
        return NULL;
    if (!recall(symbolizer, question, &callee))
        answer_question(symbolizer, question, &callee);
    return callee.count ? callee.frames[0].name : NULL;
}
