// After it has freed a large block, glibc takes others of that size from its heap, and must then
// clear them. Setting the threshold, even to its first value, ends that. musl needs no setting.
#include "os/heap.h"

#include <malloc.h>

enum { LARGE_BLOCK_SIZE = 128 << 10 };

void os_heap_stay_small(void)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_SIZE);
#endif
}
