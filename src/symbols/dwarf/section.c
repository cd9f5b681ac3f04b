// Expands zlib and zstd sections bit by bit. Most recordings need a few units of libc's sections,
// and expanding those whole would cost more than all the rest of the work.
#include "symbols/dwarf/section.h"

#include "symbols/cache/entry.h"
#include "symbols/dwarf/cached_section.h"
#include "symbols/dwarf/expander.h"

enum {
    EXPANSION_STEP = 32 << 10,
    MAX_STRING_SIZE = 256 << 10,
    MIN_FORGOTTEN_SIZE = 256 << 10,
};

#define DWARF64_ESCAPE 0xffffffffU

struct expansion {
    const struct image *image;
    const struct image_section *source;
    struct symbol_cache *cache;
    uint8_t *output;
    struct cached_section *cached; // while it is not NULL, `output` has gaps
    size_t furthest_offset;        // that has been read through it
    struct expander expander;
    bool ended; // at the end of the data, or at damage
};

void section_init(struct dwarf_section *section, const struct image *image,
                  const struct image_section *source, struct symbol_cache *cache)
{
    *section = (struct dwarf_section){ .is_mapped = image->mapping.bytes.data != NULL };
    if (!source)
        return;
    if (source->encoding == SECTION_PLAIN) {
        // A PE file pads what it stores.
        bool is_padded = source->size && source->size < source->stored.size;
        section->size = is_padded ? (size_t)source->size : source->stored.size;
        section->ready = bytes_slice(source->stored, 0, section->size);
        return;
    }
    if (source->size > image_expansion_limit(source->stored))
        return;
    section->expansion = calloc(1, sizeof *section->expansion);
    if (!section->expansion)
        return;
    *section->expansion = (struct expansion){
        .image = image,
        .source = source,
        .cache = cache,
        .expander = { source->encoding, source->stored },
    };
    section->size = (size_t)source->size;
}

void section_fini(struct dwarf_section *section)
{
    if (section->expansion) {
        cached_section_close(section->expansion->cached);
        expander_rewind(&section->expansion->expander);
        free(section->expansion->output);
        free(section->expansion);
    }
    *section = (struct dwarf_section){ 0 };
}

static void expand_in_memory(struct dwarf_section *section, size_t size)
{
    struct expansion *expansion = section->expansion;
    struct expander *expander = &expansion->expander;
    size_t done = section->ready.size;
    if (expansion->ended || size <= done)
        return;
    size_t wanted = section->size - size < EXPANSION_STEP ? section->size : size + EXPANSION_STEP;
    size_t input_start = expander->input_offset;
    done += expander_read(expander, wanted - done, expansion->output + done);
    section->ready = (struct bytes){ expansion->output, done };
    if (section->is_mapped && expander->input_offset - input_start >= EXPANSION_STEP)
        os_file_forget(bytes_slice(expander->input, 0, expander->input_offset));
    expansion->ended = done < wanted || done == section->size;
    if (expansion->ended)
        expander_rewind(expander);
}

// If the cache fails, what was read through it stays in place, and is expanded again.
static bool read_cached(struct dwarf_section *section, size_t offset, size_t end_offset)
{
    struct expansion *expansion = section->expansion;
    if (cached_section_read(expansion->cached, offset, end_offset - offset, expansion->output)) {
        if (end_offset > expansion->furthest_offset)
            expansion->furthest_offset = end_offset;
        section->ready = (struct bytes){ expansion->output, expansion->furthest_offset };
        return true;
    }
    cached_section_close(expansion->cached);
    expansion->cached = NULL;
    section->ready.size = 0;
    expand_in_memory(section, expansion->furthest_offset);
    return false;
}

struct bytes section_load(struct dwarf_section *section, uint64_t offset, uint64_t size)
{
    struct expansion *expansion = section->expansion;
    if (!expansion || offset > section->size)
        return section->ready;
    if (!expansion->output) {
        // Pages that are never written cost nothing. The extra byte ends any string.
        expansion->output = calloc(section->size + 1, 1);
        if (!expansion->output)
            return section->ready;
        expansion->cached =
            cached_section_open(expansion->cache, expansion->image, expansion->source);
    }
    size_t end_offset = size < section->size - offset ? (size_t)(offset + size) : section->size;
    if (expansion->cached) {
        size_t block_end = end_offset + -end_offset % CACHE_BLOCK_SIZE;
        block_end = block_end < section->size ? block_end : section->size;
        if (read_cached(section, (size_t)offset, block_end))
            return bytes_slice(section->ready, 0, block_end);
    }
    expand_in_memory(section, end_offset);
    return section->ready;
}

struct cursor section_cursor(struct dwarf_section *section, uint64_t offset, uint64_t size)
{
    return cursor_at(section_load(section, offset, size), offset);
}

struct cursor section_table(struct dwarf_section *section, uint64_t offset, uint8_t *offset_size)
{
    struct cursor c = section_cursor(section, offset, sizeof(uint32_t) + sizeof(uint64_t));
    uint64_t length = cursor_u32(&c);
    *offset_size = length == DWARF64_ESCAPE ? sizeof(uint64_t) : sizeof(uint32_t);
    if (length == DWARF64_ESCAPE)
        length = cursor_u64(&c);
    if (length > section->size - c.offset || length > INT32_MAX)
        cursor_fail(&c);
    section_feed(section, &c, length);
    if (length > cursor_left(&c))
        cursor_fail(&c);
    else
        c.size = c.offset + (size_t)length;
    return c;
}

const char *section_string(struct dwarf_section *section, uint64_t offset)
{
    for (size_t size = 1 << 10; size <= MAX_STRING_SIZE; size *= 16) {
        struct cursor c = section_cursor(section, offset, size);
        size_t left = cursor_left(&c);
        const char *text = bytes_string(cursor_bytes(&c, left < size ? left : size), 0);
        if (text)
            return text;
    }
    return NULL;
}

void section_forget(const struct dwarf_section *section, size_t offset, size_t size)
{
    if (section->is_mapped && !section->expansion && size >= MIN_FORGOTTEN_SIZE)
        os_file_forget(bytes_slice(section->ready, offset, size));
}
