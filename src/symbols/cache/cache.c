// Listing a large folder would cost more than the cache saves. So the length of one file tallies
// what has been written, and the folder is listed only when that passes the limit.
#include "symbols/cache/cache.h"

#include <stdatomic.h>

#include "base/vector.h"
#include "os/process.h"

#define TALLY_NAME "tally"

enum {
    BYTES_PER_MB = 1000 * 1000,
    DEFAULT_LIMIT_MB = 500,
    MAX_LIMIT_DIGITS = 7,
    DISK_BLOCK_SIZE = 4096,
    TALLY_UNIT_SIZE = 64 << 10, // for each byte of that file
    // No entry takes more than this part of the limit, and trimming frees as much.
    LIMIT_FRACTION = 4,
    // The last of a disk is for the profile and the target.
    MIN_FREE_SIZE = 256 << 20,
};

struct symbol_cache {
    struct buffer path;
    struct buffer build;
    uint64_t size_limit;
    struct os_private_folder *_Atomic folder;
    atomic_bool is_unusable;
};

struct listed_file {
    char name[MAX_CACHE_NAME_SIZE];
    uint64_t size;
    int64_t used_ns;
};

struct listing {
    VECTOR(struct listed_file) files;
    uint64_t size;
};

static hst_status read_limit(hst_error *err, uint64_t *size_limit)
{
    struct buffer value = { 0 };
    bool is_set = os_environment(SYMBOL_CACHE_VARIABLE, &value);
    const char *text = buffer_string(&value);
    hst_status status = HST_OK;
    *size_limit = (is_set ? strtoull(text, NULL, 10) : DEFAULT_LIMIT_MB) * BYTES_PER_MB;
    if (text[strspn(text, "0123456789")] || value.size > MAX_LIMIT_DIGITS)
        status = hst_fail(err, HST_INVALID, SYMBOL_CACHE_VARIABLE " is not a number of megabytes");
    else if (!*size_limit)
        status = hst_fail(err, HST_DENIED, SYMBOL_CACHE_VARIABLE " is 0");
    buffer_fini(&value);
    return status;
}

static bool identify_build(struct buffer *build)
{
    struct buffer path = { 0 };
    struct os_file_identity program;
    bool found =
        os_executable_path(&path) && os_file_identify(NULL, buffer_string(&path), &program);
    buffer_fini(&path);
    if (found) {
        buffer_add_string(build, HST_VERSION);
        buffer_add(build, &program, sizeof program);
    }
    return found;
}

static hst_status set_up(struct symbol_cache *cache, hst_error *err)
{
    hst_status status = read_limit(err, &cache->size_limit);
    if (status != HST_OK)
        return status;
    if (!os_cache_folder(&cache->path))
        return hst_fail(err, HST_NOT_FOUND, "the environment names no home folder");
    if (!identify_build(&cache->build))
        return hst_fail(err, HST_NOT_FOUND, "this program's own file cannot be found");
    buffer_add_string(&cache->path, os_has_user_ids() ? "/names" : "\\names");
    buffer_add_byte(&cache->path, '\0');
    return cache->path.failed || cache->build.failed ? hst_fail_memory(err) : HST_OK;
}

hst_status symbol_cache_new(hst_error *err, struct symbol_cache **cache)
{
    *cache = calloc(1, sizeof **cache);
    hst_status status = *cache ? set_up(*cache, err) : hst_fail_memory(err);
    if (status != HST_OK) {
        symbol_cache_free(*cache);
        *cache = NULL;
    }
    return status;
}

void symbol_cache_free(struct symbol_cache *cache)
{
    if (!cache)
        return;
    os_private_folder_close(cache->folder);
    buffer_fini(&cache->path);
    buffer_fini(&cache->build);
    free(cache);
}

static hst_status open_folder(struct symbol_cache *cache, hst_error *err)
{
    struct os_private_folder *opened;
    struct os_private_folder *none = NULL;
    hst_status status = os_private_folder_open((const char *)cache->path.data, err, &opened);
    if (status != HST_OK)
        cache->is_unusable = true;
    else if (!atomic_compare_exchange_strong(&cache->folder, &none, opened))
        os_private_folder_close(opened);
    return status;
}

const struct os_private_folder *symbol_cache_folder(struct symbol_cache *cache)
{
    if (!cache->folder && !cache->is_unusable)
        open_folder(cache, NULL);
    return cache->folder;
}

struct bytes symbol_cache_build(const struct symbol_cache *cache)
{
    return buffer_bytes(&cache->build);
}

uint64_t symbol_cache_entry_limit(const struct symbol_cache *cache)
{
    uint64_t limit = cache->size_limit / LIMIT_FRACTION;
    return limit < INT32_MAX ? limit : INT32_MAX;
}

static void list_file(void *context, const char *name, uint64_t size, int64_t modified_ns)
{
    struct listing *listing = context;
    struct listed_file file = {
        .size = (size + DISK_BLOCK_SIZE - 1) / DISK_BLOCK_SIZE * DISK_BLOCK_SIZE,
        .used_ns = modified_ns,
    };
    size_t length = strlen(name);
    if (strspn(name, "0123456789abcdef") != CACHE_NAME_DIGITS || length >= sizeof file.name)
        return;
    memcpy(file.name, name, length + 1);
    if (vector_append(&listing->files, file))
        listing->size += file.size;
}

static bool is_disk_full(const struct symbol_cache *cache, uint64_t added_size)
{
    return os_private_folder_free_size(cache->folder) < MIN_FREE_SIZE + added_size;
}

hst_status symbol_cache_measure(struct symbol_cache *cache, hst_error *err,
                                struct symbol_cache_usage *usage)
{
    hst_status status = open_folder(cache, err);
    if (status != HST_OK)
        return status;
    struct listing listing = { 0 };
    os_private_folder_list(cache->folder, list_file, &listing);
    vector_fini(&listing.files);
    *usage = (struct symbol_cache_usage){ (const char *)cache->path.data, listing.size,
                                          cache->size_limit, is_disk_full(cache, 0) };
    return HST_OK;
}

static int compare_use(const void *left, const void *right)
{
    const struct listed_file *a = left;
    const struct listed_file *b = right;
    return COMPARE(a->used_ns, b->used_ns);
}

// Gives the size that is left. What a killed run was writing grows old like any entry.
static uint64_t trim(struct symbol_cache *cache)
{
    struct listing listing = { 0 };
    os_private_folder_list(cache->folder, list_file, &listing);
    vector_sort(&listing.files, compare_use);
    uint64_t wanted_size = cache->size_limit - cache->size_limit / LIMIT_FRACTION;
    for (size_t i = 0; i < listing.files.count && listing.size > wanted_size; i++) {
        os_private_folder_remove(cache->folder, listing.files.items[i].name);
        listing.size -= listing.files.items[i].size;
    }
    vector_fini(&listing.files);
    return listing.size;
}

static uint64_t in_units(uint64_t size)
{
    return (size + TALLY_UNIT_SIZE - 1) / TALLY_UNIT_SIZE;
}

bool symbol_cache_reserve(struct symbol_cache *cache, uint64_t size)
{
    const struct os_private_folder *folder = symbol_cache_folder(cache);
    struct os_private_file tally;
    if (!folder || is_disk_full(cache, size) ||
        !os_private_file_open(folder, TALLY_NAME, OS_PRIVATE_UPDATE_OR_CREATE, &tally))
        return false;
    uint64_t count = tally.size + in_units(size);
    if (!tally.size || count > cache->size_limit / TALLY_UNIT_SIZE)
        count = in_units(trim(cache)) + in_units(size);
    if (count < tally.size) {
        os_private_file_close(&tally);
        os_private_folder_remove(folder, TALLY_NAME);
        if (!os_private_file_open(folder, TALLY_NAME, OS_PRIVATE_UPDATE_OR_CREATE, &tally))
            return false;
    }
    bool counted =
        os_private_file_write(&tally, count - 1, (struct bytes){ (const uint8_t *)"", 1 });
    os_private_file_close(&tally);
    return counted;
}
