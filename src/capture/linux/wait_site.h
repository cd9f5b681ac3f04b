// Names the place in the kernel where a thread is blocked, from outside: its kernel frames if we
// may read those, and otherwise its system call, as "sys_futex". Nothing here allocates.
#pragma once

#include "capture/stack_copy.h"

enum { WAIT_SITE_SIZE = 4096 };

// Zeroed, it is ready.
struct wait_site_reader {
    bool is_refused; // the kernel keeps its frames from us
    char names[WAIT_SITE_SIZE];
};

// Sets the `kernel_names` of a copy from `remote_stack_read_blocked`. They last until the next
// call. The caller must find out whether the thread has run meanwhile.
void wait_site_read(struct wait_site_reader *reader, uint32_t pid, uint32_t tid,
                    struct stack_copy *copy);
