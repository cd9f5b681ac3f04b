// The images that a recording has opened, so that processes and runs share each one.
#pragma once

#include "base/map.h"
#include "image/image.h"

// A zeroed cache is empty.
struct image_cache {
    VECTOR(struct image_cache_entry) entries;
    struct index_set index;
};

// `key` is whatever bytes tell one version of a file from another, such as an os_file_identity.
// The image is borrowed from the cache; NULL if there is none.
struct image *image_cache_find(const struct image_cache *cache, const void *key, size_t key_size);

// Takes over the caller's reference, and gives the image back. NULL when memory runs out.
struct image *image_cache_add(struct image_cache *cache, const void *key, size_t key_size,
                              struct image *image);

// The same, in place of any image that has that key. One that was only borrowed may go.
struct image *image_cache_replace(struct image_cache *cache, const void *key, size_t key_size,
                                  struct image *image);

// Opens the file that is at `path` now, unless the cache has that version. NULL on failure.
struct image *image_cache_open(struct image_cache *cache, struct os_view *view, const char *path,
                               enum arch arch);

// Closes the images that nothing else holds. Any that the caller has only borrowed may go.
void image_cache_trim(struct image_cache *cache);

void image_cache_fini(struct image_cache *cache);
