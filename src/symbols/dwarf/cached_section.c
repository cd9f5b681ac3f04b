// An entry holds the start of a section, as far as any run has needed it. The bytes before a wanted
// unit pass through one small buffer, and the page faults so saved pay for writing them.
#include "symbols/dwarf/cached_section.h"

#include "symbols/cache/entry.h"
#include "symbols/cache/key.h"
#include "symbols/dwarf/expander.h"

enum {
    MIN_CACHED_SIZE = 64 << 10, // a smaller one is expanded as quickly as a file is made
    PIECE_SIZE = 8 * CACHE_BLOCK_SIZE,
    GROWTH_SIZE = 8 << 20,
    MIN_FORGOTTEN_SIZE = 128 << 10,
};

struct cached_section {
    struct symbol_cache *cache;
    const struct image *image;
    size_t size;
    struct buffer key;
    struct cache_entry *entry; // NULL if there is none yet
    bool is_new;
    struct expander expander;
    size_t forgotten_size; // of its input
};

struct cached_section *cached_section_open(struct symbol_cache *cache, const struct image *image,
                                           const struct image_section *source)
{
    // The limit leaves room for the checksums.
    if (!cache || source->size < MIN_CACHED_SIZE ||
        source->size > symbol_cache_entry_limit(cache) / 8 * 7)
        return NULL;
    struct cached_section *section = calloc(1, sizeof *section);
    if (!section)
        return NULL;
    section->cache = cache;
    section->image = image;
    section->size = (size_t)source->size;
    section->expander = (struct expander){ source->encoding, source->stored };
    buffer_add_string(&section->key, "section");
    buffer_add_uleb(&section->key, (uint64_t)(source - image->sections.items));
    if (!cache_key_add_image(&section->key, image)) {
        cached_section_close(section);
        return NULL;
    }
    section->entry = cache_entry_open(cache, &section->key);
    if (section->entry && cache_entry_size(section->entry) > section->size) {
        cache_entry_free(section->entry);
        section->entry = NULL;
    }
    return section;
}

void cached_section_close(struct cached_section *section)
{
    if (!section)
        return;
    if (section->is_new && !image_was_overwritten(section->image))
        cache_entry_commit(section->entry);
    cache_entry_free(section->entry);
    expander_rewind(&section->expander);
    buffer_fini(&section->key);
    free(section);
}

static void forget_input(struct cached_section *section)
{
    const struct expander *expander = &section->expander;
    if (expander->input_offset - section->forgotten_size < MIN_FORGOTTEN_SIZE)
        return;
    section->forgotten_size = expander->input_offset;
    os_file_forget(bytes_slice(expander->input, 0, expander->input_offset));
}

static bool expand_to(struct cached_section *section, size_t wanted_size)
{
    uint8_t *piece = malloc(PIECE_SIZE);
    bool succeeded = piece != NULL;
    size_t done = cache_entry_size(section->entry);
    for (; succeeded && done < wanted_size && done < section->size; done += PIECE_SIZE) {
        size_t size = section->size - done < PIECE_SIZE ? section->size - done : PIECE_SIZE;
        succeeded = expander_read(&section->expander, size, piece) == size;
        if (succeeded)
            cache_entry_add(section->entry, (struct bytes){ piece, size });
        forget_input(section);
    }
    free(piece);
    if (done >= section->size)
        expander_rewind(&section->expander);
    return succeeded && cache_entry_flush(section->entry);
}

bool cached_section_read(struct cached_section *section, size_t offset, size_t size, uint8_t *copy)
{
    size_t stored_size = section->entry ? cache_entry_size(section->entry) : 0;
    size_t wanted_size = offset + size;
    if (!section->entry || (wanted_size > stored_size && !section->is_new)) {
        // A stream can be expanded only from its start. Going much further makes that rare.
        if (stored_size)
            wanted_size += stored_size + GROWTH_SIZE;
        cache_entry_free(section->entry);
        section->entry = cache_entry_create(section->cache, &section->key);
        section->is_new = section->entry != NULL;
    }
    if (!section->entry)
        return false;
    if (wanted_size > stored_size && !expand_to(section, wanted_size)) {
        section->is_new = false;
        return false;
    }
    return cache_entry_read(section->entry, offset, size, copy);
}
