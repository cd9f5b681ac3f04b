// Finds opened images by a key that the source chooses.
#include "capture/image_cache.h"

struct image_cache_entry {
    struct buffer key;
    struct image *image;
};

struct wanted_key {
    const struct image_cache *cache;
    struct bytes key;
};

static bool has_key(const void *context, uint32_t index)
{
    const struct wanted_key *wanted = context;
    struct bytes key = buffer_bytes(&wanted->cache->entries.items[index].key);
    return key.size == wanted->key.size && bytes_start_with(key, wanted->key.data, key.size);
}

static uint32_t find_entry(const struct image_cache *cache, const void *key, size_t key_size)
{
    struct wanted_key wanted = { cache, { key, key_size } };
    return index_set_find(&cache->index, hash_bytes(key, key_size), has_key, &wanted);
}

struct image *image_cache_find(const struct image_cache *cache, const void *key, size_t key_size)
{
    uint32_t index = find_entry(cache, key, key_size);
    return index == NO_INDEX ? NULL : cache->entries.items[index].image;
}

struct image *image_cache_add(struct image_cache *cache, const void *key, size_t key_size,
                              struct image *image)
{
    struct image_cache_entry entry = { .image = image };
    buffer_add(&entry.key, key, key_size);
    if (entry.key.failed || !vector_append(&cache->entries, entry)) {
        buffer_fini(&entry.key);
        image_release(image);
        return NULL;
    }
    uint32_t index = (uint32_t)cache->entries.count - 1;
    return index_set_add(&cache->index, hash_bytes(key, key_size), index) ? image : NULL;
}

struct image *image_cache_replace(struct image_cache *cache, const void *key, size_t key_size,
                                  struct image *image)
{
    uint32_t index = find_entry(cache, key, key_size);
    if (index == NO_INDEX)
        return image_cache_add(cache, key, key_size, image);
    image_release(cache->entries.items[index].image);
    cache->entries.items[index].image = image;
    return image;
}

struct image *image_cache_open(struct image_cache *cache, struct os_view *view, const char *path,
                               enum arch arch)
{
    struct {
        struct os_file_identity file;
        uint64_t arch;
    } key = { .arch = arch };
    if (!os_file_identify(view, path, &key.file))
        return NULL;
    struct image *image = image_cache_find(cache, &key, sizeof key);
    if (image || image_open(view, path, arch, NULL, &image) != HST_OK)
        return image;
    key.file = image->mapping.identity;
    return image_cache_add(cache, &key, sizeof key, image);
}

// Counts, for each image, the keys that it is under.
static bool count_keys(const struct image_cache *cache, struct map *counts)
{
    for (size_t i = 0; i < cache->entries.count; i++) {
        uintptr_t image = (uintptr_t)cache->entries.items[i].image;
        uint32_t count = map_get(counts, image);
        if (!map_put(counts, image, count == NO_INDEX ? 1 : count + 1))
            return false;
    }
    return true;
}

// Another thread can take a reference only if it has one, so an unshared image stays unshared.
void image_cache_trim(struct image_cache *cache)
{
    struct map counts = { 0 };
    struct image_cache kept = { 0 };
    bool ok = count_keys(cache, &counts);
    for (size_t i = 0; ok && i < cache->entries.count; i++) {
        struct image_cache_entry *entry = &cache->entries.items[i];
        if (entry->image->references > map_get(&counts, (uintptr_t)entry->image))
            ok = image_cache_add(&kept, entry->key.data, entry->key.size,
                                 image_retain(entry->image)) != NULL;
    }
    map_fini(&counts);
    image_cache_fini(ok ? cache : &kept);
    if (ok)
        *cache = kept;
}

void image_cache_fini(struct image_cache *cache)
{
    for (size_t i = 0; i < cache->entries.count; i++) {
        buffer_fini(&cache->entries.items[i].key);
        image_release(cache->entries.items[i].image);
    }
    vector_fini(&cache->entries);
    index_set_fini(&cache->index);
}
