// Lists functions' source lines or instructions beside their samples.
#pragma once

#include "analyze/code.h"
#include "report/table.h"

struct annotate_options {
    const char *function; // a name for analyze/match.h; NULL for the hottest
    bool assembly;
    bool full_names;
    size_t limit;   // functions
    size_t context; // lines or instructions around each one that has samples
    struct code_search search;
    struct table_style style;
    const char *hot; // escape sequences
    const char *warm;
};

// Adds to `warnings` each way in which the listing may not show the code that ran, once.
hst_status annotate_print(const struct profile *profile, const struct annotate_options *options,
                          hst_error *err, struct buffer *out, struct string_pool *warnings);
