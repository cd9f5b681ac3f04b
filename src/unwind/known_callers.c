// Checks and keeps the outer frames of a thread's latest walk.
#include "unwind/known_callers.h"

#include "unwind/step.h"

enum { MAX_KNOWN_CALLS = 1024, MAX_PREFETCHED_CALLS = 256 };

static bool holds(const struct stack_range *range, uint64_t slot_addr, uint64_t *word)
{
    uint64_t offset = slot_addr - range->start_addr;
    if (offset > range->bytes.size - sizeof *word)
        return false;
    memcpy(word, range->bytes.data + offset, sizeof *word);
    return true;
}

static bool still_stands(const struct known_call *call, const struct thread_snapshot *snapshot)
{
    uint64_t word;
    if (!holds(snapshot->ranges, call->sp + (uint64_t)call->return_offset, &word) ||
        (word & ~snapshot->pointer_auth_mask) != call->pc)
        return false;
    return !call->frame_offset ||
           (holds(snapshot->ranges, call->sp + (uint64_t)call->frame_offset, &word) &&
            unmarked_frame_pointer(word) == call->fp);
}

// Another processor wrote them, so many are asked for at once. GCC drops the call of a function
// that does nothing else.
static inline __attribute__((always_inline)) void
prefetch_return_slots(const struct known_callers *known, const struct stack_range *range)
{
    for (size_t i = 0; i < known->calls.count && i < MAX_PREFETCHED_CALLS; i++) {
        const struct known_call *call = &known->calls.items[i];
        uint64_t offset = call->sp + (uint64_t)call->return_offset - range->start_addr;
        if (offset < range->bytes.size)
            __builtin_prefetch(range->bytes.data + offset);
    }
}

struct known_join known_callers_check(const struct known_callers *known,
                                      const struct code_map *code,
                                      const struct thread_snapshot *snapshot)
{
    struct known_join join = { .calls = known->calls.items };
    if (known->map_change_count != code->change_count || snapshot->range_count == 0 ||
        snapshot->ranges->bytes.size < sizeof(uint64_t) || snapshot->registers.arch == ARCH_X86)
        return join;
    prefetch_return_slots(known, snapshot->ranges);
    size_t count = 0;
    while (count < known->calls.count && still_stands(&known->calls.items[count], snapshot))
        count++;
    join.count = count;
    return join;
}

bool known_callers_learn(struct known_callers *known, const struct code_map *code,
                         const struct known_join *join, const struct unwind_frame *frames,
                         size_t count)
{
    known->calls.count = 0;
    known->map_change_count = code->change_count;
    if (!join->is_joined && !join->ends_at_root_rule)
        return true;
    size_t most = join->kept + count < MAX_KNOWN_CALLS ? join->kept + count : MAX_KNOWN_CALLS;
    if (!vector_reserve(&known->calls, most))
        return false;
    if (join->kept)
        memcpy(known->calls.items, join->calls, join->kept * sizeof *join->calls);
    size_t known_count = join->kept;
    bool needs_fp = join->is_joined && join->calls[join->kept].needs_fp;
    for (size_t i = count; i-- > 0 && frames[i].step.is_common && known_count < most;) {
        const struct unwind_frame *frame = &frames[i];
        known->calls.items[known_count++] = (struct known_call){
            .pc = frame->runtime_addr + 1,
            .sp = frame->stack_pointer,
            .fp = frame->step.frame_pointer,
            .return_offset = (int16_t)(frame->return_slot - (uint32_t)frame->stack_pointer),
            .frame_offset = (int16_t)(needs_fp ? frame->step.frame_offset : 0),
            .needs_fp = needs_fp,
        };
        needs_fp = frame->step.used_fp || (needs_fp && !frame->step.frame_offset);
    }
    known->calls.count = known_count;
    return true;
}
