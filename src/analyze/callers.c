// Looks at a call tree from below: one function's neighbours, and the whole tree inverted.
#include "analyze/callers.h"

struct edge_counter {
    const struct call_tree *tree;
    flat_rows *rows;
    struct map row_of_key;
    VECTOR(uint32_t) on_path; // by row
};

static bool count_edge(struct edge_counter *counter, uint32_t key, struct call_walk callee)
{
    uint32_t index = map_get(&counter->row_of_key, key);
    if (index >= counter->on_path.count) {
        index = (uint32_t)counter->rows->count;
        if (!vector_append(counter->rows, (struct flat_row){ .key = key }) ||
            !vector_append(&counter->on_path, 0) || !map_put(&counter->row_of_key, key, index))
            return false;
    }
    if (!callee.leaving) {
        counter->on_path.items[index]++;
        weight_add(&counter->rows->items[index].self, call_tree_self(counter->tree, callee.node));
    } else if (--counter->on_path.items[index] == 0) {
        weight_add(&counter->rows->items[index].total, call_tree_total(counter->tree, callee.node));
    }
    return true;
}

static void finish_edges(struct edge_counter *counter)
{
    vector_sort(counter->rows, flat_compare_total);
    map_fini(&counter->row_of_key);
    vector_fini(&counter->on_path);
}

bool neighbours_find(const struct call_tree *tree, uint32_t key, struct neighbours *neighbours)
{
    *neighbours = (struct neighbours){ .function.key = key };
    struct edge_counter callers = { .tree = tree, .rows = &neighbours->callers };
    struct edge_counter callees = { .tree = tree, .rows = &neighbours->callees };
    size_t on_path = 0;
    bool ok = true;
    for (struct call_walk walk = { 0 }; ok && call_tree_step(tree, &walk);) {
        const struct call_node *node = &tree->nodes.items[walk.node];
        uint32_t parent_key = tree->nodes.items[node->parent].key;
        if (parent_key == key)
            ok = count_edge(&callees, node->key, walk);
        if (node->key != key)
            continue;
        ok = ok && count_edge(&callers, parent_key, walk);
        if (!walk.leaving) {
            on_path++;
            weight_add(&neighbours->function.self, call_tree_self(tree, walk.node));
        } else if (--on_path == 0) {
            weight_add(&neighbours->function.total, call_tree_total(tree, walk.node));
        }
    }
    finish_edges(&callers);
    finish_edges(&callees);
    return ok;
}

void neighbours_fini(struct neighbours *neighbours)
{
    vector_fini(&neighbours->callers);
    vector_fini(&neighbours->callees);
}

// One stack, being followed from its leaf towards its root.
struct stack_cursor {
    uint32_t leaf;
    uint32_t at;
    uint32_t key; // of `at`
};

// The cursors that have reached one node of the inverted tree.
struct cursor_group {
    uint32_t node;
    size_t first;
    size_t count;
};

struct inverter {
    const struct call_tree *tree;
    struct call_tree *inverted;
    uint64_t least_weight;
    VECTOR(struct stack_cursor) cursors;
    VECTOR(struct cursor_group) groups;
};

static int compare_cursors(const void *left, const void *right)
{
    return COMPARE(((const struct stack_cursor *)left)->key,
                   ((const struct stack_cursor *)right)->key);
}

// Splits a group by its members' next callers. `top` is where their stacks end.
static bool advance(struct inverter *inverter, struct cursor_group group, uint32_t top)
{
    const struct call_node *nodes = inverter->tree->nodes.items;
    struct stack_cursor *cursors = inverter->cursors.items + group.first;
    bool sorted = true;
    for (size_t i = 0; i < group.count; i++) {
        cursors[i].key = cursors[i].at == top ? NO_INDEX : nodes[cursors[i].at].key;
        cursors[i].at = nodes[cursors[i].at].parent;
        sorted = sorted && (i == 0 || cursors[i - 1].key <= cursors[i].key);
    }
    if (!sorted)
        vector_sort_items(cursors, group.count, sizeof *cursors, compare_cursors);

    for (size_t start = 0, end = 0; start < group.count; start = end) {
        struct weight weight = { 0 };
        for (; end < group.count && cursors[end].key == cursors[start].key; end++)
            weight_add(&weight, call_tree_self(inverter->tree, cursors[end].leaf));
        if (cursors[start].key == NO_INDEX) {
            if (!call_tree_add_self(inverter->inverted, group.node, weight))
                return false;
        } else if (weight_sum(weight) >= inverter->least_weight) {
            uint32_t child = call_tree_add(inverter->inverted, group.node, cursors[start].key);
            struct cursor_group next = { child, group.first + start, end - start };
            if (child == NO_INDEX || !vector_append(&inverter->groups, next) ||
                !call_tree_add_total(inverter->inverted, child, weight))
                return false;
        }
    }
    return true;
}

// Hangs the gathered cursors, whose stacks end below `top`, under `node` of the inverted tree.
static hst_status add_cursors(struct inverter *inverter, uint32_t top, uint32_t node,
                              hst_error *err)
{
    struct cursor_group all = { node, 0, inverter->cursors.count };
    bool ok = all.count == 0 || vector_append(&inverter->groups, all);
    while (ok && inverter->groups.count) {
        if (inverter->inverted->nodes.count > MAX_INVERTED_NODES)
            return hst_fail(err, HST_LIMIT,
                            "the inverted tree has more than %d entries; raise --min-percent",
                            MAX_INVERTED_NODES);
        ok = advance(inverter, inverter->groups.items[--inverter->groups.count], top);
    }
    inverter->cursors.count = 0;
    return ok ? HST_OK : hst_fail_memory(err);
}

static hst_status invert(struct inverter *inverter, uint32_t kept_levels, hst_error *err)
{
    const struct call_tree *tree = inverter->tree;
    struct call_tree *inverted = inverter->inverted;
    uint32_t copy = call_tree_add(inverted, NO_INDEX, NO_INDEX);
    if (copy == NO_INDEX || !call_tree_add_total(inverted, copy, call_tree_total(tree, 0)))
        return hst_fail_memory(err);

    for (struct call_walk walk = { 0 }; call_tree_step(tree, &walk);) {
        const struct call_node *node = &tree->nodes.items[walk.node];
        if (walk.depth > kept_levels) {
            struct stack_cursor cursor = { .leaf = walk.node, .at = walk.node };
            if (!walk.leaving && node->self && !vector_append(&inverter->cursors, cursor))
                return hst_fail_memory(err);
        } else if (walk.leaving) {
            hst_status status = add_cursors(inverter, walk.node, copy, err);
            if (status != HST_OK)
                return status;
            copy = inverted->nodes.items[copy].parent;
        } else {
            copy = call_tree_add(inverted, copy, node->key);
            if (copy == NO_INDEX ||
                !call_tree_add_total(inverted, copy, call_tree_total(tree, walk.node)))
                return hst_fail_memory(err);
        }
    }
    return add_cursors(inverter, 0, 0, err);
}

hst_status call_tree_invert(const struct call_tree *tree, uint32_t kept_levels,
                            uint64_t least_weight, hst_error *err, struct call_tree *inverted)
{
    *inverted = (struct call_tree){ 0 };
    struct inverter inverter = { .tree = tree, .inverted = inverted, .least_weight = least_weight };
    hst_status status = invert(&inverter, kept_levels, err);
    vector_fini(&inverter.cursors);
    vector_fini(&inverter.groups);
    if (status == HST_OK && !call_tree_link(inverted))
        return hst_fail_memory(err);
    return status;
}
