// A comparison of two profiles, as text or as JSON.
#pragma once

#include "analyze/diff.h"
#include "report/table.h"

struct diff_print_options {
    bool by_total;
    size_t limit;
    double fail_over; // negative if there is no gate
    struct table_style style;
    const char *worse; // escape sequences
    const char *better;
};

// `out` must be empty. A failure shows in it.
void diff_print(const struct diff *diff, const struct diff_print_options *options,
                struct buffer *out);
void diff_print_json(const struct diff *diff, const struct diff_print_options *options,
                     struct buffer *out);

// A sentence that says where the margins come from.
const char *diff_noise_note(const struct diff *diff);
