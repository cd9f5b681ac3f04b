// Reads the fork records, each of which shows that the creator had its events by the fork's end.
#include "capture/linux/collector/inherited_events.h"

#include "capture/linux/collector/attach.h"

void inherited_events_note_followed(struct inherited_events *inherited_events, uint32_t tid)
{
    uint64_t now_ns = os_now_ns();
    if (!inherited_events->began_ns)
        inherited_events->began_ns = now_ns;
    map_put(&inherited_events->followed_us, tid,
            (uint32_t)((now_ns - inherited_events->began_ns) / NS_PER_US));
}

static void note_fork(void *context, size_t ring, const struct perf_record *record)
{
    (void)ring;
    struct inherited_events *inherited_events = context;
    if (record->kind != PERF_KIND_FORK)
        return;
    // A creator with no events of its own has had inherited ones from its birth.
    uint32_t followed_us = map_get(&inherited_events->followed_us, record->parent.tid);
    if (followed_us == NO_INDEX ||
        record->time_ns > inherited_events->began_ns + followed_us * NS_PER_US + LONGEST_FORK_NS)
        map_put(&inherited_events->tids, record->tid, true);
}

bool inherited_events_include(struct inherited_events *inherited_events, uint32_t tid)
{
    channel_preview(inherited_events->changes, note_fork, inherited_events);
    return map_get(&inherited_events->tids, tid) != NO_INDEX;
}

void inherited_events_fini(struct inherited_events *inherited_events)
{
    map_fini(&inherited_events->followed_us);
    map_fini(&inherited_events->tids);
}
