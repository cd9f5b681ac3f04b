// A marker file's lines. The input also serves as its name.
#include "capture/marks/marker_file.h"

#define NOW_NS UINT64_C(1000000000000)

static void check_event(void *context, const struct event *event)
{
    (void)context;
    if (event->kind == EVENT_SPAN &&
        (event->span.start_ns > event->time_ns || event->time_ns > NOW_NS || !*event->span.name))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct marks_facts facts = { 0 };
    struct marks_output output = { { .facts = &facts }, { check_event } };
    struct marker_file file = { 0 };
    struct buffer name = { 0 };
    buffer_add(&name, data, size);
    marker_file_parse_name(buffer_string(&name), &file.pid, &file.tid);
    if (marker_file_parse(&file, (struct bytes){ data, size }, NOW_NS, &output) > size)
        abort();
    buffer_fini(&name);
    string_pool_fini(&output.names);
    return 0;
}
