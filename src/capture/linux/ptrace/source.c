// The ptrace source, for systems that forbid perf events: it stops each busy thread in turn.
#include <errno.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "capture/linux/command.h"
#include "capture/linux/ptrace/sampler.h"
#include "capture/linux/scheduling.h"
#include "os/clock.h"
#include "os/limits.h"

enum {
    MAX_RATE_HZ = 10000,
    DEFAULT_STACK_LIMIT = 8 << 20,
    TRACER_CHECKS = 20,
    NEEDED_DESCRIPTORS =
        8, // for /proc, and the target's files; with fewer, stacks or names are lost
    DUMPABLE_BY_USER = 1,
};

enum yama_scope { YAMA_OFF, YAMA_DESCENDANTS, YAMA_PRIVILEGED, YAMA_NEVER };

// A thread that is asked to stop does so when it next has a processor. These say how long we wait
// for that: before going back to a caller who will soon call again, for its last stack, and before
// leaving it to stop with nobody to let it go.
#define BRIEF_TIMEOUT_NS (5 * NS_PER_MS)
#define LAST_STACK_TIMEOUT_NS (3 * NS_PER_SECOND)
#define FINAL_TIMEOUT_NS (10 * NS_PER_SECOND)

struct ptrace_state {
    struct sampler sampler;
    bool is_prompt;
    uint64_t final_cpu_ns;
};

extern const struct source_type ptrace_source;

static long yama_scope(void)
{
    long scope;
    return proc_read_setting("/proc/sys/kernel/yama/ptrace_scope", &scope) ? scope : YAMA_OFF;
}

static bool may_trace_any_process(void)
{
    enum { CAPABILITY_SYS_PTRACE = 19 };
    struct proc_status status;
    return proc_read_status((uint32_t)getpid(), &status) &&
           (status.capabilities >> CAPABILITY_SYS_PTRACE & 1);
}

static const char *way_to_trace_any(void)
{
    if (!os_user_is_root())
        return "use sudo";
    return may_trace_any_process()
               ? "see whether a security module or a user namespace is in the way"
               : "give hotstack CAP_SYS_PTRACE, which this root lacks";
}

static hst_status probe(hst_error *err)
{
    // No process has this id, so only a filter makes it fail for any other reason.
    if (ptrace(PTRACE_SEIZE, (pid_t)INT32_MAX, NULL, NULL) != 0 && errno != ESRCH)
        return hst_fail(err, HST_DENIED,
                        "a seccomp filter refuses ptrace; allow it, in Docker with "
                        "--cap-add SYS_PTRACE");
    long scope = yama_scope();
    if (scope >= YAMA_NEVER)
        return hst_fail(err, HST_DENIED,
                        "kernel.yama.ptrace_scope is %ld, which forbids ptrace until a reboot",
                        scope);
    if (scope == YAMA_PRIVILEGED && !may_trace_any_process())
        return hst_fail(err, HST_DENIED,
                        "kernel.yama.ptrace_scope is 2, which keeps ptrace for root; %s",
                        way_to_trace_any());
    char self[16];
    ssize_t length = readlink("/proc/self", self, sizeof self - 1);
    self[length > 0 ? length : 0] = '\0';
    if (strtol(self, NULL, 10) != getpid())
        return hst_fail(err, HST_UNSUPPORTED,
                        "/proc is missing or is that of another pid namespace; mount it anew");
    if (!proc_find_features().has_addresses && proc_program_key((uint32_t)getpid()) == 0)
        return hst_fail(err, HST_UNSUPPORTED,
                        "this system's /proc does not show where a program lies in memory");
    return HST_OK;
}

// Another profiler like us traces a thread only for moments. A debugger stays.
static uint32_t lasting_tracer(uint32_t pid)
{
    struct proc_status status = { 0 };
    for (int i = 0; i < TRACER_CHECKS; i++) {
        if (!proc_read_status(pid, &status) || status.tracer_pid == 0)
            return 0;
        os_sleep_ns(BRIEF_TIMEOUT_NS);
    }
    return status.tracer_pid;
}

// Opening this file takes the same rights as attaching, and disturbs nothing.
static hst_status check_access(uint32_t pid, hst_error *err)
{
    // The last thread is alive even if the main one has exited.
    id_list threads = { 0 };
    proc_list_threads(pid, &threads);
    int fd = proc_open(pid, threads.count ? threads.items[threads.count - 1] : pid, "mem");
    bool is_denied = fd < 0 && (errno == EACCES || errno == EPERM);
    vector_fini(&threads);
    if (fd >= 0)
        close(fd);
    if (is_denied && yama_scope() == YAMA_DESCENDANTS)
        return hst_fail(err, HST_DENIED,
                        "process %" PRIu32 ": kernel.yama.ptrace_scope is 1, which allows ptrace "
                        "only of one's own children; launch it with hotstack, or %s",
                        pid, way_to_trace_any());
    if (is_denied)
        return hst_fail(err, HST_DENIED,
                        "process %" PRIu32 ": not allowed to trace it; run as its user, or %s", pid,
                        way_to_trace_any());
    uint32_t tracer = lasting_tracer(pid);
    if (tracer)
        return hst_fail(err, HST_DENIED,
                        "process %" PRIu32 " is traced by process %" PRIu32 " already; detach that "
                        "debugger first",
                        pid, tracer);
    return HST_OK;
}

static hst_status attach(struct sampler *sampler, const struct source_options *options,
                         hst_error *err)
{
    for (size_t i = 0; i < options->pid_count; i++) {
        uint32_t pid = options->pids[i];
        if (pid == (uint32_t)getpid())
            return hst_fail(err, HST_UNSUPPORTED, "a process cannot sample itself with ptrace");
        hst_status status = proc_check_process(pid, err);
        if (status == HST_OK)
            status = check_access(pid, err);
        if (status != HST_OK)
            return status;
    }
    for (size_t i = 0; i < options->pid_count; i++)
        target_add_existing(&sampler->target, options->pids[i]);
    return HST_OK;
}

static hst_status launch(struct sampler *sampler, const struct source_options *options,
                         hst_error *err)
{
    hst_status status = command_hold(options, err, &sampler->launch);
    uint32_t pid = (uint32_t)sampler->launch.pid;
    // With file capabilities, nobody may trace us, nor the held copy of us. That ends with its
    // exec.
    if (status == HST_OK && prctl(PR_GET_DUMPABLE) == DUMPABLE_BY_USER)
        status = check_access(pid, err);
    if (status != HST_OK)
        return status;
    if (options->follow_children)
        sampler->target.lineage = lineage_mark(pid);
    cpu_meter_add(&sampler->target.meter, pid);
    status = launch_release(&sampler->launch, err);
    if (status == HST_OK)
        target_add_launched(&sampler->target, pid);
    return status;
}

static struct source_facts facts_for(const struct source_options *options,
                                     struct proc_features features)
{
    uint32_t rate_hz = options->rate_hz < MAX_RATE_HZ ? options->rate_hz : MAX_RATE_HZ;
    struct source_facts facts = {
        .rate_hz = rate_hz,
        .period = NS_PER_SECOND / rate_hz,
        .covers_kernel = true,
        .stack_limit_bytes =
            options->stack_limit_bytes ? options->stack_limit_bytes : DEFAULT_STACK_LIMIT,
    };
    bool stops_waits = options->wall && !features.has_system_calls;
    snprintf(facts.note, sizeof facts.note,
             "ptrace pauses each busy thread for a sample%s, which can make %s",
             stops_waits ? ", and on this system each waiting thread once" : "",
             registers_side_effects);
    return facts;
}

static struct stop_loop *new_loop(struct sampler *sampler, const struct source_options *options,
                                  struct proc_features features)
{
    // Without scheduler statistics, a thread's CPU time is known only in clock ticks.
    uint64_t clock_tick_ns = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    sampler->operations = sampler_operations(features);
    struct stop_loop_options loop_options = {
        .operations = &sampler->operations,
        .system = sampler,
        .sink = options->sink,
        .period_ns = sampler->source.facts.period,
        .wall = options->wall,
        .stack_limit_bytes = sampler->source.facts.stack_limit_bytes,
        .cpu_step_ns = features.has_schedule ? 0 : clock_tick_ns,
        .inspect_when_stopped = features.has_schedule,
        .runs_are_moves = !features.has_schedule && !features.has_system_calls,
    };
    return stop_loop_new(&loop_options);
}

static void serve_holds_for(struct sampler *sampler, uint64_t duration_ns)
{
    uint64_t deadline_ns = os_now_ns() + duration_ns;
    hold_listener_begin(&sampler->listener);
    while (!sampler_serve_holds(sampler, deadline_ns))
        continue;
    hold_listener_end(&sampler->listener);
}

static void free_source(struct source *source)
{
    struct ptrace_state *state = (struct ptrace_state *)source;
    struct sampler *sampler = &state->sampler;
    sampler->is_sampling = false;
    // When a tracer exits, the kernel withdraws what it has asked for.
    if (sampler->holds.count > 0)
        serve_holds_for(sampler,
                        sampler->target.options->exits_after ? BRIEF_TIMEOUT_NS : FINAL_TIMEOUT_NS);
    if (state->is_prompt)
        scheduling_set(scheduling_nice(), DEFAULT_SLICE);
    reaper_free(sampler->reaper);
    launch_fini(&sampler->launch);
    target_fini(&sampler->target);
    vector_fini(&sampler->holds);
    free(state);
}

static hst_status start(const struct source_options *options, hst_error *err,
                        struct source **source)
{
    if (options->all)
        return hst_fail(err, HST_UNSUPPORTED, "ptrace cannot sample the whole system");
    if (options->event)
        return hst_fail(err, HST_UNSUPPORTED, "ptrace can sample only time, not %s",
                        options->event);
    if (!os_has_spare_descriptors(NEEDED_DESCRIPTORS))
        return hst_fail(err, HST_DENIED,
                        "ptrace needs more file descriptors than are allowed; raise ulimit -n");
    hst_status status = probe(err);
    if (status != HST_OK)
        return status;
    struct ptrace_state *state = calloc(1, sizeof *state);
    if (!state)
        return hst_fail_memory(err);
    struct sampler *sampler = &state->sampler;
    struct proc_features features = proc_find_features();
    sampler->source =
        (struct source){ .type = &ptrace_source, .facts = facts_for(options, features) };
    if (!target_init(&sampler->target, options, features, new_loop(sampler, options, features)))
        status = hst_fail_memory(err);
    sampler->target.on_exit = sampler_note_exit;
    sampler->target.context = sampler;
    if (status == HST_OK)
        status = options->command ? launch(sampler, options, err) : attach(sampler, options, err);
    if (status != HST_OK) {
        free_source(&sampler->source);
        return status;
    }
    sampler->is_sampling = true;
    // Otherwise, on a busy processor, a tick waits until the target sleeps, and short bursts of
    // work are never seen. It is asked for only now, or the command would inherit it.
    state->is_prompt = scheduling_set(scheduling_nice(), 100 * NS_PER_US);
    *source = &sampler->source;
    return HST_OK;
}

static hst_status poll_source(struct source *source, uint64_t duration_ns, hst_error *err)
{
    (void)err;
    struct sampler *sampler = (struct sampler *)source;
    sampler->reported = source->state;
    hold_listener_begin(&sampler->listener);
    if (source->facts.period > duration_ns)
        sampler_look_for_exits(sampler);
    stop_loop_run(sampler->target.loop, duration_ns);
    sampler_serve_holds(sampler, os_now_ns() + BRIEF_TIMEOUT_NS);
    hold_listener_end(&sampler->listener);
    return HST_OK;
}

static void emit_waits(struct source *source)
{
    stop_loop_emit_waits(((struct sampler *)source)->target.loop);
}

static uint64_t cpu_time_ns(struct source *source)
{
    struct ptrace_state *state = (struct ptrace_state *)source;
    struct target *target = &state->sampler.target;
    if (!state->sampler.is_sampling)
        return state->final_cpu_ns;
    // The meter misses the end of a process that an outsider reaps; our looks miss short threads.
    uint64_t metered_ns = cpu_meter_read(&target->meter);
    return metered_ns > target->seen_cpu_ns ? metered_ns : target->seen_cpu_ns;
}

static void stop_source(struct source *source)
{
    struct ptrace_state *state = (struct ptrace_state *)source;
    struct sampler *sampler = &state->sampler;
    if (!sampler->is_sampling)
        return;
    source->state.ended_ns = stop_loop_end(sampler->target.loop);
    state->final_cpu_ns = cpu_time_ns(source);
    // Threads that have been asked to stop are waited for, since our caller may now take its time.
    serve_holds_for(sampler, LAST_STACK_TIMEOUT_NS);
    stop_loop_flush(sampler->target.loop);
    sampler->is_sampling = false;
}

static void release_threads(struct source *source)
{
    struct sampler *sampler = (struct sampler *)source;
    if (sampler->holds.count > 0)
        serve_holds_for(sampler, 0);
}

static void wait_for_command(struct source *source, uint64_t duration_ns)
{
    struct sampler *sampler = (struct sampler *)source;
    if (sampler->holds.count > 0)
        serve_holds_for(sampler, duration_ns);
    // A thread that may yet stop must not be left waiting while we wait for the command.
    if (sampler->holds.count > 0)
        os_sleep_ns(BRIEF_TIMEOUT_NS);
    else
        sampler_reap_command(sampler, duration_ns);
}

const struct source_type ptrace_source = {
    .name = "ptrace",
    .benefit = "works where perf events are forbidden",
    .probe = probe,
    .start = start,
    .poll = poll_source,
    .cpu_time_ns = cpu_time_ns,
    .emit_waits = emit_waits,
    .stop = stop_source,
    .release_threads = release_threads,
    .wait = wait_for_command,
    .free = free_source,
};
