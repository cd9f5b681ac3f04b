// Reads a jitdump in two steps, as if it had grown in between, and a rotation had come too.
#include "symbols/jit/pieces.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct piece_table table = { 0 };
    struct jitdump_state state = { 0 };
    size_t offset = jitdump_read(&table, &state, (struct bytes){ data, size / 2 }, 0, 0);
    range_table_sort(&table.extents);
    range_table_sort(&table.timed_extents);
    uint32_t *new_indexes = piece_table_forget_replaced(&table, UINT64_MAX);
    if (new_indexes)
        jitdump_state_renumber(&state, new_indexes);
    free(new_indexes);
    state.monotonic_lead_ns = (int64_t)(size % 3) - 1;
    jitdump_read(&table, &state, (struct bytes){ data, size }, offset, 1);
    for (size_t i = 0; i < table.pieces.count; i++) {
        const struct piece *piece = &table.pieces.items[i];
        if (piece->name >= table.strings.strings.count ||
            piece->first_line + piece->line_count > table.lines.count)
            abort();
    }
    jitdump_state_fini(&state);
    piece_table_fini(&table);
    return 0;
}
