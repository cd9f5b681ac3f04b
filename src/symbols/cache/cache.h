// The folder in which the work of naming is kept between runs, and its size limit. Threads may
// share a cache. Whatever goes wrong with it, the work is just done again.
#pragma once

#include "os/private_folder.h"

#define SYMBOL_CACHE_VARIABLE "HOTSTACK_SYMBOL_CACHE_MB"

// A file's name begins with this many hexadecimal digits. Other files are left alone.
enum { CACHE_NAME_DIGITS = 16, MAX_CACHE_NAME_SIZE = 64 };

struct symbol_cache;

// As the environment asks. It fails if the cache is turned off, and with HST_INVALID if the setting
// makes no sense. The folder is not touched until it is needed.
hst_status symbol_cache_new(hst_error *err, struct symbol_cache **cache);
void symbol_cache_free(struct symbol_cache *cache); // accepts NULL

struct symbol_cache_usage {
    const char *path; // lasts as long as the cache
    uint64_t size;
    uint64_t size_limit;
    bool is_disk_full; // so that nothing is added
};

// Fails if the folder cannot be used.
hst_status symbol_cache_measure(struct symbol_cache *cache, hst_error *err,
                                struct symbol_cache_usage *usage);

// The rest is for entries.

const struct os_private_folder *symbol_cache_folder(struct symbol_cache *cache); // or NULL

// Tells this build of the program from every other.
struct bytes symbol_cache_build(const struct symbol_cache *cache);

uint64_t symbol_cache_entry_limit(const struct symbol_cache *cache);

// Makes room for this many more bytes, by removing the entries that were used least recently.
bool symbol_cache_reserve(struct symbol_cache *cache, uint64_t size);
