// A debug section that, if it is compressed, is expanded only as far as it has been read.
#pragma once

#include "image/image.h"
#include "symbols/cache/cache.h"

// A zeroed section is empty.
struct dwarf_section {
    struct bytes ready; // it grows, and never moves; only what has been loaded may be read
    size_t size;
    bool is_mapped;
    struct expansion *expansion; // NULL if it is not compressed
};

// Leaves the section empty if `source` is NULL, past the limits, or compressed in an unknown way.
// `cache` may be NULL.
void section_init(struct dwarf_section *section, const struct image *image,
                  const struct image_section *source, struct symbol_cache *cache);
void section_fini(struct dwarf_section *section);

// Loads `size` bytes at `offset`, or as many as there are. Gives the section from its start, of
// which all from `offset` on may be read.
struct bytes section_load(struct dwarf_section *section, uint64_t offset, uint64_t size);

// Lets a cursor over the section read `size` more bytes, if the section has them.
static inline void section_feed(struct dwarf_section *section, struct cursor *c, uint64_t size)
{
    if (c->failed || size <= cursor_left(c))
        return;
    struct bytes loaded = section_load(section, c->offset, size);
    c->data = loaded.data;
    c->size = loaded.size;
    if (c->offset > c->size)
        cursor_fail(c);
}

// A cursor at `offset`, fed with `size` bytes. Its offsets count from the start of the section.
struct cursor section_cursor(struct dwarf_section *section, uint64_t offset, uint64_t size);

// Reads the length that opens a unit or a table, and gives a cursor that ends where that does.
struct cursor section_table(struct dwarf_section *section, uint64_t offset, uint8_t *offset_size);

const char *section_string(struct dwarf_section *section, uint64_t offset); // or NULL

// Says that a large part will seldom be read again, so it need not stay in memory.
void section_forget(const struct dwarf_section *section, size_t offset, size_t size);
