// A JIT lists new code for ever, but in the same addresses. A table without the pieces that are
// wholly replaced is no larger than those addresses allow.
#include "symbols/jit/pieces.h"

// On average. Pieces can be piled up so that each takes millions; those left over are then kept.
enum { SEARCH_STEPS_PER_PIECE = 256 };

struct successor_search {
    struct piece_table *table;
    uint64_t time_ns;
    int64_t steps_left;
};

static bool is_later(const struct piece *piece, const struct piece *other)
{
    if (piece->timed && piece->start_ns != other->start_ns)
        return piece->start_ns > other->start_ns;
    return piece > other;
}

// A piece that had taken this address of `old` by the search's time, or NULL.
static struct piece *find_successor(struct successor_search *search, const struct piece *old,
                                    uint64_t runtime_addr)
{
    struct piece_table *table = search->table;
    struct range_search ranges =
        range_search_start(old->timed ? &table->timed_extents : &table->extents, runtime_addr);
    struct piece *successor = NULL;
    for (const struct range *extent; !successor && (extent = range_search_next(&ranges));) {
        struct piece *piece = &table->pieces.items[extent->value];
        if (is_later(piece, old) && piece_known_ns(piece) <= search->time_ns)
            successor = piece;
    }
    search->steps_left -= ranges.steps;
    return successor;
}

// Marks the successors of `old`. False unless each of its addresses is found to have one.
static bool mark_successors(struct successor_search *search, const struct piece *old)
{
    for (uint64_t runtime_addr = old->start_addr; runtime_addr < old->start_addr + old->size;) {
        struct piece *successor =
            search->steps_left > 0 ? find_successor(search, old, runtime_addr) : NULL;
        if (!successor)
            return false;
        successor->has_replaced = true;
        runtime_addr = successor->start_addr + successor->size;
    }
    return true;
}

// Texts are shared by lines, and lines by the pieces that a move has made. Each is copied once.
struct table_copy {
    const struct piece_table *from;
    struct piece_table to;
    struct map texts;
    struct map first_lines;
    bool failed;
};

static uint32_t copy_text(struct table_copy *copy, uint32_t index)
{
    uint32_t copied = map_get(&copy->texts, index);
    if (index == NO_INDEX || copied != NO_INDEX)
        return copied;
    const char *text = copy->from->strings.strings.items[index];
    copied = piece_table_add_text(&copy->to, (struct bytes){ (const uint8_t *)text, strlen(text) });
    copy->failed |= copied == NO_INDEX || !map_put(&copy->texts, index, copied);
    return copied;
}

// Gives the new index of the piece's first line.
static uint32_t copy_lines(struct table_copy *copy, const struct piece *piece)
{
    uint32_t first_line = map_get(&copy->first_lines, piece->first_line);
    if (first_line != NO_INDEX)
        return first_line;
    first_line = (uint32_t)copy->to.lines.count;
    copy->failed |= !map_put(&copy->first_lines, piece->first_line, first_line);
    for (uint32_t i = 0; i < piece->line_count && !copy->failed; i++) {
        struct piece_line line = copy->from->lines.items[piece->first_line + i];
        line.file = copy_text(copy, line.file);
        copy->failed |= !vector_append(&copy->to.lines, line);
    }
    return first_line;
}

static uint32_t copy_piece(struct table_copy *copy, struct piece piece)
{
    piece.first_line = piece.line_count ? copy_lines(copy, &piece) : 0;
    piece.name = copy_text(copy, piece.name);
    uint32_t index = piece_table_add(&copy->to, piece);
    copy->failed |= index == NO_INDEX;
    return index;
}

// Keeps the pieces whose new index is not NO_INDEX, and sets that. False when memory runs out.
static bool compact(struct piece_table *table, uint32_t *new_indexes)
{
    struct table_copy copy = { table,
                               { .is_closed = table->is_closed, .closed_ns = table->closed_ns } };
    for (size_t i = 0; i < table->pieces.count && !copy.failed; i++) {
        if (new_indexes[i] != NO_INDEX)
            new_indexes[i] = copy_piece(&copy, table->pieces.items[i]);
    }
    map_fini(&copy.texts);
    map_fini(&copy.first_lines);
    piece_table_fini(copy.failed ? &copy.to : table);
    if (!copy.failed)
        *table = copy.to;
    return !copy.failed;
}

uint32_t *piece_table_forget_replaced(struct piece_table *table, uint64_t time_ns)
{
    size_t count = table->pieces.count;
    uint32_t *new_indexes = calloc(count, sizeof *new_indexes);
    if (!new_indexes)
        return NULL;
    struct successor_search search = { table, time_ns, (int64_t)count * SEARCH_STEPS_PER_PIECE };
    for (size_t i = 0; i < count; i++) {
        if (mark_successors(&search, &table->pieces.items[i]))
            new_indexes[i] = NO_INDEX;
    }
    if (compact(table, new_indexes))
        return new_indexes;
    free(new_indexes);
    return NULL;
}
