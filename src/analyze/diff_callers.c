// Adds up, for each row, the change in its calls to functions that have really changed. A library
// does not explain a change in the user's function, which may well be the cause: it calls more.
#include "analyze/diff_callers.h"

#include <math.h>

#include "analyze/call_tree.h"
#include "analyze/own_code.h"

// So much of a caller's change may stay unexplained, even beyond its margin.
#define NEGLIGIBLE_SHARE 0.1

struct row_state {
    bool is_own;
    uint32_t on_path;
    double explained;
};

static bool may_pass_on(const struct diff_row *row)
{
    return row->total.significant && !row->self.significant;
}

static bool mark_own_rows(const struct diff_side *side, struct row_state *states)
{
    bool *own = own_code_find(side->profile);
    if (!own)
        return false;
    for (size_t i = 0; i < side->profile->functions.count; i++) {
        if (own[i] && side->row_of_function[i] != NO_INDEX)
            states[side->row_of_function[i]].is_own = true;
    }
    free(own);
    return true;
}

// Only a function's outermost call counts, so two that call each other do not explain each other.
static bool add_calls(const struct diff *diff, size_t index, struct row_state *states)
{
    const struct diff_side *side = &diff->sides[index];
    double unit = index == DIFF_AFTER ? side->unit_per_weight : -side->unit_per_weight;
    struct call_tree tree;
    bool ok = call_tree_build(side->profile, NULL, &tree);
    for (struct call_walk walk = { 0 }; ok && call_tree_step(&tree, &walk);) {
        const struct call_node *node = &tree.nodes.items[walk.node];
        uint32_t row = side->row_of_function[node->key];
        if (walk.leaving) {
            states[row].on_path--;
        } else if (states[row].on_path++ == 0 && walk.depth > 1 &&
                   diff->rows.items[row].total.significant) {
            uint32_t caller = side->row_of_function[tree.nodes.items[node->parent].key];
            if (states[row].is_own || !states[caller].is_own)
                states[caller].explained += unit * (double)node->total;
        }
    }
    call_tree_fini(&tree);
    return ok;
}

static bool is_explained(struct change total, double explained)
{
    double size = fabs(change_size(total));
    double rest = fabs(change_size(total) - explained);
    return rest < size / 2 && rest <= fmax(total.margin, NEGLIGIBLE_SHARE * size);
}

bool diff_find_passing_callers(struct diff *diff)
{
    bool is_needed = false;
    for (size_t i = 0; i < diff->rows.count; i++)
        is_needed |= may_pass_on(&diff->rows.items[i]);
    if (!is_needed)
        return true;

    struct row_state *states = calloc(diff->rows.count, sizeof *states);
    bool ok = states && mark_own_rows(&diff->sides[DIFF_BEFORE], states) &&
              mark_own_rows(&diff->sides[DIFF_AFTER], states) &&
              add_calls(diff, DIFF_BEFORE, states) && add_calls(diff, DIFF_AFTER, states);
    for (size_t i = 0; ok && i < diff->rows.count; i++) {
        struct diff_row *row = &diff->rows.items[i];
        row->passes_on = may_pass_on(row) && is_explained(row->total, states[i].explained);
    }
    free(states);
    return ok;
}
