// Takes each answer from Go's table, from the cache, or else from the reader of the image's files.
#include "symbols/symbolizer.h"

#include <errno.h>

#include "os/clock.h"
#include "symbols/cache/answers.h"
#include "symbols/go.h"
#include "symbols/symbol_reader.h"

// Checking the files costs as much as naming an address, so a burst of queries shares one check.
#define FILE_CHECK_INTERVAL_NS NS_PER_MS

// A smaller ELF file is read as quickly as an entry of the cache is.
enum { MIN_CACHED_SIZE = 128 << 10 };

// What has been read is kept for at least this many times as long as the reading took.
enum { LIFE_PER_WORK = 500 };

enum answer_source { FROM_ELSEWHERE, FROM_CACHE, FROM_READER };

struct symbolizer {
    struct symbol_reader reader;
    uint64_t next_check_ns;
    bool is_overwritten;
    bool sought_go_table;
    struct go_table go_table;
    bool sought_files;
    uint64_t opened_ns;      // of its answers, which a trim closes; 0 while they are not open
    uint64_t work_ns;        // the reader's, since then
    struct answers *answers; // NULL if none are cached
    bool adds_answers;
    uint64_t latest_addr; // that was resolved
    enum answer_source latest_source;
};

struct symbolizer *symbolizer_new(struct image *image, const struct symbol_search *search)
{
    static const struct symbol_search no_folders = { 0 };
    struct symbolizer *symbolizer = calloc(1, sizeof *symbolizer);
    if (!symbolizer)
        return NULL;
    symbolizer->reader.image = image_retain(image);
    symbolizer->reader.search = search ? search : &no_folders;
    return symbolizer;
}

static void close_answers(struct symbolizer *symbolizer)
{
    if (symbolizer->answers && !symbolizer->is_overwritten &&
        !symbol_reader_was_overwritten(&symbolizer->reader))
        answers_save(symbolizer->answers);
    answers_free(symbolizer->answers);
    symbolizer->answers = NULL;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    close_answers(symbolizer);
    symbol_reader_fini(&symbolizer->reader);
    free(symbolizer);
}

void symbolizer_trim(struct symbolizer *symbolizer)
{
    if (!symbolizer->opened_ns ||
        os_now_ns() - symbolizer->opened_ns < symbolizer->work_ns * LIFE_PER_WORK ||
        symbol_reader_was_overwritten(&symbolizer->reader) ||
        !symbol_reader_reset(&symbolizer->reader))
        return;
    close_answers(symbolizer);
    symbolizer->opened_ns = 0;
    symbolizer->latest_source = FROM_ELSEWHERE;
}

// Go's own table survives stripping, and costs far less than its compressed DWARF. Its names are
// final: strings.clone is no clone.
static bool resolve_go(struct symbolizer *symbolizer, uint64_t link_addr,
                       struct resolved_address *resolved)
{
    if (!symbolizer->sought_go_table)
        go_table_find(symbolizer->reader.image, &symbolizer->go_table);
    symbolizer->sought_go_table = true;
    return go_resolve(&symbolizer->go_table, link_addr, resolved);
}

// A file that is written over in place changes under our mapping, and would give another's names.
static bool is_overwritten(struct symbolizer *symbolizer)
{
    uint64_t now_ns = os_now_ns();
    if (!symbolizer->is_overwritten && now_ns >= symbolizer->next_check_ns) {
        symbolizer->next_check_ns = now_ns + FILE_CHECK_INTERVAL_NS;
        symbolizer->is_overwritten = symbol_reader_was_overwritten(&symbolizer->reader);
    }
    return symbolizer->is_overwritten;
}

static bool is_worth_caching(const struct symbol_reader *reader)
{
    size_t debug_size = reader->debug_file ? reader->debug_file->bytes.size : 0;
    return reader->image->format != IMAGE_ELF ||
           reader->image->bytes.size + debug_size >= MIN_CACHED_SIZE;
}

// The search is made in every run, since what it finds is part of the key.
static void seek_files(struct symbolizer *symbolizer)
{
    struct symbol_reader *reader = &symbolizer->reader;
    struct symbol_cache *cache = reader->search->cache;
    symbolizer->opened_ns = os_now_ns();
    if (!symbolizer->sought_files)
        symbol_reader_find_files(reader);
    symbolizer->sought_files = true;
    struct buffer key = { 0 };
    if (cache && is_worth_caching(reader) && symbol_reader_make_key(reader, &key))
        symbolizer->answers = answers_open(cache, &key);
    symbolizer->adds_answers = symbolizer->answers != NULL;
    // Symbols are cached only for an image that is met again, so that a first run does not pay.
    if (symbolizer->answers && answers_are_from_earlier_run(symbolizer->answers)) {
        buffer_add_string(&reader->symbols_key, "symbols of ");
        buffer_add(&reader->symbols_key, key.data, key.size);
    }
    buffer_fini(&key);
    symbolizer->work_ns = os_now_ns() - symbolizer->opened_ns;
}

// Gives the answer, and false, if neither the reader nor the cache has a part in it.
static bool needs_files(struct symbolizer *symbolizer, uint64_t link_addr,
                        struct resolved_address *resolved)
{
    resolved->count = 0;
    resolved->function_addr = link_addr;
    symbolizer->latest_addr = link_addr;
    symbolizer->latest_source = FROM_ELSEWHERE;
    if (is_overwritten(symbolizer) || resolve_go(symbolizer, link_addr, resolved))
        return false;
    if (!symbolizer->opened_ns)
        seek_files(symbolizer);
    return true;
}

// An answer with no frames may say that the code is not folded, or that the callee is not known.
static void ask_reader(struct symbol_reader *reader, struct question question, bool is_resolved,
                       struct resolved_address *answer)
{
    if (question.kind == QUESTION_CALLEE) {
        const char *name = symbol_reader_callee(reader, question.link_addr);
        answer->frames[0] = (struct source_frame){ .name = name };
        answer->count = name != NULL;
        return;
    }
    if (!is_resolved)
        symbol_reader_resolve(reader, question.link_addr, answer);
    if (question.kind == QUESTION_UNFOLD && !symbol_reader_unfold(reader, question.callee, answer))
        answer->count = 0;
}

// To unfold, `answer` must hold what the latest address was resolved to.
static void work_out(struct symbolizer *symbolizer, struct question question,
                     struct resolved_address *answer)
{
    struct symbol_reader *reader = &symbolizer->reader;
    uint64_t start_ns = os_now_ns();
    errno = 0;
    ask_reader(reader, question, symbolizer->latest_source == FROM_READER, answer);
    if (symbol_reader_drop_damage(reader))
        ask_reader(reader, question, false, answer);
    // When memory runs out, answers just say less. They must not outlast this run.
    if (errno == ENOMEM || symbol_reader_has_left_key(reader))
        symbolizer->adds_answers = false;
    uint64_t cost_ns = os_now_ns() - start_ns;
    symbolizer->work_ns += cost_ns;
    if (symbolizer->adds_answers)
        answers_add(symbolizer->answers, question, answer, cost_ns);
}

static bool recall(struct symbolizer *symbolizer, struct question question,
                   struct resolved_address *answer)
{
    return symbolizer->answers && answers_find(symbolizer->answers, question, answer);
}

void symbolizer_resolve(struct symbolizer *symbolizer, uint64_t link_addr,
                        struct resolved_address *resolved)
{
    struct question question = { QUESTION_RESOLVE, link_addr };
    if (!needs_files(symbolizer, link_addr, resolved))
        return;
    bool is_cached = recall(symbolizer, question, resolved);
    if (!is_cached)
        work_out(symbolizer, question, resolved);
    symbolizer->latest_source = is_cached ? FROM_CACHE : FROM_READER;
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
    if (!resolved->count || symbolizer->latest_source == FROM_ELSEWHERE)
        return false;
    if (!recall(symbolizer, question, &unfolded)) {
        copy_answer(resolved, &unfolded);
        work_out(symbolizer, question, &unfolded);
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
        work_out(symbolizer, question, &callee);
    return callee.count ? callee.frames[0].name : NULL;
}
