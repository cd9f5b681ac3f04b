// How the C library manages our own memory.
#pragma once

// From now on a large block is given back to the system as soon as it is freed, and a new one takes
// no memory until it is written. It affects the whole process.
void os_heap_stay_small(void);
