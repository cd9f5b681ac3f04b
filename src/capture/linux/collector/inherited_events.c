// Reads the fork records, each of which shows that the creator had its events by the fork's end.
#include "capture/linux/collector/inherited_events.h"

#include "capture/linux/collector/attach.h"

void heirs_note_followed(struct heirs *heirs, uint32_t tid)
{
    uint64_t now_ns = os_now_ns();
    if (!heirs->began_ns)
        heirs->began_ns = now_ns;
    map_put(&heirs->followed_us, tid, (uint32_t)((now_ns - heirs->began_ns) / NS_PER_US));
}

static void note_fork(void *context, size_t ring, const struct perf_record *record)
{
    (void)ring;
    struct heirs *heirs = context;
    if (record->kind != PERF_KIND_FORK)
        return;
    // A creator with no events of its own has had inherited ones from its birth.
    uint32_t followed_us = map_get(&heirs->followed_us, record->parent.tid);
    if (followed_us == NO_INDEX ||
        record->time_ns > heirs->began_ns + followed_us * NS_PER_US + LONGEST_FORK_NS)
        map_put(&heirs->tids, record->tid, true);
}

bool heirs_include(struct heirs *heirs, uint32_t tid)
{
    channel_preview(heirs->changes, note_fork, heirs);
    return map_get(&heirs->tids, tid) != NO_INDEX;
}

void heirs_fini(struct heirs *heirs)
{
    map_fini(&heirs->followed_us);
    map_fini(&heirs->tids);
}
