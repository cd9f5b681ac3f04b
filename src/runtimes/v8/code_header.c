// A closure's own code may have been replaced since a frame began, so code is found from its
// address: the header lies just before the instructions, and starts with a map.
#include "runtimes/v8/code_header.h"

#include "runtimes/v8/functions.h"

enum { CODE_ALIGNMENT = 32, BLOCK_SIZE = 4096, POINTER_BITS = 48 };
enum { KIND_MASK = 15, BUILTIN_KIND = 2, REGEXP_KIND = 3 };

static enum v8_tier tier_of(const struct v8_layout *layout, uint32_t kind)
{
    if (kind - layout->baseline_kind <= V8_TURBOFAN - V8_SPARKPLUG)
        return V8_SPARKPLUG + (kind - layout->baseline_kind);
    if (kind == REGEXP_KIND)
        return V8_REGEXP;
    return kind == BUILTIN_KIND ? V8_BUILTIN : V8_OTHER_CODE;
}

static bool read_header(struct v8_heap *heap, uint64_t addr, uint64_t next_word,
                        struct v8_code_header *header)
{
    const struct v8_layout *layout = heap->layout;
    struct v8_object code;
    if (!v8_read(heap, layout->stream_type ? next_word : addr + 1, layout->code_type, &code) ||
        (layout->stream_type && v8_field(&code, layout->code_stream) != addr + 1))
        return false;
    uint32_t flags = (uint32_t)v8_field_of_size(&code, layout->code_flags, sizeof flags);
    *header = (struct v8_code_header){
        .start_addr = addr + layout->code_header_size,
        .size = (uint32_t)v8_field_of_size(&code, layout->code_size, sizeof header->size),
        .tier = tier_of(layout, flags & KIND_MASK),
        .data = v8_field(&code, layout->code_data),
        .positions = v8_field(&code, layout->code_positions),
    };
    return true;
}

static bool starts_header(struct v8_heap *heap, uint64_t word)
{
    const struct v8_layout *layout = heap->layout;
    uint32_t type;
    return word >> POINTER_BITS == 0 && v8_read_map(heap, word, &type) &&
           type == (layout->stream_type ? layout->stream_type : layout->code_type);
}

bool v8_find_code_header(struct v8_heap *heap, uint64_t lowest_addr, uint64_t highest_addr,
                         struct v8_code_header *header)
{
    uint8_t block[BLOCK_SIZE];
    uint64_t block_addr = UINT64_MAX;
    size_t size = 0;
    uint64_t start_addr = highest_addr - highest_addr % CODE_ALIGNMENT;
    for (; start_addr >= lowest_addr && start_addr >= BLOCK_SIZE; start_addr -= CODE_ALIGNMENT) {
        uint64_t addr = start_addr - heap->layout->code_header_size;
        if (addr < block_addr) {
            block_addr = lowest_addr == highest_addr ? addr : addr - addr % BLOCK_SIZE;
            size = addr - block_addr + 2 * (size_t)V8_WORD;
            size = size < sizeof block ? size : sizeof block;
            if (target_memory_read(heap->memory, block_addr, block, size) != size)
                return false;
        }
        struct cursor c = cursor_at((struct bytes){ block, size }, addr - block_addr);
        if (starts_header(heap, cursor_u64(&c)) && read_header(heap, addr, cursor_u64(&c), header))
            return true;
    }
    return false;
}

bool v8_read_bytecode_header(struct v8_heap *heap, uint64_t pointer, struct v8_code_header *header)
{
    struct v8_object bytecode;
    if (!v8_read(heap, pointer, heap->layout->bytecode_type, &bytecode))
        return false;
    *header = (struct v8_code_header){
        .start_addr = pointer,
        .size = (uint32_t)v8_small_integer(v8_field(&bytecode, V8_ARRAY_LENGTH)),
        .tier = V8_IGNITION,
        .data = bytecode.addr + 1,
        .positions = v8_field(&bytecode, heap->layout->bytecode_positions),
    };
    size_t start = heap->layout->bytecode_start;
    size_t size = bytecode.size > start ? bytecode.size - start : 0;
    if (size)
        header->start_hash =
            hash_bytes(bytecode.bytes + start, size < header->size ? size : header->size);
    return true;
}

bool v8_read_owner(struct v8_heap *heap, const struct v8_code_header *header, uint64_t candidate,
                   struct v8_object *shared)
{
    const struct v8_layout *layout = heap->layout;
    if (!v8_is_optimized(header)) {
        if (!v8_read(heap, candidate, layout->shared_type, shared))
            return false;
        uint64_t bytecode = v8_bytecode_of(heap, shared);
        return bytecode &&
               (bytecode == header->data || bytecode == v8_unwrap_bytecode(heap, header->data));
    }
    struct v8_object data;
    if (!v8_read_any(heap, header->data, &data) ||
        !v8_read_any(heap, v8_read_item(heap, &data, layout->deopt_shared), shared))
        return false;
    if (shared->type && shared->type == layout->shared_wrapper_type)
        return v8_read(heap, v8_field(shared, V8_WRAPPED_OBJECT), layout->shared_type, shared);
    return shared->type == layout->shared_type;
}
