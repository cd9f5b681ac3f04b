// A process's code regions, kept sorted for a binary search. They lie in short blocks, so that a
// change among thousands moves only a few.
#include "unwind/code_map.h"

#include <string.h>

#include "base/search.h"

enum { MAX_BLOCK_REGIONS = 128 };

struct code_block {
    VECTOR(struct code_region) regions; // never empty
};

// The index of the first region that ends above the address.
static size_t first_ending_after(const struct code_block *block, uint64_t runtime_addr)
{
    return COUNT_LEADING(i, block->regions.count, block->regions.items[i].end_addr <= runtime_addr);
}

// The index of the first block that ends above the address, or else of the last.
static size_t find_block(const struct code_map *map, uint64_t runtime_addr)
{
    size_t low = 0;
    size_t high = map->blocks.count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct code_block *block = &map->blocks.items[middle];
        if (block->regions.items[block->regions.count - 1].end_addr <= runtime_addr)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Clears a range, keeping the parts of regions that stick out of it, and puts `added` there if
// given.
static bool replace_in_block(struct code_block *block, uint64_t start_addr, uint64_t end_addr,
                             const struct code_region *added)
{
    if (!vector_reserve(&block->regions, block->regions.count + 2))
        return false;

    struct code_region *regions = block->regions.items;
    size_t first = first_ending_after(block, start_addr);
    size_t end = first;
    while (end < block->regions.count && regions[end].start_addr < end_addr)
        end++;

    struct code_region pieces[3];
    size_t count = 0;
    if (first < end && regions[first].start_addr < start_addr) {
        pieces[count] = regions[first];
        pieces[count++].end_addr = start_addr;
    }
    if (added)
        pieces[count++] = *added;
    if (first < end && regions[end - 1].end_addr > end_addr) {
        pieces[count] = regions[end - 1];
        pieces[count++].start_addr = end_addr;
    }

    size_t after = block->regions.count - end;
    memmove(regions + first + count, regions + end, after * sizeof *regions);
    memcpy(regions + first, pieces, count * sizeof *regions);
    block->regions.count = first + count + after;
    return true;
}

static bool insert_block(struct code_map *map, size_t index, const struct code_region *regions,
                         size_t count)
{
    struct code_block block = { 0 };
    if (!vector_reserve(&map->blocks, map->blocks.count + 1) ||
        !vector_reserve(&block.regions, count))
        return false;
    for (size_t i = 0; i < count; i++)
        block.regions.items[block.regions.count++] = regions[i];
    struct code_block *place = &map->blocks.items[index];
    memmove(place + 1, place, (map->blocks.count++ - index) * sizeof *place);
    *place = block;
    return true;
}

static void drop_block_if_empty(struct code_map *map, size_t index)
{
    struct code_block *block = &map->blocks.items[index];
    if (block->regions.count)
        return;
    vector_fini(&block->regions);
    memmove(block, block + 1, (--map->blocks.count - index) * sizeof *block);
}

static bool split_block(struct code_map *map, size_t index)
{
    const struct code_block *block = &map->blocks.items[index];
    size_t kept = block->regions.count / 2;
    if (!insert_block(map, index + 1, block->regions.items + kept, block->regions.count - kept))
        return false;
    map->blocks.items[index].regions.count = kept;
    return true;
}

static bool replace_range(struct code_map *map, uint64_t start_addr, uint64_t end_addr,
                          const struct code_region *added)
{
    if (start_addr >= end_addr)
        return true;
    if (map->blocks.count == 0)
        return !added || insert_block(map, 0, added, 1);

    size_t index = find_block(map, start_addr);
    size_t next = index + 1;
    while (next < map->blocks.count &&
           map->blocks.items[next].regions.items[0].start_addr < end_addr) {
        if (!replace_in_block(&map->blocks.items[next], start_addr, end_addr, NULL))
            return false;
        drop_block_if_empty(map, next);
    }
    if (!replace_in_block(&map->blocks.items[index], start_addr, end_addr, added))
        return false;
    if (map->blocks.items[index].regions.count > MAX_BLOCK_REGIONS)
        return split_block(map, index);
    drop_block_if_empty(map, index);
    return true;
}

bool code_map_add(struct code_map *map, struct code_region region)
{
    map->change_count++;
    return replace_range(map, region.start_addr, region.end_addr, &region);
}

bool code_map_remove(struct code_map *map, uint64_t start_addr, uint64_t end_addr)
{
    map->change_count++;
    return replace_range(map, start_addr, end_addr, NULL);
}

bool code_map_copy(const struct code_map *from, struct code_map *to)
{
    code_map_fini(to);
    for (size_t i = 0; i < from->blocks.count; i++) {
        const struct code_block *block = &from->blocks.items[i];
        if (!insert_block(to, i, block->regions.items, block->regions.count))
            return false;
    }
    return true;
}

const struct code_region *code_map_next(const struct code_map *map, uint64_t runtime_addr)
{
    if (map->blocks.count == 0)
        return NULL;
    const struct code_block *block = &map->blocks.items[find_block(map, runtime_addr)];
    size_t index = first_ending_after(block, runtime_addr);
    return index < block->regions.count ? &block->regions.items[index] : NULL;
}

const struct code_region *code_map_find(const struct code_map *map, uint64_t runtime_addr)
{
    const struct code_region *region = code_map_next(map, runtime_addr);
    return region && region->start_addr <= runtime_addr ? region : NULL;
}

bool code_map_visit(const struct code_map *map, code_region_visitor *visit, void *context)
{
    for (size_t i = 0; i < map->blocks.count; i++) {
        const struct code_block *block = &map->blocks.items[i];
        for (size_t region = 0; region < block->regions.count; region++) {
            if (!visit(context, &block->regions.items[region]))
                return false;
        }
    }
    return true;
}

void code_map_fini(struct code_map *map)
{
    for (size_t i = 0; i < map->blocks.count; i++)
        vector_fini(&map->blocks.items[i].regions);
    vector_fini(&map->blocks);
}
