// Outside Windows, paths and process ids mean what they say.
#include "cli/compat/profiler/platform.h"

bool profiler_uses_debugger(void)
{
    return false;
}

void profiler_add_path(struct buffer *out, const char *path)
{
    buffer_add_string(out, path);
}

bool profiler_find_pid(uint32_t number, bool negated, uint32_t *pid)
{
    *pid = number;
    return !negated;
}

void profiler_prepare_environment(void)
{
}
