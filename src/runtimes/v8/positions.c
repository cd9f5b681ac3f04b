// Decodes the tables of V8's source-position-table.cc and bytecode-offset-iterator.h.
#include "runtimes/v8/positions.h"

#include "base/search.h"
#include "runtimes/v8/bytecode_sizes.h"
#include "runtimes/v8/safepoints.h"
#include "runtimes/v8/translations.h"

enum { MAX_INLINED_CALLS = 4096 };

// A SourcePosition holds each of its two numbers plus one, so that zero is none.
enum { IS_EXTERNAL = 1, SCRIPT_OFFSET_SHIFT = 1, SCRIPT_OFFSET_BITS = 30, INLINING_BITS = 16 };

// The functions that code was made from, as far as they have been read.
struct sources {
    const struct v8_scripts *scripts;
    struct v8_function function;
    struct v8_positions *positions;
};

static uint32_t take_bits(uint64_t word, unsigned shift, unsigned count)
{
    return (uint32_t)(word >> shift) & ((UINT32_C(1) << count) - 1);
}

static bool decode_position(const struct sources *sources, uint64_t word,
                            struct v8_position *position)
{
    uint32_t offset = take_bits(word, SCRIPT_OFFSET_SHIFT, SCRIPT_OFFSET_BITS);
    position->call = take_bits(word, SCRIPT_OFFSET_SHIFT + SCRIPT_OFFSET_BITS, INLINING_BITS) - 1;
    struct v8_function function = sources->function;
    if (position->call != NO_INDEX) {
        if (position->call >= sources->positions->calls.count)
            return false;
        function = sources->positions->calls.items[position->call].function;
    }
    const struct v8_script *script = &sources->scripts->list.items[function.script];
    position->line = offset && !(word & IS_EXTERNAL) ? v8_script_line(script, offset - 1) : 0;
    return true;
}

static bool add_range(struct v8_positions *positions, uint32_t start_offset,
                      struct v8_position position)
{
    return vector_append(&positions->ranges, (struct v8_position_range){ start_offset, position });
}

// Each entry has the change in the code offset, whose sign marks a statement, and that in the
// position. Both are in zigzag form, and the offset starts at -1.
static bool decode_table(const struct sources *sources, struct bytes table)
{
    uint64_t offset_plus_one = 0;
    uint64_t word = 0;
    for (struct cursor c = cursor_over(table); cursor_left(&c);) {
        offset_plus_one += (uint32_t)cursor_uleb(&c) >> 1;
        uint64_t change = cursor_uleb(&c);
        word += (change >> 1) ^ -(change & 1);
        struct v8_position position;
        if (c.failed || offset_plus_one > UINT32_MAX ||
            !decode_position(sources, word, &position) ||
            !add_range(sources->positions, offset_plus_one ? (uint32_t)offset_plus_one - 1 : 0,
                       position))
            return false;
    }
    return true;
}

static bool read_table(struct v8_reader *reader, const struct sources *sources, uint64_t pointer)
{
    struct buffer table = { 0 };
    bool is_read = v8_read_bytes(&reader->heap, pointer, &table) &&
                   decode_table(sources, buffer_bytes(&table));
    buffer_fini(&table);
    return is_read;
}

static bool read_deopt_data(struct v8_heap *heap, const struct v8_code_header *header,
                            struct v8_object *data, struct v8_object *literals)
{
    return v8_read_any(heap, header->data, data) &&
           v8_read_any(heap, v8_read_item(heap, data, heap->layout->deopt_literals), literals);
}

static bool read_literal(struct v8_reader *reader, const struct v8_object *literals,
                         uint32_t literal, struct v8_object *shared, struct v8_function *function)
{
    struct v8_heap *heap = &reader->heap;
    return v8_read(heap, v8_read_item(heap, literals, literal), heap->layout->shared_type,
                   shared) &&
           v8_read_function(reader->machine, &reader->scripts, heap, shared, function);
}

// `first_calls` has the first call of each literal, so that a function is read only once.
static bool read_inlined_function(struct v8_reader *reader, const struct sources *sources,
                                  const struct v8_object *literals, uint32_t literal,
                                  struct map *first_calls, struct v8_function *function)
{
    uint32_t earlier = map_get(first_calls, literal);
    if (literal == NO_INDEX || earlier != NO_INDEX) {
        *function = literal == NO_INDEX ? sources->function
                                        : sources->positions->calls.items[earlier].function;
        return true;
    }
    struct v8_object shared;
    return read_literal(reader, literals, literal, &shared, function) &&
           map_put(first_calls, literal, (uint32_t)sources->positions->calls.count);
}

// An InliningPosition has the call's position, the callee's number among the literals, and padding.
static bool read_inlined_calls(struct v8_reader *reader, const struct sources *sources,
                               const struct v8_code_header *header)
{
    struct v8_heap *heap = &reader->heap;
    struct v8_object data;
    struct v8_object literals;
    struct buffer list = { 0 };
    struct map first_calls = { 0 };
    bool is_read =
        read_deopt_data(heap, header, &data, &literals) &&
        v8_read_bytes(heap, v8_read_item(heap, &data, heap->layout->deopt_inlining), &list);
    for (struct cursor c = cursor_over(buffer_bytes(&list)); is_read && cursor_left(&c);) {
        uint64_t word = cursor_u64(&c);
        uint32_t literal = (uint32_t)cursor_u64(&c);
        struct v8_inlined_call call;
        is_read = !c.failed && sources->positions->calls.count < MAX_INLINED_CALLS &&
                  decode_position(sources, word, &call.caller) &&
                  read_inlined_function(reader, sources, &literals, literal, &first_calls,
                                        &call.function) &&
                  vector_append(&sources->positions->calls, call);
    }
    buffer_fini(&list);
    map_fini(&first_calls);
    return is_read;
}

static const struct v8_position_range *find_range(const struct v8_positions *positions,
                                                  uint32_t offset)
{
    size_t next = COUNT_LEADING(i, positions->ranges.count,
                                positions->ranges.items[i].start_offset <= offset);
    return next ? &positions->ranges.items[next - 1] : NULL;
}

// The table has the size of the prologue, and then that of each bytecode's instructions.
static bool map_to_baseline_code(struct v8_reader *reader, struct bytes table,
                                 struct bytes bytecode, const struct v8_positions *of_bytecode,
                                 struct v8_positions *positions)
{
    struct cursor sizes = cursor_over(table);
    struct cursor bytecodes = cursor_over(bytecode);
    uint64_t code_offset = cursor_uleb(&sizes);
    const struct v8_position_range *latest = NULL;
    while (cursor_left(&sizes) && cursor_left(&bytecodes) && code_offset <= UINT32_MAX) {
        const struct v8_position_range *range = find_range(of_bytecode, (uint32_t)bytecodes.offset);
        if (range != latest && range &&
            !add_range(positions, (uint32_t)code_offset, range->position))
            return false;
        latest = range;
        code_offset += cursor_uleb(&sizes);
        v8_skip_bytecode(reader->bytecode_sizes, &bytecodes);
    }
    return !cursor_left(&sizes) && !cursor_left(&bytecodes) && !bytecodes.failed;
}

static bool read_baseline_positions(struct v8_reader *reader, const struct v8_code_header *header,
                                    const struct sources *sources)
{
    struct v8_heap *heap = &reader->heap;
    struct v8_code_header bytecode_header;
    struct v8_positions of_bytecode = { 0 };
    struct sources bytecode_sources = { sources->scripts, sources->function, &of_bytecode };
    struct buffer table = { 0 };
    struct buffer bytecode = { 0 };
    bool is_read =
        v8_read_bytecode_header(heap, v8_unwrap_bytecode(heap, header->data), &bytecode_header) &&
        read_table(reader, &bytecode_sources, bytecode_header.positions) &&
        v8_read_bytes(heap, header->positions, &table) &&
        v8_read_bytes(heap, bytecode_header.data, &bytecode) &&
        map_to_baseline_code(reader, buffer_bytes(&table), buffer_bytes(&bytecode), &of_bytecode,
                             sources->positions);
    v8_positions_fini(&of_bytecode);
    buffer_fini(&table);
    buffer_fini(&bytecode);
    return is_read;
}

// Maglev's code for a loop that is already running has the loop's own position throughout.
static bool has_false_positions(struct v8_heap *heap, const struct v8_code_header *header)
{
    uint64_t loop_offset_index = heap->layout->deopt_literals + UINT64_C(1);
    struct v8_object data;
    return header->tier == V8_MAGLEV &&
           (!v8_read_any(heap, header->data, &data) ||
            v8_small_integer(v8_read_item(heap, &data, loop_offset_index)) >= 0);
}

bool v8_read_positions(struct v8_reader *reader, const struct v8_code_header *header,
                       struct v8_function function, struct v8_positions *positions)
{
    struct sources sources = { &reader->scripts, function, positions };
    if (v8_is_optimized(header))
        return read_inlined_calls(reader, &sources, header) &&
               (has_false_positions(&reader->heap, header) ||
                read_table(reader, &sources, header->positions));
    bool is_read = header->tier == V8_SPARKPLUG ? read_baseline_positions(reader, header, &sources)
                                                : read_table(reader, &sources, header->positions);
    if (!is_read)
        v8_positions_fini(positions);
    return true;
}

bool v8_find_position(const struct v8_code_header *header, const struct v8_positions *positions,
                      uint32_t offset, struct v8_position *position)
{
    const struct v8_position_range *range = find_range(positions, offset);
    if (!range)
        return false;
    *position = range->position;
    // In optimized code the last range runs on over the slow paths and the trampolines.
    return !v8_is_optimized(header) ||
           range != &positions->ranges.items[positions->ranges.count - 1];
}

static uint32_t read_bytecode_line(struct v8_reader *reader, const struct v8_object *shared,
                                   struct v8_function function, uint32_t offset)
{
    struct v8_code_header header;
    struct v8_positions positions = { 0 };
    struct v8_position position = { 0 };
    if (v8_read_bytecode_header(&reader->heap, v8_bytecode_of(&reader->heap, shared), &header) &&
        v8_read_positions(reader, &header, function, &positions))
        v8_find_position(&header, &positions, offset, &position);
    v8_positions_fini(&positions);
    return position.line;
}

// In many releases Maglev records no positions, but the deoptimizer must know each call's frames.
static bool translate(struct v8_reader *reader, const struct v8_code_header *header,
                      const struct sources *sources, uint32_t deopt_index,
                      struct v8_position *position)
{
    struct v8_heap *heap = &reader->heap;
    struct v8_positions *positions = sources->positions;
    struct v8_object data;
    struct v8_object literals;
    struct v8_translation translation;
    if (!read_deopt_data(heap, header, &data, &literals) ||
        !v8_read_translation(heap, &data, deopt_index, &translation))
        return false;
    *position = (struct v8_position){ .call = NO_INDEX };
    for (size_t i = 0; i < translation.count; i++) {
        struct v8_translated_frame frame = translation.frames[i];
        struct v8_object shared;
        struct v8_inlined_call call = { .caller = *position };
        if (!read_literal(reader, &literals, frame.literal, &shared, &call.function))
            return false;
        if (i == 0 && call.function.number != sources->function.number)
            return false;
        if (i > 0) {
            position->call = (uint32_t)positions->calls.count;
            if (position->call == MAX_INLINED_CALLS || !vector_append(&positions->calls, call))
                return false;
        }
        position->line = read_bytecode_line(reader, &shared, call.function, frame.bytecode_offset);
    }
    return true;
}

bool v8_find_return(struct v8_reader *reader, const struct v8_code_header *header,
                    struct v8_function function, struct v8_positions *positions,
                    uint32_t return_offset, struct v8_return *found)
{
    uint32_t number = map_get(&positions->return_numbers, return_offset);
    if (number != NO_INDEX) {
        *found = positions->returns.items[number];
        return true;
    }
    struct sources sources = { &reader->scripts, function, positions };
    struct v8_safepoint safepoint;
    if (!v8_find_safepoint(&reader->heap, header, return_offset, &safepoint))
        return false;
    found->is_trampoline = safepoint.return_offset != return_offset;
    bool is_translated =
        safepoint.deopt_index != NO_INDEX &&
        translate(reader, header, &sources, safepoint.deopt_index, &found->position);
    return (is_translated ||
            v8_find_position(header, positions, safepoint.return_offset - 1, &found->position)) &&
           vector_append(&positions->returns, *found) &&
           map_put(&positions->return_numbers, return_offset,
                   (uint32_t)positions->returns.count - 1);
}

size_t v8_positions_size(const struct v8_positions *positions)
{
    return positions->ranges.capacity * sizeof *positions->ranges.items +
           positions->calls.capacity * sizeof *positions->calls.items;
}

void v8_positions_fini(struct v8_positions *positions)
{
    vector_fini(&positions->ranges);
    vector_fini(&positions->calls);
    vector_fini(&positions->returns);
    map_fini(&positions->return_numbers);
}
