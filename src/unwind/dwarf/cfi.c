// Finds entries in .eh_frame and .debug_frame (DWARF 5, section 6.4.1; LSB Core, "Exception
// Frames").
#include "unwind/dwarf/cfi.h"

#include "base/search.h"

// DW_EH_PE: the low half says how a pointer is stored, and the high half what it is relative to.
enum {
    ENCODING_POINTER = 0x00,
    ENCODING_ULEB = 0x01,
    ENCODING_U16 = 0x02,
    ENCODING_U32 = 0x03,
    ENCODING_U64 = 0x04,
    ENCODING_SLEB = 0x09,
    ENCODING_S16 = 0x0a,
    ENCODING_S32 = 0x0b,
    ENCODING_S64 = 0x0c,
    ENCODING_FORM_MASK = 0x0f,
    ENCODING_PC_RELATIVE = 0x10,
    ENCODING_DATA_RELATIVE = 0x30,
    ENCODING_BASE_MASK = 0x70,
};

enum {
    HEADER_VERSION = 1,
    INDEX_ROW_SIZE = 8,
    MAX_AUGMENTATION_LENGTH = 16,
    MAX_EMPTY_NEIGHBOURS = 8
};

// A rule holds the offsets of expressions in 32 signed bits.
#define MAX_SECTION_SIZE INT32_MAX

void cfi_init(struct cfi *cfi, const struct image *image, bool is_debug_frame)
{
    *cfi = (struct cfi){ .image = image, .is_debug_frame = is_debug_frame };
}

void cfi_fini(struct cfi *cfi)
{
    buffer_fini(&cfi->expanded);
    vector_fini(&cfi->spans);
}

static uint64_t read_number(struct cursor *c, uint8_t encoding, enum arch arch)
{
    switch (encoding & ENCODING_FORM_MASK) {
    case ENCODING_POINTER:
        return cursor_uint(c, arch_pointer_size(arch));
    case ENCODING_ULEB:
        return cursor_uleb(c);
    case ENCODING_U16:
        return cursor_u16(c);
    case ENCODING_U32:
        return cursor_u32(c);
    case ENCODING_U64:
    case ENCODING_S64:
        return cursor_u64(c);
    case ENCODING_SLEB:
        return (uint64_t)cursor_sleb(c);
    case ENCODING_S16:
        return (uint64_t)(int16_t)cursor_u16(c);
    case ENCODING_S32:
        return (uint64_t)(int32_t)cursor_u32(c);
    default:
        cursor_fail(c);
        return 0;
    }
}

static uint64_t read_address(struct cursor *c, uint8_t encoding, enum arch arch,
                             uint64_t section_addr)
{
    uint64_t field_addr = section_addr + c->offset;
    uint64_t address = read_number(c, encoding, arch);
    if ((encoding & ENCODING_BASE_MASK) == ENCODING_PC_RELATIVE)
        address += field_addr;
    else if ((encoding & ENCODING_BASE_MASK) == ENCODING_DATA_RELATIVE)
        address += section_addr;
    else if (encoding & ENCODING_BASE_MASK)
        cursor_fail(c);
    return arch == ARCH_X86 ? (uint32_t)address : address;
}

uint64_t cfi_read_address(const struct cfi *cfi, struct cursor *c, uint8_t encoding)
{
    return read_address(c, encoding, cfi->image->arch, cfi->link_addr);
}

// .eh_frame_hdr leads to .eh_frame even in a file without section headers.
static void load_header(struct cfi *cfi)
{
    const struct image_section *header = image_find_section(cfi->image, ".eh_frame_hdr");
    if (!header)
        return;
    struct cursor c = cursor_over(header->stored);
    uint8_t version = cursor_u8(&c);
    uint8_t frames_encoding = cursor_u8(&c);
    uint8_t count_encoding = cursor_u8(&c);
    uint8_t row_encoding = cursor_u8(&c);
    uint64_t frames_addr = read_address(&c, frames_encoding, cfi->image->arch, header->link_addr);
    if (c.failed || version != HEADER_VERSION)
        return;
    if (!cfi->bytes.size || cfi->link_addr != frames_addr) {
        cfi->bytes = image_bytes_at(cfi->image, frames_addr);
        cfi->link_addr = frames_addr;
    }

    uint64_t count = read_number(&c, count_encoding, cfi->image->arch);
    if (row_encoding != (ENCODING_DATA_RELATIVE | ENCODING_S32) ||
        count > cursor_left(&c) / INDEX_ROW_SIZE)
        return;
    cfi->linker_index = cursor_bytes(&c, count * INDEX_ROW_SIZE);
    cfi->linker_index_base = header->link_addr;
}

static void load(struct cfi *cfi)
{
    if (cfi->loaded)
        return;
    cfi->loaded = true;
    const struct image_section *section =
        image_find_section(cfi->image, cfi->is_debug_frame ? ".debug_frame" : ".eh_frame");
    if (section) {
        cfi->bytes = image_section_bytes(section, &cfi->expanded);
        cfi->link_addr = section->link_addr;
    }
    if (!cfi->is_debug_frame)
        load_header(cfi);
    if (cfi->bytes.size > MAX_SECTION_SIZE)
        cfi->bytes.size = MAX_SECTION_SIZE;
}

// What CIEs and FDEs begin with.
struct record {
    struct cursor body; // ends where the record does
    bool is_empty;
    bool is_cie;
    uint64_t cie_offset;
};

static bool read_record(const struct cfi *cfi, uint64_t offset, struct record *record)
{
    struct cursor c = cursor_at(cfi->bytes, offset);
    uint64_t length = cursor_u32(&c);
    bool is_wide = length == UINT32_MAX;
    if (is_wide)
        length = cursor_u64(&c);
    if (c.failed || length > cursor_left(&c))
        return false;
    c.size = c.offset + (size_t)length;

    size_t id_offset = c.offset;
    uint64_t id = cursor_uint(&c, is_wide && cfi->is_debug_frame ? 8 : 4);
    *record = (struct record){ .body = c, .is_empty = c.failed };
    if (cfi->is_debug_frame) {
        record->is_cie = id == (is_wide ? UINT64_MAX : UINT32_MAX);
        record->cie_offset = id;
    } else {
        record->is_cie = id == 0;
        record->cie_offset = id_offset - id;
    }
    return true;
}

static void read_augmentation(const struct cfi *cfi, const char *letters, struct cursor *c,
                              struct cfi_entry *entry)
{
    struct cursor data = cursor_take(c, cursor_uleb(c));
    entry->has_augmentation = true;
    for (size_t i = 1; i < MAX_AUGMENTATION_LENGTH && letters[i]; i++) {
        if (letters[i] == 'R')
            entry->address_encoding = cursor_u8(&data);
        else if (letters[i] == 'S')
            entry->is_signal_frame = true;
        else if (letters[i] == 'L')
            cursor_skip(&data, 1);
        else if (letters[i] == 'P')
            read_number(&data, cursor_u8(&data), cfi->image->arch);
    }
}

static bool read_cie(const struct cfi *cfi, uint64_t offset, struct cfi_entry *entry)
{
    struct record record;
    if (!read_record(cfi, offset, &record) || record.is_empty || !record.is_cie)
        return false;
    struct cursor *c = &record.body;
    uint8_t version = cursor_u8(c);
    const char *letters = cursor_string(c);
    if (version != 1 && version != 3 && version != 4)
        return false;
    if (version == 4)
        cursor_skip(c, 2); // the sizes of an address and of a segment selector
    entry->code_alignment = cursor_uleb(c);
    entry->data_alignment = cursor_sleb(c);
    entry->return_column = version == 1 ? cursor_u8(c) : cursor_uleb(c);

    if (letters[0] == 'z')
        read_augmentation(cfi, letters, c, entry);
    else if (strcmp(letters, "S") == 0)
        entry->is_signal_frame = true;
    else if (letters[0])
        return false;
    entry->initial_program = *c;
    return !c->failed;
}

bool cfi_entry_at(struct cfi *cfi, uint64_t fde_offset, struct cfi_entry *entry)
{
    load(cfi);
    *entry = (struct cfi_entry){ .address_encoding = ENCODING_POINTER };
    struct record record;
    if (!read_record(cfi, fde_offset, &record) || record.is_empty || record.is_cie ||
        !read_cie(cfi, record.cie_offset, entry))
        return false;
    struct cursor *c = &record.body;
    entry->start_addr = cfi_read_address(cfi, c, entry->address_encoding);
    entry->end_addr = entry->start_addr + read_number(c, entry->address_encoding, cfi->image->arch);
    if (entry->has_augmentation)
        cursor_skip(c, cursor_uleb(c));
    entry->program = *c;
    return !c->failed && entry->start_addr < entry->end_addr;
}

static int compare_spans(const void *left, const void *right)
{
    const struct cfi_span *a = left;
    const struct cfi_span *b = right;
    return COMPARE(a->start_addr, b->start_addr);
}

// If memory runs out the index is partial, and the rest of the code counts as having no table.
static void build_index(struct cfi *cfi)
{
    cfi->indexed = true;
    struct record record;
    for (size_t offset = 0; read_record(cfi, offset, &record); offset = record.body.size) {
        struct cfi_entry entry;
        // A linker leaves the entries of discarded functions in .debug_frame, at address 0.
        if (!cfi_entry_at(cfi, offset, &entry) || entry.start_addr == 0)
            continue;
        struct cfi_span span = { entry.start_addr, (uint32_t)offset };
        if (!vector_append(&cfi->spans, span))
            break;
    }
    vector_sort(&cfi->spans, compare_spans);
}

static struct cfi_span index_row(const struct cfi *cfi, size_t row)
{
    if (!cfi->linker_index.size)
        return cfi->spans.items[row];
    struct cursor c = cursor_at(cfi->linker_index, row * INDEX_ROW_SIZE);
    uint64_t start_addr = cfi->linker_index_base + (uint64_t)(int32_t)cursor_u32(&c);
    uint64_t fde_addr = cfi->linker_index_base + (uint64_t)(int32_t)cursor_u32(&c);
    return (struct cfi_span){ start_addr, (uint32_t)(fde_addr - cfi->link_addr) };
}

static size_t count_rows(struct cfi *cfi)
{
    load(cfi);
    if (!cfi->linker_index.size && !cfi->indexed)
        build_index(cfi);
    return cfi->indexed ? cfi->spans.count : cfi->linker_index.size / INDEX_ROW_SIZE;
}

void cfi_find_widest_gap(struct cfi *cfi, uint64_t limit_addr, uint64_t *start_addr,
                         uint64_t *end_addr)
{
    *start_addr = *end_addr = 0;
    size_t count = count_rows(cfi);
    for (size_t row = 1; row < count && index_row(cfi, row).start_addr <= limit_addr; row++) {
        struct cfi_span span = index_row(cfi, row - 1);
        uint64_t next_addr = index_row(cfi, row).start_addr;
        uint64_t widest = *end_addr - *start_addr;
        struct cfi_entry entry;
        if (next_addr - span.start_addr <= widest || !cfi_entry_at(cfi, span.fde_offset, &entry) ||
            next_addr < entry.end_addr || next_addr - entry.end_addr <= widest ||
            image_bytes_at(cfi->image, entry.end_addr).size < next_addr - entry.end_addr)
            continue;
        *start_addr = entry.end_addr;
        *end_addr = next_addr;
    }
}

bool cfi_find_entry(struct cfi *cfi, uint64_t link_addr, struct cfi_entry *entry)
{
    size_t next = COUNT_LEADING(i, count_rows(cfi), index_row(cfi, i).start_addr <= link_addr);
    // An empty function shares its address with the next one, and may be sorted after it.
    for (size_t row = next; row > 0 && next - row < MAX_EMPTY_NEIGHBOURS; row--) {
        if (cfi_entry_at(cfi, index_row(cfi, row - 1).fde_offset, entry))
            return entry->start_addr <= link_addr && link_addr < entry->end_addr;
    }
    return false;
}
