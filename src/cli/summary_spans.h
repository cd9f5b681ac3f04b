// What the summary says of spans and pauses.
#pragma once

#include "base/buffer.h"
#include "capture/marks/marks_facts.h"

// Each adds whole lines, or nothing.
void summary_add_spans(const struct marks_facts *facts, struct buffer *out);
void summary_add_span_advice(const struct marks_facts *facts, struct buffer *out);
