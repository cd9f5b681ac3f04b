// Puts weights into tables.
#include "report/hottest.h"

#include "analyze/flat.h"
#include "analyze/labels.h"
#include "profile/series.h"
#include "report/units.h"

static bool has_waiting_column(const struct table *table)
{
    return weight_untold(table->split_by) || !table->split_by.waiting;
}

void weight_add_columns(struct table *table, const struct profile *profile, const char *title)
{
    table_add_column(table, title, COLUMN_FIGURE);
    if (profile->info.wall) {
        table_add_column(table, "Running", COLUMN_FIGURE);
        if (table->split_by.blocked)
            table_add_column(table, "Blocked", COLUMN_FIGURE);
        if (table->split_by.ready)
            table_add_column(table, "Ready", COLUMN_FIGURE);
        if (has_waiting_column(table))
            table_add_column(table, "Waiting", COLUMN_FIGURE);
    } else if (profile->info.event) {
        table_add_column(table, profile_weights_are_bytes(profile) ? "Bytes" : "Count",
                         COLUMN_FIGURE);
    } else {
        table_add_column(table, profile->info.period ? "Time" : "Samples", COLUMN_FIGURE);
    }
}

static void add_amount(struct table *table, const struct profile *profile, uint64_t weight)
{
    table_add(table, weight ? figure_weight(profile, weight).text : "-");
}

void weight_add_cells(struct table *table, const struct profile *profile, struct weight weight,
                      uint64_t whole)
{
    table_add(table, weight_sum(weight) ? figure_share(weight_sum(weight), whole).text : "-");
    add_amount(table, profile, profile->info.wall ? weight.running : weight_sum(weight));
    if (!profile->info.wall)
        return;
    if (table->split_by.blocked)
        add_amount(table, profile, weight.blocked);
    if (table->split_by.ready)
        add_amount(table, profile, weight.ready);
    if (has_waiting_column(table))
        add_amount(table, profile,
                   table->split_by.waiting ? weight_untold(weight) : weight.waiting);
}

void weight_add_wait_kinds(struct buffer *out, const struct profile *profile, struct weight weight)
{
    if (weight.blocked || weight.ready)
        buffer_printf(out, " (%s blocked, %s ready)", figure_weight(profile, weight.blocked).text,
                      figure_weight(profile, weight.ready).text);
}

void hottest_print_table(const struct profile *profile, size_t count,
                         const struct table_style *style, struct buffer *out)
{
    flat_rows rows;
    out->failed |= !flat_profile(profile, NULL, &rows);
    struct script_labels scripts;
    out->failed |= !script_labels_init(&scripts, profile, LABEL_EVERY_SCRIPT);
    uint64_t whole = 0;
    for (size_t i = 0; i < rows.count; i++)
        whole += weight_sum(rows.items[i].self);

    struct table table = { 0 };
    weight_add_columns(&table, profile, "Self");
    table_add_column(&table, "Total", COLUMN_FIGURE);
    table_add_column(&table, "Module", COLUMN_DETAIL);
    table_add_column(&table, "Function", COLUMN_NAME);
    for (size_t i = 0; i < rows.count && i < count && weight_sum(rows.items[i].self); i++) {
        const struct flat_row *row = &rows.items[i];
        weight_add_cells(&table, profile, row->self, whole);
        table_add(&table, figure_share(weight_sum(row->total), whole).text);
        table_add(&table, function_module_name(profile, row->key));
        table_add(&table, script_label_or_name(&scripts, profile, row->key, false));
    }
    if (whole)
        table_print(&table, style, out);
    table_fini(&table);
    script_labels_fini(&scripts);
    vector_fini(&rows);
}

void hottest_print_remark(const struct profile *profile, struct frame_filter filter,
                          const struct table_style *style, struct buffer *out)
{
    bool hides_interpreter = filter.frames == FRAMES_MIXED && profile_has_scripts(profile);
    if (profile->samples.count && (filter.mine || hides_interpreter))
        buffer_printf(out, "%s%s%s\n", style->dim ? style->dim : "",
                      filter.mine ? MINE_REMARK : MIXED_FRAMES_REMARK,
                      style->reset ? style->reset : "");
}

void hottest_print(struct profile *profile, struct frame_filter filter, size_t count,
                   const struct table_style *style, struct buffer *out)
{
    struct profile view;
    if (filtered_view_init(&view, profile, filter))
        hottest_print_table(&view, count, style, out);
    else
        out->failed = true;
    filtered_view_fini(&view);
    hottest_print_remark(profile, filter, style, out);
}
