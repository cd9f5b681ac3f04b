// The win32 source: the stop-and-copy loop over SuspendThread, which needs no administrator rights.
#include <inttypes.h>
#include <stdio.h>

#include "capture/windows/all_processes.h"
#include "capture/windows/children.h"
#include "capture/windows/debugger.h"
#include "capture/windows/emulation.h"
#include "capture/windows/launch.h"
#include "capture/windows/process_memory.h"
#include "capture/windows/timer.h"

#define ARRIVALS_INTERVAL_NS (2 * NS_PER_MS)
#define ENDINGS_INTERVAL_NS (10 * NS_PER_MS)
#define NAMES_INTERVAL_NS (100 * NS_PER_MS)

#define IS_EMULATED "is an x64, ARM64EC or 32-bit program, which cannot be sampled on ARM64"

enum { DEFAULT_STACK_LIMIT_BYTES = 1 << 20 }; // all of a Windows thread's usual stack

struct win32_source {
    struct source base;
    const struct source_options *options;
    struct win32_system system;
    struct tick_timer timer;
    struct watchdog *watchdog; // NULL where the kernel undoes our suspensions
    struct debugger *debugger; // NULL unless debug events were asked for
    struct child_finder children;
    struct all_processes all;
    struct stop_loop *loop;
    struct process_table table;
    HANDLE command;

    struct periodic_task arrivals;
    struct periodic_task endings;
    struct periodic_task names;
    bool stopped;
    uint64_t final_cpu_ns;
};

static void note_command_exit(struct win32_source *source)
{
    DWORD status;
    if (source->command && win32_has_ended(source->command) &&
        GetExitCodeProcess(source->command, &status)) {
        source->base.state.command_exited = true;
        source->base.state.exit_status = (int)status;
    }
}

static void find_all(struct win32_source *source)
{
    all_processes_poll(&source->all, &source->table);
    size_t count = source->all.refused_count;
    if (!source->options->all)
        source->base.state.matches =
            (struct match_counts){ true, source->all.added_count, (uint32_t)count };
    else if (count > 0)
        snprintf(source->base.facts.note, sizeof source->base.facts.note,
                 "%zu %s could not be opened, and %s not sampled. Another user's process, or an "
                 "elevated one, needs an elevated prompt; a protected one cannot be profiled",
                 count, count == 1 ? "process" : "processes", count == 1 ? "was" : "were");
}

static bool follows_matches(const struct source_options *options)
{
    return options->all || process_selector_is_set(&options->selector);
}

static void find_children(struct win32_source *source, bool thorough)
{
    if (!source->options->follow_children)
        return;
    size_t known = source->table.processes.count;
    child_finder_poll(&source->children, &source->table, thorough);
    // The children of a command that we launched come to the debugger by themselves.
    if (source->debugger && !source->command) {
        for (size_t i = known; i < source->table.processes.count; i++)
            debugger_attach(source->debugger, source->table.processes.items[i]->pid);
    }
}

static void handle_endings(struct win32_source *source)
{
    struct process_table *table = &source->table;
    note_command_exit(source);
    process_table_mark_ended(table);
    if (source->debugger)
        debugger_deliver(source->debugger, table);
    process_table_remove_ended(table);
    if (table->processes.count > 0 || source->stopped || follows_matches(source->options))
        return;
    find_children(source, true);
    note_command_exit(source);
    source->base.state.finished = table->processes.count == 0 && source->children.unborn.count == 0;
}

static void run_periodic_tasks(struct win32_source *source, uint64_t now_ns)
{
    struct process_table *table = &source->table;
    if (source->debugger)
        debugger_deliver(source->debugger, table);
    if (periodic_task_start(&source->arrivals, now_ns)) {
        process_table_find_threads(table);
        if (follows_matches(source->options))
            find_all(source);
        if (!source->options->all)
            find_children(source, false);
        periodic_task_finish(&source->arrivals, ARRIVALS_INTERVAL_NS);
    }
    if (periodic_task_start(&source->endings, now_ns)) {
        handle_endings(source);
        periodic_task_finish(&source->endings, ENDINGS_INTERVAL_NS);
    }
    if (periodic_task_start(&source->names, now_ns)) {
        process_table_read_names(table);
        periodic_task_finish(&source->names, NAMES_INTERVAL_NS);
    }
    for (size_t i = 0; i < table->processes.count; i++)
        address_space_refresh(&table->processes.items[i]->space, now_ns);
}

static bool wait_for_tick(void *system, uint64_t deadline_ns)
{
    struct win32_source *source = system;
    const struct source_state *state = &source->base.state;
    bool had_exited = state->command_exited;
    run_periodic_tasks(source, os_now_ns());
    if (!state->finished && !tick_timer_wait(&source->timer, deadline_ns,
                                             state->command_exited ? NULL : source->command))
        handle_endings(source);
    return !state->finished && state->command_exited == had_exited;
}

static bool inspect_thread(void *system, struct stop_thread *sampled, struct thread_status *status)
{
    (void)system;
    struct tracked_thread *thread = sampled->handle;
    return win32_thread_inspect(&thread->win32, status);
}

static enum stop_result stop_thread(void *system, struct stop_thread *sampled)
{
    const struct win32_source *source = system;
    struct tracked_thread *thread = sampled->handle;
    address_space_need(&thread->process->space, os_now_ns());
    return win32_thread_stop(&thread->win32, source->watchdog) ? STOP_DONE : STOP_FAILED;
}

// A thread that polls is in the same calls as one that waits, so only its state tells them apart.
// With no states, a thread may be blocked in any call, and an old one must show that it uses time.
static bool is_asleep(const struct win32_source *source, const struct tracked_thread *thread,
                      uint64_t pc)
{
    if (thread->win32.is_busy)
        return false;
    bool is_still = thread->is_old && thread->win32.cpu_ns == thread->cpu_before_ns;
    return address_space_is_wait(&thread->process->space, pc) ||
           (is_still && !source->system.thread_schedule && !source->options->wall);
}

static enum copy_result copy_thread(void *system, struct stop_thread *sampled,
                                    struct stack_copy *copy)
{
    const struct win32_source *source = system;
    struct tracked_thread *thread = sampled->handle;
    if (!win32_thread_copy(&thread->win32, copy))
        return COPY_FAILED;
    copy->snapshot.thread_pointer = win32_thread_teb_addr(&thread->win32);
    copy->snapshot.memory = win32_memory(thread->process->handle);
    copy->snapshot.system_format = IMAGE_PE;
    copy->snapshot.registered = function_tables_for_sample(&thread->process->space.function_tables);
    return is_asleep(source, thread, copy->snapshot.registers.pc) ? COPY_ASLEEP : COPY_DONE;
}

static void resume_thread(void *system, struct stop_thread *sampled)
{
    const struct win32_source *source = system;
    struct tracked_thread *thread = sampled->handle;
    win32_thread_resume(&thread->win32, source->watchdog);
}

static void prepare_sample(void *system, struct stop_thread *sampled, const struct stack_copy *copy)
{
    (void)system;
    struct tracked_thread *thread = sampled->handle;
    address_space_prepare(&thread->process->space, &copy->snapshot);
}

static const struct stop_operations operations = {
    .wait = wait_for_tick,
    .inspect = inspect_thread,
    .stop = stop_thread,
    .copy = copy_thread,
    .resume = resume_thread,
    .prepare = prepare_sample,
};

static hst_status check_system(const struct win32_system *system, hst_error *err)
{
    if (system->is_emulated)
        return hst_fail(err, HST_UNSUPPORTED,
                        "this is the x64 hotstack.exe, which cannot record on an ARM64 machine; "
                        "use the one from the windows-arm64 package");
    if (!system->next_thread)
        return hst_fail(err, HST_UNSUPPORTED, "this system cannot list a process's threads");
    return HST_OK;
}

static hst_status probe(hst_error *err)
{
    struct win32_system system;
    win32_system_find(&system);
    return check_system(&system, err);
}

static hst_status check_options(const struct source_options *options, hst_error *err)
{
    if (follows_matches(options) && options->debug_events)
        return hst_fail(err, HST_INVALID,
                        "--events would attach a debugger to every process, so it cannot go with "
                        "--all or --name; name processes with -p");
    if (options->selector.cgroup)
        return hst_fail(err, HST_UNSUPPORTED, "--cgroup works only on Linux; use --name or -p PID");
    if (options->event)
        return hst_fail(err, HST_UNSUPPORTED, "--event works only on Linux");
    return HST_OK;
}

static hst_status make_loop(struct win32_source *source, hst_error *err)
{
    const struct source_options *options = source->options;
    struct source_facts *facts = &source->base.facts;
    uint32_t max_rate_hz = tick_timer_max_rate_hz(&source->timer);
    facts->rate_hz = options->rate_hz < max_rate_hz ? options->rate_hz : max_rate_hz;
    facts->period = NS_PER_SECOND / facts->rate_hz;
    facts->covers_kernel = true; // its time is charged to the stack that made the call
    facts->stack_limit_bytes =
        options->stack_limit_bytes ? options->stack_limit_bytes : DEFAULT_STACK_LIMIT_BYTES;

    source->loop = stop_loop_new(&(struct stop_loop_options){
        .operations = &operations,
        .system = source,
        .sink = options->sink,
        .period_ns = facts->period,
        .wall = options->wall,
        .once = options->once,
        .stack_limit_bytes = facts->stack_limit_bytes,
        .cpu_step_ns = source->system.cpu_step_ns,
        .ready_clock = source->system.thread_schedule ? READY_CLOCK_FROM_STATES : READY_CLOCK_NONE,
    });
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    source->table = (struct process_table){ .options = options,
                                            .system = &source->system,
                                            .loop = source->loop,
                                            .started = options->command ? 0 : win32_ticks(now) };
    return source->loop ? HST_OK : hst_fail_memory(err);
}

static hst_status make_watchdog(struct win32_source *source, hst_error *err)
{
    return source->system.change_state ? HST_OK : watchdog_new(err, &source->watchdog);
}

static hst_status launch(struct win32_source *source, hst_error *err)
{
    const struct source_options *options = source->options;
    hst_status status = make_watchdog(source, err);
    if (status != HST_OK)
        return status;
    if (options->follow_children)
        child_finder_make_job(&source->children);
    HANDLE job = source->children.job;
    status = options->debug_events ? debugger_new(options, &source->system, job, err,
                                                  &source->command, &source->debugger)
                                   : launch_command(options, job, err, &source->command);
    if (status == HST_OK)
        process_table_add_process(&source->table, win32_duplicate(source->command, PROCESS_ACCESS));
    return status;
}

// An administrator holds this privilege, but must turn it on to open other users' processes.
static bool enable_debug_privilege(void)
{
    HANDLE token;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token))
        return false;
    TOKEN_PRIVILEGES wanted = { .PrivilegeCount = 1,
                                .Privileges[0].Attributes = SE_PRIVILEGE_ENABLED };
    bool enabled = LookupPrivilegeValueW(NULL, L"SeDebugPrivilege", &wanted.Privileges[0].Luid) &&
                   AdjustTokenPrivileges(token, FALSE, &wanted, 0, NULL, NULL) &&
                   GetLastError() == ERROR_SUCCESS;
    CloseHandle(token);
    return enabled;
}

static hst_status open_target(uint32_t pid, hst_error *err, HANDLE *process)
{
    if (pid == GetCurrentProcessId())
        return hst_fail(err, HST_INVALID, "process %" PRIu32 " is the profiler itself", pid);
    *process = OpenProcess(PROCESS_ACCESS, FALSE, pid);
    bool denied = !*process && GetLastError() == ERROR_ACCESS_DENIED;
    if (denied && enable_debug_privilege())
        *process = OpenProcess(PROCESS_ACCESS, FALSE, pid);
    if (!*process && denied)
        return hst_fail(err, HST_DENIED,
                        "process %" PRIu32
                        ": access denied. Another user's process, or an elevated "
                        "one, needs an elevated prompt; a protected one cannot be profiled",
                        pid);
    if (!*process || win32_has_ended(*process))
        return hst_fail(err, HST_NOT_FOUND, "process %" PRIu32 ": no such process", pid);
    if (win32_process_arch(*process) == ARCH_UNKNOWN)
        return hst_fail(err, HST_UNSUPPORTED, "process %" PRIu32 " " IS_EMULATED, pid);
    return HST_OK;
}

static void adopt(struct win32_source *source, uint32_t pid, HANDLE process)
{
    bool is_new = !process_table_find(&source->table, pid);
    process_table_add_process(&source->table, process);
    if (is_new && source->debugger && !debugger_attach(source->debugger, pid))
        snprintf(source->base.facts.note, sizeof source->base.facts.note,
                 "process %" PRIu32 " refused a debugger, or has one, so its debug text and "
                 "exceptions are not logged",
                 pid);
}

// All are opened first, so that no event is out if one of them is refused.
static hst_status attach(struct win32_source *source, hst_error *err)
{
    const struct source_options *options = source->options;
    HANDLE *processes = calloc(options->pid_count, sizeof *processes);
    if (!processes)
        return hst_fail_memory(err);
    hst_status status = HST_OK;
    for (size_t i = 0; i < options->pid_count && status == HST_OK; i++)
        status = open_target(options->pids[i], err, &processes[i]);
    // The watchdog inherits the privilege that opening them may have turned on.
    if (status == HST_OK)
        status = make_watchdog(source, err);
    if (status == HST_OK && options->debug_events)
        status =
            debugger_new(options, &source->system, NULL, err, &source->command, &source->debugger);
    for (size_t i = 0; i < options->pid_count; i++) {
        if (status == HST_OK)
            adopt(source, options->pids[i], processes[i]);
        else
            win32_close(processes[i]);
    }
    free(processes);
    return status;
}

static hst_status attach_to_all(struct win32_source *source, hst_error *err)
{
    enable_debug_privilege(); // before the watchdog starts, which inherits it
    hst_status status = make_watchdog(source, err);
    if (status == HST_OK)
        find_all(source);
    return status;
}

static void free_source(struct source *base)
{
    struct win32_source *source = (struct win32_source *)base;
    debugger_free(source->debugger);
    process_table_fini(&source->table);
    if (source->loop)
        stop_loop_free(source->loop);
    child_finder_fini(&source->children);
    all_processes_fini(&source->all);
    watchdog_free(source->watchdog);
    tick_timer_fini(&source->timer);
    win32_close(source->command);
    free(source);
}

static hst_status set_up(struct win32_source *source, hst_error *err)
{
    win32_system_find(&source->system);
    hst_status status = check_options(source->options, err);
    if (status == HST_OK)
        status = check_system(&source->system, err);
    if (status == HST_OK && !tick_timer_init(&source->timer))
        status = win32_fail(err, GetLastError(), "cannot make a timer");
    if (status == HST_OK)
        status = make_loop(source, err);
    if (status != HST_OK)
        return status;
    if (follows_matches(source->options))
        return attach_to_all(source, err);
    return source->options->command ? launch(source, err) : attach(source, err);
}

static const struct source_type win32_source_type;

static hst_status start(const struct source_options *options, hst_error *err, struct source **base)
{
    struct win32_source *source = calloc(1, sizeof *source);
    if (!source)
        return hst_fail_memory(err);
    source->base.type = &win32_source_type;
    source->options = options;
    hst_status status = set_up(source, err);
    if (status == HST_OK)
        *base = &source->base;
    else
        free_source(&source->base);
    return status;
}

static hst_status poll(struct source *base, uint64_t duration_ns, hst_error *err)
{
    (void)err;
    struct win32_source *source = (struct win32_source *)base;
    // High enough to wake on time among busy threads. Time-critical priority can starve the system.
    int priority = GetThreadPriority(GetCurrentThread());
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_HIGHEST);
    stop_loop_run(source->loop, duration_ns);
    SetThreadPriority(GetCurrentThread(), priority);
    return HST_OK;
}

static void emit_waits(struct source *base)
{
    stop_loop_emit_waits(((struct win32_source *)base)->loop);
}

static uint64_t cpu_time_ns(struct source *base)
{
    const struct win32_source *source = (struct win32_source *)base;
    if (source->stopped)
        return source->final_cpu_ns;
    uint64_t seen_ns = process_table_cpu_time_ns(&source->table);
    uint64_t job_ns = child_finder_cpu_time_ns(&source->children);
    return job_ns > seen_ns ? job_ns : seen_ns;
}

static void stop(struct source *base)
{
    struct win32_source *source = (struct win32_source *)base;
    source->final_cpu_ns = cpu_time_ns(base);
    source->stopped = true;
    if (source->debugger)
        debugger_stop(source->debugger);
    handle_endings(source);
    process_table_read_names(&source->table);
    stop_loop_flush(source->loop);
    if (source->table.emulated_pid)
        snprintf(base->facts.note, sizeof base->facts.note, "process %" PRIu32 " " IS_EMULATED,
                 source->table.emulated_pid);
}

static void wait_for_command(struct source *base, uint64_t duration_ns)
{
    struct win32_source *source = (struct win32_source *)base;
    if (source->command)
        WaitForSingleObject(source->command, win32_timeout_ms(duration_ns));
    note_command_exit(source);
}

static const struct source_type win32_source_type = {
    .name = "win32",
    .benefit = "samples whole stacks without administrator rights",
    .probe = probe,
    .start = start,
    .poll = poll,
    .cpu_time_ns = cpu_time_ns,
    .emit_waits = emit_waits,
    .stop = stop,
    .wait = wait_for_command,
    .free = free_source,
};

const struct source_type *const source_types[] = { &win32_source_type, NULL };
