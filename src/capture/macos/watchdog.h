// A suspended thread stays so when its profiler is killed. The watchdog is a second process that
// holds the targets' task ports and knows which thread is suspended, and resumes it if we die.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "capture/macos/apple.h"

// A zeroed one has not been started.
struct watchdog {
    pid_t pid;
    int lifeline_fd; // it wakes for each byte, and acts when this closes
    mach_port_t receive_port;
    _Atomic uint64_t *suspended_id; // in memory that we share; 0 for none
};

// The new process introduces itself at our own named receive port, where no other message is due
// yet.
hst_status watchdog_start(struct watchdog *watchdog, const char name[SERVICE_NAME_SIZE],
                          mach_port_t own_receive_port, hst_error *err);
void watchdog_fini(struct watchdog *watchdog);

bool watchdog_is_alive(struct watchdog *watchdog);

// No thread of a task may be suspended unless this has given true for it.
bool watchdog_watch(struct watchdog *watchdog, mach_port_t task);

// Suspends one thread at a time. `id` is by thread_read_id.
bool watchdog_suspend(struct watchdog *watchdog, mach_port_t thread, uint64_t id);
void watchdog_resume(struct watchdog *watchdog, mach_port_t thread);
