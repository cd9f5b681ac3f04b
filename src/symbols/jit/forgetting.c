// A JIT lists new code for ever, but in the same addresses. A table without the pieces that are
// wholly replaced is no larger than those addresses allow.
#include "symbols/jit/pieces.h"

static bool is_later(const struct piece *piece, const struct piece *other)
{
    if (piece->timed && piece->start_ns != other->start_ns)
        return piece->start_ns > other->start_ns;
    return piece > other;
}

// A piece that had taken this address of `old` by that time, or NULL.
static struct piece *find_successor(struct piece_table *table, const struct piece *old,
                                    uint64_t runtime_addr, uint64_t time_ns)
{
    struct range_search search =
        range_search_start(old->timed ? &table->timed_extents : &table->extents, runtime_addr);
    for (const struct range *extent; (extent = range_search_next(&search));) {
        struct piece *piece = &table->pieces.items[extent->value];
        if (is_later(piece, old) && (piece->timed ? piece->start_ns : piece->listed_ns) <= time_ns)
            return piece;
    }
    return NULL;
}

// Marks the successors of `old`. False if any of its addresses has none.
static bool mark_successors(struct piece_table *table, const struct piece *old, uint64_t time_ns)
{
    uint64_t runtime_addr = old->start_addr;
    for (int count = 0; count < MAX_RANGE_OVERLAP; count++) {
        struct piece *successor = find_successor(table, old, runtime_addr, time_ns);
        if (!successor)
            return false;
        successor->has_replaced = true;
        runtime_addr = successor->start_addr + successor->size;
        if (runtime_addr >= old->start_addr + old->size)
            return true;
    }
    return false;
}

static uint32_t copy_text(const struct piece_table *from, uint32_t index, struct piece_table *to)
{
    const char *text = from->strings.strings.items[index];
    return piece_table_add_text(to, (struct bytes){ (const uint8_t *)text, strlen(text) });
}

// Gives its index in `to`, or NO_INDEX when memory runs out.
static uint32_t copy_piece(const struct piece_table *from, struct piece piece,
                           struct piece_table *to)
{
    uint32_t first_line = (uint32_t)to->lines.count;
    for (uint32_t i = 0; i < piece.line_count; i++) {
        struct piece_line line = from->lines.items[piece.first_line + i];
        if (line.file != NO_INDEX)
            line.file = copy_text(from, line.file, to);
        if (to->lines.count == MAX_PIECE_LINE_COUNT || !vector_append(&to->lines, line))
            return NO_INDEX;
    }
    piece.first_line = first_line;
    piece.name = copy_text(from, piece.name, to);
    return piece_table_add(to, piece);
}

uint32_t *piece_table_forget_replaced(struct piece_table *table, uint64_t time_ns)
{
    size_t count = table->pieces.count;
    uint32_t *new_indexes = calloc(count, sizeof *new_indexes);
    if (!new_indexes)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (mark_successors(table, &table->pieces.items[i], time_ns))
            new_indexes[i] = NO_INDEX;
    }

    struct piece_table kept = { .is_closed = table->is_closed, .closed_ns = table->closed_ns };
    for (size_t i = 0; i < count; i++) {
        if (new_indexes[i] == NO_INDEX)
            continue;
        new_indexes[i] = copy_piece(table, table->pieces.items[i], &kept);
        if (new_indexes[i] == NO_INDEX) {
            piece_table_fini(&kept);
            free(new_indexes);
            return NULL;
        }
    }
    piece_table_fini(table);
    *table = kept;
    return new_indexes;
}
