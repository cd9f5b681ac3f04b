// BPF has no way to ask whether it runs in an interrupt, so the functions on the stack must tell.
// Each list has the beginnings of names, for x86-64 and then arm64, and ends with NULL.
#include "record/scheduler_frames.h"

#include "base/text.h"

enum { MAX_TRACING_DEPTH = 6 }; // frames of ours may have no names

static const char *const scheduler[] = {
    "bpf_trace_run", "__bpf_trace_", "__traceiter_", "try_to_wake_up",
    "__schedule",    "schedule",     NULL,
};

static const char *const timer_work[] = {
    "hrtimer_wakeup", "__hrtimer_run_queues", "hrtimer_interrupt", "call_timer_fn", NULL,
};

// A soft interrupt that a thread runs for its own call, as for a send on loopback, has none of
// these.
static const char *const interrupt_entries[] = {
    "asm_sysvec_",
    "asm_common_interrupt",
    "fred_sysvec_",
    "fred_extint",
    "xen_pv_evtchn_do_upcall",
    "run_ksoftirqd",
    "el0t_64_irq",
    "el0t_32_irq",
    "el1h_64_irq",
    NULL,
};

// Once an interrupt is over, a thread does its own work before it returns from there.
static const char *const after_interrupt[] = {
    "irqentry_exit",        "exit_to_user_mode", "arch_do_signal_or_restart",
    "get_signal",           "task_work_run",     "do_exit",
    "preempt_schedule_irq", "do_notify_resume",  NULL,
};

// Without one of these the walk may have stopped short of an interrupt's entry.
static const char *const thread_entries[] = {
    "entry_SYS",     "entry_INT80",
    "asm_int80",     "do_syscall_64",
    "asm_exc_",      "asm_fred_entrypoint_user",
    "ret_from_fork", "do_idle",
    "el0t_",         NULL,
};

static bool is_among(const char *name, const char *const *beginnings)
{
    for (; *beginnings; beginnings++) {
        if (text_starts_with(name, *beginnings))
            return true;
    }
    return false;
}

// Of the frame at a depth from 1; NULL if it is not the kernel's.
static const char *name_at(struct namer *namer, const struct stack_path *path, size_t depth)
{
    if (depth == 0 || path->steps.items[depth - 1].frame.module != MODULE_OF_KERNEL)
        return NULL;
    return namer_kernel_function(namer, path->steps.items[depth - 1].frame);
}

size_t scheduler_frames_trim(struct namer *namer, const struct stack_path *path)
{
    size_t count = path->steps.count;
    size_t kept = count;
    const char *name;
    for (size_t depth = count; depth > 1 && (name = name_at(namer, path, depth)); depth--) {
        if (is_among(name, scheduler))
            kept = depth - 1;
        else if (kept < count || count - depth >= MAX_TRACING_DEPTH)
            break;
    }
    return kept;
}

enum waker_kind scheduler_frames_find_waker(struct namer *namer, const struct stack_path *path,
                                            enum waker_kind task, size_t *first_depth)
{
    bool is_timer = false;
    const char *name;
    for (size_t depth = path->steps.count; (name = name_at(namer, path, depth)); depth--) {
        is_timer |= is_among(name, timer_work);
        *first_depth = depth - 1;
        if (is_among(name, interrupt_entries))
            return is_timer ? WAKER_TIMER : WAKER_INTERRUPT;
        if (is_among(name, after_interrupt) || is_among(name, thread_entries)) {
            *first_depth = path->steps.count;
            return is_timer ? WAKER_TIMER : task;
        }
    }
    return WAKER_UNKNOWN;
}
