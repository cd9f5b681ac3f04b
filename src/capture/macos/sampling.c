// Takes one sample of one thread.
#include "capture/macos/sampling.h"

#include "capture/macos/port_memory.h"

// Both processors let a function keep data this far below the stack pointer.
enum { RED_ZONE_SIZE = 128 };

bool sampling_inspect(void *system, struct stop_thread *thread, struct thread_status *status)
{
    (void)system;
    struct mach_thread *ours = thread->handle;
    if (!thread_read_facts(ours->port, &ours->facts))
        return false;
    // The kernel brings a thread's time up to date only when it enters the kernel or leaves its
    // processor, so a thread that is running has moved even if its time has not.
    ours->times_seen_running += ours->facts.running;
    status->cpu_ns = ours->facts.cpu_ns;
    status->runs = ours->times_seen_running;
    status->state = ours->facts.running ? THREAD_RUNNING : THREAD_BLOCKED;
    return true;
}

enum stop_result sampling_stop(void *system, struct stop_thread *thread)
{
    struct mach_source *source = system;
    struct mach_thread *ours = thread->handle;
    return watchdog_suspend(&source->targets.watchdog, ours->port, ours->id) ? STOP_DONE
                                                                             : STOP_FAILED;
}

void sampling_resume(void *system, struct stop_thread *thread)
{
    struct mach_source *source = system;
    struct mach_thread *ours = thread->handle;
    watchdog_resume(&source->targets.watchdog, ours->port);
}

// A read fails whole if any of it is not mapped, so it must end where the stack does.
static bool read_stack(struct mach_thread *thread, uint64_t sp, struct stack_copy *copy)
{
    const struct task_region *stack = &thread->stack;
    if (sp < stack->start_addr || sp >= stack->end_addr)
        return false;
    uint64_t start_addr =
        sp - stack->start_addr > RED_ZONE_SIZE ? sp - RED_ZONE_SIZE : stack->start_addr;
    uint64_t size = stack->end_addr - start_addr;
    if (size > copy->capacity)
        size = copy->capacity;
    if (!task_read(thread->target->task, start_addr, copy->bytes, (size_t)size))
        return false;
    stack_copy_add_range(copy, start_addr, (size_t)size);
    return true;
}

enum copy_result sampling_copy(void *system, struct stop_thread *thread, struct stack_copy *copy)
{
    struct mach_source *source = system;
    struct mach_thread *ours = thread->handle;
    struct registers *registers = &copy->snapshot.registers;
    // A thread that has been made but not yet started has no registers to speak of.
    if (!thread_read_registers(ours->port, source->arch, source->signature_mask, registers) ||
        registers->pc == 0)
        return COPY_FAILED;
    copy->snapshot.pointer_auth_mask = source->signature_mask;
    if (!ours->thread_pointer)
        ours->thread_pointer = thread_read_pointer(ours->port);
    copy->snapshot.thread_pointer = ours->thread_pointer;
    copy->snapshot.memory = port_memory(ours->target->task);
    copy->snapshot.system_format = IMAGE_MACHO;
    uint64_t sp = registers->values[arch_stack_pointer(source->arch)];
    if (read_stack(ours, sp, copy) ||
        (task_find_stack(ours->target->task, sp, &ours->stack) && read_stack(ours, sp, copy)))
        return COPY_DONE;
    // With no stack there is still the pc, unless the whole process has just gone.
    return task_is_alive(ours->target->task) ? COPY_DONE : COPY_FAILED;
}

// The kernel gives the registers of a waiting thread without waking it.
bool sampling_peek(void *system, struct stop_thread *thread, struct stack_copy *copy)
{
    struct mach_thread *ours = thread->handle;
    struct thread_facts after;
    return sampling_copy(system, thread, copy) == COPY_DONE &&
           thread_read_facts(ours->port, &after) && !after.running &&
           after.cpu_ns == ours->facts.cpu_ns;
}

void sampling_prepare(void *system, struct stop_thread *thread, const struct stack_copy *copy)
{
    struct mach_source *source = system;
    struct mach_thread *ours = thread->handle;
    targets_emit_name(&source->targets, ours);
    struct target *target = ours->target;
    modules_prepare(&target->modules, &copy->snapshot);
    if (target->modules.generated_count > 0)
        jitdump_search_run(&target->jitdumps, target->pid, thread->tid,
                           source->targets.options->sink);
}
