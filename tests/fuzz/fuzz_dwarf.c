// Names addresses all over an image, which reaches its symbols and every part of its DWARF.
#include "symbols/symbolizer.h"

enum { MAX_SECTIONS = 8, ADDRESSES_PER_SECTION = 48 };

static void name_section(struct symbolizer *symbolizer, const struct image_section *section)
{
    struct resolved_address resolved;
    const char *callee = NULL;
    for (uint64_t i = 0; i < ADDRESSES_PER_SECTION; i++) {
        uint64_t offset = section->size / ADDRESSES_PER_SECTION * i + i % 8;
        symbolizer_resolve(symbolizer, section->link_addr + offset, &resolved);
        if (i % 2)
            symbolizer_unfold(symbolizer, callee, &resolved);
        callee = symbolizer_callee(symbolizer, section->link_addr + offset);
        for (size_t depth = 0; depth < resolved.count; depth++) {
            const struct source_frame *frame = &resolved.frames[depth];
            if (!strlen(frame->name) || (frame->file && strlen(frame->file) > 4096))
                abort();
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct image *image;
    if (image_from_bytes((struct bytes){ data, size }, "/nonexistent/input", ARCH_UNKNOWN, NULL,
                         &image) != HST_OK)
        return 0;
    struct symbolizer *symbolizer = symbolizer_new(image, NULL);
    for (size_t i = 0, named = 0; i < image->sections.count && named < MAX_SECTIONS; i++) {
        if (image->sections.items[i].executable) {
            name_section(symbolizer, &image->sections.items[i]);
            named++;
        }
    }
    symbolizer_free(symbolizer);
    image_release(image);
    return 0;
}
