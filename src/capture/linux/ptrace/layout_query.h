// Spares a process with very many mappings from having them all read at each sample.
#pragma once

#include "capture/linux/ptrace/layout.h"

// For a stopped thread: true if the layout is large, and the kernel confirms its stack's mapping
// and all the code that its registers and its stack point into. It does not allocate.
bool layout_holds_for_thread(const struct layout *layout, uint32_t tid,
                             const struct registers *registers);
