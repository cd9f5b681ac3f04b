// Reads a Method's name, file and lines. Its bytecode follows its ConstMethod, and the table of
// lines follows that.
#include "runtimes/hotspot/hotspot.h"

#include "base/search.h"

enum { HAS_LINE_TABLE = 1, MAX_LINE_TABLE_BYTES = 256 << 10, FIRST_VERSION_WITHOUT_ZEROS = 20 };

// UNSIGNED5, from the Pack200 format: a byte below 192 is the last, and each is worth 64 times the
// one before.
uint32_t hotspot_read_number(const struct hotspot *vm, struct cursor *c)
{
    enum { MAX_BYTES = 5, FIRST_HIGH_BYTE = 192, HIGH_BITS = 6 };
    uint32_t excess = vm->version >= FIRST_VERSION_WITHOUT_ZEROS;
    uint32_t sum = 0;
    for (unsigned i = 0; i < MAX_BYTES; i++) {
        uint32_t byte = cursor_u8(c);
        sum += (byte - excess) << HIGH_BITS * i;
        if (byte < FIRST_HIGH_BYTE)
            break;
    }
    return sum;
}

static uint32_t read_signed_number(const struct hotspot *vm, struct cursor *c)
{
    uint32_t zigzag = hotspot_read_number(vm, c);
    return zigzag >> 1 ^ (0 - (zigzag & 1));
}

static int compare_ranges(const void *a, const void *b)
{
    const struct line_range *left = a;
    const struct line_range *right = b;
    int order = COMPARE(left->start_position, right->start_position);
    return order ? order : COMPARE(left->line, right->line);
}

// Each entry holds the steps from the one before: in one byte, or after an escape in two numbers.
static void decode_lines(const struct hotspot *vm, struct bytes table, struct script_code *code)
{
    enum { ESCAPE = 0xff, LINE_BITS = 3 };
    struct cursor c = cursor_over(table);
    struct line_range range = { 0 };
    for (uint8_t byte; (byte = cursor_u8(&c)) != 0;) {
        range.start_position += byte == ESCAPE ? read_signed_number(vm, &c) : byte >> LINE_BITS;
        range.line += byte == ESCAPE ? read_signed_number(vm, &c) : byte % (1U << LINE_BITS);
        if (!vector_append(&code->lines, range))
            break;
    }
    vector_sort(&code->lines, compare_ranges);
    code->start_line = code->lines.count ? code->lines.items[0].line : 0;
}

static void read_lines(const struct hotspot *vm, struct heap *heap, uint64_t start_addr,
                       uint64_t end_addr, struct script_code *code)
{
    struct buffer table = { 0 };
    uint64_t size = end_addr - start_addr;
    heap_add_bytes(heap, start_addr, size < MAX_LINE_TABLE_BYTES ? size : MAX_LINE_TABLE_BYTES,
                   &table);
    decode_lines(vm, buffer_bytes(&table), code);
    buffer_fini(&table);
}

// The JVM's UTF-8 gives each half of a surrogate pair three bytes.
static void add_text(struct bytes text, struct buffer *out)
{
    enum { PAIR_SIZE = 6, HALF_START = 0xed, HIGH_HALF = 0xa, LOW_HALF = 0xb };
    for (size_t i = 0; i < text.size; i++) {
        const uint8_t *pair = bytes_slice(text, i, PAIR_SIZE).data;
        if (!pair || pair[0] != HALF_START || pair[1] >> 4 != HIGH_HALF || pair[3] != HALF_START ||
            pair[4] >> 4 != LOW_HALF) {
            buffer_add_byte(out, text.data[i]);
            continue;
        }
        unsigned plane = (pair[1] & 0xfU) + 1;
        buffer_add_byte(out, (uint8_t)(0xf0 | plane >> 2));
        buffer_add_byte(out, (uint8_t)(0x80 | (plane & 3) << 4 | (pair[2] >> 2 & 0xfU)));
        buffer_add_byte(out, (uint8_t)(0x80 | (pair[2] & 3) << 4 | (pair[4] & 0xf)));
        buffer_add_byte(out, pair[5]);
        i += PAIR_SIZE - 1;
    }
}

// A symbol is never empty, and holds no zero byte.
static void add_symbol(const struct hotspot *vm, struct heap *heap, uint64_t symbol_addr,
                       struct buffer *out)
{
    enum { USUAL_SIZE = 128 };
    const struct hotspot_layout *layout = &vm->layout;
    uint8_t room[MAX_SCRIPT_NAME_BYTES];
    struct bytes symbol = { room, target_memory_read(vm->memory, symbol_addr, room, USUAL_SIZE) };
    uint64_t body_offset = layout->fields[SYMBOL_BODY].offset;
    uint64_t size = body_offset + layout_get(layout, symbol, SYMBOL_LENGTH);
    size = size < sizeof room ? size : sizeof room;
    if (size > symbol.size)
        symbol.size = target_memory_read(vm->memory, symbol_addr, room, (size_t)size);
    struct bytes text = bytes_slice(symbol, body_offset, size - body_offset);
    heap->failed |= text.size == 0 || memchr(text.data, 0, text.size);
    add_text(text, out);
}

struct pool {
    uint64_t entries_addr;
    uint64_t length;
};

static void add_pool_symbol(const struct hotspot *vm, struct heap *heap, struct pool pool,
                            uint64_t index, struct buffer *out)
{
    heap->failed |= index >= pool.length;
    // JDK 8 and 9 may tag an entry in its lowest bit.
    uint64_t entry = heap_pointer(heap, pool.entries_addr + index * JVM_WORD);
    add_symbol(vm, heap, entry & ~UINT64_C(1), out);
}

// A hidden class's name ends with its address, which would differ in every run.
static void drop_address(struct buffer *name)
{
    const char *text = buffer_string(name);
    const char *mark = strrchr(text, '+');
    if (mark && strncmp(mark, "+0x", strlen("+0x")) == 0)
        name->size = (size_t)(mark - text);
}

static struct bytes read_object(const struct hotspot *vm, struct heap *heap, uint64_t object_addr,
                                enum type_name type, uint8_t room[MAX_TYPE_SIZE])
{
    size_t size = vm->layout.sizes[type];
    heap->failed = heap->failed || target_memory_read(vm->memory, object_addr, room, size) != size;
    return (struct bytes){ room, heap->failed ? 0 : size };
}

// Gives "com.example.Main.run" and "com/example/Main.java".
static void read_names(const struct hotspot *vm, struct heap *heap, struct bytes const_method,
                       struct script_code *code)
{
    const struct hotspot_layout *layout = &vm->layout;
    uint8_t room[MAX_TYPE_SIZE];
    uint64_t pool_addr = layout_get(layout, const_method, CONST_METHOD_POOL);
    struct bytes header = read_object(vm, heap, pool_addr, TYPE_POOL, room);
    struct pool pool = { pool_addr + header.size, layout_get(layout, header, POOL_LENGTH) };
    uint64_t class_addr = layout_get(layout, header, POOL_HOLDER);
    add_symbol(vm, heap, layout_fetch(layout, heap, class_addr, CLASS_NAME), &code->name);
    drop_address(&code->name);

    uint64_t file_index = layout_has(layout, POOL_FILE_INDEX)
                              ? layout_get(layout, header, POOL_FILE_INDEX)
                              : layout_fetch(layout, heap, class_addr, CLASS_FILE_INDEX);
    // A method handle's intrinsic has a small pool of its own.
    if (file_index && file_index < pool.length) {
        const char *class_name = buffer_string(&code->name);
        const char *last_slash = strrchr(class_name, '/');
        buffer_add(&code->file, class_name, last_slash ? (size_t)(last_slash + 1 - class_name) : 0);
        add_pool_symbol(vm, heap, pool, file_index, &code->file);
    }
    for (size_t i = 0; i < code->name.size; i++)
        code->name.data[i] = code->name.data[i] == '/' ? '.' : code->name.data[i];
    buffer_add_byte(&code->name, '.');
    add_pool_symbol(vm, heap, pool, layout_get(layout, const_method, CONST_METHOD_NAME_INDEX),
                    &code->name);
}

static void keep_lines(struct hotspot *vm, const struct script_code *code, struct method *method)
{
    size_t size = code->lines.count * sizeof *code->lines.items;
    if (size && method->line_count == code->lines.count &&
        memcmp(method->lines, code->lines.items, size) == 0)
        return;
    struct line_range *lines = size ? hotspot_keep(vm, size) : NULL;
    if (lines)
        memcpy(lines, code->lines.items, size);
    method->lines = lines;
    method->line_count = lines ? (uint32_t)code->lines.count : 0;
}

static void read_method(struct hotspot *vm, uint64_t method_addr, struct method *method)
{
    const struct hotspot_layout *layout = &vm->layout;
    struct heap heap = { vm->memory };
    uint8_t room[MAX_TYPE_SIZE];
    uint64_t const_addr = layout_fetch(layout, &heap, method_addr, METHOD_CONST_METHOD);
    struct bytes header = read_object(vm, &heap, const_addr, TYPE_CONST_METHOD, room);
    uint64_t bytecode_addr = const_addr + header.size;
    uint64_t lines_addr = bytecode_addr + layout_get(layout, header, CONST_METHOD_CODE_SIZE);
    uint64_t end_addr = const_addr + layout_get(layout, header, CONST_METHOD_WORDS) * JVM_WORD;
    heap.failed |= lines_addr > end_addr;

    struct script_code code = { 0 };
    read_names(vm, &heap, header, &code);
    if (layout_get(layout, header, CONST_METHOD_FLAGS) & HAS_LINE_TABLE)
        read_lines(vm, &heap, lines_addr, end_addr, &code);
    if (!heap.failed) {
        method->function = virtual_machine_function(&vm->machine, buffer_string(&code.name),
                                                    buffer_string(&code.file), code.start_line);
        method->bytecode_addr = bytecode_addr;
        method->bytecode_size = (uint32_t)(lines_addr - bytecode_addr);
        method->start_line = code.start_line;
        keep_lines(vm, &code, method);
    } else if (!hotspot_has_ended(vm)) {
        method->function = NO_INDEX;
    }
    buffer_fini(&code.name);
    buffer_fini(&code.file);
    vector_fini(&code.lines);
}

// The methods of one stack tend to fall due at once, so they share their reads. A new name is never
// read that way, since it must not be pieced together from two moments.
static bool is_unchanged(struct hotspot *vm, uint64_t method_addr, const struct method *method)
{
    if (method->function == NO_INDEX)
        return false;
    struct method found = *method;
    const struct target_memory *memory = vm->memory;
    vm->memory = &vm->machine.blocks.memory;
    read_method(vm, method_addr, &found);
    vm->memory = memory;
    return found.function == method->function && found.bytecode_addr == method->bytecode_addr &&
           found.bytecode_size == method->bytecode_size && found.lines == method->lines;
}

const struct method *hotspot_find_method(struct hotspot *vm, uint64_t method_addr,
                                         const struct blob *user)
{
    uint32_t index = map_get(&vm->methods_by_addr, method_addr);
    bool is_new = index == NO_INDEX;
    if (is_new) {
        index = (uint32_t)vm->methods.count;
        if (!vector_append(&vm->methods, (struct method){ .function = NO_INDEX }) ||
            !map_put(&vm->methods_by_addr, method_addr, index))
            return NULL;
    }
    struct method *method = &vm->methods.items[index];
    method->is_compiled |= user != NULL;
    // An nmethod keeps its methods' classes loaded, and its sites keep their names for good.
    bool is_current = user ? hotspot_is_alive(vm, &vm->class_sign, method->reading) ||
                                 method->reading.read_ns > user->first_read_ns
                           : hotspot_is_current(vm, &vm->class_sign, method->reading);
    if (is_new || !is_current) {
        uint32_t earlier_function = method->function;
        if (!is_unchanged(vm, method_addr, method))
            read_method(vm, method_addr, method);
        hotspot_note_reading(vm, &method->reading, method->function != earlier_function);
    }
    bool is_doubted = !user && vm->machine.time_ns < method->reading.doubted_until_ns;
    return method->function == NO_INDEX || is_doubted ? NULL : method;
}

struct script_place hotspot_method_place(const struct method *method, int64_t bytecode_index)
{
    if (!method)
        return (struct script_place){ .function = NO_INDEX };
    size_t next =
        COUNT_LEADING(i, method->line_count, method->lines[i].start_position <= bytecode_index);
    return (struct script_place){ method->function,
                                  next ? method->lines[next - 1].line : method->start_line };
}
