// Names the entries of procedure linkage tables. Linkers lay these out in many ways, but each entry
// jumps through one slot of the global offset table, and that slot's relocation names the function.
#include "base/map.h"
#include "base/text.h"
#include "image/elf.h"

enum { X86_ENTRY_SIZE = 16, X86_SHORT_ENTRY_SIZE = 8, ARM64_ENTRY_SIZE = 16, MAX_TABLES = 16 };

struct stub_reader {
    const struct image *image;
    VECTOR(const char *) names;
    struct map slots;       // a slot's link address to its name
    uint64_t got_link_addr; // what %ebx holds in 32-bit position-independent code
    image_symbol_visitor *visit;
    void *context;
};

// The relocation types JUMP_SLOT, GLOB_DAT and IRELATIVE of each processor's psABI.
struct slot_relocations {
    uint32_t jump;
    uint32_t data;
    uint32_t indirect;
};

static struct slot_relocations slot_relocations_of(enum arch arch)
{
    if (arch == ARCH_ARM64)
        return (struct slot_relocations){ 1026, 1025, 1032 };
    return (struct slot_relocations){ 7, 6, arch == ARCH_X86 ? 42 : 37 };
}

// Maps the address of each indirect function's resolver to its symbol, a global one for choice.
struct resolver_index {
    struct elf_symbol_table table;
    struct map symbols;
    bool built;
};

static const char *resolver_name(const struct image *image, struct resolver_index *index,
                                 uint64_t link_addr)
{
    enum { TYPE_INDIRECT_FUNCTION = 10 };
    if (!index->built) {
        index->built = true;
        const struct image_section *section = image_find_section(image, ".symtab");
        if (!section)
            section = image_find_section(image, ".dynsym");
        if (section)
            index->table = elf_symbol_table(image, (size_t)(section - image->sections.items));
        for (uint32_t i = 0; i < index->table.count; i++) {
            struct elf_symbol symbol = elf_symbol_at(&index->table, i);
            if (symbol.type != TYPE_INDIRECT_FUNCTION || !symbol.name)
                continue;
            if (symbol.name[0] != '_' || map_get(&index->symbols, symbol.value) == NO_INDEX)
                map_put(&index->symbols, symbol.value, i);
        }
    }
    return elf_symbol_at(&index->table, map_get(&index->symbols, link_addr)).name;
}

static void read_relocations(struct stub_reader *reader, const struct image_section *section,
                             struct resolver_index *resolvers)
{
    const struct image *image = reader->image;
    struct slot_relocations types = slot_relocations_of(image->arch);
    struct elf_symbol_table symbols = elf_symbol_table(image, section->link);
    size_t word_size = elf_word_size(image);
    unsigned type_bits = word_size == 8 ? 32 : 8;

    for (struct cursor c = cursor_over(section->stored); cursor_left(&c);) {
        uint64_t slot_addr = cursor_uint(&c, word_size);
        uint64_t info = cursor_uint(&c, word_size);
        uint64_t addend = section->type == ELF_SECTION_RELA ? cursor_uint(&c, word_size) : 0;
        uint64_t type = info & ((UINT64_C(1) << type_bits) - 1);
        const char *name = NULL;
        if (type == types.jump || type == types.data) {
            name = elf_symbol_at(&symbols, info >> type_bits).name;
        } else if (type == types.indirect) {
            struct cursor slot = cursor_over(image_bytes_at(image, slot_addr));
            name = resolver_name(image, resolvers, addend ? addend : cursor_uint(&slot, word_size));
        }
        if (name && vector_append(&reader->names, name))
            map_put(&reader->slots, slot_addr, (uint32_t)reader->names.count - 1);
    }
}

static void read_slots(struct stub_reader *reader)
{
    const struct image *image = reader->image;
    struct resolver_index resolvers = { 0 };
    size_t tables = 0;
    for (size_t i = 0; i < image->sections.count && tables < MAX_TABLES; i++) {
        const struct image_section *section = &image->sections.items[i];
        bool relocates = section->type == ELF_SECTION_RELA || section->type == ELF_SECTION_REL;
        if (relocates && section->link_addr) {
            read_relocations(reader, section, &resolvers);
            os_file_forget(section->stored);
            tables++;
        }
    }
    map_fini(&resolvers.symbols);
}

static bool visit_stub(const struct stub_reader *reader, uint64_t slot_addr, uint64_t link_addr,
                       uint64_t size)
{
    uint32_t index = map_get(&reader->slots, slot_addr);
    if (index >= reader->names.count)
        return true;
    struct image_symbol symbol = {
        .name = reader->names.items[index],
        .link_addr = link_addr,
        .size = size,
        .binding = SYMBOL_LOCAL,
        .is_function = true,
        .is_stub = true,
    };
    return reader->visit(reader->context, &symbol);
}

static void skip_if(struct cursor *c, const char *start, size_t size)
{
    if (bytes_start_with(bytes_slice((struct bytes){ c->data, c->size }, c->offset, size), start,
                         strlen(start)))
        cursor_skip(c, size);
}

// Steps past an entry's indirect jump and gives its slot, or 0 if it has none.
static uint64_t read_x86_jump(const struct stub_reader *reader, uint64_t section_addr,
                              struct cursor *c)
{
    enum { JUMP_ABSOLUTE_OR_RIP = 0x25ff, JUMP_FROM_EBX = 0xa3ff };
    skip_if(c, "\xf3\x0f\x1e", 4); // endbr64 or endbr32
    skip_if(c, "\x41\xbb", 6);     // mold's mov $index, %r11d
    skip_if(c, "\xb9", 5);         // mold's mov $offset, %ecx
    skip_if(c, "\xf2", 1);         // bnd
    uint16_t opcode = cursor_u16(c);
    uint64_t displacement = (uint64_t)(int32_t)cursor_u32(c);
    if (opcode == JUMP_FROM_EBX)
        return (uint32_t)(reader->got_link_addr + displacement);
    if (opcode != JUMP_ABSOLUTE_OR_RIP)
        return 0;
    if (reader->image->arch == ARCH_X86)
        return (uint32_t)displacement;
    return section_addr + c->offset + displacement;
}

static bool visit_x86_table(const struct stub_reader *reader, const struct image_section *section)
{
    for (uint64_t offset = 0; offset < section->stored.size;) {
        struct cursor c = cursor_at(section->stored, offset);
        uint64_t slot_addr = read_x86_jump(reader, section->link_addr, &c);
        // A lazy entry goes on with a push. A short one is the jump and two bytes of padding.
        enum { PUSH = 0x68 };
        bool is_short =
            slot_addr && c.offset - offset < X86_SHORT_ENTRY_SIZE && cursor_u8(&c) != PUSH;
        uint64_t size = is_short ? X86_SHORT_ENTRY_SIZE : X86_ENTRY_SIZE;
        if (slot_addr && !visit_stub(reader, slot_addr, section->link_addr + offset, size))
            return false;
        offset += size;
    }
    return true;
}

// An entry is [bti c;] adrp x16, page; ldr x17, [x16, offset]; add; [autia1716;] br x17.
static bool visit_arm64_table(const struct stub_reader *reader, const struct image_section *section)
{
    const uint32_t adrp_x16 = 0x90000010, adrp_mask = 0x9f00001f;
    const uint32_t ldr_x17 = 0xf9400211, ldr_mask = 0xffc003ff;
    const uint32_t bti_c = 0xd503245f, autia1716 = 0xd503219f, stp_x16_x30 = 0xa9bf7bf0;

    uint32_t previous = 0;
    for (struct cursor c = cursor_over(section->stored); cursor_left(&c);) {
        uint64_t link_addr = section->link_addr + c.offset;
        uint32_t adrp = cursor_u32(&c);
        struct cursor rest = c;
        uint32_t load = cursor_u32(&rest);
        bool is_header = previous == stp_x16_x30;
        uint64_t lead_size = previous == bti_c ? 4 : 0;
        previous = adrp;
        if ((adrp & adrp_mask) != adrp_x16 || (load & ldr_mask) != ldr_x17 || is_header)
            continue;

        uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
        uint64_t distance = ((pages ^ 0x100000) - 0x100000) << 12;
        uint64_t slot_addr = (link_addr & ~UINT64_C(0xfff)) + distance + (load >> 10 & 0xfff) * 8;
        cursor_skip(&rest, 4);
        uint64_t size = lead_size + ARM64_ENTRY_SIZE + (cursor_u32(&rest) == autia1716 ? 4 : 0);
        if (!visit_stub(reader, slot_addr, link_addr - lead_size, size))
            return false;
    }
    return true;
}

static bool is_stub_table(const struct image_section *section)
{
    return section->executable && section->stored.size &&
           (text_starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0);
}

bool elf_is_in_stub_table(const struct image *image, uint64_t link_addr)
{
    for (size_t i = 0; image->format == IMAGE_ELF && i < image->sections.count; i++) {
        const struct image_section *section = &image->sections.items[i];
        if (link_addr - section->link_addr < section->size && is_stub_table(section))
            return true;
    }
    return false;
}

static void visit_tables(const struct stub_reader *reader)
{
    const struct image *image = reader->image;
    size_t tables = 0;
    bool going_on = true;
    for (size_t i = 0; i < image->sections.count && going_on && tables < MAX_TABLES; i++) {
        const struct image_section *section = &image->sections.items[i];
        if (!is_stub_table(section))
            continue;
        tables++;
        going_on = image->arch == ARCH_ARM64 ? visit_arm64_table(reader, section)
                                             : visit_x86_table(reader, section);
    }
}

static bool count_stub(void *context, const struct image_symbol *symbol)
{
    (void)symbol;
    ++*(size_t *)context;
    return true;
}

// Linkers differ in which table %ebx points to. Under the right one, every jump has a slot.
static uint64_t find_got(struct stub_reader trial)
{
    static const char *const names[] = { ".got.plt", ".got" };
    uint64_t best_addr = 0;
    size_t most = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct image_section *got = image_find_section(trial.image, names[i]);
        size_t count = 0;
        trial.got_link_addr = got ? got->link_addr : 0;
        trial.visit = count_stub;
        trial.context = &count;
        visit_tables(&trial);
        if (count > most) {
            most = count;
            best_addr = trial.got_link_addr;
        }
    }
    return best_addr;
}

void elf_visit_stubs(const struct image *image, image_symbol_visitor *visit, void *context)
{
    bool has_stubs = false;
    for (size_t i = 0; i < image->sections.count; i++)
        has_stubs |= is_stub_table(&image->sections.items[i]);
    if (!has_stubs || image->arch == ARCH_UNKNOWN)
        return;

    struct stub_reader reader = { .image = image, .visit = visit, .context = context };
    read_slots(&reader);
    if (image->arch == ARCH_X86)
        reader.got_link_addr = find_got(reader);
    visit_tables(&reader);
    vector_fini(&reader.names);
    map_fini(&reader.slots);
}
