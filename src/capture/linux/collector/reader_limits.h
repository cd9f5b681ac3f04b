// What the thread that empties the kernel's buffers asks of the system while it does so: to run
// as soon as it wakes, and to hold many descriptors. A command must be forked before it is taken.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

// Zeroed, nothing has been taken.
struct reader_limits {
    bool changed_files;
    bool changed_scheduling;
    struct rlimit files;
    int nice;
};

// Takes as much as the system allows, which may be nothing.
void reader_limits_raise(struct reader_limits *limits);
void reader_limits_restore(struct reader_limits *limits);

// The descriptors stay, since a stopped source still holds many while the file is completed.
void reader_limits_restore_priority(struct reader_limits *limits);
