// Packs a labelled tree as a page's data is packed, with its nodes in preorder.
#include "formats/svg/call_data.h"

#include "base/json.h"
#include "formats/page/payload.h"
#include "formats/svg/colour.h"
#include "profile/series.h"

// The labels of functions that a filter has dropped stay out of the file.
static bool add_names(struct buffer *out, const struct labelled_tree *labelled)
{
    const struct call_tree *tree = &labelled->tree;
    bool *is_used = calloc(labelled->labels.strings.count + 1, sizeof *is_used);
    if (!is_used)
        return false;
    for (struct call_walk walk = { 0 }; call_tree_step(tree, &walk);)
        is_used[tree->nodes.items[walk.node].key] |= tree->nodes.items[walk.node].total > 0;
    json_begin_array(out, "names");
    for (size_t i = 0; i < labelled->labels.strings.count; i++)
        json_add_name(out, NULL, is_used[i] ? labelled->labels.strings.items[i] : "");
    json_end_array(out);
    struct buffer colour = { 0 };
    json_begin_array(out, "colours");
    for (size_t i = 0; i < labelled->labels.strings.count; i++) {
        colour.size = 0;
        if (is_used[i])
            svg_add_colour(&colour, labelled->labels.strings.items[i], false,
                           labelled->is_script[i]);
        json_add_text(out, NULL, buffer_string(&colour));
    }
    json_end_array(out);
    bool ok = !colour.failed;
    buffer_fini(&colour);
    free(is_used);
    return ok;
}

static void add_calls(struct payload *payload, const struct call_tree *tree)
{
    // How many levels the walk has climbed since the last call: mostly 0, which compresses well.
    uint32_t depth = 0;
    for (struct call_walk walk = { 0 }; call_tree_step(tree, &walk);) {
        if (walk.leaving)
            continue;
        payload_add_value(payload, depth + 1 - walk.depth);
        depth = walk.depth;
    }
    payload_end_column(payload, "", "climb");
    for (struct call_walk walk = { 0 }; call_tree_step(tree, &walk);) {
        if (!walk.leaving)
            payload_add_value(payload, tree->nodes.items[walk.node].key);
    }
    payload_end_column(payload, "", "name");
    for (struct call_walk walk = { 0 }; call_tree_step(tree, &walk);) {
        if (!walk.leaving)
            payload_add_value(payload, tree->nodes.items[walk.node].total);
    }
    payload_end_column(payload, "", "weight");
    for (struct call_walk walk = { 0 }; call_tree_step(tree, &walk);) {
        if (!walk.leaving)
            payload_add_value(payload, call_tree_total(tree, walk.node).waiting);
    }
    payload_end_column(payload, "", "waiting");
}

void svg_add_call_data(struct buffer *out, const struct profile *profile,
                       const struct labelled_tree *labelled, uint64_t max_undrawn)
{
    struct payload payload = { 0 };
    json_begin_object(&payload.header, NULL);
    json_add_count(&payload.header, "whole", labelled->tree.nodes.items[0].total);
    json_add_count(&payload.header, "maxUndrawn", max_undrawn);
    json_add_count(&payload.header, "periodNs", profile_period_ns(profile));
    json_add_bool(&payload.header, "isAmount", profile_weights_are_amounts(profile));
    json_add_name(&payload.header, "measure", profile_measure(profile));
    out->failed |= !add_names(&payload.header, labelled);
    json_end_object(&payload.header);
    add_calls(&payload, &labelled->tree);
    buffer_add_string(out, "<metadata id=\"calls\">");
    payload_pack(out, &payload);
    buffer_add_string(out, "</metadata>\n");
    payload_fini(&payload);
}
