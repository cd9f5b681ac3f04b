// The view of spans: a row for each name.
#include "analyze/span_rows.h"
#include "report/hottest.h"
#include "report/units.h"
#include "report/views/view.h"

static int compare_rows(const struct span_row *a, const struct span_row *b, struct weight a_weight,
                        struct weight b_weight)
{
    if (a->is_mark != b->is_mark)
        return COMPARE(a->is_mark, b->is_mark);
    if (weight_sum(a_weight) != weight_sum(b_weight))
        return COMPARE(weight_sum(b_weight), weight_sum(a_weight));
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->name, b->name);
}

static int compare_self(const void *left, const void *right)
{
    const struct span_row *a = left;
    const struct span_row *b = right;
    return compare_rows(a, b, a->self, b->self);
}

static int compare_total(const void *left, const void *right)
{
    const struct span_row *a = left;
    const struct span_row *b = right;
    return compare_rows(a, b, a->total, b->total);
}

static void add_json_length(struct buffer *out, const char *key, const struct span_row *row,
                            uint64_t length_ns)
{
    if (row->count && !row->is_mark)
        json_add_seconds(out, key, length_ns);
    else
        json_add_null(out, key);
}

static void print_json(struct report *report, const span_rows *rows)
{
    struct buffer *out = report->out;
    json_begin_array(out, "rows");
    for (size_t i = 0; i < rows->count && i < report->options->limit; i++) {
        const struct span_row *row = &rows->items[i];
        json_begin_object(out, NULL);
        json_add_text(out, "name", profile_string(report->profile, row->name));
        json_add_text(out, "kind", row->is_mark ? "mark" : "span");
        json_add_count(out, "self", weight_sum(row->self));
        json_add_count(out, "total", weight_sum(row->total));
        json_add_count(out, "self_waiting", row->self.waiting);
        json_add_count(out, "total_waiting", row->total.waiting);
        report_json_add_wait_kinds(report, row->self, row->total);
        json_add_count(out, "count", row->count);
        json_add_count(out, "unfinished", row->open_count);
        add_json_length(out, "median_s", row, row->median_ns);
        add_json_length(out, "p99_s", row, row->p99_ns);
        add_json_length(out, "max_s", row, row->longest_ns);
        json_end_object(out);
    }
    json_end_array(out);
}

static void add_length(struct table *table, const struct span_row *row, uint64_t length_ns)
{
    table_add(table, row->count && !row->is_mark ? figure_time((double)length_ns).text : "-");
}

static void print_table(struct report *report, const span_rows *rows)
{
    struct table table = { .split_by = report->totals.weight };
    table_add_column(&table, "Count", COLUMN_FIGURE);
    table_add_column(&table, "Median", COLUMN_FIGURE);
    table_add_column(&table, "99%", COLUMN_FIGURE);
    table_add_column(&table, "Longest", COLUMN_FIGURE);
    table_add_column(&table, "Self", COLUMN_FIGURE);
    weight_add_columns(&table, report->profile, "Total");
    table_add_column(&table, "Span", COLUMN_NAME);
    uint64_t open_count = 0;
    for (size_t i = 0; i < rows->count && i < report->options->limit; i++) {
        const struct span_row *row = &rows->items[i];
        table_add(&table, figure_count(row->count).text);
        add_length(&table, row, row->median_ns);
        add_length(&table, row, row->p99_ns);
        add_length(&table, row, row->longest_ns);
        table_add(&table, figure_share(weight_sum(row->self), report->whole).text);
        weight_add_cells(&table, report->profile, row->total, report->whole);
        table_add_cell(&table, (struct table_cell){ profile_string(report->profile, row->name),
                                                    .prefix = row->is_mark ? "mark: " : NULL });
        open_count += row->open_count;
    }
    buffer_add_byte(report->out, '\n');
    table_print(&table, &report->options->style, report->out);
    table_fini(&table);
    if (rows->count > report->options->limit)
        report_remark(report, "%s more; --limit 0 shows all",
                      figure_count(rows->count - report->options->limit).text);
    if (open_count)
        report_remark(report, "%s span%s had not ended, and count%s only in Self and Total",
                      figure_count(open_count).text, plural(open_count, "s"),
                      open_count == 1 ? "s" : "");
}

hst_status report_spans(struct report *report, hst_error *err)
{
    span_rows rows = { 0 };
    bool ok = span_rows_find(report->profile, &rows);
    vector_sort(&rows, report->options->sort_by_total ? compare_total : compare_self);
    if (ok && report->options->json)
        print_json(report, &rows);
    else if (ok && rows.count)
        print_table(report, &rows);
    vector_fini(&rows);
    return ok ? HST_OK : hst_fail_memory(err);
}
