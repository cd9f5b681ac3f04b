// Walks from addresses all over an image, over a stack that is full of addresses in it.
#pragma once

#include "unwind/unwind.h"

enum {
    FUZZ_STACK_ADDR = 0x7000000,
    FUZZ_STACK_WORDS = 128,
    FUZZ_CODE_SIZE = 1800,
    FUZZ_STRIDE = 211
};

static inline uint64_t first_code_addr(const struct image *image)
{
    const struct image_section *text = image_find_section(image, ".text");
    return text ? text->link_addr : image->entry_link_addr;
}

// It takes over `provider`. `salt` varies the addresses.
static inline void walk_everywhere(struct image *image, struct rule_provider *provider, size_t salt)
{
    struct unwind_table *table = unwind_table_new(image);
    struct code_map code = { 0 };
    uint64_t code_addr = first_code_addr(image);
    struct code_region region = { code_addr, code_addr + FUZZ_CODE_SIZE, 0, table, 0 };
    if (!table || !code_map_add(&code, region))
        abort();
    unwind_table_set_provider(table, provider);

    struct buffer stack = { 0 };
    for (size_t i = 0; i < FUZZ_STACK_WORDS; i++) {
        uint64_t word =
            i % 3 ? code_addr + (i * 37 + salt) % FUZZ_CODE_SIZE : FUZZ_STACK_ADDR + 16 * i;
        buffer_add_uint(&stack, word, arch_pointer_size(image->arch));
    }
    struct stack_range range = { FUZZ_STACK_ADDR, buffer_bytes(&stack) };
    for (uint64_t offset = salt % FUZZ_STRIDE; offset < FUZZ_CODE_SIZE; offset += FUZZ_STRIDE) {
        struct thread_snapshot snapshot = { { image->arch, 0, code_addr + offset }, &range, 1 };
        for (unsigned number = 0; number < REGISTER_COUNT && offset % 2; number++)
            registers_set(&snapshot.registers, number, FUZZ_STACK_ADDR + 64);
        registers_set(&snapshot.registers, arch_stack_pointer(image->arch), FUZZ_STACK_ADDR);
        struct unwind_frame frames[4];
        size_t count;
        uint64_t start_addr;
        uint64_t end_addr;
        unwind_walk(&code, &snapshot, NULL, frames, COUNT_OF(frames), &count);
        unwind_function_range(table, code_addr + offset, &start_addr, &end_addr);
    }
    buffer_fini(&stack);
    code_map_fini(&code);
    unwind_table_free(table);
}
