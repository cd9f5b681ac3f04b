// Ctrl+C, borrowed for a while to mean something other than it did. For one thread at a time.
#pragma once

#include <stdbool.h>

void os_interrupt_trap_set(void);
bool os_interrupt_trap_was_hit(void);
void os_interrupt_trap_clear(void); // Ctrl+C does again what it did before
