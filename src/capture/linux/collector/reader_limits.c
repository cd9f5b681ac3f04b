// Raises this thread's claim on the scheduler, and the process's limit on descriptors.
#include "capture/linux/collector/reader_limits.h"

#include "capture/linux/scheduling.h"

enum { MOST_URGENT_NICE = -20, SHORT_SLICE_NS = 400000 };

void headroom_take(struct headroom *headroom)
{
    if (getrlimit(RLIMIT_NOFILE, &headroom->files) == 0) {
        struct rlimit most = { headroom->files.rlim_max, headroom->files.rlim_max };
        headroom->changed_files = setrlimit(RLIMIT_NOFILE, &most) == 0;
    }
    headroom->nice = scheduling_nice();
    headroom->changed_scheduling = scheduling_set(MOST_URGENT_NICE, SHORT_SLICE_NS) ||
                                   scheduling_set(headroom->nice, SHORT_SLICE_NS);
}

void headroom_give_back_priority(struct headroom *headroom)
{
    if (headroom->changed_scheduling)
        scheduling_set(headroom->nice, DEFAULT_SLICE);
    headroom->changed_scheduling = false;
}

void headroom_give_back(struct headroom *headroom)
{
    if (headroom->changed_files)
        setrlimit(RLIMIT_NOFILE, &headroom->files);
    headroom_give_back_priority(headroom);
    *headroom = (struct headroom){ 0 };
}
