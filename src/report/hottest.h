// The table of hottest functions, and the columns of weights that every report shares.
#pragma once

#include "analyze/mine.h"
#include "report/table.h"

#define MIXED_FRAMES_REMARK                                                                        \
    "Self includes the interpreter's work; see also --frames script and --frames all"
#define MINE_REMARK "Self includes the libraries and the kernel that a function calls"

// Adds a table of the `count` functions with the most self time, or nothing if there are no
// samples. Only the samples' stacks, weights and states matter, so they may be sums. A failure
// shows in `out`.
void hottest_print(struct profile *profile, struct frame_filter filter, size_t count,
                   const struct table_style *style, struct buffer *out);

// Its two parts, for a caller that has a view of its own.
void hottest_print_table(const struct profile *profile, size_t count,
                         const struct table_style *style, struct buffer *out);
void hottest_print_remark(const struct profile *profile, struct frame_filter filter,
                          const struct table_style *style, struct buffer *out);

// A weight takes a share of the whole and an amount: two in a --wall profile, running and waiting.
// If the table's `split_by` is a whole that has blocked or ready time, waiting is split into the
// kinds that it has.
void weight_add_columns(struct table *table, const struct profile *profile, const char *title);
void weight_add_cells(struct table *table, const struct profile *profile, struct weight weight,
                      uint64_t whole);

// Adds " (2 s blocked, 1 s ready)", or nothing if neither is known.
void weight_add_wait_kinds(struct buffer *out, const struct profile *profile, struct weight weight);
