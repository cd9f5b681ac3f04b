// The table of generated code, within its limits.
#include "symbols/jit/pieces.h"

uint32_t piece_table_add_text(struct piece_table *table, struct bytes text)
{
    if (!text.size || table->text_size > MAX_PIECE_TEXT_SIZE)
        return NO_INDEX;
    // The target can change a mapped file at any moment, so the pool gets a copy that holds still.
    char copy[MAX_PIECE_NAME_SIZE];
    size_t size = text.size < sizeof copy ? text.size : sizeof copy;
    memcpy(copy, text.data, size);
    size_t known_count = table->strings.strings.count;
    uint32_t index = copy[0] ? string_pool_add_text(&table->strings, copy, size) : NO_INDEX;
    if (table->strings.strings.count > known_count)
        table->text_size += size;
    return index;
}

void piece_table_close(struct piece_table *table, uint64_t time_ns)
{
    if (!table->is_closed || time_ns < table->closed_ns)
        table->closed_ns = time_ns;
    table->is_closed = true;
}

uint32_t piece_table_add(struct piece_table *table, struct piece piece)
{
    bool has_room =
        table->pieces.count < MAX_PIECE_COUNT && table->text_size <= MAX_PIECE_TEXT_SIZE;
    if (has_room &&
        (piece.name == NO_INDEX || !piece.size || piece.size > UINT64_MAX - piece.start_addr))
        return NO_INDEX;
    uint32_t index = (uint32_t)table->pieces.count;
    struct range_table *extents = piece.timed ? &table->timed_extents : &table->extents;
    if (has_room && vector_append(&table->pieces, piece) &&
        range_table_add(extents, piece.start_addr, piece.start_addr + piece.size, index))
        return index;
    piece_table_close(table, piece.start_ns);
    return NO_INDEX;
}

void piece_table_fini(struct piece_table *table)
{
    vector_fini(&table->pieces);
    vector_fini(&table->lines);
    range_table_fini(&table->extents);
    range_table_fini(&table->timed_extents);
    string_pool_fini(&table->strings);
}
