// Follows the target's processes and threads.
#include "capture/linux/collector/targets.h"

#include <sys/sysmacros.h>

#include "base/text.h"
#include "capture/linux/argument_watch.h"
#include "os/clock.h"

#define ROLL_CALL_INTERVAL_NS (500 * NS_PER_MS)
#define ARGUMENTS_INTERVAL_NS (10 * NS_PER_MS)

#define LONGEST_REST_NS (500 * NS_PER_MS)

enum { THREAD_NAME_SIZE = 16, REST_PER_READING = 8 };

struct followed_process {
    uint32_t pid;
    uint32_t thread_count;
    bool before_exec; // it is still a copy of us
    bool awaits_status;
    bool adopted;     // found in /proc, so perhaps with a thread whose exit we will not hear of
    bool seemed_gone; // at the last roll call
    struct exit_event exit;
    struct argument_watch arguments;
};

struct followed_thread {
    uint32_t pid;
    uint32_t tid;
    bool doubted;
    char name[THREAD_NAME_SIZE]; // which the threads that it creates inherit
};

// A pointer from either is valid until one of its kind is added or removed.
static struct followed_process *find_process(const struct targets *targets, uint32_t pid)
{
    uint32_t index = map_get(&targets->process_by_pid, pid);
    return index == NO_INDEX ? NULL : &targets->processes.items[index];
}

static struct followed_thread *find_thread(const struct targets *targets, uint32_t tid)
{
    uint32_t index = map_get(&targets->thread_by_tid, tid);
    return index == NO_INDEX ? NULL : &targets->threads.items[index];
}

static void emit(const struct targets *targets, const struct event *event)
{
    targets->options->sink.emit(targets->options->sink.context, event);
}

static void emit_about_thread(const struct targets *targets, enum event_kind kind, uint64_t time_ns,
                              const struct followed_thread *thread, const char *text)
{
    struct event event = {
        .kind = kind, .time_ns = time_ns, .pid = thread->pid, .tid = thread->tid
    };
    event.text = text;
    emit(targets, &event);
}

static void set_name(struct followed_thread *thread, const char *name)
{
    size_t length = strnlen(name, sizeof thread->name - 1);
    memcpy(thread->name, name, length);
    thread->name[length] = '\0';
}

static struct followed_process *add_process(struct targets *targets, uint32_t pid)
{
    size_t index = targets->processes.count;
    if (!vector_reserve(&targets->processes, index + 1) ||
        !map_put(&targets->process_by_pid, pid, (uint32_t)index))
        return NULL;
    targets->processes.items[targets->processes.count++] = (struct followed_process){ .pid = pid };
    targets->saw_new_process = true;
    return &targets->processes.items[index];
}

// Every record up to `time_ns` has been handled, so we would have heard of an exec or an exit.
static void confirm_arguments(const struct targets *targets, uint64_t time_ns,
                              struct followed_process *process)
{
    if (targets->stale)
        argument_watch_doubt(&process->arguments);
    argument_watch_confirm(&process->arguments, targets->options->sink, time_ns, process->pid);
}

static void read_arguments(const struct targets *targets, struct followed_process *process)
{
    if (arguments_are_wanted(targets->options) && !process->before_exec)
        argument_watch_read(&process->arguments, process->pid);
}

// The record of an exec comes before the arguments are in place, and those of its mappings around
// that time. A brief program may be gone by the end of the batch.
static void read_new_arguments(const struct targets *targets, struct followed_process *process)
{
    if (!targets->reports_arguments && !process->arguments.known.is_known &&
        process->arguments.read_ns < process->arguments.start_ns + ARGUMENTS_INTERVAL_NS)
        read_arguments(targets, process);
}

static void end_process_if_empty(struct targets *targets, uint64_t time_ns,
                                 struct followed_process *process)
{
    if (process->thread_count || process->awaits_status)
        return;
    uint32_t pid = process->pid;
    confirm_arguments(targets, time_ns, process);
    argument_watch_fini(&process->arguments);
    announce_exit(targets->announcer, time_ns, pid, process->exit);
    *process = targets->processes.items[--targets->processes.count];
    map_put(&targets->process_by_pid, process->pid, (uint32_t)(process - targets->processes.items));
    map_remove(&targets->process_by_pid, pid);
}

static struct followed_thread *add_thread(struct targets *targets, struct followed_process *process,
                                          uint32_t tid)
{
    size_t index = targets->threads.count;
    if (!vector_reserve(&targets->threads, index + 1) ||
        !map_put(&targets->thread_by_tid, tid, (uint32_t)index))
        return NULL;
    targets->threads.items[targets->threads.count++] =
        (struct followed_thread){ .pid = process->pid, .tid = tid };
    process->thread_count++;
    return &targets->threads.items[index];
}

static void start_thread(struct targets *targets, uint64_t time_ns,
                         struct followed_process *process, uint32_t tid, const char *name,
                         enum wait_state state)
{
    struct followed_thread *thread = add_thread(targets, process, tid);
    if (!thread)
        return;
    set_name(thread, name);
    emit_about_thread(targets, EVENT_THREAD_START, time_ns, thread, name[0] ? name : NULL);
    waits_add_thread(targets->waits, time_ns, process->pid, tid, state);
}

static void remove_thread(struct targets *targets, uint64_t time_ns, struct followed_thread *thread)
{
    uint32_t tid = thread->tid;
    waits_end_thread(targets->waits, time_ns, tid);
    find_process(targets, thread->pid)->thread_count--;
    *thread = targets->threads.items[--targets->threads.count];
    map_put(&targets->thread_by_tid, thread->tid, (uint32_t)(thread - targets->threads.items));
    map_remove(&targets->thread_by_tid, tid);
}

static void remove_threads_of(struct targets *targets, uint64_t time_ns,
                              const struct followed_process *process)
{
    for (size_t i = targets->threads.count; process->thread_count && i-- > 0;) {
        if (targets->threads.items[i].pid == process->pid)
            remove_thread(targets, time_ns, &targets->threads.items[i]);
    }
}

static void end_thread(struct targets *targets, uint64_t time_ns, struct followed_thread *thread)
{
    struct followed_thread ended = *thread;
    remove_thread(targets, time_ns, thread);
    emit_about_thread(targets, EVENT_THREAD_EXIT, time_ns, &ended, NULL);
    end_process_if_empty(targets, time_ns, find_process(targets, ended.pid));
}

static bool read_live_thread(uint32_t pid, uint32_t tid, struct proc_stat *stat)
{
    return proc_read_stat(pid, tid, stat) && stat->state != 'Z' && stat->state != 'X';
}

static bool read_live_process(uint32_t pid, struct proc_stat *stat)
{
    return proc_read_stat(pid, pid, stat) && (stat->state != 'Z' || stat->thread_count > 1);
}

static void adopt_thread(struct targets *targets, uint64_t time_ns,
                         struct followed_process *process, uint32_t tid)
{
    struct proc_stat stat;
    if (!find_thread(targets, tid) && read_live_thread(process->pid, tid, &stat))
        start_thread(targets, time_ns, process, tid, stat.name,
                     stat.state == 'R' ? WAIT_UNKNOWN : WAIT_BLOCKED);
}

static void adopt_contents(struct targets *targets, uint64_t time_ns,
                           struct followed_process *process)
{
    id_list tids = { 0 };
    proc_list_threads(process->pid, &tids);
    for (size_t i = 0; i < tids.count; i++)
        adopt_thread(targets, time_ns, process, tids.items[i]);
    vector_fini(&tids);
    announce_mappings(targets->announcer, time_ns, process->pid);
}

bool targets_adopt(struct targets *targets, uint64_t time_ns, uint32_t pid)
{
    if (find_process(targets, pid))
        return true;
    struct proc_stat stat;
    if (!read_live_process(pid, &stat) ||
        !announce_process(targets->announcer, time_ns, pid, stat.name))
        return false;
    struct followed_process *process = add_process(targets, pid);
    if (!process)
        return false;
    process->adopted = true;
    argument_watch_start(&process->arguments, time_ns, NULL);
    read_arguments(targets, process);
    adopt_contents(targets, time_ns, process);
    end_process_if_empty(targets, time_ns, process);
    return find_process(targets, pid);
}

void targets_add_command(struct targets *targets, uint64_t time_ns, uint32_t pid)
{
    struct followed_process *process = add_process(targets, pid);
    if (!process)
        return;
    process->before_exec = true;
    process->awaits_status = true;
    announce_process(targets->announcer, time_ns, pid,
                     text_base_name(targets->options->command[0]));
    struct followed_thread *thread = add_thread(targets, process, pid);
    if (thread)
        emit_about_thread(targets, EVENT_THREAD_START, time_ns, thread, NULL);
}

bool targets_include(const struct targets *targets, uint32_t pid)
{
    return find_process(targets, pid);
}

bool targets_list(const struct targets *targets, id_list *pids)
{
    for (size_t i = 0; i < targets->processes.count; i++) {
        if (!vector_append(pids, targets->processes.items[i].pid))
            return false;
    }
    return true;
}

static void handle_fork(struct targets *targets, const struct perf_record *record)
{
    const struct source_options *options = targets->options;
    bool is_process = record->pid == record->tid;
    bool has_parent = find_process(targets, record->parent.pid);
    if (is_process ? !options->all && !(has_parent && options->follow_children) : !has_parent)
        return;
    if (find_thread(targets, record->tid))
        return; // it was found in /proc first
    if (is_process && !has_parent) {
        targets_adopt(targets, record->time_ns, record->pid);
        return;
    }
    struct followed_process *process = find_process(targets, record->pid);
    if (is_process && !process && (process = add_process(targets, record->pid))) {
        struct followed_process *parent = find_process(targets, record->parent.pid);
        confirm_arguments(targets, record->time_ns, parent);
        argument_watch_start(&process->arguments, record->time_ns, &parent->arguments);
        announce_fork(targets->announcer, record->time_ns, record->pid, record->parent.pid);
        targets->saw_new_code = true;
    }
    const struct followed_thread *found = find_thread(targets, record->parent.tid);
    struct followed_thread creator = found ? *found : (struct followed_thread){ 0 };
    if (process)
        start_thread(targets, record->time_ns, process, record->tid, creator.name, WAIT_UNSTARTED);
}

// The thread that execs takes over the process's id, and the others are gone.
static void handle_exec(struct targets *targets, struct followed_process *process,
                        const struct perf_record *record)
{
    remove_threads_of(targets, record->time_ns, process);
    confirm_arguments(targets, record->time_ns, process);
    argument_watch_start(&process->arguments, record->time_ns, NULL);
    process->before_exec = false;
    targets->saw_new_code = true;
    read_new_arguments(targets, process);
    announce_exec(targets->announcer, record->time_ns, process->pid, record->comm.name);
    struct followed_thread *thread = add_thread(targets, process, process->pid);
    if (thread) {
        set_name(thread, record->comm.name);
        waits_add_thread(targets->waits, record->time_ns, process->pid, process->pid, WAIT_NONE);
    }
}

static void handle_mapping(struct targets *targets, const struct perf_record *record)
{
    const struct perf_mapping *mapped = &record->mapping;
    struct mapping mapping = {
        .start_addr = mapped->start_addr,
        .end_addr = mapped->start_addr + mapped->size,
        .file_off = mapped->file_off,
        .device = makedev(mapped->major, mapped->minor),
        .inode = mapped->inode,
        .build_id = mapped->build_id,
        .path = mapped->path,
        .executable = true,
    };
    announce_mapping(targets->announcer, record->time_ns, record->pid, &mapping);
    if (mapped->inode || mapped->build_id.size)
        targets->saw_new_code = true;
}

static void handle_exit(struct targets *targets, uint64_t time_ns,
                        const struct followed_process *process, struct followed_thread *thread)
{
    thread->doubted = targets->confirms_exits && process->thread_count == 1 &&
                      !process->exit.known && vector_append(&targets->doubted, thread->tid);
    if (!thread->doubted)
        end_thread(targets, time_ns, thread);
}

void targets_handle(struct targets *targets, const struct perf_record *record)
{
    targets->saw_record = true;
    if (record->kind == PERF_KIND_LOST) {
        targets->stale = true;
        waits_note_loss(targets->waits, LOST_EXITS, record->time_ns, os_now_ns());
        return;
    }
    if (record->kind == PERF_KIND_FORK && record->pid != 0) {
        handle_fork(targets, record);
        return;
    }
    struct followed_process *process = find_process(targets, record->pid);
    if (!process)
        return;
    struct followed_thread *thread = find_thread(targets, record->tid);
    if (record->kind == PERF_KIND_MMAP2 && record->mapping.executable) {
        read_new_arguments(targets, process);
        handle_mapping(targets, record);
    } else if (record->kind == PERF_KIND_COMM && record->comm.is_exec) {
        handle_exec(targets, process, record);
    } else if (record->kind == PERF_KIND_COMM && thread) {
        set_name(thread, record->comm.name);
        emit_about_thread(targets, EVENT_THREAD_NAME, record->time_ns, thread, record->comm.name);
    } else if (record->kind == PERF_KIND_EXIT && thread) {
        handle_exit(targets, record->time_ns, process, thread);
    }
}

void targets_emit_lost(const struct targets *targets, uint64_t time_ns, uint64_t count,
                       enum loss_cause cause)
{
    struct event event = {
        .kind = EVENT_LOST, .time_ns = time_ns, .lost = count, .loss_cause = cause
    };
    if (count)
        emit(targets, &event);
}

// Its fork was missed, in an attach or with lost records.
static struct followed_thread *adopt_for_sample(struct targets *targets, const struct event *event)
{
    if (targets_adopt(targets, event->time_ns, event->pid))
        adopt_thread(targets, event->time_ns, find_process(targets, event->pid), event->tid);
    return find_thread(targets, event->tid);
}

void targets_emit_sample(struct targets *targets, struct event *event)
{
    const struct source_options *options = targets->options;
    struct followed_thread *thread = find_thread(targets, event->tid);
    if (!thread && (event->pid == 0 || !(options->all || options->follow_children ||
                                         find_process(targets, event->pid))))
        return;
    if (!thread && !targets->stale)
        thread = adopt_for_sample(targets, event);
    // With stale mappings a frame could get a wrong name.
    if (!thread || thread->pid != event->pid || targets->stale) {
        targets_emit_lost(targets, event->time_ns, event->sample.weight,
                          targets->stale || targets->was_stale ? LOSS_TASK_RECORDS : LOSS_UNKNOWN);
        return;
    }
    struct followed_process *process = find_process(targets, event->pid);
    if (process->before_exec)
        return;
    process->arguments.has_run = true;
    emit(targets, event);
    if (event->sample.copied_ns)
        waits_note_stopped_sample(targets->waits, event->time_ns, event->tid);
    else
        waits_note_sample(targets->waits, event->time_ns, event->tid);
    waits_note_thread_pointer(targets->waits, event->tid, event->sample.snapshot.thread_pointer);
}

void targets_note_arguments(struct targets *targets, uint64_t time_ns, uint32_t pid,
                            struct bytes words)
{
    struct followed_process *process = find_process(targets, pid);
    // If they are known, the record of the exec was lost, and this is another program.
    if (!process || process->arguments.known.is_known)
        return;
    process->arguments.known.is_untouched = true;
    arguments_emit(&process->arguments.known, targets->options->sink, time_ns, pid, words);
}

void targets_note_status(struct targets *targets, uint64_t time_ns, uint32_t pid, uint32_t status)
{
    struct followed_process *process = find_process(targets, pid);
    if (!process)
        return;
    process->exit = (struct exit_event){ .known = true, .status = status };
    process->awaits_status = false;
    end_process_if_empty(targets, time_ns, process);
}

// Mappings that have gone stay known, which is harmless: no code runs there.
static void read_again(struct targets *targets, uint64_t time_ns)
{
    targets->stale = false;
    targets->was_stale = true;
    for (size_t i = targets->processes.count; i-- > 0;) {
        struct followed_process *process = &targets->processes.items[i];
        process->before_exec = false;
        adopt_contents(targets, time_ns, process);
    }
    for (size_t i = targets->threads.count; i-- > 0;) {
        struct followed_thread *thread = &targets->threads.items[i];
        struct proc_stat stat;
        if (!read_live_thread(thread->pid, thread->tid, &stat))
            end_thread(targets, time_ns, thread);
    }
    id_list children = { 0 };
    for (size_t i = 0; targets->options->follow_children && i < targets->processes.count; i++) {
        children.count = 0;
        proc_list_children(targets->processes.items[i].pid, &children);
        for (size_t child = 0; child < children.count; child++)
            targets_adopt(targets, time_ns, children.items[child]);
    }
    vector_fini(&children);
}

static void check_doubted(struct targets *targets, uint64_t time_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < targets->doubted.count; i++) {
        struct followed_thread *thread = find_thread(targets, targets->doubted.items[i]);
        struct proc_stat stat;
        if (!thread || !thread->doubted)
            continue;
        if (read_live_thread(thread->pid, thread->tid, &stat))
            targets->doubted.items[kept++] = thread->tid;
        else
            end_thread(targets, time_ns, thread);
    }
    targets->doubted.count = kept;
}

// A process must be missed twice, since at first its last records may be yet to be read.
static void call_roll(struct targets *targets, uint64_t time_ns)
{
    targets->next_roll_call_ns = time_ns + ROLL_CALL_INTERVAL_NS;
    for (size_t i = targets->processes.count; i-- > 0;) {
        struct followed_process *process = &targets->processes.items[i];
        struct proc_stat stat;
        if (process->seemed_gone) {
            remove_threads_of(targets, time_ns, process);
            end_process_if_empty(targets, time_ns, process);
        } else if (process->adopted) {
            process->seemed_gone = !read_live_process(process->pid, &stat);
        }
    }
}

// In a flood of mappings the ring would fill again during each reading, and each would be longer.
static void read_again_if_due(struct targets *targets, uint64_t time_ns)
{
    if (targets->saw_record && time_ns < targets->next_reading_ns)
        return;
    uint64_t began_ns = os_now_ns();
    read_again(targets, time_ns);
    uint64_t now_ns = os_now_ns();
    uint64_t rest_ns = (now_ns - began_ns) * REST_PER_READING;
    targets->next_reading_ns = now_ns + (rest_ns < LONGEST_REST_NS ? rest_ns : LONGEST_REST_NS);
}

static void watch_arguments(struct targets *targets, uint64_t time_ns)
{
    targets->next_arguments_ns = time_ns + ARGUMENTS_INTERVAL_NS;
    for (size_t i = 0; i < targets->processes.count; i++) {
        struct followed_process *process = &targets->processes.items[i];
        confirm_arguments(targets, time_ns, process);
        if (argument_watch_is_due(&process->arguments, time_ns))
            read_arguments(targets, process);
    }
}

void targets_flush_arguments(struct targets *targets, uint64_t time_ns)
{
    for (size_t i = 0; i < targets->processes.count; i++)
        confirm_arguments(targets, time_ns, &targets->processes.items[i]);
}

void targets_settle(struct targets *targets, uint64_t time_ns)
{
    if (targets->stale || time_ns >= targets->next_arguments_ns)
        watch_arguments(targets, time_ns);
    if (targets->stale)
        read_again_if_due(targets, time_ns);
    check_doubted(targets, time_ns);
    if (!targets->options->all && time_ns >= targets->next_roll_call_ns)
        call_roll(targets, time_ns);
}

void targets_fini(struct targets *targets)
{
    for (size_t i = 0; i < targets->processes.count; i++)
        argument_watch_fini(&targets->processes.items[i].arguments);
    vector_fini(&targets->processes);
    vector_fini(&targets->threads);
    vector_fini(&targets->doubted);
    map_fini(&targets->process_by_pid);
    map_fini(&targets->thread_by_tid);
}
