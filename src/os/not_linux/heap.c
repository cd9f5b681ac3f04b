// Windows and macOS have no setting for this.
#include "os/heap.h"

void os_heap_stay_small(void)
{
}
