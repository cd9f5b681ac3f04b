// During an attach, tells which new threads have inherited their creator's events.
#pragma once

#include "base/map.h"
#include "capture/linux/collector/channel.h"

// The caller sets `changes`, whose events each thread must get after all its others.
struct inherited_events {
    struct channel *changes;

    uint64_t began_ns;
    struct map followed_us; // by thread, how long after `began_ns` it got events of its own
    struct map tids;
};

// For a thread that was given events, or only some of them.
void inherited_events_note_followed(struct inherited_events *inherited_events, uint32_t tid);

// False if in doubt.
bool inherited_events_include(struct inherited_events *inherited_events, uint32_t tid);

void inherited_events_fini(struct inherited_events *inherited_events);
