// Holding a handle keeps Windows from reusing an id, so ids are safe to compare here.
#include "capture/windows/process_table.h"

#include "base/text.h"

void roster_emit(const struct roster *roster, struct event event)
{
    event.time_ns = os_now_ns();
    roster->options->sink.emit(roster->options->sink.context, &event);
}

static struct tracked_thread *thread_at(const struct roster *roster, size_t index)
{
    return stop_loop_thread(roster->loop, index)->handle;
}

static void free_thread(struct tracked_thread *thread)
{
    win32_thread_fini(&thread->win32);
    free(thread);
}

static void free_process(struct tracked_process *process)
{
    address_space_fini(&process->space);
    win32_close(process->newest_thread);
    CloseHandle(process->handle);
    free(process);
}

void roster_fini(struct roster *roster)
{
    for (size_t i = 0; roster->loop && i < stop_loop_count(roster->loop); i++)
        free_thread(thread_at(roster, i));
    for (size_t i = 0; i < roster->processes.count; i++)
        free_process(roster->processes.items[i]);
    vector_fini(&roster->processes);
    vector_fini(&roster->departed);
}

struct tracked_process *roster_find(const struct roster *roster, uint32_t pid)
{
    for (size_t i = 0; i < roster->processes.count; i++) {
        if (roster->processes.items[i]->pid == pid)
            return roster->processes.items[i];
    }
    return NULL;
}

static void read_name(struct roster *roster, struct tracked_thread *thread)
{
    struct buffer name = { 0 };
    if (win32_thread_name(&thread->win32, &name) &&
        hash_bytes(name.data, name.size) != thread->name_hash) {
        thread->name_hash = hash_bytes(name.data, name.size);
        roster_emit(roster, (struct event){ .kind = EVENT_THREAD_NAME,
                                            .pid = thread->win32.pid,
                                            .tid = thread->win32.tid,
                                            .text = buffer_string(&name) });
    }
    buffer_fini(&name);
}

void roster_read_names(struct roster *roster)
{
    for (size_t i = 0; i < stop_loop_count(roster->loop); i++)
        read_name(roster, thread_at(roster, i));
}

void roster_add_thread(struct roster *roster, struct tracked_process *process, HANDLE handle)
{
    uint32_t tid = GetThreadId(handle);
    struct tracked_thread *thread =
        tid && !stop_loop_find(roster->loop, tid) ? calloc(1, sizeof *thread) : NULL;
    if (!thread) {
        win32_close(handle);
        return;
    }
    thread->process = process;
    thread->win32 = (struct win32_thread){ .system = roster->system,
                                           .handle = handle,
                                           .process = process->handle,
                                           .pid = process->pid,
                                           .tid = tid,
                                           .arch = process->arch };
    win32_thread_init(&thread->win32);
    struct win32_times times;
    if (win32_thread_times(handle, &times) && times.created < roster->started)
        thread->win32.cpu_ns = thread->cpu_before_ns = times.cpu_ns;

    if (!stop_loop_add(roster->loop, process->pid, tid, thread, thread->cpu_before_ns)) {
        free_thread(thread);
        return;
    }
    roster_emit(roster,
                (struct event){ .kind = EVENT_THREAD_START, .pid = process->pid, .tid = tid });
    read_name(roster, thread);
}

// Threads are listed in the order of their birth, so one call tells whether there is a new one.
static void find_threads_of(struct roster *roster, struct tracked_process *process)
{
    DWORD access = win32_thread_access(roster->system);
    HANDLE next;
    while (NT_SUCCESS(roster->system->next_thread(process->handle, process->newest_thread, access,
                                                  0, 0, &next))) {
        win32_close(process->newest_thread);
        process->newest_thread = next;
        if (!win32_has_ended(next))
            roster_add_thread(roster, process, win32_duplicate(next, access));
    }
}

void roster_find_threads(struct roster *roster)
{
    for (size_t i = 0; i < roster->processes.count; i++)
        find_threads_of(roster, roster->processes.items[i]);
}

static void announce_process(const struct roster *roster, const struct tracked_process *process)
{
    struct buffer path = { 0 };
    win32_process_path(process->handle, &path);
    PROCESS_BASIC_INFORMATION basic = { 0 };
    NtQueryInformationProcess(process->handle, ProcessBasicInformation, &basic, sizeof basic, NULL);

    struct event event = { .kind = EVENT_PROCESS_START, .pid = process->pid };
    event.process.name = text_base_name(buffer_string(&path));
    event.process.parent_pid = (uint32_t)basic.InheritedFromUniqueProcessId;
    roster_emit(roster, event);
    buffer_fini(&path);
}

void roster_add_process(struct roster *roster, HANDLE handle)
{
    uint32_t pid = GetProcessId(handle);
    struct tracked_process *process =
        pid && !roster_find(roster, pid) ? calloc(1, sizeof *process) : NULL;
    if (!process || !vector_append(&roster->processes, process)) {
        free(process);
        win32_close(handle);
        return;
    }
    BOOL is_32_bit = FALSE;
    IsWow64Process(handle, &is_32_bit);
    struct win32_times times = { 0 };
    win32_process_times(handle, &times);
    *process = (struct tracked_process){
        .handle = handle,
        .pid = pid,
        .arch = is_32_bit ? ARCH_X86 : ARCH_X86_64,
        .created = times.created,
        .cpu_before_ns = times.created < roster->started ? times.cpu_ns : 0,
    };
    announce_process(roster, process);
    find_threads_of(roster, process); // first, since their time counts only from then on
    address_space_init(&process->space, roster->options, handle, pid, process->arch);
}

void roster_mark_ended(struct roster *roster)
{
    for (size_t i = 0; i < roster->processes.count; i++)
        roster->processes.items[i]->ended = win32_has_ended(roster->processes.items[i]->handle);
    for (size_t i = 0; i < stop_loop_count(roster->loop); i++) {
        struct tracked_thread *thread = thread_at(roster, i);
        thread->ended = win32_has_ended(thread->win32.handle);
    }
}

static void remove_thread(struct roster *roster, struct stop_thread *sampled)
{
    struct tracked_thread *thread = sampled->handle;
    struct event event = { .kind = EVENT_THREAD_EXIT, .pid = sampled->pid, .tid = sampled->tid };
    DWORD status = 0;
    event.exit.known = GetExitCodeThread(thread->win32.handle, &status);
    event.exit.status = status;

    read_name(roster, thread);
    stop_loop_remove(roster->loop, sampled);
    roster_emit(roster, event);
    roster->ended_threads_cpu_ns += thread->win32.cpu_ns - thread->cpu_before_ns;
    free_thread(thread);
}

static uint64_t cpu_since_start(const struct tracked_process *process,
                                const struct win32_times *times)
{
    return times->cpu_ns > process->cpu_before_ns ? times->cpu_ns - process->cpu_before_ns : 0;
}

static void remove_process(struct roster *roster, size_t index)
{
    struct tracked_process *process = roster->processes.items[index];
    struct event event = { .kind = EVENT_PROCESS_EXIT, .pid = process->pid };
    DWORD status = 0;
    event.exit.known = GetExitCodeProcess(process->handle, &status);
    event.exit.status = status;
    roster_emit(roster, event);

    struct win32_times times;
    if (win32_process_times(process->handle, &times)) {
        roster->ended_processes_cpu_ns += cpu_since_start(process, &times);
        struct departed_process departed = { process->pid, times.created, times.exited };
        if (roster->options->follow_children)
            (void)vector_append(&roster->departed, departed);
    }
    roster->processes.items[index] = roster->processes.items[--roster->processes.count];
    free_process(process);
}

void roster_remove_ended(struct roster *roster)
{
    for (size_t i = stop_loop_count(roster->loop); i-- > 0;) {
        const struct tracked_thread *thread = thread_at(roster, i);
        if (thread->ended || thread->process->ended)
            remove_thread(roster, stop_loop_thread(roster->loop, i));
    }
    for (size_t i = roster->processes.count; i-- > 0;) {
        if (roster->processes.items[i]->ended)
            remove_process(roster, i);
    }
}

static uint64_t cpu_by_threads(const struct roster *roster)
{
    uint64_t cpu_ns = roster->ended_threads_cpu_ns;
    for (size_t i = 0; i < stop_loop_count(roster->loop); i++)
        cpu_ns += thread_at(roster, i)->win32.cpu_ns - thread_at(roster, i)->cpu_before_ns;
    return cpu_ns;
}

uint64_t roster_cpu_time_ns(const struct roster *roster)
{
    if (!roster->system->has_process_times)
        return cpu_by_threads(roster);
    uint64_t cpu_ns = roster->ended_processes_cpu_ns;
    for (size_t i = 0; i < roster->processes.count; i++) {
        struct win32_times times;
        if (win32_process_times(roster->processes.items[i]->handle, &times))
            cpu_ns += cpu_since_start(roster->processes.items[i], &times);
    }
    return cpu_ns;
}
