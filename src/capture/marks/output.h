// Where spans and their losses go: to the sink as events, and into the facts.
#pragma once

#include "base/string_pool.h"
#include "capture/marks/marks.h"

struct marks_output {
    struct marks_options options;
    struct event_sink sink;
    struct string_pool names;
};

// The name's lasting copy. `is_cut` says that it went on. It never fails: past a limit, all new
// names are one.
const char *marks_output_name(struct marks_output *output, struct bytes name, bool is_cut);

void marks_output_span(struct marks_output *output, uint32_t pid, uint32_t tid,
                       struct span_event span, uint64_t end_ns);
void marks_output_loss(struct marks_output *output, enum span_loss cause, uint64_t count);
void marks_output_unreadable(struct marks_output *output, const char *cause);
