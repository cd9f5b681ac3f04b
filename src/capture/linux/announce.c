// Emits the events about Linux processes, and keeps how each sees the file system.
#include "capture/linux/announcer.h"

#include "capture/linux/proc.h"
#include "os/linux/view.h"

struct announcer *announcer_new(struct event_sink sink, struct image_cache *images)
{
    struct announcer *announcer = calloc(1, sizeof *announcer);
    if (!announcer)
        return NULL;
    announcer->examiner.examine = announcer_examine;
    announcer->sink = sink;
    announcer->finder.images = images;
    return announcer;
}

void announcer_free(struct announcer *announcer)
{
    if (!announcer)
        return;
    for (size_t i = 0; i < announcer->processes.count; i++)
        os_view_release(announcer->processes.items[i].view);
    os_view_release(announcer->last_view);
    vector_fini(&announcer->processes);
    map_fini(&announcer->by_pid);
    image_finder_fini(&announcer->finder);
    free(announcer);
}

static void emit(const struct announcer *announcer, const struct event *event)
{
    announcer->sink.emit(announcer->sink.context, event);
}

struct known_process *announcer_find_process(const struct announcer *announcer, uint32_t pid)
{
    uint32_t index = map_get(&announcer->by_pid, pid);
    return index == NO_INDEX ? NULL : &announcer->processes.items[index];
}

struct known_process *announcer_find_or_add_process(struct announcer *announcer, uint32_t pid)
{
    struct known_process *process = announcer_find_process(announcer, pid);
    if (process)
        return process;
    size_t index = announcer->processes.count;
    if (!vector_reserve(&announcer->processes, index + 1) ||
        !map_put(&announcer->by_pid, pid, (uint32_t)index))
        return NULL;
    announcer->processes.items[announcer->processes.count++] = (struct known_process){ .pid = pid };
    return &announcer->processes.items[index];
}

static void forget_process(struct announcer *announcer, uint32_t pid)
{
    uint32_t index = map_get(&announcer->by_pid, pid);
    if (index == NO_INDEX)
        return;
    struct known_process *items = announcer->processes.items;
    os_view_release(items[index].view);
    items[index] = items[--announcer->processes.count];
    map_put(&announcer->by_pid, items[index].pid, index); // replaces an entry
    map_remove(&announcer->by_pid, pid);
}

uint32_t announcer_live_thread(uint32_t pid)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, pid, &stat) || stat.state != 'Z')
        return pid;
    id_list threads = { 0 };
    proc_list_threads(pid, &threads);
    uint32_t tid = threads.count > 1 ? threads.items[1] : pid;
    vector_fini(&threads);
    return tid;
}

// True if the view has changed. A process that has gone keeps the one that it had.
static bool update_view(struct announcer *announcer, struct known_process *process, uint32_t tid)
{
    process->viewed_ns = os_now_ns();
    struct os_view *view = os_view_of_process(tid);
    if (!view)
        return false;
    if (process->view && os_view_equal(view, process->view)) {
        os_view_release(view);
        return false;
    }
    if (announcer->last_view && os_view_equal(view, announcer->last_view)) {
        os_view_release(view);
    } else {
        os_view_release(announcer->last_view);
        announcer->last_view = view;
    }
    os_view_release(process->view);
    process->view = os_view_retain(announcer->last_view);
    return true;
}

static void update_inner_pid(struct known_process *process)
{
    struct proc_status status;
    if (proc_read_status(process->pid, &status))
        process->inner_pid = status.inner_pid == process->pid ? 0 : status.inner_pid;
}

// Completes the start or the exec of a program with how the process sees the system.
static void emit_program(struct announcer *announcer, struct event *event)
{
    struct known_process *process = announcer_find_or_add_process(announcer, event->pid);
    if (process) {
        if (!update_view(announcer, process, event->pid) && !process->view)
            update_view(announcer, process, announcer_live_thread(event->pid));
        update_inner_pid(process);
        process->program = (struct known_program){ .arch = ARCH_UNKNOWN };
        process->live_tid = 0;
        event->process.view = process->view;
        event->process.inner_pid = process->inner_pid;
    }
    emit(announcer, event);
}

bool announce_process(struct announcer *announcer, uint64_t time_ns, uint32_t pid, const char *name)
{
    struct proc_stat stat;
    if (!proc_read_stat(pid, pid, &stat))
        return false;
    image_finder_note_start(&announcer->finder);
    forget_process(announcer, pid);
    struct event event = {
        .kind = EVENT_PROCESS_START, .time_ns = time_ns, .pid = pid, .tid = pid
    };
    event.process.parent_pid = stat.parent_pid;
    event.process.name = name ? name : stat.name;
    emit_program(announcer, &event);
    return true;
}

void announce_exec(struct announcer *announcer, uint64_t time_ns, uint32_t pid, const char *name)
{
    struct proc_stat stat;
    if (!name && proc_read_stat(pid, pid, &stat))
        name = stat.name;
    struct event event = { .kind = EVENT_PROCESS_EXEC, .time_ns = time_ns, .pid = pid, .tid = pid };
    event.process.name = name;
    emit_program(announcer, &event);
}

void announce_fork(struct announcer *announcer, uint64_t time_ns, uint32_t pid, uint32_t parent_pid)
{
    forget_process(announcer, pid);
    struct known_process *process = announcer_find_or_add_process(announcer, pid);
    const struct known_process *parent = announcer_find_process(announcer, parent_pid);
    struct event event = {
        .kind = EVENT_PROCESS_START, .time_ns = time_ns, .pid = pid, .tid = pid
    };
    event.process = (struct process_event){ .parent_pid = parent_pid, .forked = true };
    if (process && parent) {
        process->view = os_view_retain(parent->view);
        process->program = parent->program;
        if (parent->inner_pid)
            update_inner_pid(process);
        event.process.inner_pid = process->inner_pid;
    }
    emit(announcer, &event);
}

void announce_exit(struct announcer *announcer, uint64_t time_ns, uint32_t pid,
                   struct exit_event exit)
{
    struct event event = { .kind = EVENT_PROCESS_EXIT, .time_ns = time_ns, .pid = pid, .tid = pid };
    event.exit = exit;
    emit(announcer, &event);
    forget_process(announcer, pid);
}

bool announcer_renew_view(struct announcer *announcer, struct known_process *process, uint32_t tid,
                          uint64_t time_ns)
{
    if (!update_view(announcer, process, tid))
        return false;
    struct event event = { .kind = EVENT_PROCESS_VIEW, .time_ns = time_ns };
    event.pid = event.tid = process->pid;
    event.process.view = process->view;
    emit(announcer, &event);
    return true;
}

enum arch announced_arch(const struct announcer *announcer, uint32_t pid)
{
    const struct known_process *process = announcer_find_process(announcer, pid);
    return process ? process->program.arch : ARCH_UNKNOWN;
}
