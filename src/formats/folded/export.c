// Writes folded stacks: "root;...;leaf COUNT", one line for each distinct stack.
#include <inttypes.h>

#include "analyze/labels.h"
#include "base/text.h"
#include "formats/formats.h"

// The format has no escapes, so a semicolon becomes a colon, as in the FlameGraph scripts.
static void escape_frame(struct buffer *out, const char *label)
{
    size_t start = out->size;
    text_add_printable(out, *label ? label : "[unknown]");
    for (size_t i = start; i < out->size; i++) {
        if (out->data[i] == ';')
            out->data[i] = ':';
    }
}

static bool write_lines(const struct labelled_tree *labelled, FILE *out)
{
    struct buffer line = { 0 }; // each frame of the path, followed by a semicolon
    for (struct call_walk walk = { 0 }; call_tree_step(&labelled->tree, &walk) && !ferror(out);) {
        const struct call_node *node = &labelled->tree.nodes.items[walk.node];
        const char *label = labelled->labels.strings.items[node->key];
        if (walk.leaving) {
            line.size -= strlen(label) + 1;
            continue;
        }
        buffer_add_string(&line, label);
        buffer_add_byte(&line, ';');
        if (line.failed)
            break;
        if (node->self) {
            fwrite(line.data, 1, line.size - 1, out);
            fprintf(out, " %" PRIu64 "\n", node->self);
        }
    }
    bool ok = !line.failed;
    buffer_fini(&line);
    return ok;
}

hst_status export_folded(const struct profile *profile, const struct export_options *options,
                         FILE *out, hst_error *err)
{
    struct label_options label_options = { .full_names = options->full_names,
                                           .scripts = options->full_names ? LABEL_EVERY_SCRIPT
                                                                          : LABEL_NO_SCRIPT,
                                           .per_thread = options->per_thread,
                                           .escape = escape_frame };
    struct labelled_tree labelled;
    bool ok =
        labelled_tree_build(profile, &label_options, &labelled) && write_lines(&labelled, out);
    labelled_tree_fini(&labelled);
    return ok ? HST_OK : hst_fail_memory(err);
}
