// Adds up self and total weights by visiting the sampled stacks in depth-first order. A key's total
// is then the weight that passes between its outermost entry to the path and that one's exit.
//
// Large trees do not fit the cache, so the tree is first laid out in that order, by passes in which
// no access has to wait for the one before.
#include "analyze/flat.h"

// A node's descendants follow it directly.
struct node {
    uint32_t parent;
    uint32_t frame;
};

struct key_state {
    uint32_t on_path; // how many locations between the root and here have this key
    uint32_t row;     // plus one
    struct weight passed_at_entry;
};

// The keys of a frame's locations. Most frames have one, which is kept here.
struct frame_keys {
    uint32_t count;
    uint32_t key_or_location;
};

struct counter {
    const struct profile *profile;
    const uint32_t *location_keys;
    struct frame_keys *frames;
    struct node *nodes;
    struct key_state *keys;
    flat_rows *rows;
    uint32_t part;
    size_t first_row; // of this part
    struct weight passed;
    uint32_t current; // the end of the path; NO_INDEX if that is empty
};

static uint32_t key_of_location(const struct counter *counter, size_t location)
{
    return counter->location_keys ? counter->location_keys[location]
                                  : counter->profile->locations.items[location].function;
}

static uint32_t key_of(const struct counter *counter, struct frame_keys frame, size_t index)
{
    return frame.count == 1 ? frame.key_or_location
                            : key_of_location(counter, frame.key_or_location + index);
}

static void describe_frames(struct counter *counter)
{
    for (size_t i = 0; i < counter->profile->frames.count; i++) {
        const struct profile_frame *frame = &counter->profile->frames.items[i];
        uint32_t first = frame->first_location;
        counter->frames[i] = (struct frame_keys){
            frame->location_count,
            frame->location_count == 1 ? key_of_location(counter, first) : first,
        };
    }
}

struct placement {
    uint32_t node;
    uint32_t free; // first the number of descendants, then the next node that no child has taken
};

// Fills `nodes`, and changes each tally's stack to its node.
static bool lay_out(struct counter *counter, tally_list *tallies)
{
    const struct profile_stack *stacks = counter->profile->stacks.items;
    size_t count = counter->profile->stacks.count;
    struct placement *places = calloc(count + 1, sizeof *places);
    if (!places)
        return false;
    for (size_t i = count; i-- > 0;) {
        if (stacks[i].parent != NO_INDEX)
            places[stacks[i].parent].free += places[i].free + 1;
    }
    struct placement top = { NO_INDEX, 0 };
    for (size_t i = 0; i < count; i++) {
        struct placement *parent = stacks[i].parent == NO_INDEX ? &top : &places[stacks[i].parent];
        uint32_t node = parent->free;
        parent->free += places[i].free + 1;
        places[i] = (struct placement){ node, node + 1 };
        counter->nodes[node] = (struct node){ parent->node, stacks[i].frame };
    }
    for (size_t i = 0; i < tallies->count; i++)
        tallies->items[i].stack = places[tallies->items[i].stack].node;
    free(places);
    return true;
}

// A radix sort by node, which ends where it began after its even number of passes.
static void sort_tallies(struct tally *tallies, struct tally *spare, size_t count)
{
    enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };
    for (unsigned shift = 0; shift < 32; shift += DIGIT_BITS) {
        size_t starts[DIGITS + 1] = { 0 };
        for (size_t i = 0; i < count; i++)
            starts[(tallies[i].stack >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            spare[starts[(tallies[i].stack >> shift) % DIGITS]++] = tallies[i];
        struct tally *sorted = spare;
        spare = tallies;
        tallies = sorted;
    }
}

// There is room for a row for every key.
static struct flat_row *row_of(struct counter *counter, uint32_t key)
{
    flat_rows *rows = counter->rows;
    if (counter->keys[key].row <= counter->first_row) {
        rows->items[rows->count++] = (struct flat_row){ .key = key, .part = counter->part };
        counter->keys[key].row = (uint32_t)rows->count;
    }
    return &rows->items[counter->keys[key].row - 1];
}

static void enter(struct counter *counter, uint32_t node)
{
    struct frame_keys frame = counter->frames[counter->nodes[node].frame];
    for (size_t i = 0; i < frame.count; i++) {
        struct key_state *state = &counter->keys[key_of(counter, frame, i)];
        if (state->on_path++ == 0)
            state->passed_at_entry = counter->passed;
    }
}

static void leave(struct counter *counter, uint32_t node)
{
    struct frame_keys frame = counter->frames[counter->nodes[node].frame];
    for (size_t i = 0; i < frame.count; i++) {
        uint32_t key = key_of(counter, frame, i);
        struct key_state *state = &counter->keys[key];
        if (--state->on_path > 0)
            continue;
        struct weight *total = &row_of(counter, key)->total;
        total->running += counter->passed.running - state->passed_at_entry.running;
        total->waiting += counter->passed.waiting - state->passed_at_entry.waiting;
        total->blocked += counter->passed.blocked - state->passed_at_entry.blocked;
        total->ready += counter->passed.ready - state->passed_at_entry.ready;
    }
}

// Climbs from both ends to their common ancestor. Of two nodes, the later cannot be that ancestor.
// No weight passes meanwhile, so the order of entries and exits does not matter.
static void move_to(struct counter *counter, uint32_t target)
{
    for (uint32_t from = counter->current, to = target; from != to;) {
        if (to + 1 > from + 1) { // NO_INDEX wraps, and so counts as the earliest
            enter(counter, to);
            to = counter->nodes[to].parent;
        } else {
            leave(counter, from);
            from = counter->nodes[from].parent;
        }
    }
    counter->current = target;
}

static void count_part(struct counter *counter, const struct tally *tallies, size_t count)
{
    counter->part = tallies->part;
    counter->first_row = counter->rows->count;
    for (const struct tally *tally = tallies; tally < tallies + count; tally++) {
        move_to(counter, tally->stack);
        struct frame_keys leaf = counter->frames[counter->nodes[tally->stack].frame];
        weight_add(&row_of(counter, key_of(counter, leaf, leaf.count - 1))->self,
                   tally_weight(tally));
        weight_add(&counter->passed, tally_weight(tally));
    }
    move_to(counter, NO_INDEX);
}

static bool count_parts(struct counter *counter, tally_list *tallies, size_t key_count)
{
    flat_rows *rows = counter->rows;
    struct tally *spare = calloc(tallies->count + 1, sizeof *spare);
    bool ok = spare != NULL;
    for (size_t start = 0, end = 0; ok && start < tallies->count; start = end) {
        while (end < tallies->count && tallies->items[end].part == tallies->items[start].part)
            end++;
        sort_tallies(tallies->items + start, spare, end - start);
        ok = rows->count + key_count < NO_INDEX && vector_reserve(rows, rows->count + key_count);
        if (ok)
            count_part(counter, tallies->items + start, end - start);
    }
    free(spare);
    return ok;
}

bool flat_profile(const struct profile *profile, const struct flat_options *options,
                  flat_rows *rows)
{
    *rows = (flat_rows){ 0 };
    struct flat_options chosen = options ? *options : (struct flat_options){ 0 };
    size_t key_count = chosen.location_keys ? chosen.key_count : profile->functions.count;
    tally_list tallies;
    bool ok = tally_samples(profile, chosen.split, &tallies);
    struct counter counter = {
        .profile = profile,
        .location_keys = chosen.location_keys,
        .frames = calloc(profile->frames.count, sizeof *counter.frames),
        .nodes = calloc(profile->stacks.count + 1, sizeof *counter.nodes),
        .keys = calloc(key_count + 1, sizeof *counter.keys),
        .rows = rows,
        .current = NO_INDEX,
    };
    ok = ok && counter.frames && counter.nodes && counter.keys && lay_out(&counter, &tallies);
    if (ok)
        describe_frames(&counter);
    ok = ok && count_parts(&counter, &tallies, key_count);
    vector_sort(rows, flat_compare_self);
    vector_fini(&tallies);
    free(counter.frames);
    free(counter.nodes);
    free(counter.keys);
    return ok;
}

bool flat_tasks(const struct profile *profile, bool by_thread, const uint32_t *keys,
                flat_rows *rows)
{
    size_t count = by_thread ? profile->threads.count : profile->processes.count;
    for (uint32_t i = 0; i < count; i++) {
        if (!vector_append(rows, (struct flat_row){ .key = keys[i], .part = i }))
            return false;
    }
    for (size_t i = 0; rows->count && i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        uint32_t process = profile->threads.items[sample->thread].process;
        uint32_t key = keys[by_thread ? sample->thread : process]; // several may share it
        struct flat_row *row = &rows->items[key - keys[0]];
        weight_add(&row->self, sample_weight(sample));
        row->total = row->self;
    }
    vector_sort(rows, flat_compare_self);
    while (rows->count && weight_sum(rows->items[rows->count - 1].self) == 0)
        rows->count--;
    return true;
}

int flat_compare_self(const void *left, const void *right)
{
    const struct flat_row *a = left;
    const struct flat_row *b = right;
    if (weight_sum(a->self) != weight_sum(b->self))
        return COMPARE(weight_sum(b->self), weight_sum(a->self));
    if (weight_sum(a->total) != weight_sum(b->total))
        return COMPARE(weight_sum(b->total), weight_sum(a->total));
    return a->part != b->part ? COMPARE(a->part, b->part) : COMPARE(a->key, b->key);
}

int flat_compare_total(const void *left, const void *right)
{
    uint64_t a = weight_sum(((const struct flat_row *)left)->total);
    uint64_t b = weight_sum(((const struct flat_row *)right)->total);
    return a != b ? COMPARE(b, a) : flat_compare_self(left, right);
}
