// A library that makes every call of hotstack_marks.h.
#include "../../../include/hotstack_marks.h"

void marked(void)
{
    hst_sampling_pause();
    hst_sampling_resume();
    hst_span_begin("request");
    hst_mark("mark");
    hst_span_end();
}
