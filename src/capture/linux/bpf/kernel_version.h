// Tells which Linux is running, and whether a BPF program may safely read user memory on it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

// What a kernel calls itself.
struct kernel_names {
    const char *release;   // as from uname -r
    const char *build;     // as from uname -v
    const char *signature; // Ubuntu's /proc/version_signature, or ""
};

// Fails with the reason if reading user memory from an interrupt might freeze that kernel.
hst_status kernel_version_check(struct kernel_names names, hst_error *err);
hst_status kernel_version_check_running(hst_error *err);

// Of the running kernel.
bool kernel_version_is_at_least(unsigned major, unsigned minor);
