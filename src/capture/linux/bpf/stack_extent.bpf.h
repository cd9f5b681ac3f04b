// Finds, inside the kernel, how far the current thread's live stack reaches. A page that was never
// touched and the end of the mapping both fail a read, so reading cannot tell.
#pragma once

#include "capture/linux/bpf/kernel_types.bpf.h"

enum {
    // Only x86-64 promises these bytes, but everywhere an epilogue's unwind rules may still name a
    // slot that has just been popped.
    RED_ZONE_SIZE = 128,
    MAIN_STACK_REACH = 128 << 20, // the kernel maps nothing else this close to the main stack
    THREAD_STACK_REACH = 8 << 20, // libc's usual size for a thread's stack
    ABOVE_FIRST_FRAME = 64,
    LEAST_FPU_STATE_SIZE = 512,
    SIGNAL_FRAME_REACH = 32 << 10, // with the largest vector registers
};

struct extent {
    __u64 start_addr;
    __u64 end_addr;
    bool end_is_known;
};

// The current task. The verifier knows the pointers' types.
struct user_task {
    const void *task;
    __u64 mm;
    const __u64 *registers;
    __u32 flags;
};

// Some registers are in unions, where the verifier allows no plain load.
static __always_inline __u64 saved_register(const struct user_task *user, unsigned place)
{
    return read_word((__u64)(user->registers + place));
}

static __always_inline bool is_above(__u64 addr, __u64 sp, __u64 reach)
{
    return addr - sp <= reach;
}

// libc puts a thread's descriptor at the top of its stack. The thread pointer leads there, and so
// does the word that the kernel clears at its exit, which serves for 32-bit programs too.
static __always_inline __u64 thread_stack_end(__u64 task, __u64 sp, __u64 reach)
{
    __u64 end_addr = 0;
    __u64 cleared_addr = word_field(task, TASK_CLEAR_CHILD_TID);
    if (!cleared_addr)
        return 0; // libc did not make this thread
    if (is_above(cleared_addr, sp, reach)) {
        end_addr = cleared_addr;
        reach = cleared_addr - sp;
    }
    __u64 pointer = word_field(task, TASK_THREAD_POINTER);
    return is_above(pointer, sp, reach) ? pointer : end_addr;
}

static __always_inline __u64 stack_end(const struct user_task *user, __u64 sp)
{
    __u64 first_sp = word_field(user->mm, MM_START_STACK);
    if (is_above(first_sp, sp, MAIN_STACK_REACH))
        return first_sp + ABOVE_FIRST_FRAME;
    // A main thread's descriptor is elsewhere, unless another thread forked it.
    __u64 ids = bpf_get_current_pid_tgid();
    if ((__u32)ids == ids >> 32 && !(user->flags & PF_FORKNOEXEC))
        return 0;
    return thread_stack_end(bpf_get_current_task(), sp,
                            THREAD_STACK_REACH + settings.stack_limit_bytes);
}

// From the red zone to `end_addr`, which is 0 if unknown, in whole words.
static __always_inline void set_extent(struct extent *extent, __u64 sp, __u64 end_addr, __u64 limit)
{
    extent->start_addr = (sp - RED_ZONE_SIZE) & ~7ULL;
    extent->end_is_known = end_addr != 0;
    __u64 size = (end_addr - extent->start_addr + 7) & ~7ULL;
    extent->end_addr = extent->start_addr + (end_addr && size < limit ? size : limit);
}

// The kernel pushes a ucontext near the top of an alternate stack, below register state whose size
// depends on the processor. We know it by its copy of that stack's base and size.
struct context_search {
    __u64 base_addr;
    __u64 size;
    __u64 interrupted_sp;
    bool is_32_bit;
};

// From the context's copy of the base to the saved stack pointer.
#ifdef SAMPLER_FOR_ARM64
enum { CONTEXT_SP_OFFSET = 416, CONTEXT_SP_OFFSET_32 = 0 };
#else
enum { CONTEXT_SP_OFFSET = 144, CONTEXT_SP_OFFSET_32 = 40 };
#endif

static long try_context(__u32 step, struct context_search *search)
{
    __u64 top = (search->base_addr + search->size - LEAST_FPU_STATE_SIZE) & ~7ULL;
    __u64 addr = top - step * (search->is_32_bit ? sizeof(__u32) : sizeof(__u64));
    union {
        __u64 wide[3];
        __u32 narrow[3];
    } stack;
    if (addr < search->base_addr)
        return 1;
    if (bpf_probe_read_user(&stack, sizeof stack, (void *)addr) != 0)
        return 1;
    if (search->is_32_bit) {
        if (stack.narrow[0] != search->base_addr || stack.narrow[2] != search->size)
            return 0;
        bpf_probe_read_user(&stack, sizeof stack, (void *)(addr + CONTEXT_SP_OFFSET_32));
        search->interrupted_sp = stack.narrow[0];
    } else {
        if (stack.wide[0] != search->base_addr || stack.wide[2] != search->size)
            return 0;
        bpf_probe_read_user(&stack, sizeof stack, (void *)(addr + CONTEXT_SP_OFFSET));
        search->interrupted_sp = stack.wide[0];
    }
    return 1;
}

// For a thread on its alternate stack, the stack pointer that the signal interrupted; or 0.
static __always_inline __u64 interrupted_sp(struct context_search *search)
{
    bpf_loop(SIGNAL_FRAME_REACH / sizeof(__u64), try_context, search, 0);
    return search->interrupted_sp;
}
