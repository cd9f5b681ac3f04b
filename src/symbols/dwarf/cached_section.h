// A compressed section that is expanded into the cache, and read back only where it is needed.
#pragma once

#include "image/image.h"
#include "symbols/cache/cache.h"

// NULL if the section is not one to cache. It borrows its arguments, and `cache` may be NULL.
struct cached_section *cached_section_open(struct symbol_cache *cache, const struct image *image,
                                           const struct image_section *source);

// Keeps what was expanded for later runs. Accepts NULL.
void cached_section_close(struct cached_section *section);

// Fills at least these bytes of `copy`, which has room for the section and is the same at each
// call. After a failure it may only be closed.
bool cached_section_read(struct cached_section *section, size_t offset, size_t size, uint8_t *copy);
