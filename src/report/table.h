// Tables of text that fit a terminal.
#pragma once

#include "analyze/tally.h"

// Zeroed, it gives plain text with nothing cut.
struct table_style {
    size_t width;     // of the terminal; 0 for no limit
    const char *bold; // escape sequences, or NULL
    const char *dim;
    const char *reset;
};

enum column_kind {
    COLUMN_FIGURE, // set to the right, and never cut
    COLUMN_NAME,   // shortened to fit; it comes last
    COLUMN_DETAIL, // dim and short; left out if it is empty, or the terminal is narrow
    COLUMN_LABEL,  // dim, and shortened to fit; left out only if it is empty
};

enum { MAX_TABLE_COLUMNS = 14 };

struct table_cell {
    const char *text;
    const char *colour;
    const char *prefix; // dim, and never cut
};

// Zeroed, it is empty. Add the columns, then each row's cells from left to right.
struct table {
    const char *titles[MAX_TABLE_COLUMNS];
    enum column_kind kinds[MAX_TABLE_COLUMNS];
    size_t column_count;
    VECTOR(struct table_cell) cells;
    struct arena arena;
    bool failed;
    struct weight split_by; // see report/hottest.h
};

void table_add_column(struct table *table, const char *title, enum column_kind kind);
// Copies the text, which may be any bytes, and the prefix.
void table_add_cell(struct table *table, struct table_cell cell);
void table_add(struct table *table, const char *text);
void table_extend_last_cell(struct table *table, const char *printable);
// A failure shows in `out`.
void table_print(const struct table *table, const struct table_style *style, struct buffer *out);
void table_fini(struct table *table);

// Adds printable text of at most `columns`. Template arguments go first, innermost first, or
// a script's <locals>, and then the middle, since a name's end says the most.
void name_add_shortened(struct buffer *out, const char *name, size_t columns);
