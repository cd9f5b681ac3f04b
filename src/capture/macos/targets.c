// Keeps the processes and threads of a recording, and one reference to the port of each.
#include "capture/macos/targets.h"

#include "base/text.h"
#include "capture/macos/port_memory.h"
#include "capture/macos/port_message.h"
#include "os/clock.h"

// A listing costs a system call for each thread, so a process with many is listed less often.
#define LISTING_INTERVAL_PER_THREAD_NS (50 * NS_PER_US)

static void emit(const struct targets *targets, struct event event)
{
    event.time_ns = os_now_ns();
    targets->options->sink.emit(targets->options->sink.context, &event);
}

struct target *targets_find(const struct targets *targets, uint32_t pid)
{
    for (size_t i = 0; i < targets->list.count; i++) {
        if (targets->list.items[i]->pid == pid)
            return targets->list.items[i];
    }
    return NULL;
}

// Events have 32 bits for a thread's id. The system's count would take years to pass that.
static uint32_t tid_of(const struct mach_thread *thread)
{
    return (uint32_t)thread->id;
}

void targets_emit_name(struct targets *targets, struct mach_thread *thread)
{
    if (!thread->facts.name[0] || strcmp(thread->facts.name, thread->emitted_name) == 0)
        return;
    memcpy(thread->emitted_name, thread->facts.name, sizeof thread->emitted_name);
    emit(targets, (struct event){ EVENT_THREAD_NAME, .pid = thread->target->pid,
                                  .tid = tid_of(thread), .text = thread->emitted_name });
}

// Gives true if it has taken over the port. A thread that `is_new` is charged with all its time.
static bool add_thread(struct targets *targets, struct target *target, mach_port_t port,
                       bool is_new)
{
    struct mach_thread found = { .target = target, .port = port, .listed = true };
    found.id = thread_read_id(port);
    if (found.id == 0 || !thread_read_facts(port, &found.facts) ||
        stop_loop_find(targets->loop, tid_of(&found)))
        return false;
    struct mach_thread *thread = malloc(sizeof *thread);
    if (thread && vector_reserve(&target->threads, target->threads.count + 1) &&
        map_put(&target->thread_by_port, port, (uint32_t)target->threads.count))
        found.entry = stop_loop_add(targets->loop, target->pid, tid_of(&found), thread,
                                    is_new ? 0 : found.facts.cpu_ns);
    if (!thread || !found.entry) {
        map_remove(&target->thread_by_port, port);
        free(thread);
        targets->out_of_memory = true;
        return false;
    }
    *thread = found;
    target->threads.items[target->threads.count++] = thread;
    emit(targets, (struct event){ EVENT_THREAD_START, .pid = target->pid, .tid = tid_of(thread) });
    targets_emit_name(targets, thread);
    return true;
}

static void remove_thread(struct targets *targets, struct target *target, size_t index,
                          bool has_ended)
{
    struct mach_thread *thread = target->threads.items[index];
    stop_loop_remove(targets->loop, thread->entry);
    if (has_ended)
        emit(targets,
             (struct event){ EVENT_THREAD_EXIT, .pid = target->pid, .tid = tid_of(thread) });
    struct mach_thread *last = target->threads.items[--target->threads.count];
    target->threads.items[index] = last;
    map_put(&target->thread_by_port, last->port, (uint32_t)index); // replaces an entry
    map_remove(&target->thread_by_port, thread->port);
    port_release(thread->port);
    free(thread);
}

static void drop_task(struct targets *targets, struct target *target, bool has_ended)
{
    while (target->threads.count > 0)
        remove_thread(targets, target, target->threads.count - 1, has_ended);
    modules_fini(&target->modules);
    jitdump_search_fini(&target->jitdumps);
    port_release(target->task);
    target->task = MACH_PORT_NULL;
}

// While we hold a thread's port, the kernel lists it under the same name and gives that to no
// other.
static void list_threads(struct targets *targets, struct target *target, bool are_new)
{
    struct thread_list list;
    if (!thread_list_init(&list, target->task)) {
        if (!task_is_alive(target->task))
            drop_task(targets, target, true);
        return;
    }
    for (size_t i = 0; i < target->threads.count; i++)
        target->threads.items[i]->listed = false;
    for (mach_msg_type_number_t i = 0; i < list.count; i++) {
        uint32_t index = map_get(&target->thread_by_port, list.ports[i]);
        if (index < target->threads.count)
            target->threads.items[index]->listed = true;
        else if (MACH_PORT_VALID(list.ports[i]) &&
                 add_thread(targets, target, list.ports[i], are_new))
            list.ports[i] = MACH_PORT_NULL;
    }
    thread_list_fini(&list);
    for (size_t i = target->threads.count; i-- > 0;) {
        if (!target->threads.items[i]->listed)
            remove_thread(targets, target, i, true);
    }
}

static void read_cpu_time(struct target *target)
{
    uint64_t cpu_ns = darwin_cpu_time_ns(target->pid);
    if (cpu_ns > target->cpu_ns)
        target->cpu_ns = cpu_ns;
}

void targets_list_threads(struct targets *targets, uint64_t now_ns)
{
    for (size_t i = 0; i < targets->list.count; i++) {
        struct target *target = targets->list.items[i];
        if (!target->task || now_ns < target->next_listing_ns)
            continue;
        read_cpu_time(target); // once the process has been reaped, it is too late to ask
        argument_poll_run(&target->arguments, targets->options, target->pid, target->task);
        list_threads(targets, target, true);
        target->next_listing_ns = now_ns + target->threads.count * LISTING_INTERVAL_PER_THREAD_NS;
    }
}

uint64_t targets_cpu_time_ns(struct targets *targets)
{
    uint64_t sum_ns = targets->ended_cpu_ns;
    for (size_t i = 0; i < targets->list.count; i++) {
        struct target *target = targets->list.items[i];
        read_cpu_time(target);
        sum_ns += target->cpu_ns - target->first_cpu_ns;
    }
    return sum_ns;
}

static void remove_target(struct targets *targets, struct target *target)
{
    for (size_t i = 0; i < targets->list.count; i++) {
        if (targets->list.items[i] == target)
            targets->list.items[i] = targets->list.items[--targets->list.count];
    }
    targets->ended_cpu_ns += target->cpu_ns - target->first_cpu_ns;
    vector_fini(&target->threads);
    map_fini(&target->thread_by_port);
    free(target);
}

bool target_exists(const struct target *target)
{
    struct darwin_process process;
    return darwin_describe_process(target->pid, &process) &&
           process.started_us == target->started_us;
}

void targets_note_exit(struct targets *targets, struct target *target, struct exit_event exit)
{
    drop_task(targets, target, true);
    emit(targets, (struct event){ EVENT_PROCESS_EXIT, .pid = target->pid, .exit = exit });
    remove_target(targets, target);
}

static struct target *add_target(struct targets *targets, uint32_t pid, uint64_t started_us)
{
    struct target *target = calloc(1, sizeof *target);
    if (!target || !vector_append(&targets->list, target)) {
        free(target);
        targets->out_of_memory = true;
        return NULL;
    }
    target->pid = pid;
    target->started_us = started_us;
    target->cpu_ns = darwin_cpu_time_ns(pid);
    // What a launched process has used to start up counts, though no sample can cover it.
    target->first_cpu_ns = targets->options->command ? 0 : target->cpu_ns;
    return target;
}

static struct target *start_process(struct targets *targets, uint32_t pid,
                                    const struct darwin_process *process)
{
    struct target *target = targets_find(targets, pid);
    if (target && target->started_us != process->started_us) {
        targets_note_exit(targets, target, (struct exit_event){ 0 });
        target = NULL;
    }
    enum event_kind kind = target ? EVENT_PROCESS_EXEC : EVENT_PROCESS_START;
    if (target)
        drop_task(targets, target, true);
    else
        target = add_target(targets, pid, process->started_us);
    if (!target)
        return NULL;
    struct process_event started = { .parent_pid = process->parent_pid };
    started.name = process->path[0] ? text_base_name(process->path) : "[unknown]";
    started.view = darwin_view_of(process);
    emit(targets, (struct event){ kind, .pid = pid, .process = started });
    os_view_release(started.view);
    return target;
}

bool targets_adopt(struct targets *targets, uint32_t pid, mach_port_t task)
{
    struct darwin_process process;
    struct target *target = NULL;
    if (darwin_describe_process(pid, &process) && !process.translated) {
        if (watchdog_watch(&targets->watchdog, task))
            target = start_process(targets, pid, &process);
        else
            targets->unwatched |= task_is_alive(task);
    }
    if (!target) {
        port_release(task);
        return false;
    }
    target->task = task;
    target->arguments = (struct argument_poll){ 0 };
    argument_poll_run(&target->arguments, targets->options, pid, task);
    target->modules = (struct module_list){ targets->options, pid, task, port_memory(task) };
    modules_refresh(&target->modules);
    list_threads(targets, target, false);
    return true;
}

void targets_release(struct targets *targets)
{
    while (targets->list.count > 0) {
        struct target *target = targets->list.items[targets->list.count - 1];
        drop_task(targets, target, false);
        remove_target(targets, target);
    }
    vector_fini(&targets->list);
}
