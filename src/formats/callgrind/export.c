// Writes the Callgrind format, which KCachegrind and callgrind_annotate read: the cost of each
// instruction and line, and of each call made there. An inlined function is called like any other.
#include <inttypes.h>

#include "analyze/labels.h"
#include "base/text.h"
#include "formats/formats.h"
#include "profile/series.h"

// What one location spent itself, or in one function that it called.
struct cost {
    uint32_t function;
    uint32_t location;
    uint32_t callee; // NO_INDEX for its own
    struct weight weight;
};

struct callgrind;

// The format numbers names, with a series for each kind. Only the first use spells a name out.
struct name_series {
    bool *defined;
    void (*add)(struct buffer *out, const struct callgrind *file, uint32_t index);
};

struct callgrind {
    const struct profile *profile;
    VECTOR(struct cost) costs;
    struct map cost_index; // by location and callee
    uint64_t *link_addrs;  // by location
    struct script_labels scripts;
    struct name_series objects;
    struct name_series files;
    struct name_series functions;
    struct buffer text;
    bool has_wait_kinds;
    struct buffer name;
    struct arena arena;
};

static bool add_cost(struct callgrind *file, uint32_t location, uint32_t callee,
                     struct weight weight)
{
    uint64_t key = (uint64_t)location << 32 | callee;
    uint32_t index = map_get(&file->cost_index, key);
    if (index != NO_INDEX) {
        weight_add(&file->costs.items[index].weight, weight);
        return true;
    }
    struct cost cost = { file->profile->locations.items[location].function, location, callee,
                         weight };
    return map_put(&file->cost_index, key, (uint32_t)file->costs.count) &&
           vector_append(&file->costs, cost);
}

// Readers take a function's total to be the sum of the calls to it. So a call of a function that is
// already on the stack is listed with no cost: its samples were counted in the outer call.
static bool add_tree_costs(struct callgrind *file, const struct call_tree *tree, uint32_t *depths)
{
    for (struct call_walk walk = { 0 }; call_tree_step(tree, &walk);) {
        const struct call_node *node = &tree->nodes.items[walk.node];
        uint32_t function = file->profile->locations.items[node->key].function;
        if (walk.leaving) {
            depths[function]--;
            continue;
        }
        struct weight called =
            depths[function]++ ? (struct weight){ 0 } : call_tree_total(tree, walk.node);
        if (walk.depth > 1 &&
            !add_cost(file, tree->nodes.items[node->parent].key, function, called))
            return false;
        if (node->self && !add_cost(file, node->key, NO_INDEX, call_tree_self(tree, walk.node)))
            return false;
    }
    return true;
}

static int compare_costs(const void *left, const void *right)
{
    const struct cost *a = left;
    const struct cost *b = right;
    if (a->function != b->function)
        return COMPARE(a->function, b->function);
    return a->location != b->location ? COMPARE(a->location, b->location)
                                      : COMPARE(b->callee, a->callee);
}

static bool find_costs(struct callgrind *file)
{
    const struct profile *profile = file->profile;
    uint32_t *keys = arena_alloc(&file->arena, profile->locations.count, sizeof *keys);
    uint32_t *depths = arena_alloc(&file->arena, profile->functions.count, sizeof *depths);
    file->link_addrs = arena_alloc(&file->arena, profile->locations.count, sizeof(uint64_t));
    if (!keys || !depths || !file->link_addrs)
        return false;
    for (uint32_t i = 0; i < profile->locations.count; i++)
        keys[i] = i;
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        for (size_t j = 0; j < frame->location_count; j++)
            file->link_addrs[frame->first_location + j] = frame->link_addr;
    }

    struct call_tree tree = { 0 };
    struct call_tree_options by_location = { .location_keys = keys };
    bool ok = call_tree_build(profile, &by_location, &tree) && add_tree_costs(file, &tree, depths);
    call_tree_fini(&tree);
    vector_sort(&file->costs, compare_costs);
    return ok;
}

static void add_object_name(struct buffer *out, const struct callgrind *file, uint32_t module)
{
    const struct profile *profile = file->profile;
    const struct profile_module *entry = &profile->modules.items[module];
    buffer_add_string(out, profile_string(profile, entry->path ? entry->path : entry->name));
}

static void add_file_name(struct buffer *out, const struct callgrind *file, string_id name)
{
    buffer_add_string(out, profile_string(file->profile, name));
}

// Readers merge functions of one name, so overloads need their parameters.
static void add_function_name(struct buffer *out, const struct callgrind *file, uint32_t function)
{
    label_add_function(out, file->profile, &file->scripts, function, true);
}

static bool prepare_names(struct callgrind *file)
{
    const struct profile *profile = file->profile;
    file->objects.defined = arena_alloc(&file->arena, profile->modules.count, sizeof(bool));
    file->files.defined = arena_alloc(&file->arena, profile->strings.strings.count, sizeof(bool));
    file->functions.defined = arena_alloc(&file->arena, profile->functions.count, sizeof(bool));
    return file->objects.defined && file->files.defined && file->functions.defined;
}

static void add_name(struct callgrind *file, const char *key, struct name_series *series,
                     uint32_t index)
{
    buffer_printf(&file->text, "%s=(%" PRIu32 ")", key, index + 1);
    if (!series->defined[index]) {
        series->defined[index] = true;
        file->name.size = 0;
        series->add(&file->name, file, index);
        const char *name = buffer_string(&file->name);
        name += strspn(name, " "); // readers drop them, and may be left with no name
        buffer_add_byte(&file->text, ' ');
        text_add_printable(&file->text, *name ? name : "???");
    }
    buffer_add_byte(&file->text, '\n');
}

static void add_weight(struct callgrind *file, struct weight weight)
{
    buffer_printf(&file->text, " %" PRIu64, weight_sum(weight));
    if (file->profile->info.wall)
        buffer_printf(&file->text, " %" PRIu64 " %" PRIu64, weight.running, weight.waiting);
    if (file->has_wait_kinds)
        buffer_printf(&file->text, " %" PRIu64 " %" PRIu64, weight.blocked, weight.ready);
    buffer_add_byte(&file->text, '\n');
}

static const char *event_name(const struct profile *profile)
{
    if (profile_weights_are_bytes(profile))
        return "Bytes";
    if (!profile_holds_only_sums(profile))
        return "Samples";
    return profile_period_ns(profile) ? "Nanoseconds" : "Count";
}

static void add_header(struct callgrind *file)
{
    const struct profile_info *info = &file->profile->info;
    struct buffer *out = &file->text;
    buffer_add_string(out, "# callgrind format\nversion: 1\ncreator: hotstack-" HST_VERSION "\n");
    buffer_add_string(out, "cmd: ");
    text_add_printable(out, info->command ? profile_string(file->profile, info->command) : "???");
    if (info->period) {
        buffer_printf(out, "\ndesc: Sample: %" PRIu64 " ", info->period);
        text_add_printable(out, info->event ? profile_string(file->profile, info->event) : "ns");
        if (profile_period_ns(file->profile) && !profile_measures_execution_time(file->profile)) {
            buffer_add_string(out, " of ");
            text_add_printable(out, profile_measure(file->profile));
        }
    }
    struct weight whole = profile_weight(file->profile);
    file->has_wait_kinds = whole.blocked || whole.ready;
    buffer_printf(
        out, "\npositions: instr line\nevents: %s%s%s\nsummary:", event_name(file->profile),
        info->wall ? " Running Waiting" : "", file->has_wait_kinds ? " Blocked Ready" : "");
    add_weight(file, whole);
}

static void add_cost_line(struct callgrind *file, uint32_t location, uint32_t line,
                          struct weight weight)
{
    buffer_printf(&file->text, "0x%" PRIx64 " %" PRIu32, file->link_addrs[location], line);
    add_weight(file, weight);
}

// `current_file` is the one that lines are numbered in, which need not be the function's own.
static void add_cost_lines(struct callgrind *file, const struct cost *cost, string_id *current_file)
{
    const struct profile *profile = file->profile;
    const struct profile_location *location = &profile->locations.items[cost->location];
    const struct profile_function *function = &profile->functions.items[cost->function];
    string_id file_name = location->file && location->line ? location->file : function->file;
    if (file_name != *current_file)
        add_name(file, "fi", &file->files, file_name);
    *current_file = file_name;

    // callgrind_annotate shows only lines with a cost of their own, even one of 0, and prints
    // warnings for a file that has none.
    uint32_t shown_line = location->line ? location->line : function->start_line;
    if (shown_line && (cost->callee != NO_INDEX || !location->line))
        add_cost_line(file, cost->location, shown_line, (struct weight){ 0 });
    if (cost->callee != NO_INDEX) {
        const struct profile_function *callee = &profile->functions.items[cost->callee];
        add_name(file, "cob", &file->objects, callee->module);
        if (callee->file != file_name)
            add_name(file, "cfi", &file->files, callee->file);
        add_name(file, "cfn", &file->functions, cost->callee);
        // Samples do not count calls, but a count of 0 would make this the caller's own cost.
        buffer_printf(&file->text, "calls=1 0 %" PRIu32 "\n", callee->start_line);
    }
    add_cost_line(file, cost->location, location->line, cost->weight);
}

static void flush(struct buffer *text, FILE *out)
{
    if (!text->failed)
        fwrite(text->data, 1, text->size, out);
    text->size = 0;
}

static void write_costs(struct callgrind *file, FILE *out)
{
    add_header(file);
    flush(&file->text, out);
    string_id current_file = 0;
    for (size_t i = 0; i < file->costs.count; i++) {
        const struct cost *cost = &file->costs.items[i];
        if (i == 0 || cost[-1].function != cost->function) {
            const struct profile_function *function =
                &file->profile->functions.items[cost->function];
            buffer_add_byte(&file->text, '\n');
            add_name(file, "ob", &file->objects, function->module);
            add_name(file, "fl", &file->files, function->file);
            add_name(file, "fn", &file->functions, cost->function);
            current_file = function->file;
        }
        add_cost_lines(file, cost, &current_file);
        flush(&file->text, out);
    }
}

hst_status export_callgrind(const struct profile *profile, const struct export_options *options,
                            FILE *out, hst_error *err)
{
    if (options->per_thread) {
        return hst_fail(err, HST_UNSUPPORTED,
                        "callgrind files cannot hold --per-thread; export each with --thread");
    }
    struct callgrind file = { .profile = profile,
                              .objects.add = add_object_name,
                              .files.add = add_file_name,
                              .functions.add = add_function_name };
    bool ok = find_costs(&file) && prepare_names(&file) &&
              script_labels_init(&file.scripts, profile, LABEL_UNCLEAR_SCRIPTS);
    if (ok)
        write_costs(&file, out);
    ok = ok && !file.text.failed && !file.name.failed;
    vector_fini(&file.costs);
    map_fini(&file.cost_index);
    buffer_fini(&file.text);
    buffer_fini(&file.name);
    script_labels_fini(&file.scripts);
    arena_fini(&file.arena);
    return ok ? HST_OK : hst_fail_memory(err);
}
