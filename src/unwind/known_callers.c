// Checks and keeps the outer frames of a thread's latest walk. A common step depends on two words
// at most. A virtual machine's depend on many, but its frames are small and lie together, so all
// their bytes are compared.
#include "unwind/known_callers.h"

#include "base/time_units.h"
#include "unwind/stepper.h"

// A frame that is the same in sample after sample, with no time between for its code to be
// replaced, needs no other check. The stepper still makes its own, this long after they have
// lapsed.
#define LONGEST_GRACE_NS NS_PER_SECOND

enum { MAX_KNOWN_CALLS = 1024, MAX_PREFETCHED_CALLS = 256, MAX_COPY_SIZE = INT16_MAX };

static bool holds(const struct stack_range *range, uint64_t slot_addr, uint64_t *word)
{
    uint64_t offset = slot_addr - range->start_addr;
    if (offset > range->bytes.size - sizeof *word)
        return false;
    memcpy(word, range->bytes.data + offset, sizeof *word);
    return true;
}

static uint64_t first_slot_addr(const struct known_call *call)
{
    return call->sp + (uint64_t)call->first_offset;
}

static bool common_step_stands(const struct known_call *call,
                               const struct thread_snapshot *snapshot)
{
    uint64_t word;
    if (!holds(snapshot->ranges, first_slot_addr(call), &word) ||
        (word & ~snapshot->pointer_auth_mask) != call->pc)
        return false;
    return !call->frame_offset ||
           (holds(snapshot->ranges, call->sp + (uint64_t)call->frame_offset, &word) &&
            unmarked_frame_pointer(word) == call->fp);
}

// The lowest address from which the stack is like the copy, up to `end_addr`, which is in the copy.
static uint64_t find_unchanged_start(const struct known_callers *known,
                                     const struct stack_range *range, uint64_t end_addr)
{
    enum { LARGEST_BLOCK = 512, BLOCK_RATIO = 8 };
    if (end_addr - range->start_addr > range->bytes.size)
        return end_addr;
    uint64_t lowest_addr =
        range->start_addr > known->copy_addr ? range->start_addr : known->copy_addr;
    uint64_t addr = end_addr;
    for (size_t size = LARGEST_BLOCK; size >= sizeof(uint64_t); size /= BLOCK_RATIO) {
        while (addr - lowest_addr >= size &&
               memcmp(range->bytes.data + (addr - size - range->start_addr),
                      known->copy.items + (addr - size - known->copy_addr), size) == 0)
            addr -= size;
    }
    return addr;
}

// Of the first calls, whose steps would be taken again. A stepper's must hold at `time_ns`.
static size_t count_standing(const struct known_callers *known,
                             const struct thread_snapshot *snapshot, uint64_t time_ns)
{
    uint64_t unchanged_addr = UINT64_MAX;
    size_t count = 0;
    for (; count < known->calls.count; count++) {
        const struct known_call *call = &known->calls.items[count];
        if (!call->until_ns) {
            if (!common_step_stands(call, snapshot))
                break;
            continue;
        }
        if (time_ns > call->until_ns)
            break;
        if (call->sp < unchanged_addr)
            unchanged_addr = find_unchanged_start(known, snapshot->ranges, call->sp);
        if (first_slot_addr(call) < unchanged_addr)
            break;
    }
    return count;
}

// Another processor wrote them, so many are asked for at once. GCC drops the call of a function
// that does nothing else.
static inline __attribute__((always_inline)) void
prefetch_first_slots(const struct known_callers *known, const struct stack_range *range)
{
    for (size_t i = 0; i < known->calls.count && i < MAX_PREFETCHED_CALLS; i++) {
        uint64_t offset = first_slot_addr(&known->calls.items[i]) - range->start_addr;
        if (offset < range->bytes.size)
            __builtin_prefetch(range->bytes.data + offset);
    }
}

static bool conditions_last(const struct walk_conditions *earlier,
                            const struct walk_conditions *later)
{
    return earlier->map_change_count == later->map_change_count &&
           earlier->stepper == later->stepper && earlier->generation == later->generation &&
           (!later->stepper || earlier->time_ns <= later->time_ns);
}

struct known_join known_callers_check(struct known_callers *known, const struct code_map *code,
                                      const struct stepper *stepper,
                                      const struct thread_snapshot *snapshot, uint64_t time_ns)
{
    struct walk_conditions earlier = known->conditions;
    known->conditions = (struct walk_conditions){ code->change_count, stepper,
                                                  stepper ? *stepper->generation : 0, time_ns };
    struct known_join join = { known->calls.items, .generation = known->conditions.generation };
    if (!conditions_last(&earlier, &known->conditions) || snapshot->range_count == 0 ||
        snapshot->ranges->bytes.size < sizeof(uint64_t) || snapshot->registers.arch == ARCH_X86)
        return join;
    prefetch_first_slots(known, snapshot->ranges);
    bool has_grace = stepper && time_ns - earlier.time_ns <= stepper->least_reuse_ns &&
                     time_ns > LONGEST_GRACE_NS;
    join.count = count_standing(known, snapshot, time_ns - (has_grace ? LONGEST_GRACE_NS : 0));
    join.count += join.count < known->calls.count; // it does not matter how that one was reached
    return join;
}

static void add_calls(struct known_callers *known, bool needs_fp, const struct unwind_frame *frames,
                      size_t count, size_t most)
{
    for (size_t i = count; i-- > 1 && known->calls.count < most;) {
        const struct unwind_frame *frame = &frames[i];
        const struct known_step *step = &frame->step;
        uint64_t callee_size = frame->stack_pointer - frames[i - 1].stack_pointer;
        if (!step->is_common && (!step->until_ns || callee_size > MAX_COPY_SIZE))
            break;
        uint32_t first_slot =
            step->is_common ? frame->return_slot : (uint32_t)frames[i - 1].stack_pointer;
        known->calls.items[known->calls.count++] = (struct known_call){
            .pc = frame->runtime_addr + 1,
            .sp = frame->stack_pointer,
            .fp = step->frame_pointer,
            .until_ns = step->until_ns,
            .first_offset = (int16_t)(first_slot - (uint32_t)frame->stack_pointer),
            .frame_offset = (int16_t)(needs_fp ? step->frame_offset : 0),
            .needs_fp = needs_fp,
        };
        needs_fp = step->used_fp || (needs_fp && !step->frame_offset);
    }
}

// What a stepper's steps to the calls from `first` on went through, as far as a copy that ends at
// `*end_addr`, or anywhere if that is 0, has room. It forgets the calls beyond. 0 if there is none.
static uint64_t find_stepped_start(struct known_callers *known, const struct stack_range *range,
                                   size_t first, uint64_t *end_addr)
{
    uint64_t start_addr = 0;
    for (size_t i = first; i < known->calls.count; i++) {
        const struct known_call *call = &known->calls.items[i];
        if (!call->until_ns)
            continue;
        uint64_t slot_addr = first_slot_addr(call);
        *end_addr = *end_addr ? *end_addr : call->sp;
        if (*end_addr - slot_addr > MAX_COPY_SIZE || slot_addr < range->start_addr ||
            *end_addr - range->start_addr > range->bytes.size) {
            known->calls.count = i;
            break;
        }
        start_addr = slot_addr;
    }
    return start_addr;
}

// The copy holds for the calls before `first_new`.
static bool update_copy(struct known_callers *known, const struct stack_range *range,
                        size_t first_new)
{
    uint64_t changed_addr = known->calls.items[first_new].sp;
    uint64_t end_addr = known->copy_addr + known->copy.count;
    if (!first_new || !known->copy.count || end_addr <= changed_addr)
        end_addr = known->copy.count = 0;
    uint64_t start_addr = find_stepped_start(known, range, first_new, &end_addr);
    if (!start_addr)
        return true;
    if (!known->copy.count || start_addr < known->copy_addr) {
        if (!vector_reserve(&known->copy, end_addr - start_addr))
            return false;
        known->copy_addr = start_addr;
        known->copy.count = end_addr - start_addr;
        changed_addr = end_addr;
    }
    memcpy(known->copy.items + (start_addr - known->copy_addr),
           range->bytes.data + (start_addr - range->start_addr), changed_addr - start_addr);
    return true;
}

bool known_callers_learn(struct known_callers *known, const struct known_join *join,
                         const struct thread_snapshot *snapshot, const struct unwind_frame *frames,
                         size_t count)
{
    struct known_call joined = { 0 };
    if (join->is_joined)
        joined = known->calls.items[join->kept];
    known->calls.count = join->kept;
    if (!join->is_joined && !join->ends_at_root_rule)
        return true;
    size_t most = join->kept + count < MAX_KNOWN_CALLS ? join->kept + count : MAX_KNOWN_CALLS;
    if (!vector_reserve(&known->calls, most))
        return false;
    add_calls(known, joined.needs_fp, frames, count, most);
    if (join->is_joined)
        known->calls.items[join->kept].depth = joined.depth;
    return !known->conditions.stepper || !known->calls.count ||
           update_copy(known, snapshot->ranges, join->kept);
}

void known_callers_fini(struct known_callers *known)
{
    vector_fini(&known->calls);
    vector_fini(&known->copy);
}
