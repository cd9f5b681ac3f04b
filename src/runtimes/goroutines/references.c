// An address found here is only a candidate, which the caller checks by what lies there.
#include "runtimes/goroutines/references.h"

#include "unwind/arm64/decode.h"
#include "unwind/x86/decode.h"

enum { MAX_FUNCTION_SIZE = 4096 };

bool go_references_have(const struct go_references *references, uint64_t link_addr)
{
    for (size_t i = 0; i < references->count; i++) {
        if (references->link_addrs[i] == link_addr)
            return true;
    }
    return false;
}

static void add(struct go_references *references, uint64_t link_addr)
{
    if (references->count < MAX_GO_REFERENCES && !go_references_have(references, link_addr))
        references->link_addrs[references->count++] = link_addr;
}

static void scan_x86(struct go_references *references, struct bytes code, uint64_t link_addr)
{
    struct x86_instruction instruction;
    while (x86_decode(ARCH_X86_64, code, &instruction)) {
        code = bytes_slice(code, instruction.length, code.size - instruction.length);
        link_addr += instruction.length;
        if (instruction.is_memory && instruction.base == X86_NO_REGISTER)
            add(references, link_addr + (uint64_t)(int64_t)instruction.displacement);
    }
}

// An address is an adrp, and then an addition or a load.
static void scan_arm64(struct go_references *references, struct bytes code, uint64_t link_addr)
{
    uint64_t values[REGISTER_COUNT] = { 0 };
    for (struct cursor c = cursor_over(code); cursor_left(&c) >= ARM64_INSTRUCTION_SIZE;
         link_addr += ARM64_INSTRUCTION_SIZE) {
        uint32_t word = cursor_u32(&c);
        if (arm64_is_adrp(word)) {
            values[word % REGISTER_COUNT] = arm64_adrp_page(word, link_addr);
            continue;
        }
        struct arm64_instruction instruction = arm64_decode(word);
        bool is_add = instruction.operation == ARM64_ADD;
        if ((!is_add && instruction.operation != ARM64_LOAD) ||
            instruction.base >= REGISTER_COUNT || !values[instruction.base])
            continue;
        uint64_t used_addr = values[instruction.base] + (uint64_t)(int64_t)instruction.offset;
        add(references, used_addr);
        if (!is_add && instruction.second != ARM64_NO_REGISTER)
            add(references, used_addr + sizeof(uint64_t));
        if (instruction.first < REGISTER_COUNT)
            values[instruction.first] = is_add ? used_addr : 0;
    }
}

void go_references_add(struct go_references *references, const struct image *image,
                       const struct go_table *table, const char *function_name)
{
    struct go_function function;
    struct go_function next;
    for (uint32_t index = 0; index + 1 < table->function_count; index++) {
        if (!go_table_function_at(table, index, &function) ||
            strcmp(function.name, function_name) != 0 ||
            !go_table_function_at(table, index + 1, &next))
            continue;
        uint64_t size = next.start_addr - function.start_addr;
        struct bytes code = bytes_slice(image_bytes_at(image, function.start_addr), 0,
                                        size < MAX_FUNCTION_SIZE ? size : MAX_FUNCTION_SIZE);
        if (image->arch == ARCH_ARM64)
            scan_arm64(references, code, function.start_addr);
        else
            scan_x86(references, code, function.start_addr);
    }
}
