// Reads a function's record in Go's table, which is _func in Go's src/runtime/runtime2.go.
#include "image/go_table.h"

#include "base/search.h"

enum { PCDATA_INLINE_INDEX = 2, FUNCDATA_INLINE_TREE = 3 };
enum { MAX_PC_TABLE_SIZE = 256 << 10, MAX_NAME_SIZE = 16 << 10 };

static uint32_t u32_at(struct bytes bytes, uint64_t index)
{
    struct cursor c = cursor_at(bytes, index * sizeof(uint32_t));
    uint32_t value = cursor_u32(&c);
    return c.failed ? UINT32_MAX : value;
}

// NULL unless a string begins there.
static const char *string_at(struct bytes strings, uint32_t offset)
{
    if (offset >= strings.size || (offset > 0 && strings.data[offset - 1]))
        return NULL;
    size_t left = strings.size - offset;
    return bytes_string(bytes_slice(strings, offset, left < MAX_NAME_SIZE ? left : MAX_NAME_SIZE),
                        0);
}

const char *go_table_name(const struct go_table *table, uint32_t offset)
{
    return string_at(table->names, offset);
}

const char *go_table_file(const struct go_table *table, const struct go_function *function,
                          uint32_t file_number)
{
    uint64_t index = (uint64_t)function->first_unit_file + file_number;
    return string_at(table->file_names, u32_at(table->unit_files, index));
}

static bool read_function(const struct go_table *table, uint32_t offset,
                          struct go_function *function)
{
    struct cursor c = cursor_at(table->functions, offset);
    *function = (struct go_function){ .start_addr = table->text_addr + cursor_u32(&c) };
    function->name = go_table_name(table, cursor_u32(&c));
    cursor_skip(&c, 2 * sizeof(uint32_t)); // args and deferreturn
    function->stack_table = cursor_u32(&c);
    function->file_table = cursor_u32(&c);
    function->line_table = cursor_u32(&c);
    uint64_t pc_table_count = cursor_u32(&c);
    function->first_unit_file = cursor_u32(&c);
    if (table->has_start_lines)
        function->start_line = cursor_u32(&c);
    cursor_u8(&c); // funcID
    function->flags = cursor_u8(&c);
    cursor_u8(&c); // padding
    uint8_t data_count = cursor_u8(&c);
    struct bytes pc_tables = cursor_bytes(&c, pc_table_count * sizeof(uint32_t));
    struct bytes data = cursor_bytes(&c, data_count * sizeof(uint32_t));
    uint32_t calls_offset = u32_at(data, FUNCDATA_INLINE_TREE);
    function->inline_table = u32_at(pc_tables, PCDATA_INLINE_INDEX);
    function->inlined_calls =
        bytes_slice(table->function_data, calls_offset, table->function_data.size - calls_offset);
    return !c.failed && function->name;
}

// The table begins with sorted pairs of an entry and a record's offset, and then the text's end.
bool go_table_function_at(const struct go_table *table, uint32_t index,
                          struct go_function *function)
{
    return read_function(table, u32_at(table->functions, 2 * (uint64_t)index + 1), function);
}

bool go_table_function(const struct go_table *table, uint64_t link_addr,
                       struct go_function *function)
{
    uint64_t text_offset = link_addr - table->text_addr;
    size_t next = COUNT_LEADING(i, (size_t)table->function_count + 1,
                                u32_at(table->functions, 2 * i) <= text_offset);
    return next > 0 && next <= table->function_count &&
           go_table_function_at(table, (uint32_t)(next - 1), function);
}

// A pc table is a run of changes to a value, each with the distance for which it holds.
uint32_t go_table_value(const struct go_table *table, uint32_t table_offset, uint64_t distance)
{
    struct cursor c = cursor_at(table->pc_tables, table_offset);
    uint32_t value = GO_NO_VALUE;
    uint64_t covered = 0;
    while (table_offset && !c.failed && c.offset - table_offset < MAX_PC_TABLE_SIZE) {
        uint32_t change = (uint32_t)cursor_uleb(&c);
        if (!change && covered)
            break;
        value += change & 1 ? ~(change >> 1) : change >> 1;
        covered += cursor_uleb(&c) * table->instruction_size;
        if (distance < covered)
            return value;
    }
    return GO_NO_VALUE;
}

bool go_table_frame(const struct go_table *table, uint64_t link_addr, struct go_frame *frame)
{
    struct go_function function;
    if (!go_table_function(table, link_addr, &function))
        return false;
    uint32_t sp_delta =
        go_table_value(table, function.stack_table, link_addr - function.start_addr);
    *frame = (struct go_frame){ function.name, function.start_addr, sp_delta, function.flags };
    return sp_delta != GO_NO_VALUE;
}
