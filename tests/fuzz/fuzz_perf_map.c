// Reads a perf map in two steps, as if it had grown in between. Forgetting the replaced pieces must
// leave every listed address with a piece.
#include "symbols/jit/pieces.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct piece_table table = { 0 };
    size_t offset = perf_map_read(&table, (struct bytes){ data, size / 2 }, 0, 0);
    perf_map_read(&table, (struct bytes){ data, size }, offset, 1);
    range_table_sort(&table.extents);
    struct arena arena = { 0 };
    struct range_table listed = range_table_copy(&table.extents, &arena);
    free(piece_table_forget_replaced(&table, UINT64_MAX));
    range_table_sort(&table.extents);
    for (size_t i = 0; i < listed.ranges.count && listed.ranges.count < MAX_RANGE_OVERLAP; i++) {
        if (!range_table_find(&table.extents, listed.ranges.items[i].end_addr - 1))
            abort();
    }
    arena_fini(&arena);
    piece_table_fini(&table);
    return 0;
}
