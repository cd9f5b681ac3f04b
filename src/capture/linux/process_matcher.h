// Tests processes against a selector. It asks only what the kernel itself keeps: reading a command
// line would read the memory of a process that may be none of our business.
#pragma once

#include "capture/linux/proc.h"
#include "capture/selector.h"

struct process_matcher {
    const struct process_selector *selector;
    struct buffer cgroup;    // as in /proc/PID/cgroup, with no slash at its end
    bool is_cgroup_rooted;   // otherwise it may lie at any depth
    struct buffer hierarchy; // ",cpu,cpuacct," for version 1, "," for version 2, or empty for any
    struct buffer own_program;
    bool sees_execs;
};

// It borrows the selector. False when memory runs out; `_fini` follows either way.
bool process_matcher_init(struct process_matcher *matcher, const struct process_selector *selector);
void process_matcher_fini(struct process_matcher *matcher);

// One that is in an exec, and so far differs, must be tested again.
enum process_match { PROCESS_GONE, PROCESS_DIFFERS, PROCESS_IN_EXEC, PROCESS_MATCHES };

// Kernel threads never match. Nor does hotstack, since two that stopped each other would hang.
enum process_match process_matcher_test(const struct process_matcher *matcher, uint32_t pid);
