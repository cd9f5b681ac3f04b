// Holds one thread for one sample: attach, interrupt, wait for the stop, detach.
//
// Between samples nothing is traced. So the target's signals, forks and execs never pass through
// us, and debuggers and leak checkers can attach. If we die, the kernel lets a held thread go.
#pragma once

#include <signal.h>

#include "capture/linux/ptrace/registers.h"

struct hold {
    uint32_t pid;
    uint32_t tid;
    uint64_t since_ns;
    uint64_t verified_ns;
    bool is_zombie; // a dead main thread, which stays ours until the other threads have gone
    int signal;     // one that the stop has intercepted, and that is passed on
    bool job_stop;  // its whole process is being stopped by a signal
    struct stopped_registers stopped;
};

enum hold_state {
    HOLD_COMING,  // it has not stopped yet
    HOLD_STOPPED, // `stopped` is filled in, and `hold_release` must follow
    HOLD_EXITED,  // `hold_reap` must follow, or its parent would never hear of it
    HOLD_OVER,    // it is no longer ours
};

// False if the thread has gone, has another tracer, or is not ours to trace.
bool hold_begin(uint32_t pid, uint32_t tid, struct hold *hold);

// Never blocks. It changes `tid` if an exec has.
enum hold_state hold_check(struct hold *hold, uint64_t now_ns);

// Some thread that we hold and that has stopped, or a stopped child of ours; 0 if there is none.
uint32_t hold_any_stopped(void);

// False if the thread has been killed meanwhile, so that the hold lasts until it has exited.
bool hold_release(const struct hold *hold);

// Whether what waitid has told of a held thread is its end, and not a stop.
bool hold_is_exit(const siginfo_t *news);

void hold_reap(const struct hold *hold);

// Hears of stops through SIGCHLD, if the program that we are part of has no use for that signal.
struct hold_listener {
    bool has_signal;
};

void hold_listener_begin(struct hold_listener *listener);
void hold_listener_end(const struct hold_listener *listener);

// Returns when some hold may have changed, and at `deadline_ns` at the latest. `newest_ns` is when
// the latest hold began. False if a signal handler has run.
bool hold_listener_wait(const struct hold_listener *listener, uint64_t newest_ns,
                        uint64_t deadline_ns);
