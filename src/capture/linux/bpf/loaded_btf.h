// Asks the kernel for the description of its own types (BTF) with the bpf system call. That serves
// where /sys is not mounted or is masked, as in some containers. It takes CAP_SYS_ADMIN.
#pragma once

#include "base/buffer.h"

// Adds the description to `out`; with NULL, only looks for it. False if it cannot be had.
bool loaded_btf_read(struct buffer *out);
