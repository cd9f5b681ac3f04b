// Only Linux's kernel answers questions about its addresses.
#include "symbols/kernel_lookup.h"

#include <stddef.h>

struct kernel_lookup *kernel_lookup_new(void)
{
    return NULL;
}

void kernel_lookup_free(struct kernel_lookup *lookup)
{
    (void)lookup;
}

const char *kernel_lookup_find(struct kernel_lookup *lookup, uint64_t runtime_addr,
                               uint64_t *start_addr, bool *is_built_in)
{
    (void)lookup, (void)runtime_addr, (void)start_addr, (void)is_built_in;
    return NULL;
}
