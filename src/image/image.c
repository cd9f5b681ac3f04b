// What all object formats share: opening, counting references, and finding bytes.
#include "image/image.h"

#include "base/compress.h"
#include "image/elf.h"
#include "image/file_watch.h"
#include "image/readers.h"
#include "os/clock.h"

// Compressed data may expand to the allowance plus the ratio times its stored size.
enum { EXPANSION_ALLOWANCE = 16 << 20, MAX_EXPANSION_RATIO = 64, MAX_EXPANDED_SIZE = INT32_MAX };

// Mappings begin on a page, and no system of ours has pages larger than this.
enum { LARGEST_PAGE_SIZE = 64 * 1024, SMALLEST_PAGE_SIZE = 4096 };

struct image *image_new(struct os_view *view, const char *path)
{
    struct image *image = calloc(1, sizeof *image);
    if (!image)
        return NULL;
    atomic_init(&image->references, 1);
    image->opened_ns = os_now_ns();
    image->view = os_view_retain(view);
    image->path = arena_copy_string(&image->arena, path);
    if (!image->path) {
        image_release(image);
        return NULL;
    }
    return image;
}

struct image *image_retain(struct image *image)
{
    if (image)
        image->references++;
    return image;
}

void image_release(struct image *image)
{
    if (!image || --image->references > 0)
        return;
    file_watch_close(image);
    vector_fini(&image->sections);
    vector_fini(&image->segments);
    os_file_unmap(&image->mapping);
    buffer_fini(&image->copy);
    os_view_release(image->view);
    arena_fini(&image->arena);
    free(image);
}

static bool find_format(struct bytes bytes, enum image_format *format)
{
    static const struct {
        const char *magic;
        enum image_format format;
    } formats[] = {
        { ELF_MAGIC, IMAGE_ELF },
        { "MZ", IMAGE_PE },
        { "\xcf\xfa\xed\xfe", IMAGE_MACHO }, // thin, of 64 bits
        { "\xca\xfe\xba\xbe", IMAGE_MACHO }, // fat, with 32-bit offsets
        { "\xca\xfe\xba\xbf", IMAGE_MACHO }, // fat, with 64-bit offsets
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (bytes_start_with(bytes, formats[i].magic, strlen(formats[i].magic))) {
            *format = formats[i].format;
            return true;
        }
    }
    return false;
}

bool image_has_known_magic(struct bytes bytes)
{
    enum image_format format;
    return find_format(bytes, &format);
}

hst_status image_parse(struct image *image, enum arch arch, hst_error *err)
{
    if (!find_format(image->bytes, &image->format))
        return hst_fail(err, HST_UNSUPPORTED, "%s: not an ELF, PE or Mach-O file", image->path);
    if (image->format == IMAGE_ELF)
        return elf_parse(image, err);
    return image->format == IMAGE_PE ? pe_parse(image, err) : macho_parse(image, arch, err);
}

static hst_status parse_or_release(struct image *image, enum arch arch, hst_error *err,
                                   struct image **parsed)
{
    hst_status status = image->copy.failed ? hst_fail_memory(err) : image_parse(image, arch, err);
    if (status == HST_OK)
        *parsed = image;
    else
        image_release(image);
    return status;
}

hst_status image_from_mapping(struct os_mapping *mapping, struct os_view *view, const char *path,
                              enum arch arch, hst_error *err, struct image **image)
{
    *image = NULL;
    struct image *opened = image_new(view, path);
    if (!opened) {
        os_file_unmap(mapping);
        return hst_fail_memory(err);
    }
    opened->mapping = *mapping;
    opened->bytes = mapping->bytes;
    *mapping = (struct os_mapping){ 0 };
    return parse_or_release(opened, arch, err, image);
}

hst_status image_open(struct os_view *view, const char *path, enum arch arch, hst_error *err,
                      struct image **image)
{
    *image = NULL;
    struct os_mapping mapping;
    hst_status status = os_file_map(view, path, err, &mapping);
    if (status != HST_OK)
        return status;
    return image_from_mapping(&mapping, view, path, arch, err, image);
}

hst_status image_from_bytes(struct bytes bytes, const char *path, enum arch arch, hst_error *err,
                            struct image **image)
{
    *image = NULL;
    struct image *opened = image_new(NULL, path);
    if (!opened)
        return hst_fail_memory(err);
    buffer_add(&opened->copy, bytes.data, bytes.size);
    opened->bytes = buffer_bytes(&opened->copy);
    return parse_or_release(opened, arch, err, image);
}

bool image_was_overwritten(const struct image *image)
{
    if (image->watch)
        return !image->copy.size && !file_watch_check(image, UINT64_MAX);
    const struct os_file_identity *then = &image->mapping.identity;
    struct os_file_identity now;
    if (!image->mapping.bytes.data || !os_file_identify(image->view, image->path, &now))
        return false;
    // Another file under the same name leaves ours as it was.
    bool same_file = now.device == then->device && now.inode == then->inode;
    return same_file && (now.size != then->size || now.modified_ns != then->modified_ns);
}

const struct image_section *image_find_section(const struct image *image, const char *name)
{
    for (size_t i = 0; i < image->sections.count; i++) {
        const struct image_section *section = &image->sections.items[i];
        if (section->stored.size && strcmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

size_t image_expansion_limit(struct bytes stored)
{
    if (stored.size > MAX_EXPANDED_SIZE)
        return 0;
    uint64_t limit = EXPANSION_ALLOWANCE + (uint64_t)stored.size * MAX_EXPANSION_RATIO;
    return limit < MAX_EXPANDED_SIZE ? (size_t)limit : MAX_EXPANDED_SIZE;
}

struct bytes image_section_bytes(const struct image_section *section, struct buffer *storage)
{
    if (!section)
        return (struct bytes){ 0 };
    if (section->encoding == SECTION_PLAIN)
        return section->stored;
    if (section->size > image_expansion_limit(section->stored))
        return (struct bytes){ 0 };

    enum compression kind = section->encoding == SECTION_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_ZLIB;
    storage->size = 0;
    hst_status status =
        decompress(kind, section->stored, (size_t)section->size, section->name, NULL, storage);
    os_file_forget(section->stored);
    if (status != HST_OK)
        buffer_fini(storage);
    return buffer_bytes(storage);
}

struct bytes image_bytes_at(const struct image *image, uint64_t link_addr)
{
    for (size_t i = 0; i < image->segments.count; i++) {
        const struct image_segment *segment = &image->segments.items[i];
        uint64_t offset = link_addr - segment->link_addr;
        if (offset < segment->stored.size)
            return bytes_slice(segment->stored, offset, segment->stored.size - offset);
    }
    return (struct bytes){ 0 };
}

// How well a segment explains a mapping of [start_off, end_off); 0 if not at all. lld and mold pack
// segments, so one page of the file is often mapped for two of them, at different link addresses.
static unsigned segment_fit(const struct image_segment *segment, uint64_t start_off,
                            uint64_t end_off)
{
    uint64_t segment_end_off = segment->file_off + segment->stored.size;
    if (end_off <= segment->file_off || start_off >= segment_end_off)
        return 0;
    bool starts_there = segment->file_off - start_off < LARGEST_PAGE_SIZE;
    bool starts_on_its_page = segment->file_off - start_off < SMALLEST_PAGE_SIZE;
    bool ends_on_its_page = end_off - segment_end_off < SMALLEST_PAGE_SIZE;
    return 1U + starts_there + starts_on_its_page + ends_on_its_page + 4U * segment->executable;
}

bool image_mapping_bias(const struct image *image, uint64_t runtime_addr, uint64_t size,
                        uint64_t file_off, uint64_t *bias)
{
    unsigned best_fit = 0;
    for (size_t i = 0; i < image->segments.count; i++) {
        const struct image_segment *segment = &image->segments.items[i];
        unsigned fit = segment_fit(segment, file_off, file_off + size);
        if (fit > best_fit) {
            best_fit = fit;
            *bias = runtime_addr - (segment->link_addr - segment->file_off + file_off);
        }
    }
    return best_fit > 0;
}

bool image_has_code_in(const struct image *image, uint64_t link_addr, uint64_t size)
{
    for (size_t i = 0; i < image->segments.count; i++) {
        const struct image_segment *segment = &image->segments.items[i];
        if (segment->executable && segment->stored.size &&
            (segment->link_addr - link_addr < size ||
             link_addr - segment->link_addr < segment->stored.size))
            return true;
    }
    return false;
}

bool image_next_twin(const struct image *image, size_t *index, uint64_t start_addr,
                     uint64_t end_addr, uint64_t *bias, uint64_t *earlier_addr)
{
    const struct image_segment *earlier = NULL;
    for (size_t i = *index; i < image->segments.count; i++) {
        const struct image_segment *segment = &image->segments.items[i];
        if (!segment->executable)
            continue;
        *bias = start_addr - segment->link_addr / SMALLEST_PAGE_SIZE * SMALLEST_PAGE_SIZE;
        if (earlier &&
            earlier->file_off / SMALLEST_PAGE_SIZE == segment->file_off / SMALLEST_PAGE_SIZE &&
            end_addr - *bias - (segment->link_addr + segment->size) < SMALLEST_PAGE_SIZE) {
            *earlier_addr = earlier->link_addr + *bias;
            *index = i;
            return true;
        }
        earlier = segment;
    }
    return false;
}

void image_visit_symbols(const struct image *image, image_symbol_visitor *visit, void *context)
{
    switch (image->format) {
    case IMAGE_ELF:
        elf_visit_symbols(image, visit, context);
        break;
    case IMAGE_PE:
        pe_visit_symbols(image, visit, context);
        break;
    case IMAGE_MACHO:
        macho_visit_symbols(image, visit, context);
        break;
    }
}

uint64_t image_find_export(const struct image *image, const char *name)
{
    if (image->format == IMAGE_ELF)
        return elf_find_export(image, name).value;
    return image->format == IMAGE_PE ? pe_find_export(image, name) : macho_find_symbol(image, name);
}

uint64_t image_find_symbol(const struct image *image, const char *name)
{
    if (image->format == IMAGE_ELF)
        return elf_find_symbol(image, name).value;
    return image_find_export(image, name);
}
