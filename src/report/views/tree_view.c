// The call tree, from the top down or inverted.
#include <inttypes.h>
#include <math.h>

#include "analyze/callers.h"
#include "report/hottest.h"
#include "report/units.h"
#include "report/views/view.h"

enum {
    THREAD_LEVELS = 2, // a process and its thread
    GUIDE_COLUMNS = 2,
    FEWEST_LEVELS = 4,
    MOST_LEVELS = 40,
    COLUMNS_FOR_FIGURES_AND_NAME = 56,
    COLUMNS_FOR_WAITING = 9,
};

// In an inverted tree, a node with its callers, where those never branch on their way to the root.
struct chain {
    uint32_t id;     // the same for equal chains; 0 if the callers branch
    uint32_t length; // in callers
};

struct tree_printer {
    struct report *report;
    const struct call_tree *tree;
    uint64_t least_weight;
    uint32_t levels_that_fit;
    VECTOR(bool) more_follow; // for each node of the path: a later sibling will be shown
    struct chain *chains;     // by node; NULL if repeats are printed
    bool *chain_was_printed;  // by id
    struct buffer guides;
    struct table table;
};

static bool is_shown(const struct tree_printer *printer, uint32_t node)
{
    return node != NO_INDEX && printer->tree->nodes.items[node].total >= printer->least_weight;
}

static uint32_t count_levels_that_fit(const struct report *report)
{
    size_t width = report->options->style.width;
    struct weight whole = report->totals.weight;
    size_t kind_count = (whole.blocked > 0) + (whole.ready > 0) + (weight_untold(whole) > 0);
    size_t taken = COLUMNS_FOR_FIGURES_AND_NAME;
    if (report->profile->info.wall)
        taken += COLUMNS_FOR_WAITING * (kind_count ? kind_count : 1);
    size_t levels = width > taken ? (width - taken) / GUIDE_COLUMNS : 0;
    if (width == 0 || levels > MOST_LEVELS)
        return MOST_LEVELS;
    return levels < FEWEST_LEVELS ? FEWEST_LEVELS : (uint32_t)levels;
}

// A tree that is deeper than the page is wide goes back to the left, and says how many levels
// it has left out there.
static const char *draw_guides(struct tree_printer *printer, uint32_t depth)
{
    struct buffer *guides = &printer->guides;
    guides->size = 0;
    uint32_t skipped = depth < 2 ? 0 : (depth - 2) / printer->levels_that_fit;
    skipped *= printer->levels_that_fit;
    if (skipped)
        buffer_printf(guides, "+%-3" PRIu32, skipped);
    for (uint32_t level = 1 + skipped; level < depth; level++) {
        bool more = printer->more_follow.items[level];
        if (level + 1 == depth)
            buffer_add_string(guides, more ? "├ " : "└ ");
        else
            buffer_add_string(guides, more ? "│ " : "  ");
    }
    printer->table.failed |= guides->failed;
    return buffer_string(guides);
}

static void print_node(struct tree_printer *printer, struct call_walk walk)
{
    struct report *report = printer->report;
    const struct call_node *node = &printer->tree->nodes.items[walk.node];
    struct weight total = call_tree_total(printer->tree, walk.node);
    // In an inverted tree, the running functions are at the top.
    struct weight self = call_tree_self(printer->tree, walk.node);
    if (report->options->inverted) {
        bool at_top = walk.depth == 1 + (report->options->per_thread ? THREAD_LEVELS : 0);
        self = at_top ? total : (struct weight){ 0 };
    }
    if (report->options->json) {
        report_json_open_row(report, node->key, self, total);
        json_add_count(report->out, "depth", walk.depth - 1);
        json_end_object(report->out);
        return;
    }

    printer->more_follow.count = walk.depth - 1;
    if (!vector_append(&printer->more_follow, is_shown(printer, node->next_sibling))) {
        printer->table.failed = true;
        return;
    }
    weight_add_cells(&printer->table, report->profile, total, report->whole);
    if (!report->options->inverted)
        table_add(&printer->table,
                  weight_sum(self) ? figure_share(weight_sum(self), report->whole).text : "-");
    report_add_name_cells(report, &printer->table, node->key, draw_guides(printer, walk.depth));
}

// A node's callers come after it, so going backwards finds their chain first.
static bool find_chains(struct tree_printer *printer)
{
    const struct call_node *nodes = printer->tree->nodes.items;
    size_t count = printer->tree->nodes.count;
    printer->chains = calloc(count, sizeof *printer->chains);
    printer->chain_was_printed = calloc(count, sizeof *printer->chain_was_printed);
    struct map ids = { 0 };
    bool ok = printer->chains && printer->chain_was_printed;
    for (uint32_t i = (uint32_t)count - 1; ok && i > 0; i--) {
        uint32_t caller = nodes[i].first_child;
        struct chain rest = caller == NO_INDEX ? (struct chain){ 0 } : printer->chains[caller];
        uint64_t onward = caller == NO_INDEX ? nodes[i].self : nodes[caller].total;
        if (onward != nodes[i].total || (caller != NO_INDEX && !rest.id))
            continue;
        uint64_t link = (uint64_t)rest.id << 32 | nodes[i].key;
        uint32_t id = map_get(&ids, link);
        ok = id != NO_INDEX || map_put(&ids, link, i);
        printer->chains[i] = (struct chain){ id == NO_INDEX ? i : id, rest.length + (rest.id > 0) };
    }
    map_fini(&ids);
    return ok;
}

static bool is_too_deep(const struct report_options *options, uint64_t depth)
{
    uint64_t above = options->per_thread ? THREAD_LEVELS : 0;
    return options->depth && depth > above && depth - above > options->depth;
}

// Whether the node's callers have been printed before, below the same function. If not, they are
// about to be.
static bool repeats_chain(struct tree_printer *printer, struct call_walk walk)
{
    struct chain chain = printer->chains ? printer->chains[walk.node] : (struct chain){ 0 };
    if (chain.length == 0)
        return false;
    bool repeats = printer->chain_was_printed[chain.id];
    if (!is_too_deep(printer->report->options, (uint64_t)walk.depth + chain.length))
        printer->chain_was_printed[chain.id] = true;
    return repeats;
}

static void print_tree(struct tree_printer *printer)
{
    struct report *report = printer->report;
    const struct report_options *options = report->options;
    printer->table.split_by = report->totals.weight;
    weight_add_columns(&printer->table, report->profile, options->inverted ? "Share" : "Total");
    if (!options->inverted)
        table_add_column(&printer->table, "Self", COLUMN_FIGURE);
    report_add_name_columns(report, &printer->table);
    if (options->json)
        json_begin_array(report->out, "rows");

    size_t shown = 0;
    bool pruned = options->inverted && printer->least_weight > 1;
    bool cut = false;
    bool folded = false;
    for (struct call_walk walk = { 0 };
         !printer->table.failed && call_tree_step(printer->tree, &walk);) {
        if (walk.leaving)
            continue;
        if (!is_shown(printer, walk.node)) {
            walk.leaving = pruned = true;
        } else if (is_too_deep(options, walk.depth)) {
            walk.leaving = cut = true;
        } else if (shown++ < options->limit) {
            print_node(printer, walk);
            if (repeats_chain(printer, walk)) {
                table_extend_last_cell(&printer->table, " ...");
                walk.leaving = folded = true;
            }
        }
    }
    if (options->json) {
        json_end_array(report->out);
        return;
    }
    buffer_add_byte(report->out, '\n');
    table_print(&printer->table, &options->style, report->out);
    if (shown > options->limit)
        report_remark(report, "%s more; --limit 0 shows all",
                      figure_count(shown - options->limit).text);
    if (folded)
        report_remark(report, "... stands for the same callers as that entry has further up");
    if (cut)
        report_remark(report, "Levels below the first %s are left out; --depth changes that",
                      figure_count(options->depth).text);
    if (pruned)
        report_remark(report, "Entries under %g%% are left out; --min-percent changes that",
                      options->min_percent);
}

hst_status report_tree(struct report *report, hst_error *err)
{
    const struct report_options *options = report->options;
    struct call_tree_options grouping = {
        .location_keys = report->location_keys,
        .process_keys = report->process_keys,
        .thread_keys = options->per_thread ? report->thread_keys : NULL,
        .collapse = options->by == BY_FILE || options->by == BY_MODULE,
    };
    struct call_tree tree;
    struct call_tree inverted = { 0 };
    struct tree_printer printer = {
        .report = report,
        .tree = options->inverted ? &inverted : &tree,
        .least_weight =
            (uint64_t)ceil((double)report->whole * fmin(options->min_percent, 100) / 100),
        .levels_that_fit = count_levels_that_fit(report),
    };
    hst_status status =
        call_tree_build(report->profile, &grouping, &tree) ? HST_OK : hst_fail_memory(err);
    if (status == HST_OK && options->inverted)
        status = call_tree_invert(&tree, options->per_thread ? THREAD_LEVELS : 0,
                                  printer.least_weight, err, &inverted);
    if (status == HST_OK && options->inverted && !options->json && !find_chains(&printer))
        status = hst_fail_memory(err);
    if (status == HST_OK)
        print_tree(&printer);
    free(printer.chains);
    free(printer.chain_was_printed);
    table_fini(&printer.table);
    buffer_fini(&printer.guides);
    vector_fini(&printer.more_follow);
    call_tree_fini(&inverted);
    call_tree_fini(&tree);
    return status;
}
