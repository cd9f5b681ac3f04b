// The calls on tasks and threads, and the BSD side, answered from the emulated processes.
#include "stand_in/kernel.h"

#include <unistd.h>

#include "capture/macos/darwin.h"
#include "os/clock.h"

// What a signed pointer has in its high bits.
#define SIGNATURE UINT64_C(0x5a2b800000000000)

struct process *process_of(mach_port_t task)
{
    struct port *port = port_use(task, PORT_TASK);
    return port && port->object != NO_INDEX ? &kernel->processes[port->object] : NULL;
}

static struct thread *thread_of(mach_port_t name)
{
    struct port *port = port_use(name, PORT_THREAD);
    return port ? &kernel->threads[port->object] : NULL;
}

// Each of these means that the thread or task has gone; which one comes depends on timing.
kern_return_t gone(void)
{
    static const kern_return_t results[] = { MACH_SEND_INVALID_DEST, KERN_TERMINATED,
                                             KERN_INVALID_ARGUMENT };
    static size_t next;
    return results[next++ % COUNT_OF(results)];
}

void give_info(void *out, mach_msg_type_number_t *count, const void *info, size_t size)
{
    if (*count * sizeof(natural_t) != size)
        die("a count of %u does not fit the flavor", *count);
    memcpy(out, info, size);
}

kern_return_t pid_for_task(mach_port_name_t task, int *pid)
{
    struct process *process = process_of(task);
    *pid = process ? (int)process->pid : -1;
    return process ? KERN_SUCCESS : KERN_FAILURE;
}

kern_return_t task_for_pid(mach_port_name_t self, int pid, mach_port_name_t *task)
{
    kernel->tasks_asked_for++;
    struct process *process = process_find((uint32_t)pid);
    if (self != mach_task_self() || !process || process->refuses_debuggers ||
        !(kernel->is_root || kernel->is_debugger))
        return KERN_FAILURE;
    port_grant(*task = process->task);
    return KERN_SUCCESS;
}

kern_return_t task_info(task_name_t task, task_flavor_t flavor, task_info_t out,
                        mach_msg_type_number_t *count)
{
    struct process *process = process_of(task);
    if (!process)
        return gone();
    task_dyld_info_data_t dyld = { process->list_addr, 0, TASK_DYLD_ALL_IMAGE_INFO_64 };
    mach_task_basic_info_data_t basic = { 0 };
    if (flavor == TASK_DYLD_INFO)
        give_info(out, count, &dyld, sizeof dyld);
    else if (flavor == MACH_TASK_BASIC_INFO)
        give_info(out, count, &basic, sizeof basic);
    else
        die("task_info: this flavor is not modelled");
    return KERN_SUCCESS;
}

kern_return_t task_threads(task_inspect_t task, thread_act_array_t *ports,
                           mach_msg_type_number_t *count)
{
    struct process *process = process_of(task);
    if (!process)
        return gone();
    mach_port_t found[MAX_THREADS];
    *count = 0;
    for (uint32_t i = 0; i < kernel->thread_count; i++) {
        const struct thread *thread = &kernel->threads[i];
        if (&kernel->processes[thread->process] == process && kernel->ports[thread->port].alive)
            port_grant(found[(*count)++] = thread->port);
    }
    *ports = NULL;
    if (*count == 0)
        return KERN_SUCCESS;
    // The size goes before the array, for vm_deallocate to check.
    mach_port_t *block = malloc((*count + 1) * sizeof *block);
    if (!block)
        die("out of memory");
    block[0] = *count * sizeof *block;
    *ports = memcpy(block + 1, found, block[0]);
    kernel->arrays_out += current_space == SPACE_PROFILER;
    return KERN_SUCCESS;
}

kern_return_t vm_deallocate(vm_map_t task, vm_address_t address, vm_size_t size)
{
    mach_port_t *block = (mach_port_t *)address - 1;
    if (task != mach_task_self() || block[0] != size)
        die("vm_deallocate: not an array that the kernel gave");
    free(block);
    kernel->arrays_out -= current_space == SPACE_PROFILER;
    return KERN_SUCCESS;
}

kern_return_t thread_info(thread_inspect_t name, thread_flavor_t flavor, thread_info_t out,
                          mach_msg_type_number_t *count)
{
    struct thread *thread = thread_of(name);
    if (!thread)
        return gone();
    thread_identifier_info_data_t identity = { .thread_id = thread->id,
                                               .thread_handle = thread->thread_pointer };
    bool runs = !thread->waiting && thread->suspend_count == 0;
    if (!runs)
        thread->shown_cpu_ns = thread->cpu_ns;
    thread_extended_info_data_t extended = {
        .pth_user_time = thread->shown_cpu_ns - thread->shown_cpu_ns / 4,
        .pth_system_time = thread->shown_cpu_ns / 4,
        .pth_run_state = runs ? TH_STATE_RUNNING : TH_STATE_WAITING,
    };
    memcpy(extended.pth_name, thread->name, sizeof extended.pth_name);
    if (flavor == THREAD_IDENTIFIER_INFO)
        give_info(out, count, &identity, sizeof identity);
    else if (flavor == THREAD_EXTENDED_INFO)
        give_info(out, count, &extended, sizeof extended);
    else
        die("thread_info: this flavor is not modelled");
    return KERN_SUCCESS;
}

kern_return_t thread_suspend(thread_read_t name)
{
    world_reach(BEFORE_SUSPEND);
    struct thread *thread = thread_of(name);
    if (!thread)
        return gone();
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    if (!sigismember(&blocked, SIGTSTP))
        die("Ctrl+Z could stop the profiler while a thread is suspended");
    thread->suspend_count++;
    thread->suspensions++;
    world_reach(AFTER_SUSPEND);
    return KERN_SUCCESS;
}

kern_return_t thread_resume(thread_read_t name)
{
    struct thread *thread = thread_of(name);
    if (!thread)
        return gone();
    if (thread->suspend_count == 0 && current_space == SPACE_PROFILER)
        die("the profiler resumes a thread that it has not suspended");
    if (thread->suspend_count == 0)
        return KERN_FAILURE;
    thread->suspend_count--;
    kernel->watchdog_resumes += current_space == SPACE_WATCHDOG;
    world_reach(AFTER_RESUME);
    return KERN_SUCCESS;
}

uint64_t sign(uint64_t value)
{
    return emulator.arch == ARCH_ARM64 && code_map_find(&emulator.code, value) ? value | SIGNATURE
                                                                               : value;
}

// x86-64's layout is Apple's own here. arm64's is as in xnu's osfmk/mach/arm/_structs.h.
kern_return_t thread_get_state(thread_read_t name, thread_state_flavor_t flavor, thread_state_t out,
                               mach_msg_type_number_t *count)
{
    enum { ARM_THREAD_STATE64 = 6 };
    struct thread *thread = thread_of(name);
    if (!thread)
        return gone();
    if (!thread->waiting && thread->suspend_count == 0)
        die("the registers of a running thread are read");
    uc_context_restore(emulator.engine, thread->context);
    struct registers registers = emulator_registers(&emulator);
    const uint64_t *r = registers.values;
    struct {
        uint64_t x[29], fp, lr, sp, pc;
        uint32_t cpsr, flags;
    } arm64 = {
        .fp = r[ARM64_FP], .lr = sign(r[ARM64_LR]), .sp = r[ARM64_SP], .pc = sign(registers.pc)
    };
    memcpy(arm64.x, r, sizeof arm64.x);
    x86_thread_state64_t x64 = {
        .__rax = r[X64_RAX],
        .__rbx = r[X64_RBX],
        .__rcx = r[X64_RCX],
        .__rdx = r[X64_RDX],
        .__rdi = r[X64_RDI],
        .__rsi = r[X64_RSI],
        .__rbp = r[X64_RBP],
        .__rsp = r[X64_RSP],
        .__r12 = r[X64_R12],
        .__r13 = r[X64_R13],
        .__r14 = r[X64_R14],
        .__r15 = r[X64_R15],
        .__rip = registers.pc,
    };
    if (emulator.arch == ARCH_ARM64 && flavor == ARM_THREAD_STATE64)
        give_info(out, count, &arm64, sizeof arm64);
    else if (emulator.arch == ARCH_X86_64 && flavor == x86_THREAD_STATE64)
        give_info(out, count, &x64, sizeof x64);
    else
        return KERN_INVALID_ARGUMENT;
    world_reach(AFTER_REGISTERS);
    return KERN_SUCCESS;
}

struct darwin_machine darwin_describe_machine(void)
{
    return (struct darwin_machine){ emulator.arch, kernel->is_translated, ADDRESS_BITS };
}

bool darwin_describe_process(uint32_t pid, struct darwin_process *facts)
{
    const struct process *process = process_find(pid);
    if (!process)
        return false;
    *facts = (struct darwin_process){ process->parent_pid, process->user_id, getegid(),
                                      process->started_ns / NS_PER_US, process->translated };
    memcpy(facts->path, process->path, sizeof process->path);
    return true;
}

bool darwin_read_arguments(uint32_t pid, struct buffer *area)
{
    const struct process *process = process_find(pid);
    if (!process)
        return false;
    buffer_add_uint(area, process->argument_count, sizeof(int));
    buffer_add_string(area, process->path);
    buffer_add_uint(area, 0, 3); // its terminator, and padding
    for (const char *next = process->arguments; *next; next++)
        buffer_add_byte(area, *next == '|' ? 0 : (uint8_t)*next);
    return true;
}

uint64_t darwin_cpu_time_ns(uint32_t pid)
{
    return process_find(pid) ? process_find(pid)->cpu_ns : 0;
}

size_t darwin_list_processes(uint32_t *pids, size_t capacity)
{
    size_t count = 0;
    for (uint32_t i = 0; i < kernel->process_count && count < capacity; i++) {
        if (kernel->processes[i].exists)
            pids[count++] = kernel->processes[i].pid;
    }
    return count;
}

size_t darwin_list_children(uint32_t pid, uint32_t *pids, size_t capacity)
{
    size_t count = 0;
    for (uint32_t i = 0; i < kernel->process_count && count < capacity; i++) {
        if (kernel->processes[i].exists && kernel->processes[i].parent_pid == pid)
            pids[count++] = kernel->processes[i].pid;
    }
    return count;
}

void darwin_visit_open_files(uint32_t pid, void (*visit)(void *context, const char *path),
                             void *context)
{
    const struct process *process = process_find(pid);
    kernel->file_listings++;
    for (size_t i = 0; process && i < process->open_file_count; i++)
        visit(context, process->open_files[i]);
}

struct os_view *darwin_view_of(const struct darwin_process *process)
{
    struct os_view *view = NULL;
    os_view_of_user(process->user_id, process->group_id, &view);
    return view;
}

bool darwin_is_root(void)
{
    return kernel->is_root;
}

bool darwin_is_debugger(void)
{
    return kernel->is_debugger;
}
