// Knows a few functions of macOS by their library and name, and stubs by their section.
#include "unwind/macho/compact_system.h"

#include "base/text.h"
#include "image/macho.h"

enum { WORD = 8 };

struct known_function {
    const char *library;
    const char *name;
};

static const struct known_function roots[] = {
    { "dyld", "start" },
    { "dyld", "_dyld_start" },
    { "libdyld.dylib", "start" }, // before macOS 12
    { "libsystem_pthread.dylib", "thread_start" },
    { "libsystem_pthread.dylib", "start_wqthread" },
};

static const struct known_function signal_trampoline = { "libsystem_platform.dylib", "_sigtramp" };

struct symbol_query {
    const char *name;
    uint64_t link_addr;
    bool found;
};

static bool check_symbol(void *context, const struct image_symbol *symbol)
{
    struct symbol_query *query = context;
    query->found = symbol->link_addr == query->link_addr && strcmp(symbol->name, query->name) == 0;
    return !query->found;
}

static bool is_function(const struct image *image, uint64_t function_addr,
                        const struct known_function *known)
{
    struct symbol_query query = { known->name, function_addr, false };
    // dyld is not among the images that it lists, and need not tell its own path.
    bool is_loader = macho_details(image)->header.file_type == MACHO_FILE_LOADER;
    if (strcmp(is_loader ? "dyld" : text_base_name(image->path), known->library) == 0)
        image_visit_symbols(image, check_symbol, &query);
    return query.found;
}

bool compact_is_root(const struct image *image, uint64_t function_addr)
{
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        if (is_function(image, function_addr, &roots[i]))
            return true;
    }
    return image->entry_link_addr != 0 && function_addr == image->entry_link_addr;
}

void compact_adjust_for_signal(const struct image *image, uint64_t function_addr,
                               struct unwind_rule *rule)
{
    if (image->arch != ARCH_ARM64 || !is_function(image, function_addr, &signal_trampoline))
        return;
    // The kernel stores x0 to x30, sp and pc, which is the order of a rule's columns.
    for (unsigned column = 0; column < RULE_COLUMNS; column++)
        rule_save(rule, column, ARM64_SIGNAL_REGISTERS_AT + (int32_t)column * WORD);
    rule->flags = RULE_INTERRUPTS;
}

// Each lazy import has an entry that names it and jumps to the section's head, which adds the
// image's name and jumps to dyld. This gives how many bytes they have pushed so far.
static int32_t helper_depth(const struct image *image, const struct image_section *helper,
                            uint64_t link_addr)
{
    enum { ARM64_PUSHED_AT = 12, ARM64_HEAD_SIZE = 24 };
    enum { X64_PUSH_NUMBER = 0x68, X64_JUMP_INDIRECT = 0xff };
    uint64_t offset = link_addr - helper->link_addr;
    if (image->arch == ARCH_ARM64)
        return offset >= ARM64_PUSHED_AT && offset < ARM64_HEAD_SIZE ? 2 * WORD : 0;
    struct cursor code = cursor_at(helper->stored, offset);
    uint8_t opcode = cursor_u8(&code);
    if (opcode == X64_PUSH_NUMBER)
        return 0;
    return opcode == X64_JUMP_INDIRECT ? 2 * WORD : WORD;
}

bool compact_stub_rule(const struct image *image, uint64_t link_addr, struct unwind_rule *rule)
{
    const struct image_section *section = macho_code_section_at(image, link_addr);
    if (!section)
        return false;
    int32_t depth = image->arch == ARCH_ARM64 ? 0 : WORD;
    if (strcmp(section->name, ".stub_helper") == 0)
        depth += helper_depth(image, section, link_addr);
    else if (section->type != MACHO_SECTION_STUBS && strcmp(section->name, ".objc_stubs") != 0)
        return false;
    rule_init(rule, image->arch, arch_stack_pointer(image->arch), depth);
    return true;
}
