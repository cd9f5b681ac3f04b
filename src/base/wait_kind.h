// Why a thread waits, and what ends its wait. These values are stored in profiles.
#pragma once

#include <stdbool.h>

enum wait_kind {
    WAITING_UNTOLD = 0, // the source cannot tell
    WAITING_BLOCKED = 1,
    WAITING_READY = 2, // for a processor
    // From a source that does not see wake-ups: it ends with any wait for a processor after one.
    WAITING_BLOCKED_OR_WOKEN = 3,
    WAIT_KIND_COUNT,
};

static inline bool wait_kind_is_blocked(enum wait_kind kind)
{
    return kind == WAITING_BLOCKED || kind == WAITING_BLOCKED_OR_WOKEN;
}

enum waker_kind {
    WAKER_THREAD = 0, // of the target
    WAKER_TIMER = 1,
    WAKER_INTERRUPT = 2,
    WAKER_KERNEL_THREAD = 3,
    WAKER_OTHER_PROCESS = 4,
    WAKER_UNKNOWN, // never stored
};

// For all but WAKER_THREAD, it is the root of the waker's stack.
static inline const char *waker_kind_name(enum waker_kind kind)
{
    static const char *const names[] = {
        "", "[timer]", "[interrupt]", "[kernel thread]", "[another process]", "[unknown waker]",
    };
    return names[kind];
}
