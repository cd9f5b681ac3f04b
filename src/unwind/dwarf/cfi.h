// DWARF call frame information: finding the entry (FDE) for an address, and running it to a rule.
#pragma once

#include "image/image.h"
#include "unwind/rule.h"

struct cfi_span {
    uint64_t start_addr;
    uint32_t fde_offset;
};

// One .eh_frame or .debug_frame section. Nothing is read until it is first searched.
struct cfi {
    const struct image *image;
    bool is_debug_frame;
    bool loaded;
    bool indexed;
    struct bytes bytes;
    uint64_t link_addr;
    struct buffer expanded;
    struct bytes linker_index; // the sorted table of .eh_frame_hdr
    uint64_t linker_index_base;
    VECTOR(struct cfi_span) spans; // our own index, where the linker made none
};

// An FDE, with what it takes from its CIE.
struct cfi_entry {
    uint64_t start_addr;
    uint64_t end_addr;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t address_encoding;
    bool has_augmentation;
    bool is_signal_frame;
    struct cursor initial_program; // each is positioned within the whole section
    struct cursor program;
};

void cfi_init(struct cfi *cfi, const struct image *image, bool is_debug_frame);
void cfi_fini(struct cfi *cfi);

bool cfi_find_entry(struct cfi *cfi, uint64_t link_addr, struct cfi_entry *entry);
bool cfi_entry_at(struct cfi *cfi, uint64_t fde_offset, struct cfi_entry *entry);

// The longest run of one segment's bytes between two entries, below `limit_addr`. Both are 0 if
// there is none.
void cfi_find_widest_gap(struct cfi *cfi, uint64_t limit_addr, uint64_t *start_addr,
                         uint64_t *end_addr);

// Reads an address in one of the DW_EH_PE encodings. `c` ranges over the section.
uint64_t cfi_read_address(const struct cfi *cfi, struct cursor *c, uint8_t encoding);

// False if the entry does not cover the address, or its program is damaged.
bool cfi_entry_rule(const struct cfi *cfi, const struct cfi_entry *entry, uint64_t link_addr,
                    struct unwind_rule *rule);
