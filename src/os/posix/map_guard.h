// Reading a mapped file past its end raises SIGBUS, and whoever owns the file can move its end at
// any time. A guarded range reads as zeros instead. Any other SIGBUS goes to the earlier handler.
#pragma once

#include "base/cursor.h"

struct guarded_range *map_guard_add(struct bytes mapped); // NULL when memory runs out
void map_guard_remove(struct guarded_range *range);
bool map_guard_covers(struct bytes bytes);
