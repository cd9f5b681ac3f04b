// Raises this thread's claim on the scheduler, and the process's limit on descriptors.
#include "capture/linux/collector/reader_limits.h"

#include "capture/linux/scheduling.h"

enum { MOST_URGENT_NICE = -20, SHORT_SLICE_NS = 400000 };

void reader_limits_raise(struct reader_limits *limits)
{
    if (getrlimit(RLIMIT_NOFILE, &limits->files) == 0) {
        struct rlimit most = { limits->files.rlim_max, limits->files.rlim_max };
        limits->changed_files = setrlimit(RLIMIT_NOFILE, &most) == 0;
    }
    limits->nice = scheduling_nice();
    limits->changed_scheduling = scheduling_set(MOST_URGENT_NICE, SHORT_SLICE_NS) ||
                                 scheduling_set(limits->nice, SHORT_SLICE_NS);
}

void reader_limits_restore_priority(struct reader_limits *limits)
{
    if (limits->changed_scheduling)
        scheduling_set(limits->nice, DEFAULT_SLICE);
    limits->changed_scheduling = false;
}

void reader_limits_restore(struct reader_limits *limits)
{
    if (limits->changed_files)
        setrlimit(RLIMIT_NOFILE, &limits->files);
    reader_limits_restore_priority(limits);
    *limits = (struct reader_limits){ 0 };
}
