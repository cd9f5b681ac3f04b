// Keeps the list of the target's processes and threads, by looking in /proc.
#include "capture/linux/ptrace/target.h"

#include <sys/resource.h>
#include <unistd.h>

#include "capture/linux/ptrace/thread_files.h"
#include "capture/linux/ptrace/trace_rights.h"
#include "os/clock.h"

// A survey catches what the ticks miss: the CPU time of short processes, and changes in sleepers.
#define SURVEY_INTERVAL_NS (250 * NS_PER_MS)
#define SURVEY_INTERVAL_PER_THREAD_NS (2 * NS_PER_MS) // since it reads files of each
#define HELPER_ATTACH_NS NS_PER_SECOND
#define MIN_SEARCH_INTERVAL_NS (10 * NS_PER_MS)

enum { MAX_KEPT_FDS = 4096, REST_PER_SEARCH = 4 };

// Whether the CPU time that a thread used before we found it belongs in the profile.
enum past { PAST_COUNTS, PAST_IGNORED };

bool target_init(struct target *target, const struct source_options *options,
                 struct proc_features features, struct stop_loop *loop)
{
    *target = (struct target){
        .options = options,
        .features = features,
        .loop = loop,
        .meter.follow_children = options->follow_children,
        .surveyed_ns = os_now_ns(),
    };
    // Most descriptors are left for the rest of the program.
    struct rlimit limit;
    // Each time that our table of descriptors grows, the kernel waits about 10 ms for our other
    // threads. That would be half the time of a single look.
    if (!options->once && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        target->spare_fds = limit.rlim_cur / 4 < MAX_KEPT_FDS ? limit.rlim_cur / 4 : MAX_KEPT_FDS;
    new_tasks_init(&target->new_tasks);
    return loop && layout_reader_make_room(&target->reader);
}

void target_fini(struct target *target)
{
    for (size_t i = 0; target->loop && i < stop_loop_count(target->loop); i++) {
        struct ptrace_thread *thread = stop_loop_thread(target->loop, i)->handle;
        target_close_files(target, thread);
        free(thread);
    }
    for (size_t i = 0; i < target->processes.count; i++) {
        layout_fini(&target->processes.items[i]->layout);
        free(target->processes.items[i]);
    }
    vector_fini(&target->processes);
    map_fini(&target->by_pid);
    stop_loop_free(target->loop);
    announcer_free(target->announcer);
    layout_reader_fini(&target->reader);
    process_finder_free(target->finder);
    new_tasks_fini(&target->new_tasks);
    cpu_meter_fini(&target->meter);
}

static void emit_about_thread(const struct target *target, enum event_kind kind,
                              const struct ptrace_thread *thread)
{
    if (!target->announcer)
        return;
    struct event event = {
        .kind = kind, .time_ns = os_now_ns(), .pid = thread->process->pid, .tid = thread->tid
    };
    if (kind != EVENT_THREAD_EXIT)
        event.text = thread->name;
    target->options->sink.emit(target->options->sink.context, &event);
}

void target_rename(struct target *target, struct ptrace_thread *thread, const char *name)
{
    if (strcmp(thread->name, name) == 0)
        return;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    emit_about_thread(target, EVENT_THREAD_NAME, thread);
}

void target_adopt_layout(struct target *target, struct ptrace_process *process)
{
    layout_adopt(&process->layout, &target->reader, process->pid, target->announcer,
                 target->options->sink);
    process->layout_ns = os_now_ns();
}

static void update_layout(struct target *target, struct ptrace_process *process, uint32_t tid,
                          uint64_t faults)
{
    bool done = layout_read(&target->reader, tid, faults);
    while (!done && layout_reader_make_room(&target->reader))
        done = layout_read(&target->reader, tid, faults);
    // What was read belongs to the program that we know only if that is still there.
    struct proc_stat stat;
    if (done && proc_read_stat(tid, 0, &stat) &&
        target_program_key_of(target, tid, &stat) == process->program_key)
        target_adopt_layout(target, process);
}

static struct ptrace_process *find_process(const struct target *target, uint32_t pid)
{
    uint32_t index = map_get(&target->by_pid, pid);
    return index == NO_INDEX ? NULL : target->processes.items[index];
}

// Its samples are charged with the CPU time that it uses beyond `from_cpu_ns`.
static void add_thread_from(struct target *target, struct ptrace_process *process, uint32_t tid,
                            uint64_t from_cpu_ns)
{
    struct proc_stat stat;
    if (stop_loop_find(target->loop, tid) || !proc_read_stat(process->pid, tid, &stat) ||
        proc_is_dead(&stat))
        return;
    struct ptrace_thread *thread = malloc(sizeof *thread);
    if (!thread || !stop_loop_add(target->loop, process->pid, tid, thread, from_cpu_ns)) {
        free(thread);
        return;
    }
    *thread = (struct ptrace_thread){
        .process = process,
        .tid = tid,
        .schedule.cpu_ns = from_cpu_ns,
        .sampled_cpu_ns = from_cpu_ns,
        .found_ns = os_now_ns(),
    };
    target_open_files(target, thread);
    memcpy(thread->name, stat.name, sizeof thread->name);
    process->thread_count++;
    process->had_other_threads |= tid != process->pid;
    emit_about_thread(target, EVENT_THREAD_START, thread);
}

static void add_threads(struct target *target, struct ptrace_process *process, enum past past)
{
    id_list threads = { 0 };
    proc_list_threads(process->pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        struct proc_schedule schedule = { 0 };
        uint32_t tid = threads.items[i];
        // A main thread that turns up late is another thread, which has taken that id in an exec.
        if (!stop_loop_find(target->loop, tid) && (past == PAST_IGNORED || tid == process->pid))
            proc_read_schedule(process->pid, tid, &schedule);
        add_thread_from(target, process, tid, schedule.cpu_ns);
    }
    vector_fini(&threads);
}

// The figures of a process whose main thread has exited show no program.
static bool find_live_thread(uint32_t pid, uint32_t *tid, struct proc_stat *stat)
{
    *tid = pid;
    if (!proc_read_stat(pid, 0, stat))
        return false;
    if (!proc_is_dead(stat))
        return true;
    id_list threads = { 0 };
    proc_list_threads(pid, &threads);
    if (threads.count > 1)
        *tid = threads.items[1];
    vector_fini(&threads);
    return proc_read_stat(*tid, 0, stat) && !proc_is_dead(stat);
}

static bool read_live_stat(const struct target *target, uint32_t pid, uint32_t *tid,
                           struct proc_stat *stat)
{
    if (!find_live_thread(pid, tid, stat))
        return false;
    stat->program_key = target_program_key_of(target, *tid, stat);
    return true;
}

// What was read belongs to the program that we know only if that is still there.
static void read_arguments(struct target *target, struct ptrace_process *process)
{
    if (!target->announcer || !arguments_are_wanted(target->options))
        return;
    argument_watch_read(&process->arguments, process->pid);
    uint32_t tid;
    struct proc_stat stat;
    if (read_live_stat(target, process->pid, &tid, &stat) &&
        stat.program_key == process->program_key)
        argument_watch_confirm(&process->arguments, target->options->sink, os_now_ns(),
                               process->pid);
    argument_watch_doubt(&process->arguments);
}

static void watch_arguments(struct target *target, struct ptrace_process *process)
{
    argument_watch_start(&process->arguments, os_now_ns(), NULL);
    read_arguments(target, process);
}

static void add_process(struct target *target, uint32_t pid, enum past past)
{
    uint32_t tid;
    struct proc_stat stat;
    if (pid == (uint32_t)getpid() || find_process(target, pid) ||
        !read_live_stat(target, pid, &tid, &stat))
        return;
    size_t index = target->processes.count;
    struct ptrace_process *process = malloc(sizeof *process);
    if (!process || !vector_reserve(&target->processes, index + 1) ||
        !map_put(&target->by_pid, pid, (uint32_t)index)) {
        free(process);
        return;
    }
    *process = (struct ptrace_process){ .pid = pid, .program_key = stat.program_key };
    target->processes.items[target->processes.count++] = process;
    if (target->announcer)
        announce_process(target->announcer, os_now_ns(), pid, tid == pid ? stat.name : NULL);
    watch_arguments(target, process);
    if (past == PAST_COUNTS)
        add_thread_from(target, process, pid, 0);
    if (past == PAST_IGNORED || stat.thread_count > 1)
        add_threads(target, process, past);
    if (past == PAST_IGNORED)
        update_layout(target, process, tid, stat.faults);
    if (process->thread_count == 0)
        target->has_news = true;
}

void target_add_existing(struct target *target, uint32_t pid)
{
    id_list tree = { 0 };
    cpu_meter_add(&target->meter, pid);
    add_process(target, pid, PAST_IGNORED);
    if (target->options->follow_children)
        proc_list_tree(pid, &tree);
    for (size_t i = 0; i < tree.count; i++)
        add_process(target, tree.items[i], PAST_IGNORED);
    vector_fini(&tree);
}

void target_add_launched(struct target *target, uint32_t pid)
{
    add_process(target, pid, PAST_COUNTS);
}

bool target_borrow(struct target *target, uint32_t pid, uint64_t uncounted_ns)
{
    if (target->processes.count == 0)
        new_tasks_skip(&target->new_tasks);
    size_t first = stop_loop_count(target->loop);
    add_process(target, pid, PAST_IGNORED);
    for (size_t i = first; i < stop_loop_count(target->loop); i++)
        stop_loop_take_over(stop_loop_thread(target->loop, i), uncounted_ns);
    return find_process(target, pid);
}

static void remove_thread(struct target *target, struct stop_thread *entry, bool has_exited)
{
    struct ptrace_thread *thread = entry->handle;
    stop_loop_remove(target->loop, entry);
    // The last thread ends with its process.
    if (--thread->process->thread_count > 0 && has_exited)
        emit_about_thread(target, EVENT_THREAD_EXIT, thread);
    target_close_files(target, thread);
    free(thread);
}

static void remove_threads_of(struct target *target, uint32_t pid)
{
    for (size_t i = stop_loop_count(target->loop); i-- > 0;) {
        if (stop_loop_thread(target->loop, i)->pid == pid)
            remove_thread(target, stop_loop_thread(target->loop, i), false);
    }
}

static void remove_process(struct target *target, size_t index)
{
    struct ptrace_process *process = target->processes.items[index];
    struct ptrace_process *last = target->processes.items[--target->processes.count];
    target->processes.items[index] = last;
    map_put(&target->by_pid, last->pid, (uint32_t)index); // replaces an entry
    map_remove(&target->by_pid, process->pid);
    layout_fini(&process->layout);
    free(process);
}

void target_give_back(struct target *target, uint32_t pid)
{
    uint32_t index = map_get(&target->by_pid, pid);
    if (index == NO_INDEX)
        return;
    remove_threads_of(target, pid);
    remove_process(target, index);
}

static void begin_new_program(struct target *target, struct ptrace_process *process)
{
    uint32_t tid;
    struct proc_stat stat;
    if (!read_live_stat(target, process->pid, &tid, &stat) || stat.program_key == 0) {
        process->has_new_program = false; // whatever follows will be seen in its turn
        return;
    }
    // Work since the last sample passes to the new program, unless it may be another thread's.
    const struct stop_thread *main_entry = stop_loop_find(target->loop, process->pid);
    const struct ptrace_thread *main_thread = main_entry ? main_entry->handle : NULL;
    bool keeps_clock = main_thread && !process->had_other_threads;
    uint64_t from_cpu_ns = keeps_clock ? main_thread->sampled_cpu_ns : 0;
    // Either way, it must not be seen twice.
    if (main_thread && main_thread->schedule.cpu_ns > main_thread->sampled_cpu_ns)
        target->seen_cpu_ns -= main_thread->schedule.cpu_ns - main_thread->sampled_cpu_ns;
    remove_threads_of(target, process->pid);
    layout_fini(&process->layout);
    *process = (struct ptrace_process){ .pid = process->pid, .program_key = stat.program_key };
    if (target->announcer)
        announce_exec(target->announcer, os_now_ns(), process->pid,
                      tid == process->pid ? stat.name : NULL);
    watch_arguments(target, process);
    if (keeps_clock)
        add_thread_from(target, process, process->pid, from_cpu_ns);
    add_threads(target, process, PAST_COUNTS);
}

// For a process with no threads that we know of. False if it has not ended after all.
static bool end_process(struct target *target, size_t index)
{
    struct ptrace_process *process = target->processes.items[index];
    struct proc_stat stat;
    if (proc_read_stat(process->pid, 0, &stat) && (!proc_is_dead(&stat) || stat.thread_count > 1)) {
        add_threads(target, process, PAST_COUNTS);
        return false;
    }
    struct exit_event exit = { 0 };
    if (target->announcer) {
        if (!target->on_exit(target->context, process->pid, &exit))
            return false;
        announce_exit(target->announcer, os_now_ns(), process->pid, exit);
    }
    remove_process(target, index);
    return true;
}

static void take_in_news(struct target *target)
{
    target->has_news = false;
    for (size_t i = stop_loop_count(target->loop); i-- > 0;) {
        struct stop_thread *entry = stop_loop_thread(target->loop, i);
        if (((const struct ptrace_thread *)entry->handle)->gone)
            remove_thread(target, entry, true);
    }
    for (size_t i = target->processes.count; i-- > 0;) {
        struct ptrace_process *process = target->processes.items[i];
        if (process->has_new_program)
            begin_new_program(target, process);
        if (process->thread_count == 0 && !end_process(target, i))
            target->has_news = true;
    }
}

static void adopt_if_marked(struct target *target, uint32_t pid)
{
    if (find_process(target, pid) || !lineage_has_mark(pid, target->lineage))
        return;
    cpu_meter_add(&target->meter, pid);
    add_process(target, pid, PAST_COUNTS);
}

// LeakSanitizer and crash reporters trace their own process from a helper, which they start with no
// exit signal so that the program does not hear of it.
static void note_if_helper(struct ptrace_process *parent, uint32_t pid)
{
    struct proc_stat stat;
    if (proc_read_stat(pid, pid, &stat) && stat.exit_signal == 0) {
        parent->helper_pid = pid;
        parent->helper_seen_ns = os_now_ns();
    }
}

bool target_expects_tracer(struct ptrace_process *process)
{
    struct proc_stat stat;
    uint32_t pid = process->helper_pid;
    if (pid && (os_now_ns() > process->helper_seen_ns + HELPER_ATTACH_NS ||
                !proc_read_stat(pid, pid, &stat) || proc_is_dead(&stat)))
        process->helper_pid = 0;
    return process->helper_pid != 0;
}

static void consider_new_task(void *context, uint32_t tid, const struct proc_status *status)
{
    struct target *target = context;
    struct ptrace_process *process = find_process(target, status->pid);
    struct ptrace_process *parent = find_process(target, status->parent_pid);
    if (parent && tid == status->pid)
        note_if_helper(parent, tid);
    if (process && tid != status->pid)
        add_thread_from(target, process, tid, 0);
    else if (process || !target->options->follow_children)
        return;
    else if (parent)
        add_process(target, status->pid, PAST_COUNTS);
    else
        adopt_if_marked(target, status->pid);
}

static void add_child(struct target *target, struct ptrace_process *parent, uint32_t pid)
{
    if (!find_process(target, pid))
        note_if_helper(parent, pid);
    if (target->options->follow_children)
        add_process(target, pid, PAST_COUNTS);
}

// The slow way to find new threads and processes.
static void search(struct target *target)
{
    id_list ids = { 0 };
    if (target->missed_new_tasks && target->lineage && proc_list_processes(&ids)) {
        for (size_t i = 0; i < ids.count; i++)
            adopt_if_marked(target, ids.items[i]);
    }
    target->missed_new_tasks = false;
    for (size_t i = 0; i < target->processes.count; i++) {
        struct ptrace_process *process = target->processes.items[i];
        add_threads(target, process, PAST_COUNTS);
        ids.count = 0;
        if (target->options->follow_children || !target->announcer)
            proc_list_children(process->pid, &ids);
        for (size_t child = 0; child < ids.count; child++)
            add_child(target, process, ids.items[child]);
    }
    vector_fini(&ids);
}

static void survey(struct target *target)
{
    cpu_meter_read(&target->meter);
    for (size_t i = 0; i < target->processes.count; i++) {
        struct ptrace_process *process = target->processes.items[i];
        uint32_t tid;
        struct proc_stat stat;
        if (!read_live_stat(target, process->pid, &tid, &stat) || stat.program_key == 0)
            continue;
        if (stat.program_key != process->program_key)
            target->has_news = process->has_new_program = true;
        else if (layout_may_be_stale(&process->layout, stat.faults, 0))
            update_layout(target, process, tid, stat.faults);
    }
}

// Where the system shows no latest id, every tick asks for a search, which must leave time to
// sample.
static void search_and_rest(struct target *target)
{
    uint64_t start_ns = os_now_ns();
    search(target);
    uint64_t rest_ns = (os_now_ns() - start_ns) * REST_PER_SEARCH;
    target->next_search_ns =
        start_ns + (rest_ns > MIN_SEARCH_INTERVAL_NS ? rest_ns : MIN_SEARCH_INTERVAL_NS);
}

static void add_match(struct target *target, struct found_process found)
{
    enum trace_restriction restriction = trace_rights_find_restriction(found.pid, found.pid);
    bool is_allowed = restriction == RESTRICTION_NONE || restriction == RESTRICTION_TRACER;
    if (is_allowed && found.is_new) {
        cpu_meter_add_new(&target->meter, found.pid);
        add_process(target, found.pid, PAST_COUNTS);
        target->missed_new_tasks = true; // it may have children already
    } else if (is_allowed) {
        target_add_existing(target, found.pid);
    }
    process_finder_note_result(target->finder, found.pid, find_process(target, found.pid));
}

static void add_matches(struct target *target)
{
    const found_list *found = process_finder_look(target->finder, target->processes.count);
    for (size_t i = 0; i < found->count; i++) {
        if (!find_process(target, found->items[i].pid))
            add_match(target, found->items[i]);
    }
}

void target_refresh(struct target *target, uint64_t now_ns)
{
    if (!new_tasks_visit(&target->new_tasks, consider_new_task, target))
        target->missed_new_tasks = true;
    if (target->has_news)
        take_in_news(target);
    if (target->finder)
        add_matches(target);
    for (size_t i = 0; i < target->processes.count; i++) {
        if (argument_watch_is_due(&target->processes.items[i]->arguments, now_ns))
            read_arguments(target, target->processes.items[i]);
    }
    uint64_t interval_ns =
        SURVEY_INTERVAL_NS + stop_loop_count(target->loop) * SURVEY_INTERVAL_PER_THREAD_NS;
    bool is_survey_due = now_ns >= target->surveyed_ns + interval_ns;
    if (target->processes.count == 0)
        target->missed_new_tasks = true; // before the recording ends, make sure of orphans
    if (is_survey_due || target->processes.count == 0 ||
        (target->missed_new_tasks && now_ns >= target->next_search_ns))
        search_and_rest(target);
    if (is_survey_due && target->announcer)
        survey(target);
    if (is_survey_due)
        target->surveyed_ns = now_ns;
    layout_reader_make_room(&target->reader);
}
