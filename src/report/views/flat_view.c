// The flat views: one table, or one for each thread.
#include "analyze/flat.h"
#include "report/hottest.h"
#include "report/units.h"
#include "report/views/view.h"

enum { LEAST_WIDTH_FOR_WAIT_KINDS = 120 }; // in both self and total

static bool is_by_task(const struct report *report)
{
    return report_is_by_task(report->options->by);
}

static bool count_tasks(const struct report *report, enum report_by by, flat_rows *rows)
{
    bool by_thread = by == BY_THREAD || by == BY_THREAD_NAME;
    const uint32_t *keys = by_thread ? report->thread_keys : report->process_keys;
    return flat_tasks(report->profile, by_thread, keys, rows);
}

// Among lines, a caller that has none and takes no time itself says nothing. Gives how many rows
// remain.
static size_t drop_callers_without_lines(const struct report *report, struct flat_row *rows,
                                         size_t count)
{
    if (report->options->by != BY_LINE || report->options->limit == SIZE_MAX)
        return count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const struct profile_location *location = &report->profile->locations.items[rows[i].key];
        if (weight_sum(rows[i].self) || location->file ||
            profile_marks_missing_frames(report->profile, location->function))
            rows[kept++] = rows[i];
    }
    return kept;
}

static void print_table(struct report *report, const struct flat_row *rows, size_t count)
{
    struct table table = { 0 };
    bool has_totals = !is_by_task(report);
    size_t width = report->options->style.width;
    if (!has_totals || width == 0 || width >= LEAST_WIDTH_FOR_WAIT_KINDS)
        table.split_by = report->totals.weight;
    weight_add_columns(&table, report->profile, has_totals ? "Self" : "Share");
    if (has_totals)
        weight_add_columns(&table, report->profile, "Total");
    report_add_name_columns(report, &table);

    uint64_t rest = 0;
    for (size_t i = 0; i < count; i++) {
        if (i >= report->options->limit) {
            rest += weight_sum(rows[i].self);
            continue;
        }
        weight_add_cells(&table, report->profile, rows[i].self, report->whole);
        if (has_totals)
            weight_add_cells(&table, report->profile, rows[i].total, report->whole);
        report_add_name_cells(report, &table, rows[i].key, NULL);
    }
    table_print(&table, &report->options->style, report->out);
    table_fini(&table);
    if (count > report->options->limit)
        report_remark(report, "%s more, with %s of the samples; --limit 0 shows all",
                      figure_count(count - report->options->limit).text,
                      figure_share(rest, report->whole).text);
}

// `thread` is the row of the thread that these rows belong to, or NULL.
static void print_rows(struct report *report, struct flat_row *rows, size_t count,
                       const struct flat_row *thread)
{
    const struct report_options *options = report->options;
    vector_sort_items(rows, count, sizeof *rows,
                      options->sort_by_total ? flat_compare_total : flat_compare_self);
    if (!options->json) {
        if (thread)
            report_title(report, "Thread", report_key_name(report, thread->key, false),
                         thread->self);
        else
            buffer_add_byte(report->out, '\n');
        size_t kept = drop_callers_without_lines(report, rows, count);
        print_table(report, rows, kept);
        if (kept < count && kept <= options->limit)
            report_remark(report, "%s caller%s with no line left out; --limit 0 shows all",
                          figure_count(count - kept).text, plural(count - kept, "s"));
        return;
    }
    for (size_t i = 0; i < count && i < options->limit; i++) {
        report_json_open_row(report, rows[i].key, rows[i].self, rows[i].total);
        if (thread) {
            json_add_text(report->out, "thread", report_key_name(report, thread->key, false));
            json_add_count(report->out, "tid", report->profile->threads.items[thread->part].tid);
        }
        json_end_object(report->out);
    }
}

static int compare_parts(const void *left, const void *right)
{
    return COMPARE(((const struct flat_row *)left)->part, ((const struct flat_row *)right)->part);
}

static bool print_each_thread(struct report *report, flat_rows *rows)
{
    flat_rows threads = { 0 };
    size_t *starts = calloc(report->profile->threads.count + 1, sizeof *starts);
    bool ok = starts && count_tasks(report, BY_THREAD, &threads);
    if (ok) {
        vector_sort(rows, compare_parts);
        for (size_t i = 0; i < rows->count; i++)
            starts[rows->items[i].part + 1]++;
        for (size_t i = 0; i < report->profile->threads.count; i++)
            starts[i + 1] += starts[i];
    }
    for (size_t i = 0; ok && i < threads.count; i++) {
        const size_t *start = &starts[threads.items[i].part];
        print_rows(report, rows->items + start[0], start[1] - start[0], &threads.items[i]);
    }
    vector_fini(&threads);
    free(starts);
    return ok;
}

hst_status report_flat(struct report *report, hst_error *err)
{
    const struct report_options *options = report->options;
    struct flat_options grouping = { .split = options->per_thread ? SPLIT_BY_THREAD : SPLIT_NONE,
                                     .location_keys = report->location_keys,
                                     .key_count = report->key_count };
    flat_rows rows = { 0 };
    bool ok = is_by_task(report) ? count_tasks(report, options->by, &rows)
                                 : flat_profile(report->profile, &grouping, &rows);
    if (options->json)
        json_begin_array(report->out, "rows");
    if (ok && options->per_thread && !is_by_task(report))
        ok = print_each_thread(report, &rows);
    else if (ok)
        print_rows(report, rows.items, rows.count, NULL);
    if (options->json)
        json_end_array(report->out);
    vector_fini(&rows);
    return ok ? HST_OK : hst_fail_memory(err);
}
