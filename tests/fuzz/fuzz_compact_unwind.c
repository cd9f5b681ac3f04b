// Mach-O's __unwind_info, and the analysis of the code that it describes.
#include "image/macho.h"
#include "unwind/macho/compact.h"

enum { MAX_SECTIONS = 4, ADDRESSES_PER_SECTION = 24 };

static void ask_about(const struct image *image, uint64_t link_addr, bool is_call)
{
    struct unwind_rule rule;
    uint32_t fde_offset;
    if (compact_find_rule(image, link_addr, is_call, &rule, &fde_offset) == COMPACT_RULE &&
        (rule.kind == RULE_NONE || rule.cfa_register >= REGISTER_COUNT))
        abort();
    uint64_t start_addr, end_addr;
    if (compact_function_range(image, link_addr, &start_addr, &end_addr) &&
        (link_addr < start_addr || link_addr >= end_addr))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct image *image =
        macho_over_bytes(NULL, "dyld", (struct bytes){ data, size }, ARCH_UNKNOWN);
    for (size_t i = 0; image && i < image->sections.count && i < MAX_SECTIONS; i++) {
        const struct image_section *section = &image->sections.items[i];
        for (uint64_t n = 0; section->executable && n < ADDRESSES_PER_SECTION; n++)
            ask_about(image, section->link_addr + section->size / ADDRESSES_PER_SECTION * n, n % 2);
    }
    image_release(image);
    return 0;
}
