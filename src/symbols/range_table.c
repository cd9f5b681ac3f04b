// Sorting and searching address ranges.
#include "symbols/range_table.h"

#include <string.h>

enum { RADIX_BITS = 8, RADIX = 1 << RADIX_BITS, INSERTION_SORT_LIMIT = 24 };

bool range_table_add(struct range_table *table, uint64_t start_addr, uint64_t end_addr,
                     uint32_t value)
{
    struct range range = { start_addr, end_addr, value, NO_INDEX };
    return table->ranges.count < NO_INDEX && vector_append(&table->ranges, range);
}

static void insertion_sort(struct range *ranges, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct range moved = ranges[i];
        size_t place = i;
        for (; place > 0 && ranges[place - 1].start_addr > moved.start_addr; place--)
            ranges[place] = ranges[place - 1];
        ranges[place] = moved;
    }
}

static void sort_by_digit(const struct range *from, struct range *to, size_t count, unsigned shift)
{
    size_t places[RADIX + 1] = { 0 };
    for (size_t i = 0; i < count; i++)
        places[(from[i].start_addr >> shift) % RADIX + 1]++;
    for (size_t digit = 1; digit < RADIX; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].start_addr >> shift) % RADIX]++] = from[i];
}

// One image's addresses differ in three or four bytes, so this is several times faster than qsort.
static bool radix_sort(struct range *ranges, size_t count)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= ranges[i].start_addr ^ ranges[0].start_addr;
        sorted = sorted && ranges[i - 1].start_addr <= ranges[i].start_addr;
    }
    if (sorted)
        return true;
    struct range *spare = malloc(count * sizeof *spare);
    if (!spare)
        return false;
    struct range *from = ranges;
    for (unsigned shift = 0; shift < 64; shift += RADIX_BITS) {
        if ((differing >> shift) % RADIX == 0)
            continue;
        struct range *to = from == ranges ? spare : ranges;
        sort_by_digit(from, to, count, shift);
        from = to;
    }
    if (from != ranges)
        memcpy(ranges, from, count * sizeof *ranges);
    free(spare);
    return true;
}

bool range_table_sort(struct range_table *table)
{
    struct range *ranges = table->ranges.items;
    size_t count = table->ranges.count;
    if (count <= INSERTION_SORT_LIMIT) {
        insertion_sort(ranges, count);
    } else if (!radix_sort(ranges, count)) {
        range_table_fini(table);
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t outer = i ? (uint32_t)i - 1 : NO_INDEX;
        while (outer != NO_INDEX && ranges[outer].end_addr <= ranges[i].start_addr)
            outer = ranges[outer].outer;
        ranges[i].outer = outer;
    }
    return true;
}

void range_table_fini(struct range_table *table)
{
    vector_fini(&table->ranges);
}

struct range_table range_table_copy(const struct range_table *table, struct arena *arena)
{
    size_t count = table->ranges.count;
    struct range *ranges = count ? arena_alloc(arena, count, sizeof *ranges) : NULL;
    if (!ranges)
        return (struct range_table){ 0 };
    memcpy(ranges, table->ranges.items, count * sizeof *ranges);
    return (struct range_table){ { ranges, count, count } };
}

uint32_t range_table_floor(const struct range_table *table, uint64_t addr)
{
    const struct range *ranges = table->ranges.items;
    if (!table->ranges.count || ranges[0].start_addr > addr)
        return NO_INDEX;
    // In this form the search has no branch to mispredict, but nothing is fetched ahead by a guess.
    size_t low = 0;
    for (size_t count = table->ranges.count; count > 1; count -= count / 2) {
        __builtin_prefetch(&ranges[low + count / 4]);
        __builtin_prefetch(&ranges[low + count / 2 + count / 4]);
        low += ranges[low + count / 2].start_addr <= addr ? count / 2 : 0;
    }
    return (uint32_t)low;
}

struct range_search range_search_start(const struct range_table *table, uint64_t addr)
{
    return (struct range_search){ table, addr, range_table_floor(table, addr), 0 };
}

const struct range *range_search_next(struct range_search *search)
{
    while (search->next != NO_INDEX && search->steps++ < MAX_RANGE_OVERLAP) {
        const struct range *range = &search->table->ranges.items[search->next];
        search->next = range->outer;
        if (search->addr < range->end_addr)
            return range;
    }
    return NULL;
}

void range_search_skip_start(struct range_search *search, const struct range *range)
{
    search->next =
        range->start_addr ? range_table_floor(search->table, range->start_addr - 1) : NO_INDEX;
}

const struct range *range_table_find(const struct range_table *table, uint64_t addr)
{
    struct range_search search = range_search_start(table, addr);
    return range_search_next(&search);
}
