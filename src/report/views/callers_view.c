// The callers and callees of a function, or of all the functions that a name matches.
#include "analyze/callers.h"
#include "analyze/match.h"
#include "report/hottest.h"
#include "report/units.h"
#include "report/views/view.h"

struct subject {
    uint32_t key; // that all of its locations now have
    size_t functions;
};

static hst_status choose_subject(struct report *report, hst_error *err, struct subject *subject)
{
    const struct profile *profile = report->profile;
    bool *chosen = calloc(profile->functions.count, sizeof *chosen);
    if (!chosen)
        return hst_fail_memory(err);
    subject->functions = match_functions(profile, report->options->callers, chosen);
    subject->key = NO_INDEX;
    for (uint32_t i = 0; i < profile->locations.count; i++) {
        if (!chosen[profile->locations.items[i].function])
            continue;
        if (subject->key == NO_INDEX)
            subject->key = i;
        report->location_keys[i] = subject->key;
    }
    free(chosen);
    if (subject->key == NO_INDEX)
        return hst_fail(err, HST_NOT_FOUND, "no function matches \"%s\"; %s",
                        report->options->callers,
                        match_advice_for_function(profile, report->options->callers).text);
    return HST_OK;
}

static const char *subject_name(struct report *report, const struct subject *subject)
{
    if (subject->functions > 1)
        return report->options->callers;
    uint32_t function = report->profile->locations.items[subject->key].function;
    return script_label_or_name(&report->scripts, report->profile, function,
                                report->options->full_names);
}

static void print_json(struct report *report, const char *name, const flat_rows *rows)
{
    json_begin_array(report->out, name);
    for (size_t i = 0; i < rows->count && i < report->options->limit; i++) {
        report_json_open_row(report, rows->items[i].key, rows->items[i].self, rows->items[i].total);
        json_end_object(report->out);
    }
    json_end_array(report->out);
}

// `own` is weight that gets a row of its own, or NULL.
static void print_table(struct report *report, const struct subject *subject, const flat_rows *rows,
                        uint64_t whole, const struct weight *own)
{
    struct table table = { .split_by = report->totals.weight };
    weight_add_columns(&table, report->profile, "Share");
    report_add_name_columns(report, &table);
    if (own && weight_sum(*own)) {
        weight_add_cells(&table, report->profile, *own, whole);
        table_add(&table, "");
        table_add(&table, "[self]");
    }
    for (size_t i = 0; i < rows->count && i < report->options->limit; i++) {
        weight_add_cells(&table, report->profile, rows->items[i].total, whole);
        report_add_name_cells(report, &table, rows->items[i].key,
                              rows->items[i].key == subject->key ? "(recursion) " : NULL);
    }
    table_print(&table, &report->options->style, report->out);
    table_fini(&table);
    if (rows->count > report->options->limit)
        report_remark(report, "%s more; --limit 0 shows all",
                      figure_count(rows->count - report->options->limit).text);
}

static void print_neighbours(struct report *report, const struct subject *subject,
                             struct neighbours *found)
{
    if (report->options->json) {
        flat_rows itself = { &found->function, 1, 1 };
        print_json(report, "function", &itself);
        print_json(report, "rows", &found->callers);
        print_json(report, "callees", &found->callees);
        return;
    }
    if (subject->functions > 1)
        report_remark(report, "%s functions match, and are taken as one",
                      figure_count(subject->functions).text);
    struct weight total = found->function.total;
    report_title(report, "Callers of", subject_name(report, subject), total);
    print_table(report, subject, &found->callers, weight_sum(total), NULL);
    report_title(report, "Called by", subject_name(report, subject), total);
    print_table(report, subject, &found->callees, weight_sum(total), &found->function.self);
}

hst_status report_callers(struct report *report, hst_error *err)
{
    struct subject subject;
    hst_status status = choose_subject(report, err, &subject);
    if (status != HST_OK)
        return status;

    // Calls within a set of functions are neither into it nor out of it.
    struct call_tree_options grouping = {
        .location_keys = report->location_keys,
        .collapse = subject.functions > 1 || report->options->by != BY_FUNCTION,
    };
    struct call_tree tree;
    struct neighbours found = { 0 };
    if (call_tree_build(report->profile, &grouping, &tree) &&
        neighbours_find(&tree, subject.key, &found))
        print_neighbours(report, &subject, &found);
    else
        status = hst_fail_memory(err);
    neighbours_fini(&found);
    call_tree_fini(&tree);
    return status;
}
