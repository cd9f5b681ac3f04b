// Follows the chain of inlined calls at an address. Each is an inlinedCall of Go's runtime.
#include "symbols/go.h"

enum { INLINED_CALL_SIZE_1_18 = 20, INLINED_CALL_SIZE_1_20 = 16 };

static bool locate(const struct go_table *table, const struct go_function *function,
                   uint64_t distance, struct source_frame *frame)
{
    uint32_t line = go_table_value(table, function->line_table, distance);
    uint32_t file = go_table_value(table, function->file_table, distance);
    *frame = (struct source_frame){ .line = line };
    frame->file = go_table_file(table, function, file);
    return line != GO_NO_VALUE;
}

// Names the frame after an inlined call, and gives a place in the caller that has the call's line.
static uint64_t name_inlined(const struct go_table *table, const struct go_function *function,
                             uint64_t index, struct source_frame *frame)
{
    size_t size = table->has_start_lines ? INLINED_CALL_SIZE_1_20 : INLINED_CALL_SIZE_1_18;
    struct cursor c = cursor_over(bytes_slice(function->inlined_calls, index * size, size));
    cursor_skip(&c, table->has_start_lines ? sizeof(uint32_t) : 3 * sizeof(uint32_t));
    uint32_t name = cursor_u32(&c);
    uint32_t caller_distance = cursor_u32(&c);
    if (table->has_start_lines)
        frame->start_line = cursor_u32(&c);
    frame->name = c.failed ? NULL : go_table_name(table, name);
    return caller_distance;
}

// Fills the frames innermost first, and gives their number, or 0 if the records make no sense.
static size_t read_chain(const struct go_table *table, const struct go_function *function,
                         uint64_t distance, struct source_frame *frames)
{
    for (size_t count = 0; count < MAX_INLINE_DEPTH; count++) {
        if (!locate(table, function, distance, &frames[count]))
            return 0;
        uint32_t index = go_table_value(table, function->inline_table, distance);
        if (index == GO_NO_VALUE)
            return count + 1;
        distance = name_inlined(table, function, index, &frames[count]);
        if (!frames[count].name)
            return 0;
    }
    return 0;
}

bool go_resolve(const struct go_table *table, uint64_t link_addr, struct resolved_address *resolved)
{
    struct go_function function;
    if (!go_table_function(table, link_addr, &function))
        return false;
    uint64_t distance = link_addr - function.start_addr;
    struct source_frame *frames = resolved->frames;
    size_t count = read_chain(table, &function, distance, frames);
    struct source_frame entry;
    locate(table, &function, 0, &entry);
    if (!count) {
        // The lines end where the function does, before any padding or foreign code.
        if (!locate(table, &function, distance, &frames[0]))
            return false;
        // The line is that of an inlined function, which cannot be named.
        frames[count++] = (struct source_frame){ .file = entry.file };
    }
    for (size_t i = 0; i < count / 2; i++) {
        struct source_frame inner = frames[i];
        frames[i] = frames[count - 1 - i];
        frames[count - 1 - i] = inner;
    }
    frames[0].name = function.name;
    frames[0].start_line = function.start_line;
    // A function may begin with an inlined call, which may come from another file.
    if (go_table_value(table, function.inline_table, 0) == GO_NO_VALUE)
        frames[0].start_file = entry.file;
    resolved->count = count;
    resolved->function_addr = function.start_addr;
    return true;
}
