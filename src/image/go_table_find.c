// Finds the function table in a Go program, which may have no symbols. The layouts are those of
// pcHeader and moduledata in Go's src/runtime/symtab.go.
#include "image/go_table.h"

#define GO_1_18_MAGIC 0xfffffff0U
#define GO_1_20_MAGIC 0xfffffff1U
#define GO_BUILD_ID_MARK "\xff Go build ID: "

// Places in moduledata, in words.
enum { MODULE_TEXT = 22, MODULE_FUNCTION_DATA_1_18 = 38, MODULE_FUNCTION_DATA_1_20 = 40 };
enum { MODULE_SEARCH_END = 64, MAX_TEXT_SECTIONS = 1024 };

enum { MAX_SCANNED_SIZE = 256 << 20, MAX_CANDIDATES = 4, TABLE_ALIGNMENT = 4 };

static struct bytes bytes_from(struct bytes whole, uint64_t offset)
{
    return bytes_slice(whole, offset, whole.size - offset);
}

static bool read_header(struct bytes bytes, size_t word_size, struct go_table *table)
{
    struct cursor c = cursor_over(bytes);
    uint32_t magic = cursor_u32(&c);
    if ((magic != GO_1_18_MAGIC && magic != GO_1_20_MAGIC) || cursor_u16(&c) != 0)
        return false;
    *table = (struct go_table){ .has_start_lines = magic == GO_1_20_MAGIC };
    table->instruction_size = cursor_u8(&c);
    if (cursor_u8(&c) != word_size)
        return false;
    uint64_t function_count = cursor_uint(&c, word_size);
    cursor_skip(&c, word_size); // the number of files
    table->text_addr = cursor_uint(&c, word_size);
    table->names = bytes_from(bytes, cursor_uint(&c, word_size));
    table->unit_files = bytes_from(bytes, cursor_uint(&c, word_size));
    table->file_names = bytes_from(bytes, cursor_uint(&c, word_size));
    table->pc_tables = bytes_from(bytes, cursor_uint(&c, word_size));
    table->functions = bytes_from(bytes, cursor_uint(&c, word_size));
    table->function_count = (uint32_t)function_count;
    return !c.failed && table->names.size && function_count > 0 &&
           function_count < table->functions.size / (2 * sizeof(uint32_t));
}

static bool may_hold_module(const struct image_section *section)
{
    return section->encoding == SECTION_PLAIN && section->stored.size <= MAX_SCANNED_SIZE &&
           (strcmp(section->name, ".noptrdata") == 0 || strcmp(section->name, ".data") == 0 ||
            strcmp(section->name, ".go.module") == 0 || strcmp(section->name, ".go_module") == 0);
}

static uint64_t word_at(struct bytes bytes, size_t index, size_t word_size)
{
    struct cursor c = cursor_at(bytes, index * word_size);
    return word_size == sizeof(uint32_t) ? cursor_u32(&c) : cursor_u64(&c);
}

// moduledata begins with the addresses of the table and of its names.
static struct bytes find_module(const struct image *image, uint64_t table_addr, uint64_t names_addr)
{
    size_t word_size = arch_pointer_size(image->arch);
    size_t scanned = 0;
    for (size_t i = 0; i < image->sections.count && scanned < MAX_SCANNED_SIZE; i++) {
        if (!may_hold_module(&image->sections.items[i]))
            continue;
        struct bytes data = image->sections.items[i].stored;
        scanned += data.size;
        for (size_t word = 0; word < data.size / word_size; word++) {
            if (word_at(data, word, word_size) == table_addr &&
                word_at(data, word + 1, word_size) == names_addr)
                return bytes_from(data, word * word_size);
        }
    }
    return (struct bytes){ 0 };
}

// From Go 1.26 the functions' data lies in the table, after their records, and moduledata has its
// address (gofunc) just before that of the table's end (epclntab). The pair's place varies: word 40
// in Go 1.26, and 43 in Go 1.27. The list of text sections follows it, as it followed gofunc alone.
static bool is_text_section_list(struct bytes module, size_t index, size_t word_size)
{
    uint64_t length = word_at(module, index + 1, word_size);
    return length > 0 && length <= MAX_TEXT_SECTIONS &&
           length == word_at(module, index + 2, word_size);
}

// Empty if moduledata has a layout that we do not know.
static struct bytes find_function_data(const struct image *image, struct bytes module,
                                       uint64_t records_addr, const struct go_table *table)
{
    size_t word_size = arch_pointer_size(image->arch);
    size_t first = table->has_start_lines ? MODULE_FUNCTION_DATA_1_20 : MODULE_FUNCTION_DATA_1_18;
    if (is_text_section_list(module, first + 1, word_size))
        return image_bytes_at(image, word_at(module, first, word_size));
    for (size_t index = first; index < MODULE_SEARCH_END; index++) {
        uint64_t start = word_at(module, index, word_size) - records_addr;
        uint64_t end = word_at(module, index + 1, word_size) - records_addr;
        if (start > 0 && start < end && end <= table->functions.size &&
            is_text_section_list(module, index + 2, word_size))
            return bytes_slice(table->functions, start, end - start);
    }
    return (struct bytes){ 0 };
}

// A program may carry another Go program as data, so a table that was found by scanning counts only
// if this program's moduledata points at it.
static bool link_table(const struct image *image, struct bytes bytes, uint64_t table_addr,
                       bool needs_module, struct go_table *table)
{
    size_t word_size = arch_pointer_size(image->arch);
    uint64_t names_addr = table_addr + (uint64_t)(table->names.data - bytes.data);
    struct bytes module = find_module(image, table_addr, names_addr);
    if (!module.size)
        return !needs_module && table->text_addr;
    uint64_t records_addr = table_addr + (uint64_t)(table->functions.data - bytes.data);
    table->text_addr = word_at(module, MODULE_TEXT, word_size);
    table->function_data = find_function_data(image, module, records_addr, table);
    return true;
}

static bool scan_section(const struct image *image, const char *name, struct go_table *table)
{
    const struct image_section *section = image_find_section(image, name);
    if (!section || section->stored.size > MAX_SCANNED_SIZE)
        return false;
    size_t candidates = 0;
    for (size_t offset = 0; offset < section->stored.size && candidates < MAX_CANDIDATES;
         offset += TABLE_ALIGNMENT) {
        struct bytes bytes = bytes_from(section->stored, offset);
        if (!read_header(bytes, arch_pointer_size(image->arch), table))
            continue;
        if (link_table(image, bytes, section->link_addr + offset, true, table))
            return true;
        candidates++;
    }
    return false;
}

static bool is_go_program(const struct image *image)
{
    const struct image_section *text = image_find_section(image, ".text");
    return image_find_section(image, ".go.buildinfo") ||
           (image->format == IMAGE_PE && text &&
            bytes_start_with(text->stored, GO_BUILD_ID_MARK, strlen(GO_BUILD_ID_MARK)));
}

static bool find_table(const struct image *image, struct go_table *table)
{
    const struct image_section *section = image_find_section(image, ".gopclntab");
    if (!section)
        section = image_find_section(image, ".data.rel.ro.gopclntab");
    if (section)
        return read_header(section->stored, arch_pointer_size(image->arch), table) &&
               link_table(image, section->stored, section->link_addr, false, table);
    // On Windows, and when the system's linker makes a PIE, the table has no section of its own.
    return is_go_program(image) &&
           (scan_section(image, ".data.rel.ro", table) || scan_section(image, ".rdata", table));
}

void go_table_find(const struct image *image, struct go_table *table)
{
    if (!find_table(image, table))
        *table = (struct go_table){ 0 };
}
