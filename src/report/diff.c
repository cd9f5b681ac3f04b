// Shows a comparison as text or as JSON.
#include "report/diff.h"

#include <math.h>
#include <stdio.h>

#include "base/json.h"
#include "base/text.h"
#include "base/time_units.h"
#include "report/units.h"

// Below the real changes, this many rows of noise show what the margins are like.
enum { NOISE_ROWS = 5 };

// Significant digits in JSON.
enum { AMOUNT_DIGITS = 12, ESTIMATE_DIGITS = 6 };

static struct figure amount(const struct diff *diff, double value)
{
    return diff_unit(diff) ? figure_mean(value) : figure_time(value);
}

static struct figure marked_amount(const struct diff *diff, const char *mark, double value)
{
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.2s%.29s", value == 0 ? "" : mark,
             amount(diff, fabs(value)).text);
    return figure;
}

static struct figure signed_amount(const struct diff *diff, double value)
{
    return marked_amount(diff, value < 0 ? "-" : "+", value);
}

static const char *colour_of(const struct diff_print_options *options, struct change change)
{
    if (!change.significant)
        return options->style.dim;
    return change_size(change) > 0 ? options->worse : options->better;
}

const char *diff_noise_note(const struct diff *diff)
{
    if (!diff_knows_run_noise(diff) && !diff_knows_sampling_error(diff))
        return "Margins are a worst case, as sums hide their sample counts; merge 5 runs for each "
               "side.";
    if (!diff_knows_run_noise(diff))
        return "With single runs only the sampling error is known; record with --repeat 5.";
    if (diff->sides[DIFF_BEFORE].runs == 1 || diff->sides[DIFF_AFTER].runs == 1)
        return "The single run is taken to vary as much as the other side's runs do.";
    return "Margins are 95% confidence intervals from the run-to-run variation.";
}

static void print_side(const struct diff *diff, size_t index, struct buffer *out)
{
    const struct diff_side *side = &diff->sides[index];
    double mean = index == DIFF_BEFORE ? diff->whole.before : diff->whole.after;
    buffer_printf(out, "%-8s%s", index == DIFF_BEFORE ? "Before" : "After",
                  amount(diff, mean).text);
    if (diff_unit(diff)) {
        buffer_add_byte(out, ' ');
        text_add_printable(out, diff_unit(diff));
    }
    if (diff->per_second)
        buffer_printf(out, " per second, over %s",
                      figure_time(side->mean_seconds * (double)side->runs * NS_PER_SECOND).text);
    if (diff->per_span)
        buffer_printf(out, " per span, over %s span%s",
                      figure_count((uint64_t)side->span_count).text,
                      plural((uint64_t)side->span_count, "s"));
    if (side->runs > 1)
        buffer_printf(out, "%s %zu runs",
                      diff->per_second || diff->per_span ? " in" : " per run, over", side->runs);
    buffer_add_string(out, " (");
    text_add_printable(out, side->name);
    buffer_add_string(out, ")\n");
}

static void print_whole(const struct diff *diff, const struct diff_print_options *options,
                        struct buffer *out)
{
    print_side(diff, DIFF_BEFORE, out);
    print_side(diff, DIFF_AFTER, out);
    struct change whole = diff->whole;
    // A process that is busier each second may be doing more, and no slower.
    bool is_duration = !diff_unit(diff) && !diff->per_second;
    const char *verdict = is_duration ? "slower" : "more";
    if (change_size(whole) < 0)
        verdict = is_duration ? "faster" : "less";
    buffer_printf(out, "Change  %s ±%s", signed_amount(diff, change_size(whole)).text,
                  amount(diff, whole.margin).text);
    if (whole.before > 0 && whole.after > 0)
        buffer_printf(out, " (%s)", figure_change(whole.before, whole.after).text);
    buffer_printf(out, ": %s%s%s\n", colour_of(options, whole),
                  whole.significant ? verdict : "within the noise", options->style.reset);
    buffer_printf(out, "%s%s%s\n", options->style.dim, diff_noise_note(diff), options->style.reset);
}

// A change is shown as `text` if it is real.
static void add_verdict(struct table *table, const struct diff_print_options *options,
                        struct change change, const char *text)
{
    if (!change.significant)
        text = change.before + change.after > 0 ? "noise" : "-";
    table_add_cell(table,
                   (struct table_cell){ .text = text, .colour = colour_of(options, change) });
}

static void add_row(const struct diff *diff, const struct diff_print_options *options,
                    const struct diff_row *row, struct table *table)
{
    struct change change = options->by_total ? row->total : row->self;
    struct change other = options->by_total ? row->self : row->total;
    struct figure figures[] = { amount(diff, change.before), amount(diff, change.after),
                                signed_amount(diff, change_size(change)),
                                marked_amount(diff, "±", change.margin) };
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        table_add(table, change.before + change.after > 0 ? figures[i].text : "-");
    add_verdict(table, options, change, figure_change(change.before, change.after).text);
    add_verdict(table, options, other, signed_amount(diff, change_size(other)).text);
    table_add(table, row->module);
    table_add(table, row->name);
}

struct left_out {
    size_t real;
    size_t passing;
    size_t noise;
};

static struct left_out add_rows(const struct diff *diff, const struct diff_print_options *options,
                                struct table *table)
{
    struct left_out left_out = { 0 };
    size_t shown = 0;
    size_t shown_noise = 0;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        bool is_noise = !row->self.significant && !row->total.significant;
        bool is_wanted = is_noise ? shown_noise < NOISE_ROWS : !row->passes_on;
        if (options->limit == SIZE_MAX || (is_wanted && shown < options->limit)) {
            add_row(diff, options, row, table);
            shown++;
            shown_noise += is_noise;
        } else if (is_noise) {
            left_out.noise++;
        } else if (row->passes_on) {
            left_out.passing++;
        } else {
            left_out.real++;
        }
    }
    return left_out;
}

static void print_left_out(struct left_out left_out, const struct table_style *style,
                           struct buffer *out)
{
    size_t others = left_out.real + left_out.noise;
    if (others + left_out.passing == 0)
        return;
    buffer_add_string(out, style->dim);
    if (left_out.passing)
        buffer_printf(out, "%s %s a change on%s", figure_count(left_out.passing).text,
                      left_out.passing == 1 ? "caller only passes" : "callers only pass",
                      others ? "; " : "");
    if (others)
        buffer_printf(out, "%s more%s", figure_count(others).text,
                      left_out.real ? "" : ", all within the noise");
    buffer_printf(out, "; --limit 0 shows all%s\n", style->reset);
}

static void print_rows(const struct diff *diff, const struct diff_print_options *options,
                       struct buffer *out)
{
    struct table table = { 0 };
    table_add_column(&table, options->by_total ? "Total before" : "Self before", COLUMN_FIGURE);
    table_add_column(&table, "After", COLUMN_FIGURE);
    table_add_column(&table, "Change", COLUMN_FIGURE);
    table_add_column(&table, "Margin", COLUMN_FIGURE);
    table_add_column(&table, "", COLUMN_FIGURE);
    table_add_column(&table, options->by_total ? "Self" : "Total", COLUMN_FIGURE);
    table_add_column(&table, "Module", COLUMN_DETAIL);
    table_add_column(&table, "Function", COLUMN_NAME);
    struct left_out left_out = add_rows(diff, options, &table);
    buffer_add_byte(out, '\n');
    table_print(&table, &options->style, out);
    table_fini(&table);
    print_left_out(left_out, &options->style, out);
}

void diff_print(const struct diff *diff, const struct diff_print_options *options,
                struct buffer *out)
{
    print_whole(diff, options, out);
    if (diff->rows.count)
        print_rows(diff, options, out);
    if (options->fail_over < 0)
        return;
    if (diff_is_regression(diff, options->fail_over))
        buffer_printf(out, "\n%sFailed%s: a significant regression of more than %g%%\n",
                      options->worse, options->style.reset, options->fail_over);
    else
        buffer_printf(out, "\n%sPassed%s: no significant regression of more than %g%%\n",
                      options->better, options->style.reset, options->fail_over);
}

static void add_json_change(struct buffer *out, const char *name, struct change change,
                            double scale)
{
    double size = change_size(change) * scale;
    double margin = change.margin * scale;
    json_begin_object(out, name);
    json_add_rounded(out, "before", change.before * scale, AMOUNT_DIGITS);
    json_add_rounded(out, "after", change.after * scale, AMOUNT_DIGITS);
    json_add_rounded(out, "change", size, AMOUNT_DIGITS);
    json_add_rounded(out, "low", size - margin, ESTIMATE_DIGITS);
    json_add_rounded(out, "high", size + margin, ESTIMATE_DIGITS);
    json_add_bool(out, "significant", change.significant);
    if (change.before > 0)
        json_add_rounded(out, "percent", 100 * change_size(change) / change.before,
                         ESTIMATE_DIGITS);
    else
        json_add_null(out, "percent");
    json_end_object(out);
}

void diff_print_json(const struct diff *diff, const struct diff_print_options *options,
                     struct buffer *out)
{
    double scale = diff_unit(diff) ? 1 : 1e-9;
    json_begin_object(out, NULL);
    json_add_text(out, "unit", diff_unit(diff) ? diff_unit(diff) : "seconds");
    json_add_text(out, "noise", diff_knows_run_noise(diff) ? "runs" : "sampling");
    json_add_text(out, "per", diff->per_second ? "second" : diff->per_span ? "span" : "run");
    if (diff->per_span) {
        json_add_count(out, "spans_before", (uint64_t)diff->sides[DIFF_BEFORE].span_count);
        json_add_count(out, "spans_after", (uint64_t)diff->sides[DIFF_AFTER].span_count);
    }
    json_add_count(out, "runs_before", diff->sides[DIFF_BEFORE].runs);
    json_add_count(out, "runs_after", diff->sides[DIFF_AFTER].runs);
    if (options->fail_over >= 0) {
        json_add_rounded(out, "fail_over", options->fail_over, ESTIMATE_DIGITS);
        json_add_bool(out, "regression", diff_is_regression(diff, options->fail_over));
    }
    add_json_change(out, "whole", diff->whole, scale);
    json_begin_array(out, "rows");
    for (size_t i = 0; i < diff->rows.count && i < options->limit; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        json_begin_object(out, NULL);
        json_add_text(out, "name", row->script_name ? row->script_name : row->name);
        json_add_text(out, "module", row->module);
        if (row->file)
            json_add_text(out, "file", row->file);
        if (row->passes_on)
            json_add_bool(out, "passes_on", true);
        add_json_change(out, "self", row->self, scale);
        add_json_change(out, "total", row->total, scale);
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
    json_indent(out);
}
