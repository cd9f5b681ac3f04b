// What the files of the ELF reader share. Numbers are from the System V gABI.
#pragma once

#include "image/image.h"

enum elf_section_type {
    ELF_SECTION_PROGRAM = 1,
    ELF_SECTION_SYMBOLS = 2,
    ELF_SECTION_RELA = 4,
    ELF_SECTION_NOTE = 7,
    ELF_SECTION_NO_BITS = 8,
    ELF_SECTION_REL = 9,
    ELF_SECTION_DYNAMIC_SYMBOLS = 11,
    ELF_SECTION_GNU_HASH = 0x6ffffff6,
};

// The pattern of each thread's block of thread-local variables. Zeroed if the image has none.
struct elf_thread_block {
    uint64_t link_addr;
    uint64_t size;
    uint64_t alignment;
};

struct elf_details {
    size_t word_size; // 4 or 8
    struct elf_thread_block thread_block;
};

static inline size_t elf_word_size(const struct image *image)
{
    return ((const struct elf_details *)image->details)->word_size;
}

struct elf_symbol_table {
    struct bytes entries;
    struct bytes names;
    size_t word_size;
    size_t count;
};

struct elf_symbol {
    const char *name; // NULL if it is damaged
    uint64_t value;
    uint64_t size;
    uint8_t type;
    uint8_t binding;
    uint16_t section;
};

// Empty if that section is not a symbol table.
struct elf_symbol_table elf_symbol_table(const struct image *image, size_t section);
struct elf_symbol elf_symbol_at(const struct elf_symbol_table *table, uint64_t index);

// As image_find_export and image_find_symbol. A symbol that is not found has no name.
struct elf_symbol elf_find_export(const struct image *image, const char *name);
struct elf_symbol elf_find_symbol(const struct image *image, const char *name);

// A program that uses a library's variable may have been given the only copy of it. This gives the
// link address of the 64-bit library's own slot that says where that is, or 0 if it has none.
uint64_t elf_find_variable_slot(const struct image *image, const char *name);

bool elf_is_in_stub_table(const struct image *image, uint64_t link_addr);

// Visits each entry of the procedure linkage tables.
void elf_visit_stubs(const struct image *image, image_symbol_visitor *visit, void *context);
