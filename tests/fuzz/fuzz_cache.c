// Gives each reader of the cache an entry that has good checksums and any contents at all. Then
// writes a few bytes over the entry's file.
#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#include "symbols/cache/answers.h"
#include "symbols/cache/kernel_table.h"
#include "symbols/cache/stored_symbols.h"
#include "symbols/folding.h"

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

enum { FIRST_ADDR = 0x1000, LAST_ADDR = 0x1040, ADDRESS_STEP = 8 };

static char home[] = "/tmp/hotstack-fuzz-XXXXXX";
static struct symbol_cache *cache;
static struct buffer key; // the kernel's, which serves for every reader

static void remove_file(void *context, const char *name, uint64_t size, int64_t modified_ns)
{
    (void)context, (void)size, (void)modified_ns;
    os_private_folder_remove(symbol_cache_folder(cache), name);
}

static void clean_up(void)
{
    os_private_folder_list(symbol_cache_folder(cache), remove_file, NULL);
    symbol_cache_free(cache);
    buffer_fini(&key);
    static const char *const folders[] = { "/hotstack/names", "/hotstack", "" };
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        char path[sizeof home + sizeof "/hotstack/names"];
        snprintf(path, sizeof path, "%s%s", home, folders[i]);
        rmdir(path);
    }
}

static void set_up(void)
{
    unsetenv(SYMBOL_CACHE_VARIABLE);
    if (!mkdtemp(home) || setenv("XDG_CACHE_HOME", home, true) != 0 ||
        symbol_cache_new(NULL, &cache) != HST_OK ||
        os_file_read(BOOT_ID_PATH, SIZE_MAX, NULL, &key) != HST_OK)
        abort();
    buffer_add_string(&key, "kernel");
    atexit(clean_up);
}

static void plant(struct bytes contents)
{
    struct cache_entry *entry = cache_entry_create(cache, &key);
    assert(entry);
    cache_entry_add(entry, contents);
    if (!cache_entry_commit(entry))
        abort();
    cache_entry_free(entry);
}

static size_t length_of(const char *text)
{
    return text ? strlen(text) : 0;
}

static void read_as_answers(size_t size)
{
    static struct resolved_address answer;
    static const struct resolved_address added = { { { "added" } }, 1 };
    struct answers *answers = answers_open(cache, &key);
    for (uint64_t addr = FIRST_ADDR; addr < LAST_ADDR; addr += ADDRESS_STEP) {
        struct question question = { QUESTION_RESOLVE, addr, addr % 16 ? "callee" : NULL };
        if (!answers_find(answers, question, &answer)) {
            answers_add(answers, question, &added, UINT32_MAX);
            continue;
        }
        for (size_t i = 0; i < answer.count; i++) {
            const struct source_frame *frame = &answer.frames[i];
            assert(strlen(frame->name) < size && length_of(frame->full_name) < size &&
                   length_of(frame->file) < size && length_of(frame->start_file) < size);
        }
    }
    answers_save(answers);
    answers_free(answers);
}

static void read_as_kernel_table(size_t size)
{
    struct cache_entry *table = kernel_table_open(cache, BOOT_ID_PATH);
    assert(table);
    struct kernel_function found;
    for (uint64_t offset = FIRST_ADDR; offset < LAST_ADDR; offset += ADDRESS_STEP)
        if (kernel_table_find(table, offset, &found))
            assert(found.start_offset <= offset && strlen(found.name) < size);
    cache_entry_free(table);
}

static void read_as_symbols(void)
{
    static const uint8_t names[] = "\0work\0work.cold\0__work\0_Z4restv\0_Z4idlev\0unended";
    struct image image = { .bytes = { names, sizeof names - 1 } };
    struct symbol_table table = { 0 };
    struct demangler demangler = { 0 };
    struct folding folding = { 0 };
    struct folding_sources sources = { &image, .symbols = &table, .demangler = &demangler };
    stored_symbols_open(cache, &key, (struct symbol_files){ &image }, &table);
    for (uint64_t addr = FIRST_ADDR; addr < LAST_ADDR; addr += ADDRESS_STEP) {
        struct symbol_match match;
        if (!symbol_table_find(&table, addr, NULL, &match))
            continue;
        const char *name = match.symbol->name;
        symbol_table_best_alias(&table, name, symbol_table_stem_length(&table, name));
        folding_find(&folding, &sources, match.start_addr);
    }
    folding_fini(&folding);
    demangler_fini(&demangler);
    symbol_table_fini(&table);
}

static void write_over(void *context, const char *name, uint64_t size, int64_t modified_ns)
{
    (void)modified_ns;
    const struct bytes *bytes = context;
    struct os_private_file file;
    if (strlen(name) == CACHE_NAME_DIGITS &&
        os_private_file_open(symbol_cache_folder(cache), name, OS_PRIVATE_UPDATE_OR_CREATE,
                             &file)) {
        os_private_file_write(&file, hash_bytes(bytes->data, bytes->size) % size,
                              bytes_slice(*bytes, 0, bytes->size % 8));
        os_private_file_close(&file);
    }
}

// What can still be read is as it was written.
static void read_damaged(struct bytes contents)
{
    os_private_folder_list(symbol_cache_folder(cache), write_over, &contents);
    struct cache_entry *entry = cache_entry_open(cache, &key);
    struct cursor c = entry ? cache_entry_cursor(entry, 0, contents.size) : cursor_over(contents);
    assert(c.failed || !contents.size || memcmp(c.data, contents.data, contents.size) == 0);
    cache_entry_free(entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes contents = { data, size };
    if (!cache)
        set_up();
    // A reader may remove or replace the entry.
    plant(contents);
    read_as_answers(size);
    plant(contents);
    read_as_kernel_table(size);
    plant(contents);
    read_as_symbols();
    plant(contents);
    read_damaged(contents);
    return 0;
}
