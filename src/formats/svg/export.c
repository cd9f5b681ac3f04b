// Writes a flame graph as one SVG file. Widths are in percent, so it fits any window. With scripts
// allowed, it also zooms and searches, and a zoom draws the calls that were too narrow.
#include <inttypes.h>

#include "analyze/labels.h"
#include "base/text.h"
#include "formats/formats.h"
#include "formats/page/assets.h"
#include "formats/svg/call_data.h"
#include "formats/svg/colour.h"
#include "profile/series.h"
#include "report/units.h"

enum {
    ROW_HEIGHT = 18,
    HEADING_HEIGHT = 52,
    MARGIN = 8,
    OWN_COLOUR_HEIGHT = 3,  // of a box, below its waiting part
    QUICK_BOX_COUNT = 3000, // a browser takes about a second for each 10,000
    MAX_LABELS_ACROSS = 50,
    MICROS = 1000000,
};

// A call that is narrower than such a part of the whole is merged with its like. The first that
// gives few enough boxes is used. The last is about a pixel.
static const unsigned boxes_across[] = { 10000, 5000, 2000, 1000 };

static const char style[] =
    "<style>text{font:12px system-ui,sans-serif;fill:#1b1f27}.heading{font-weight:600;"
    "font-size:14px}.note{fill:#636c7a}.link{fill:#2563d9}.box,.link{cursor:pointer}"
    ".box{stroke:#fff;stroke-width:.25}.box:hover,.box:focus{stroke:#1b1f27;stroke-width:1}"
    ".label{pointer-events:none}.label text{font-variant-ligatures:none}"
    ".merged{fill:#cbc5bc}.waiting{fill:#cfdcee}.waiting,.part{pointer-events:none}"
    ".above{opacity:.45}.above+.waiting{opacity:0}.match{fill:#c79af5}"
    ".match+.waiting{fill:#d5c8f4}</style>\n";

struct graph {
    const struct profile *profile;
    struct labelled_tree labelled;
    const char *filters;
    uint64_t whole;
    uint64_t max_undrawn;
    struct buffer text;
};

static bool is_drawn(const struct graph *graph, uint64_t weight)
{
    return weight > graph->max_undrawn;
}

// Steps past whatever is too narrow to draw.
static bool next_box(const struct graph *graph, struct call_walk *walk)
{
    while (call_tree_step(&graph->labelled.tree, walk)) {
        if (walk->leaving)
            continue;
        if (is_drawn(graph, graph->labelled.tree.nodes.items[walk->node].total))
            return true;
        walk->leaving = true;
    }
    return false;
}

static void choose_detail(struct graph *graph)
{
    size_t count = SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(boxes_across) && count > QUICK_BOX_COUNT; i++) {
        graph->max_undrawn = graph->whole / boxes_across[i];
        count = 0;
        for (struct call_walk walk = { 0 }; next_box(graph, &walk);)
            count++;
    }
}

static uint32_t count_rows(const struct graph *graph)
{
    uint32_t depth = 0;
    for (struct call_walk walk = { 0 }; next_box(graph, &walk);)
        depth = walk.depth > depth ? walk.depth : depth;
    return depth + 2; // the last may have merged boxes
}

// In whole numbers, so that no locale can change the decimal point.
static void add_percent(struct graph *graph, const char *attribute, uint64_t weight)
{
    double share = graph->whole ? (double)weight / (double)graph->whole : 0;
    uint64_t micros = (uint64_t)(share * 100 * MICROS);
    buffer_printf(&graph->text, " %s=\"%" PRIu64 ".%06" PRIu64 "%%\"", attribute, micros / MICROS,
                  micros % MICROS);
}

static void add_tooltip(struct graph *graph, const char *label, struct weight total)
{
    struct buffer *out = &graph->text;
    uint64_t weight = weight_sum(total);
    buffer_add_string(out, "<title>");
    text_add_xml(out, label);
    buffer_add_string(out, " (");
    if (!profile_weights_are_amounts(graph->profile)) {
        buffer_printf(out, "%s sample%s, ", figure_count(weight).text, plural(weight, "s"));
    } else if (!profile_period_ns(graph->profile)) {
        buffer_printf(out, "%s ", figure_count(weight).text);
        text_add_xml(out, profile_measure(graph->profile));
        buffer_add_string(out, ", ");
    }
    text_add_xml(out, figure_share(weight, graph->whole).text); // which may be "<0.1%"
    if (profile_period_ns(graph->profile))
        buffer_printf(out, ", %s", figure_weight(graph->profile, weight).text);
    if (total.waiting)
        buffer_printf(out, ", %s waiting", figure_weight(graph->profile, total.waiting).text);
    if (total.ready)
        buffer_printf(out, ", %s of that ready", figure_weight(graph->profile, total.ready).text);
    buffer_add_string(out, ")</title>");
}

static void add_place(struct graph *graph, uint64_t start, uint64_t weight, uint32_t depth,
                      int height)
{
    add_percent(graph, "x", start);
    add_percent(graph, "width", weight);
    buffer_printf(&graph->text, " y=\"%" PRIu64 "\" height=\"%d\"",
                  HEADING_HEIGHT + (uint64_t)depth * ROW_HEIGHT, height);
}

static void add_waiting(struct graph *graph, struct weight total, uint32_t depth, uint64_t start)
{
    if (!is_drawn(graph, total.waiting))
        return;
    buffer_add_string(&graph->text, "<rect class=\"waiting\"");
    add_place(graph, start + total.running, total.waiting, depth,
              ROW_HEIGHT - 1 - OWN_COLOUR_HEIGHT);
    buffer_add_string(&graph->text, "/>\n");
}

// One box for the calls below `node` that are too narrow for their own. They are its last.
static void add_merged(struct graph *graph, const struct call_node *node, uint32_t depth,
                       uint64_t start)
{
    const struct call_node *nodes = graph->labelled.tree.nodes.items;
    struct weight merged = { 0 };
    for (uint32_t child = node->first_child; child != NO_INDEX; child = nodes[child].next_sibling) {
        if (is_drawn(graph, nodes[child].total))
            start += nodes[child].total;
        else
            weight_add(&merged, call_tree_total(&graph->labelled.tree, child));
    }
    if (!is_drawn(graph, weight_sum(merged)))
        return;
    buffer_add_string(&graph->text, "<rect class=\"merged\"");
    add_place(graph, start, weight_sum(merged), depth + 1, ROW_HEIGHT - 1);
    buffer_add_string(&graph->text, "/>\n");
    add_waiting(graph, merged, depth + 1, start);
}

static void add_box(struct graph *graph, uint32_t index, uint32_t depth, uint64_t start)
{
    const struct call_node *node = &graph->labelled.tree.nodes.items[index];
    struct weight total = call_tree_total(&graph->labelled.tree, index);
    struct buffer *out = &graph->text;
    const char *label = depth ? graph->labelled.labels.strings.items[node->key] : "all";
    uint64_t weight = node->total;
    buffer_add_string(out, "<rect class=\"box\"");
    add_place(graph, start, weight, depth, ROW_HEIGHT - 1);
    buffer_add_string(out, " fill=\"");
    svg_add_colour(out, label, depth == 0, depth && graph->labelled.is_script[node->key]);
    buffer_add_string(out, "\">");
    add_tooltip(graph, label, total);
    buffer_add_string(out, "</rect>\n");
    add_waiting(graph, total, depth, start);
    add_merged(graph, node, depth, start);
    if (weight < graph->whole / MAX_LABELS_ACROSS)
        return;
    // An <svg> of its own clips the text. Browsers are slow with many, so narrow boxes get none.
    buffer_add_string(out, "<svg class=\"label\"");
    add_place(graph, start, weight, depth, ROW_HEIGHT - 1);
    buffer_add_string(out, "><text x=\"4\" y=\"13\">");
    text_add_xml(out, label);
    buffer_add_string(out, "</text></svg>\n");
}

static void add_whole(struct graph *graph)
{
    const struct profile *profile = graph->profile;
    struct buffer *out = &graph->text;
    if (profile_weights_are_amounts(profile)) {
        buffer_add_string(out, figure_weight(profile, graph->whole).text);
    } else {
        buffer_printf(out, "%s sample%s", figure_count(graph->whole).text,
                      plural(graph->whole, "s"));
        if (profile_period_ns(profile))
            buffer_printf(out, ", %s", figure_weight(profile, graph->whole).text);
    }
    if (*profile_measure(profile))
        buffer_add_string(out, " of ");
    text_add_xml(out, profile_measure(profile));
}

static void add_heading(struct graph *graph, uint32_t rows)
{
    const struct profile_info *info = &graph->profile->info;
    struct buffer *out = &graph->text;
    const char *title =
        info->command ? profile_string(graph->profile, info->command) : "Flame graph";
    // Unless the document's own title comes first, Chromium looks for it again at every tooltip.
    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%" PRIu64
                  "\">\n<title>",
                  HEADING_HEIGHT + (uint64_t)rows * ROW_HEIGHT + MARGIN);
    text_add_xml(out, title);
    buffer_printf(out,
                  "</title>\n%s<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                  "<text class=\"heading\" x=\"%d\" y=\"21\">",
                  style, MARGIN);
    text_add_xml(out, title);
    buffer_printf(out, "</text>\n<text class=\"note\" x=\"%d\" y=\"41\">", MARGIN);
    add_whole(graph);
    if (info->lost)
        buffer_printf(out, ", %s lost", figure_count(info->lost).text);
    if (call_tree_total(&graph->labelled.tree, 0).waiting)
        buffer_add_string(out, "; blue-grey is waiting");
    if (graph->filters && *graph->filters) {
        buffer_add_string(out, "; filtered by ");
        text_add_xml(out, graph->filters);
    }
    buffer_add_string(out,
                      "</text>\n<text id=\"controls\" x=\"98%\" y=\"41\" text-anchor=\"end\"/>\n");
}

static void flush(struct buffer *text, FILE *out)
{
    if (!text->failed)
        fwrite(text->data, 1, text->size, out);
    text->size = 0;
}

static bool write_graph(struct graph *graph, FILE *out)
{
    const struct call_node *nodes = graph->labelled.tree.nodes.items;
    graph->whole = nodes[0].total;
    choose_detail(graph);
    uint32_t rows = count_rows(graph);
    uint64_t *next_start = calloc((size_t)rows + 1, sizeof *next_start); // in each row
    if (!next_start)
        return false;

    add_heading(graph, rows);
    add_box(graph, 0, 0, 0);
    for (struct call_walk walk = { 0 }; next_box(graph, &walk);) {
        add_box(graph, walk.node, walk.depth, next_start[walk.depth]);
        next_start[walk.depth + 1] = next_start[walk.depth];
        next_start[walk.depth] += nodes[walk.node].total;
        flush(&graph->text, out);
    }
    if (svg_script.size)
        svg_add_call_data(&graph->text, graph->profile, &graph->labelled, graph->max_undrawn);
    buffer_add_string(&graph->text, "<script><![CDATA[");
    buffer_add(&graph->text, svg_script.data, svg_script.size);
    buffer_add_string(&graph->text, "]]></script>\n</svg>\n");
    flush(&graph->text, out);
    free(next_start);
    return !graph->text.failed;
}

hst_status export_svg(const struct profile *profile, const struct export_options *options,
                      FILE *out, hst_error *err)
{
    struct graph graph = { .profile = profile, .filters = options->filters };
    struct label_options labels = { .full_names = options->full_names,
                                    .scripts = LABEL_EVERY_SCRIPT,
                                    .per_thread = options->per_thread };
    bool ok = labelled_tree_build(profile, &labels, &graph.labelled) && write_graph(&graph, out);
    labelled_tree_fini(&graph.labelled);
    buffer_fini(&graph.text);
    return ok ? HST_OK : hst_fail_memory(err);
}
