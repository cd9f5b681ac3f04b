// Searches back from the mapped bytes for an ELF header, so the container's format does not matter.
#include "image/embedded.h"

#include "image/readers.h"

enum {
    PAGE_BYTES = 4096,
    MAX_SEARCHED_SIZE = 64 << 20, // what may lie before an image's code
    MAX_CANDIDATES = 64,
};

bool embedded_image_bias(const struct image *image, uint64_t image_off, uint64_t runtime_addr,
                         uint64_t size, uint64_t mapped_off, uint64_t *bias)
{
    uint64_t skipped = image_off > mapped_off ? image_off - mapped_off : 0;
    return skipped < size &&
           image_mapping_bias(image, runtime_addr + skipped, size - skipped,
                              mapped_off + skipped - image_off, bias) &&
           image_has_code_in(image, runtime_addr + skipped - *bias, size - skipped);
}

static bool has_mapped_code(struct bytes file, uint64_t image_off, uint64_t mapped_off,
                            uint64_t size)
{
    struct image *image = image_new(NULL, "");
    if (!image)
        return false;
    image->bytes = bytes_slice(file, image_off, file.size - image_off);
    uint64_t bias;
    bool has_code = elf_parse(image, NULL) == HST_OK && image->arch != ARCH_UNKNOWN &&
                    embedded_image_bias(image, image_off, 0, size, mapped_off, &bias);
    image_release(image);
    return has_code;
}

// The offset of the next ELF magic number in [start_off, end_off), or `end_off`.
static uint64_t find_magic(struct bytes file, uint64_t start_off, uint64_t end_off)
{
    for (uint64_t off = start_off; off < end_off; off++) {
        const uint8_t *at = memchr(file.data + off, ELF_MAGIC[0], (size_t)(end_off - off));
        if (!at)
            break;
        off = (uint64_t)(at - file.data);
        if (bytes_start_with(bytes_slice(file, off, file.size - off), ELF_MAGIC, strlen(ELF_MAGIC)))
            return off;
    }
    return end_off;
}

bool embedded_image_find(struct bytes file, uint64_t mapped_off, uint64_t size, uint64_t *image_off,
                         uint64_t *searched_size)
{
    *searched_size = 0;
    if (mapped_off >= file.size)
        return false;
    uint64_t top_off = file.size - mapped_off < PAGE_BYTES ? file.size : mapped_off + PAGE_BYTES;
    uint64_t end_off = top_off;
    bool found = false;
    unsigned candidates = 0;
    while (!found && end_off > 1 && top_off - end_off < MAX_SEARCHED_SIZE) {
        // At offset 0 is the file's own header.
        uint64_t start_off = end_off > PAGE_BYTES ? end_off - PAGE_BYTES : 1;
        for (uint64_t off = find_magic(file, start_off, end_off);
             !found && off < end_off && candidates++ < MAX_CANDIDATES;
             off = find_magic(file, off + 1, end_off)) {
            *image_off = off;
            found = has_mapped_code(file, off, mapped_off, size);
        }
        end_off = start_off;
    }
    *searched_size = top_off - end_off;
    os_file_forget(bytes_slice(file, end_off, *searched_size));
    return found;
}
