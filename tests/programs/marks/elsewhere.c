// A second translation unit with marks, which also serves as a library.
#include <hotstack_marks.h>

#include "work.h"

void begin_elsewhere(const char *name)
{
    hst_span_begin(name);
}

// Ends a span that its caller began, once a profiler has found this library.
void work_and_end(void)
{
    const volatile struct hst_marks_segment *segment =
        (void *)(uintptr_t)hst_marks_anchor_1.segment_addr;
    hst_span_begin("plugin");
    for (int i = 0; i < 5000 && !segment->reader; i++)
        spend(0.001);
    spend(0.02);
    hst_span_end();
    hst_span_end();
}
