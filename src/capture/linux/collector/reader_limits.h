// What the thread that empties the kernel's buffers asks of the system while it does so: to run
// as soon as it wakes, and to hold many descriptors. A command must be forked before it is taken.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

// Zeroed, nothing has been taken.
struct headroom {
    bool changed_files;
    bool changed_scheduling;
    struct rlimit files;
    int nice;
};

// Takes as much as the system allows, which may be nothing.
void headroom_take(struct headroom *headroom);
void headroom_give_back(struct headroom *headroom);

// The descriptors stay, since a stopped source still holds many while the file is completed.
void headroom_give_back_priority(struct headroom *headroom);
