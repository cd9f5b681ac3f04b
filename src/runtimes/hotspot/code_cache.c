// Finds the blob around an address, as CodeHeap::find_start does, and reads its header.
#include "runtimes/hotspot/hotspot.h"

enum {
    MAX_BLOB_SIZE = 16 << 20,
    MAX_FRAME_WORDS = 1 << 17,
    MAX_SEGMENT_SHIFT = 16,
    MAP_PIECE_SIZE = 512,
    MAX_MAP_PIECES = 512,
    FREE_SEGMENT = 0xff,
};

// The first that is a part of a blob's name gives its kind.
static const struct {
    const char *word;
    enum blob_kind kind;
} KINDS[] = {
    { "native nmethod", BLOB_NATIVE_WRAPPER },
    { "nmethod", BLOB_COMPILED },
    { "Interpreter", BLOB_INTERPRETER },
    { "adapters", BLOB_ADAPTER },
    { "vtable", BLOB_TRAMPOLINE },
    { "InlineCacheBuffer", BLOB_TRAMPOLINE },
    { "resolve", BLOB_TRAMPOLINE },
    { "wrong_method", BLOB_TRAMPOLINE },
    { "ic_miss", BLOB_TRAMPOLINE },
    { "xception", BLOB_EXCEPTION },
    { "rethrow", BLOB_EXCEPTION },
    { "DeoptimizationBlob", BLOB_DEOPTIMIZER },
    { "UncommonTrapBlob", BLOB_DEOPTIMIZER },
    { "pcall", BLOB_UPCALL },
};

static void add_heap(struct hotspot *vm, struct heap *heap, uint64_t object_addr)
{
    const struct hotspot_layout *layout = &vm->layout;
    uint64_t memory_addr = object_addr + layout->fields[HEAP_MEMORY].offset;
    uint64_t map_addr = object_addr + layout->fields[HEAP_SEGMENT_MAP].offset;
    struct code_heap *added = &vm->heaps[vm->heap_count++];
    added->object_addr = object_addr;
    added->start_addr = layout_fetch(layout, heap, memory_addr, SPACE_START);
    added->end_addr = layout_fetch(layout, heap, memory_addr, SPACE_END);
    added->segment_map_addr = layout_fetch(layout, heap, map_addr, SPACE_START);
    added->segment_shift = (unsigned)layout_fetch(layout, heap, object_addr, HEAP_SEGMENT_SHIFT);
    heap->failed |= added->segment_shift > MAX_SEGMENT_SHIFT;
}

bool hotspot_find_code_heaps(struct hotspot *vm)
{
    const struct hotspot_layout *layout = &vm->layout;
    struct heap heap = { vm->memory };
    if (layout_has(layout, CODE_HEAP)) {
        add_heap(vm, &heap, layout_fetch(layout, &heap, 0, CODE_HEAP));
        return !heap.failed;
    }
    uint64_t array_addr = layout_fetch(layout, &heap, 0, CODE_HEAPS);
    uint64_t count = layout_fetch(layout, &heap, array_addr, ARRAY_LENGTH);
    uint64_t data_addr = layout_fetch(layout, &heap, array_addr, ARRAY_DATA);
    for (size_t i = 0; i < count && i < MAX_CODE_HEAPS; i++)
        add_heap(vm, &heap, heap_pointer(&heap, data_addr + i * JVM_WORD));
    return !heap.failed && count;
}

const struct code_heap *hotspot_code_heap(const struct hotspot *vm, uint64_t runtime_addr)
{
    for (size_t i = 0; i < vm->heap_count; i++) {
        if (runtime_addr >= vm->heaps[i].start_addr && runtime_addr < vm->heaps[i].end_addr)
            return &vm->heaps[i];
    }
    return NULL;
}

// Each byte of the map says how many segments to go back, and is 0 for a block's first. Gives 0 if
// there is no block.
static uint64_t find_block(const struct hotspot *vm, const struct code_heap *heap,
                           uint64_t runtime_addr)
{
    uint64_t segment = (runtime_addr - heap->start_addr) >> heap->segment_shift;
    for (int i = 0; i < MAX_MAP_PIECES; i++) {
        uint8_t piece[MAP_PIECE_SIZE];
        uint64_t first = segment < sizeof piece ? 0 : segment + 1 - sizeof piece;
        size_t size = (size_t)(segment + 1 - first);
        if (target_memory_read(vm->memory, heap->segment_map_addr + first, piece, size) != size)
            return 0;
        while (segment >= first) {
            uint8_t distance = piece[segment - first];
            if (distance == 0)
                return heap->start_addr + (segment << heap->segment_shift);
            if (distance == FREE_SEGMENT || distance > segment)
                return 0;
            segment -= distance;
        }
    }
    return 0;
}

struct header {
    const struct hotspot_layout *layout;
    uint64_t start_addr;
    struct bytes bytes; // empty if the block is free
    uint8_t room[2 * MAX_TYPE_SIZE];
};

// False if the memory cannot be read.
static bool read_header(const struct hotspot *vm, uint64_t start_addr, struct header *header)
{
    const struct hotspot_layout *layout = &vm->layout;
    size_t block_size = layout->sizes[TYPE_HEAP_BLOCK];
    struct bytes block = { header->room };
    block.size = target_memory_read(vm->memory, start_addr - block_size, header->room,
                                    block_size + layout->sizes[TYPE_NMETHOD]);
    header->layout = layout;
    header->start_addr = start_addr;
    header->bytes = (struct bytes){ 0 };
    if (layout_get(layout, block, BLOCK_IS_USED))
        header->bytes = bytes_slice(block, block_size, block.size - block_size);
    return block.size != 0;
}

static uint64_t get(const struct header *header, enum field_name name)
{
    return layout_get(header->layout, header->bytes, name);
}

// Some versions keep an address, and others its offset from the header.
static uint64_t get_addr(const struct header *header, enum field_name as_addr,
                         enum field_name as_offset)
{
    return layout_has(header->layout, as_addr) ? get(header, as_addr)
                                               : header->start_addr + get(header, as_offset);
}

static bool is_nmethod(enum blob_kind kind)
{
    return kind == BLOB_COMPILED || kind == BLOB_NATIVE_WRAPPER;
}

static uint64_t identify(const struct header *header, enum blob_kind kind)
{
    // The interpreter's blob is trimmed once it is full, so the size is left out.
    uint64_t identity = hash_combine(get(header, BLOB_NAME), get(header, BLOB_FRAME_WORDS));
    if (!is_nmethod(kind))
        return identity;
    // Before JDK 20 an nmethod outlives its unloaded class, with its method cleared.
    identity = hash_combine(identity, get(header, NMETHOD_METHOD));
    return hash_combine(identity, get(header, NMETHOD_COMPILE_ID));
}

static enum blob_kind kind_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        bool is_whole_name = KINDS[i].kind <= BLOB_INTERPRETER;
        if (is_whole_name ? strcmp(name, KINDS[i].word) == 0 : strstr(name, KINDS[i].word) != NULL)
            return KINDS[i].kind;
    }
    return BLOB_OTHER_STUB;
}

static struct bytes keep_bytes(struct hotspot *vm, uint64_t start_addr, uint64_t end_addr)
{
    size_t size = (size_t)(end_addr - start_addr);
    uint8_t *copy = size && size <= MAX_BLOB_SIZE ? hotspot_keep(vm, size) : NULL;
    if (!copy || target_memory_read(vm->memory, start_addr, copy, size) != size)
        return (struct bytes){ 0 };
    return (struct bytes){ copy, size };
}

// JDK 23 moved the scopes out of the code cache, and JDK 25 the metadata.
static void read_debug_info(struct hotspot *vm, const struct header *header, struct blob *blob)
{
    uint64_t pcs_offset = get(header, NMETHOD_PCS_OFFSET);
    uint64_t metadata_offset = get(header, NMETHOD_METADATA_OFFSET);
    if (!layout_has(&vm->layout, NMETHOD_IMMUTABLE_DATA)) {
        uint64_t base = blob->start_addr;
        uint64_t scopes_addr = get_addr(header, NMETHOD_SCOPES_ADDR, NMETHOD_SCOPES_OFFSET);
        blob->metadata = keep_bytes(vm, base + metadata_offset, scopes_addr);
        blob->scopes = keep_bytes(vm, scopes_addr, base + pcs_offset);
        blob->pc_descs =
            keep_bytes(vm, base + pcs_offset, base + get(header, NMETHOD_DEPENDENCIES_OFFSET));
        return;
    }
    uint64_t base = get(header, NMETHOD_IMMUTABLE_DATA);
    uint64_t scopes_addr = base + get(header, NMETHOD_SCOPES_OFFSET);
    blob->pc_descs = keep_bytes(vm, base + pcs_offset, scopes_addr);
    blob->scopes = keep_bytes(vm, scopes_addr, base + get(header, NMETHOD_IMMUTABLE_SIZE));
    uint64_t mutable_addr = get(header, BLOB_MUTABLE_DATA);
    if (mutable_addr)
        blob->metadata = keep_bytes(vm, mutable_addr + get(header, BLOB_RELOCATION_SIZE),
                                    mutable_addr + get(header, BLOB_MUTABLE_SIZE));
    else
        blob->metadata = keep_bytes(vm, blob->end_addr + metadata_offset,
                                    blob->start_addr + get(header, BLOB_SIZE));
}

// Each safepoint has an oop map. The PcDescs also have a mark at each end, and may be padded.
static bool describes_all_code(const struct hotspot *vm, const struct header *header,
                               const struct blob *blob)
{
    enum { MAX_SPARE_PC_DESCS = 3 };
    struct heap heap = { vm->memory };
    uint64_t maps_addr = get(header, BLOB_OOP_MAPS);
    uint64_t safepoints =
        maps_addr ? layout_fetch(&vm->layout, &heap, maps_addr, OOP_MAP_COUNT) : 0;
    return !heap.failed &&
           blob->pc_descs.size / vm->layout.sizes[TYPE_PC_DESC] > safepoints + MAX_SPARE_PC_DESCS;
}

static void read_nmethod(struct hotspot *vm, const struct header *header, struct blob *blob)
{
    blob->method_addr = get(header, NMETHOD_METHOD);
    if (blob->kind != BLOB_COMPILED)
        return;
    blob->stubs_addr = blob->start_addr + get(header, NMETHOD_STUB_OFFSET);
    blob->handlers_addr = blob->start_addr + get(header, NMETHOD_EXCEPTION_OFFSET);
    blob->deopt_addrs[0] = get_addr(header, NMETHOD_DEOPT_ADDR, NMETHOD_DEOPT_OFFSET);
    blob->deopt_addrs[1] = get_addr(header, NMETHOD_HANDLE_DEOPT_ADDR, NMETHOD_HANDLE_DEOPT_OFFSET);
    blob->original_pc_offset = (int32_t)get(header, NMETHOD_ORIGINAL_PC_OFFSET);
    read_debug_info(vm, header, blob);
    blob->describes_all_code = describes_all_code(vm, header, blob);
}

static bool is_unchanged(const struct header *header, const struct blob *blob)
{
    return header->bytes.size && identify(header, blob->kind) == blob->identity;
}

static bool read_blob(struct hotspot *vm, uint64_t start_addr, struct blob *blob)
{
    struct header header;
    if (!read_header(vm, start_addr, &header) || get(&header, BLOB_DATA_OFFSET) > MAX_BLOB_SIZE)
        return false;
    uint64_t frame_words = get(&header, BLOB_FRAME_WORDS);
    *blob = (struct blob){
        .first_read_ns = vm->machine.now_ns,
        .frame_size = frame_words <= MAX_FRAME_WORDS ? (uint32_t)frame_words * JVM_WORD : 0,
        .start_addr = start_addr,
        .code_addr = get_addr(&header, BLOB_CODE_ADDR, BLOB_CODE_OFFSET),
        .end_addr = start_addr + get(&header, BLOB_DATA_OFFSET),
        .name = hotspot_library_text(vm->library, get(&header, BLOB_NAME)),
    };
    blob->frame_complete_addr = blob->code_addr + get(&header, BLOB_FRAME_COMPLETE);
    blob->kind = kind_of(blob->name);
    blob->identity = identify(&header, blob->kind);
    if (blob->code_addr < start_addr || blob->code_addr >= blob->end_addr)
        return false;
    if (!is_nmethod(blob->kind))
        return true;
    read_nmethod(vm, &header, blob);
    return blob->method_addr && read_header(vm, start_addr, &header) && is_unchanged(&header, blob);
}

bool hotspot_reread_blob(struct hotspot *vm, struct blob *blob)
{
    struct header header;
    blob->is_gone |= read_header(vm, blob->start_addr, &header) && !is_unchanged(&header, blob);
    if (blob->is_gone)
        step_cache_invalidate(&vm->machine.steps);
    hotspot_note_reading(vm, &blob->reading, false);
    return !blob->is_gone;
}

bool hotspot_check_blob(struct hotspot *vm, struct blob *blob)
{
    return !blob->is_gone &&
           (hotspot_is_current(vm, &vm->code_sign, blob->reading) || hotspot_reread_blob(vm, blob));
}

// These two are made before any method runs. Other stubs are made on demand, wherever there is
// room.
static bool is_first_at_its_address(const struct hotspot *vm, const struct blob *blob)
{
    uint64_t call_stub_addr = vm->call_stub_return_addr;
    return blob->kind == BLOB_INTERPRETER ||
           (call_stub_addr >= blob->code_addr && call_stub_addr < blob->end_addr);
}

static uint32_t find_or_read_blob(struct hotspot *vm, uint64_t start_addr)
{
    uint32_t earlier = map_get(&vm->blobs_by_addr, start_addr);
    if (earlier != NO_INDEX && hotspot_check_blob(vm, &vm->blobs.items[earlier]))
        return earlier;
    struct blob blob;
    if (!read_blob(vm, start_addr, &blob))
        return NO_INDEX;
    bool may_have_replaced = !is_first_at_its_address(vm, &blob);
    hotspot_note_reading(vm, &blob.reading, may_have_replaced);
    if (may_have_replaced)
        hotspot_doubt_if_swept(vm, &blob.reading);
    if (earlier != NO_INDEX)
        hotspot_doubt(vm, &blob.reading, vm->machine.now_ns);
    uint32_t index = (uint32_t)vm->blobs.count;
    return vector_append(&vm->blobs, blob) && map_put(&vm->blobs_by_addr, start_addr, index)
               ? index
               : NO_INDEX;
}

uint32_t hotspot_find_blob(struct hotspot *vm, uint64_t runtime_addr)
{
    const struct code_heap *heap = hotspot_code_heap(vm, runtime_addr);
    uint64_t block_addr = heap ? find_block(vm, heap, runtime_addr) : 0;
    uint32_t index = block_addr
                         ? find_or_read_blob(vm, block_addr + vm->layout.sizes[TYPE_HEAP_BLOCK])
                         : NO_INDEX;
    if (index == NO_INDEX)
        return NO_INDEX;
    const struct blob *blob = &vm->blobs.items[index];
    return runtime_addr >= blob->code_addr && runtime_addr < blob->end_addr ? index : NO_INDEX;
}

const struct image *hotspot_read_code(struct hotspot *vm, uint64_t start_addr, uint64_t end_addr)
{
    size_t size = (size_t)(end_addr - start_addr);
    uint8_t *room = size <= MAX_BLOB_SIZE ? buffer_reserve(&vm->window, size) : NULL;
    size = room ? target_memory_read(vm->memory, start_addr, room, size) : 0;
    vm->window_segment =
        (struct image_segment){ .link_addr = start_addr, .size = size, .stored = { room, size } };
    vm->window_image.arch = vm->arch;
    vm->window_image.format = vm->library.image->format;
    vm->window_image.segments.items = &vm->window_segment;
    vm->window_image.segments.count = 1;
    return &vm->window_image;
}
