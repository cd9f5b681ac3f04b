// Room for one thread's registers and stack.
#include "capture/stack_copy.h"

#include <assert.h>

bool stack_copy_init(struct stack_copy *copy, size_t capacity)
{
    *copy = (struct stack_copy){ .bytes = malloc(capacity) };
    if (!copy->bytes)
        return false;
    copy->capacity = capacity;
    stack_copy_clear(copy);
    return true;
}

void stack_copy_fini(struct stack_copy *copy)
{
    free(copy->bytes);
    *copy = (struct stack_copy){ 0 };
}

void stack_copy_clear(struct stack_copy *copy)
{
    copy->snapshot = (struct thread_snapshot){ .ranges = copy->ranges };
    copy->size = 0;
    copy->system_call = 0;
}

void stack_copy_add_range(struct stack_copy *copy, uint64_t start_addr, size_t size)
{
    assert(copy->snapshot.range_count < MAX_STACK_RANGES && size <= copy->capacity - copy->size);
    if (size == 0)
        return;
    copy->ranges[copy->snapshot.range_count++] =
        (struct stack_range){ start_addr, { copy->bytes + copy->size, size } };
    copy->size += size;
}
