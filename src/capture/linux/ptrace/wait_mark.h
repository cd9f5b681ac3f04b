// Tells whether a blocked thread is still in the wait where it was last stopped, on a system that
// shows neither its registers nor its context switches. Another stop would tell too, but would
// restart the wait's timeout. So the stack is compared instead. Nothing here allocates.
#pragma once

#include "capture/linux/ptrace/layout.h"

// Zeroed, it marks nothing.
struct wait_mark {
    uint64_t start_addr;
    uint64_t stack_addr;
    uint64_t end_addr;
    uint64_t hash;
};

// Of a stopped thread whose live stack ends at `end_addr`.
struct wait_mark wait_mark_take(uint32_t tid, const struct layout *layout, uint64_t stack_addr,
                                uint64_t end_addr);

bool wait_mark_has_changed(const struct wait_mark *mark, uint32_t tid, const struct layout *layout);
