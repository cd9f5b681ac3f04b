// Programs and libraries of every system behind one interface: ELF, PE and Mach-O.
//
// A *link address* is one that the image's own tables use; for PE it includes the preferred base.
// runtime_addr = link_addr + bias. An open image never changes, so threads may share it.
#pragma once

#include <stdatomic.h>

#include "base/arch.h"
#include "base/arena.h"
#include "base/buffer.h"
#include "base/build_id.h"
#include "base/vector.h"
#include "os/file.h"

enum image_format { IMAGE_ELF, IMAGE_PE, IMAGE_MACHO };

enum section_encoding { SECTION_PLAIN, SECTION_ZLIB, SECTION_ZSTD };

struct image_section {
    // Spelled as in ELF whatever the format: Mach-O's __debug_info is ".debug_info".
    const char *name;
    uint64_t link_addr;
    uint64_t size;       // in memory, or once expanded
    struct bytes stored; // empty if the file has none; the bare stream if it is compressed
    enum section_encoding encoding;
    bool executable;
    uint32_t type; // the format's own
    uint32_t link; // ELF's sh_link
};

// A part of the image that is loaded into memory.
struct image_segment {
    uint64_t link_addr;
    uint64_t size; // in memory
    uint64_t file_off;
    struct bytes stored;
    bool executable;
};

struct image {
    enum image_format format;
    enum arch arch;
    const char *path;     // as the target names it
    struct os_view *view; // through which `path`, and any path found in the image, is opened
    struct bytes bytes;   // the whole file, or the chosen part of a fat one
    struct build_id build_id;
    uint64_t base_link_addr;               // of the image's first byte
    uint64_t entry_link_addr;              // 0 if there is none
    VECTOR(struct image_section) sections; // ELF: numbered as in the file
    VECTOR(struct image_segment) segments;
    const void *details; // the format's own, in `arena`

    struct arena arena;
    struct os_mapping mapping; // zeroed for an image made from memory
    uint64_t opened_ns;        // by os_now_ns
    struct buffer copy;
    struct file_watch *watch; // in `arena`; NULL unless the file may change while its code runs
    atomic_uint references;
};

// `arch` picks from a fat file; ARCH_UNKNOWN takes the first. The image starts with one reference.
hst_status image_open(struct os_view *view, const char *path, enum arch arch, hst_error *err,
                      struct image **image);

// The same from a file that is already mapped, which it takes over even on failure.
hst_status image_from_mapping(struct os_mapping *mapping, struct os_view *view, const char *path,
                              enum arch arch, hst_error *err, struct image **image);

// The same from a copy of `bytes`, which are laid out as in a file.
hst_status image_from_bytes(struct bytes bytes, const char *path, enum arch arch, hst_error *err,
                            struct image **image);

bool image_has_known_magic(struct bytes bytes);

// An image with nothing in it, for a reader that fills it from a target's memory. NULL on failure.
struct image *image_new(struct os_view *view, const char *path);

struct image *image_retain(struct image *image);
void image_release(struct image *image); // accepts NULL

// True if the file has been written over in place, so that its bytes may not be the code that ran.
bool image_was_overwritten(const struct image *image);

// The first section of that name that has contents, or NULL.
const struct image_section *image_find_section(const struct image *image, const char *name);

// The size past which compressed bytes in an image are taken for a bomb.
size_t image_expansion_limit(struct bytes stored);

// A section's contents: in place, or expanded into `storage`, which the caller then keeps. Empty if
// `section` is NULL or cannot be expanded.
struct bytes image_section_bytes(const struct image_section *section, struct buffer *storage);

// The stored bytes from `link_addr` to the end of its segment. Empty if there are none.
struct bytes image_bytes_at(const struct image *image, uint64_t link_addr);

// The bias of an executable mapping of `size` bytes from `file_off`, placed at `runtime_addr`.
bool image_mapping_bias(const struct image *image, uint64_t runtime_addr, uint64_t size,
                        uint64_t file_off, uint64_t *bias);

// True if the file holds code for any of the `size` bytes at `link_addr`.
bool image_has_code_in(const struct image *image, uint64_t link_addr, uint64_t size);

// Two code segments that share a page of the file are mapped alike, so that the bias of the later
// one cannot be told from its mapping. This finds the next such segment that a mapping could be,
// with `*index` 0 at first. It gives the bias then, and where the earlier segment would lie.
bool image_next_twin(const struct image *image, size_t *index, uint64_t start_addr,
                     uint64_t end_addr, uint64_t *bias, uint64_t *earlier_addr);

enum symbol_binding { SYMBOL_GLOBAL, SYMBOL_WEAK, SYMBOL_LOCAL };

struct image_symbol {
    const char *name; // mangled, less Mach-O's or x86 PE's leading _; lives as long as the image
    uint64_t link_addr;
    uint64_t size; // 0 if the format does not say
    enum symbol_binding binding;
    bool is_function; // false for a label with no type
    bool is_indirect; // the code is a resolver, which picks the function called `name`
    bool is_stub;     // a PLT entry or the like, which jumps to `name`
};

// Visits every symbol that lies in code, aliases included, in any order, until `visit` gives false.
typedef bool image_symbol_visitor(void *context, const struct image_symbol *symbol);
void image_visit_symbols(const struct image *image, image_symbol_visitor *visit, void *context);

// The link address of a function or variable that the image defines for others; 0 if there is none.
// It is quick enough to ask of every image.
uint64_t image_find_export(const struct image *image, const char *name);

// The same for any symbol of that name. It may go through the whole table.
uint64_t image_find_symbol(const struct image *image, const char *name);
