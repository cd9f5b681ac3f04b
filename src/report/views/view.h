// What the views of a report share.
#pragma once

#include "analyze/script_labels.h"
#include "base/json.h"
#include "report/report.h"

// A *key* names a row. It is a location, which stands for all that group with it; or, past the
// locations, a process; or, past those, a thread.
struct report {
    const struct profile *profile;
    const struct report_options *options;
    struct profile_totals totals;
    uint64_t whole;
    uint32_t *location_keys;
    uint32_t *process_keys;
    uint32_t *thread_keys;
    size_t key_count;
    bool *overloaded; // by function: another of its module has the same bare name
    struct script_labels scripts;
    struct buffer *out;
    struct buffer scratch;
};

// Fills the keys, `overloaded` and `scripts`. False when memory runs out.
bool report_prepare_keys(struct report *report);
void report_fini(struct report *report);

// The name lasts until the next call. `distinct` gives overloads their parameters, and script
// functions their files.
const char *report_key_name(struct report *report, uint32_t key, bool distinct);
void report_add_name_columns(const struct report *report, struct table *table);
void report_add_name_cells(struct report *report, struct table *table, uint32_t key,
                           const char *prefix);

// Adds a row's members for blocked and ready time, if the profile tells those apart.
void report_json_add_wait_kinds(struct report *report, struct weight self, struct weight total);

// Begins a row's object. The caller may add further members, and ends it.
void report_json_open_row(struct report *report, uint32_t key, struct weight self,
                          struct weight total);

// Adds a dim remark on a line of its own.
PRINTF_LIKE(2, 3) void report_remark(struct report *report, const char *format, ...);
void report_title(struct report *report, const char *lead, const char *name, struct weight weight);

hst_status report_flat(struct report *report, hst_error *err);
hst_status report_tree(struct report *report, hst_error *err);
hst_status report_spans(struct report *report, hst_error *err);
hst_status report_callers(struct report *report, hst_error *err);
