// A piece surely holds its addresses from when it was seen listed until the next piece there may
// have been made. In between, no name is given.
#include "symbols/jit/listing.h"

#include "os/clock.h"

// Even a runtime that lists its code at once may do so just after starting it.
#define USUAL_DELAY_NS NS_PER_MS
// A longer delay comes from a buffer, and ends with the file's next growth.
#define MAX_DELAY_NS (250 * NS_PER_MS)
// Two names for one address within this time suggest that lines are written in batches.
#define BRIEF_LOOK_NS (20 * NS_PER_MS)

enum { DELAY_SAFETY_FACTOR = 2 };

void listing_fini(struct listing *listing)
{
    vector_fini(&listing->found);
}

void listing_add_look(struct listing *listing, struct piece_table *table, size_t first_piece,
                      struct look look)
{
    if (first_piece == table->pieces.count)
        return;
    for (size_t i = first_piece; i < table->pieces.count; i++) {
        table->pieces.items[i].listed_ns = look.listed_ns;
        table->pieces.items[i].previous_growth_ns = listing->grew_ns;
    }
    listing->grew_ns = look.absent_ns;
}

static uint64_t earliest_start_ns(const struct listing *listing, const struct piece *piece)
{
    uint64_t time_ns = listing->is_late ? piece->previous_growth_ns : piece->start_ns;
    uint64_t delay_ns = USUAL_DELAY_NS + DELAY_SAFETY_FACTOR * listing->delay_ns;
    return time_ns > delay_ns ? time_ns - delay_ns : 0;
}

static void note_delay(struct listing *listing, uint64_t delay_ns)
{
    listing->is_late = true;
    if (delay_ns > listing->delay_ns)
        listing->delay_ns = delay_ns < MAX_DELAY_NS ? delay_ns : MAX_DELAY_NS;
}

// Lists the pieces at the address, less some that were replaced before the query's time. False if
// there are too many, or if one of that time may have been forgotten.
static bool collect(struct listing *listing, const struct piece_table *table,
                    const struct piece_query *query)
{
    listing->found.count = 0;
    const struct range *settled = NULL;
    struct range_search search = range_search_start(&table->extents, query->runtime_addr);
    for (const struct range *extent; (extent = range_search_next(&search));) {
        const struct piece *piece = &table->pieces.items[extent->value];
        bool was_listed = piece->listed_ns <= query->first_ns;
        if ((piece->has_replaced && !was_listed) || !vector_append(&listing->found, extent->value))
            return false;
        // One piece that was replaced is enough to show that the address has been reused.
        if (settled && settled->start_addr == extent->start_addr)
            range_search_skip_start(&search, extent);
        else if (was_listed)
            settled = extent;
    }
    return search.next == NO_INDEX;
}

// The last piece that was surely listed at `time_ns`, or else the first that ever was.
static uint32_t oldest_candidate(const struct listing *listing, const struct piece_table *table,
                                 uint64_t time_ns)
{
    uint32_t first = NO_INDEX;
    uint32_t last_listed = NO_INDEX;
    for (size_t i = 0; i < listing->found.count; i++) {
        uint32_t index = listing->found.items[i];
        first = index < first ? index : first;
        if (table->pieces.items[index].listed_ns <= time_ns &&
            (last_listed == NO_INDEX || index > last_listed))
            last_listed = index;
    }
    return last_listed != NO_INDEX ? last_listed : first;
}

static void look_for_delay(struct listing *listing, const struct piece_table *table,
                           const struct piece *oldest, uint64_t sampled_ns)
{
    if (oldest->start_ns > sampled_ns + USUAL_DELAY_NS)
        note_delay(listing, oldest->start_ns - sampled_ns);
    for (size_t i = 1; i < listing->found.count; i++) {
        const struct piece *a = &table->pieces.items[listing->found.items[i - 1]];
        const struct piece *b = &table->pieces.items[listing->found.items[i]];
        bool share_look = a->start_ns && a->start_ns == b->start_ns;
        if (share_look && a->name != b->name && a->listed_ns <= a->start_ns + BRIEF_LOOK_NS)
            note_delay(listing, a->start_ns - a->previous_growth_ns);
    }
}

// Whether code that has yet to be listed may have been running.
static bool outruns_file(const struct listing *listing, const struct piece_query *query)
{
    return query->last_ns > query->complete_ns ||
           (listing->delay_ns &&
            query->last_ns + DELAY_SAFETY_FACTOR * listing->delay_ns > query->looked_ns);
}

uint32_t listing_find(struct listing *listing, const struct piece_table *table,
                      const struct piece_query *query)
{
    if (!collect(listing, table, query))
        return PIECE_TOO_OLD;
    uint32_t oldest = oldest_candidate(listing, table, query->first_ns);
    if (oldest == NO_INDEX)
        return NO_INDEX;
    const struct piece *pieces = table->pieces.items;
    look_for_delay(listing, table, &pieces[oldest], query->first_ns);
    for (size_t i = 0; i < listing->found.count; i++) {
        uint32_t other = listing->found.items[i];
        bool differs = pieces[other].name != pieces[oldest].name;
        if ((differs || pieces[other].has_replaced) && outruns_file(listing, query))
            return PIECE_IN_DOUBT;
        if (differs && other > oldest &&
            earliest_start_ns(listing, &pieces[other]) <= query->last_ns)
            return PIECE_IN_DOUBT;
    }
    return oldest;
}
