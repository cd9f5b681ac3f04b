// Builds and walks call trees.
#include "analyze/call_tree.h"

// Where a stack ended up in the tree, the last time that it was met under some base node.
struct placement {
    uint32_t base; // plus one
    uint32_t node;
};

struct builder {
    const struct profile *profile;
    struct call_tree_options options;
    struct call_tree *tree;
    struct map further_children; // a first child is found by its link, which spares most look-ups
    struct placement *placements;
    VECTOR(uint32_t) path;
};

uint32_t call_tree_add(struct call_tree *tree, uint32_t parent, uint32_t key)
{
    struct call_node node = {
        .key = key, .parent = parent, .first_child = NO_INDEX, .next_sibling = NO_INDEX
    };
    if (tree->nodes.count >= NO_INDEX - 1 || !vector_append(&tree->nodes, node))
        return NO_INDEX;
    return (uint32_t)tree->nodes.count - 1;
}

static bool cover_waits(struct call_tree *tree, uint32_t node)
{
    while (tree->waits.count <= node) {
        if (!vector_append(&tree->waits, (struct call_waits){ 0 }))
            return false;
    }
    return true;
}

bool call_tree_add_self(struct call_tree *tree, uint32_t node, struct weight weight)
{
    tree->nodes.items[node].self += weight_sum(weight);
    if (!weight.waiting)
        return true;
    if (!cover_waits(tree, node))
        return false;
    wait_weight_add(&tree->waits.items[node].self, weight);
    return true;
}

bool call_tree_add_total(struct call_tree *tree, uint32_t node, struct weight weight)
{
    tree->nodes.items[node].total += weight_sum(weight);
    if (!weight.waiting)
        return true;
    if (!cover_waits(tree, node))
        return false;
    wait_weight_add(&tree->waits.items[node].total, weight);
    return true;
}

static struct call_waits waits_of(const struct call_tree *tree, uint32_t node)
{
    return node < tree->waits.count ? tree->waits.items[node] : (struct call_waits){ 0 };
}

struct weight call_tree_self(const struct call_tree *tree, uint32_t node)
{
    return weight_from(tree->nodes.items[node].self, waits_of(tree, node).self);
}

struct weight call_tree_total(const struct call_tree *tree, uint32_t node)
{
    return weight_from(tree->nodes.items[node].total, waits_of(tree, node).total);
}

static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t key)
{
    if (parent == NO_INDEX)
        return NO_INDEX;
    struct call_tree *tree = builder->tree;
    if (builder->options.collapse && tree->nodes.items[parent].key == key)
        return parent;
    uint32_t first = tree->nodes.items[parent].first_child;
    if (first == NO_INDEX) {
        first = call_tree_add(tree, parent, key);
        tree->nodes.items[parent].first_child = first;
        return first;
    }
    if (tree->nodes.items[first].key == key)
        return first;
    uint64_t edge = (uint64_t)parent << 32 | key;
    uint32_t child = map_get(&builder->further_children, edge);
    if (child != NO_INDEX)
        return child;
    child = call_tree_add(tree, parent, key);
    return child != NO_INDEX && map_put(&builder->further_children, edge, child) ? child : NO_INDEX;
}

static uint32_t place_frame(struct builder *builder, uint32_t node, uint32_t frame_index)
{
    const struct profile *profile = builder->profile;
    const struct profile_frame *frame = &profile->frames.items[frame_index];
    const uint32_t *keys = builder->options.location_keys;
    for (size_t i = frame->first_location; i < frame->first_location + frame->location_count; i++)
        node = child_of(builder, node, keys ? keys[i] : profile->locations.items[i].function);
    return node;
}

static uint32_t place_stack(struct builder *builder, uint32_t base, uint32_t stack)
{
    const struct profile_stack *stacks = builder->profile->stacks.items;
    for (; stack != NO_INDEX && builder->placements[stack].base != base + 1;
         stack = stacks[stack].parent) {
        if (!vector_append(&builder->path, stack))
            return NO_INDEX;
    }
    uint32_t node = stack == NO_INDEX ? base : builder->placements[stack].node;
    while (builder->path.count) {
        stack = builder->path.items[--builder->path.count];
        node = place_frame(builder, node, stacks[stack].frame);
        builder->placements[stack] = (struct placement){ base + 1, node };
    }
    return node;
}

static bool place_tally(struct builder *builder, const struct tally *tally)
{
    uint32_t node = 0;
    if (builder->options.thread_keys) {
        uint32_t process = builder->profile->threads.items[tally->part].process;
        node = child_of(builder, node, builder->options.process_keys[process]);
        node = child_of(builder, node, builder->options.thread_keys[tally->part]);
    }
    if (node != NO_INDEX)
        node = place_stack(builder, node, tally->stack);
    return node != NO_INDEX && call_tree_add_self(builder->tree, node, tally_weight(tally));
}

struct sibling {
    uint64_t weight;
    uint32_t node;
};

static int compare_siblings(const void *left, const void *right)
{
    const struct sibling *a = left;
    const struct sibling *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->node, b->node);
}

bool call_tree_link(struct call_tree *tree)
{
    struct call_node *nodes = tree->nodes.items;
    for (size_t i = 0; i < tree->nodes.count; i++) {
        nodes[i].first_child = NO_INDEX;
        if (i > 0) {
            nodes[i].next_sibling = nodes[nodes[i].parent].first_child;
            nodes[nodes[i].parent].first_child = (uint32_t)i;
        }
    }
    VECTOR(struct sibling) siblings = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && i < tree->nodes.count; i++) {
        uint32_t *link = &nodes[i].first_child;
        if (*link == NO_INDEX || nodes[*link].next_sibling == NO_INDEX)
            continue;
        siblings.count = 0;
        for (uint32_t n = *link; ok && n != NO_INDEX; n = nodes[n].next_sibling)
            ok = vector_append(&siblings, (struct sibling){ nodes[n].total, n });
        vector_sort(&siblings, compare_siblings);
        for (size_t k = 0; k < siblings.count; k++) {
            *link = siblings.items[k].node;
            link = &nodes[*link].next_sibling;
        }
        *link = NO_INDEX;
    }
    vector_fini(&siblings);
    return ok;
}

static bool add_up_totals(struct call_tree *tree)
{
    bool ok = true;
    for (uint32_t i = (uint32_t)tree->nodes.count; ok && i-- > 0;) {
        ok = call_tree_add_total(tree, i, call_tree_self(tree, i));
        if (ok && i > 0)
            ok = call_tree_add_total(tree, tree->nodes.items[i].parent, call_tree_total(tree, i));
    }
    return ok;
}

bool call_tree_build(const struct profile *profile, const struct call_tree_options *options,
                     struct call_tree *tree)
{
    *tree = (struct call_tree){ 0 };
    struct builder builder = { .profile = profile, .tree = tree };
    if (options)
        builder.options = *options;
    builder.placements = calloc(profile->stacks.count + 1, sizeof *builder.placements);

    tally_list tallies = { 0 };
    enum split split = builder.options.thread_keys ? SPLIT_BY_THREAD : SPLIT_NONE;
    bool ok = builder.placements && tally_samples(profile, split, &tallies) &&
              call_tree_add(tree, NO_INDEX, NO_INDEX) == 0;
    for (size_t i = 0; ok && i < tallies.count; i++)
        ok = place_tally(&builder, &tallies.items[i]);
    vector_fini(&tallies);
    vector_fini(&builder.path);
    map_fini(&builder.further_children);
    free(builder.placements);
    return ok && add_up_totals(tree) && call_tree_link(tree);
}

void call_tree_fini(struct call_tree *tree)
{
    vector_fini(&tree->nodes);
    vector_fini(&tree->waits);
}

bool call_tree_step(const struct call_tree *tree, struct call_walk *walk)
{
    const struct call_node *node = &tree->nodes.items[walk->node];
    if (!walk->leaving && node->first_child != NO_INDEX)
        *walk = (struct call_walk){ node->first_child, walk->depth + 1, false };
    else if (!walk->leaving)
        walk->leaving = true;
    else if (node->next_sibling != NO_INDEX)
        *walk = (struct call_walk){ node->next_sibling, walk->depth, false };
    else
        *walk = (struct call_walk){ node->parent, walk->depth - 1, true };
    return walk->depth > 0;
}
