// The ptrace source, for systems that forbid perf events: it stops each busy thread in turn.
#include <sys/prctl.h>
#include <unistd.h>

#include "capture/linux/command.h"
#include "capture/linux/ptrace/sampler.h"
#include "capture/linux/ptrace/trace_rights.h"
#include "capture/linux/scheduling.h"
#include "os/limits.h"

enum {
    NEEDED_DESCRIPTORS =
        8, // for /proc, and the target's files; with fewer, stacks or names are lost
    DUMPABLE_BY_USER = 1,
};

struct ptrace_state {
    struct sampler sampler;
    struct launch launch;
    bool is_prompt;
    uint64_t final_cpu_ns;
};

extern const struct source_type ptrace_source;

static hst_status attach(struct sampler *sampler, const struct source_options *options,
                         hst_error *err)
{
    if (process_selector_is_set(&options->selector)) {
        sampler->target.finder =
            process_finder_new(&options->selector, &sampler->source.state.matches);
        return sampler->target.finder ? HST_OK : hst_fail_memory(err);
    }
    for (size_t i = 0; i < options->pid_count; i++) {
        uint32_t pid = options->pids[i];
        if (pid == (uint32_t)getpid())
            return hst_fail(err, HST_UNSUPPORTED, "a process cannot sample itself with ptrace");
        hst_status status = proc_check_process(pid, err);
        // Under another tracer, the threads that are not running can still be read.
        bool is_read_anyway =
            options->once && trace_rights_find_restriction(pid, pid) == RESTRICTION_TRACER;
        if (status == HST_OK && !is_read_anyway)
            status = trace_rights_check(pid, err);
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
    hst_status status = command_hold(options, err, sampler->launch);
    uint32_t pid = (uint32_t)sampler->launch->pid;
    // With file capabilities, nobody may trace us, nor the held copy of us. That ends with its
    // exec.
    if (status == HST_OK && prctl(PR_GET_DUMPABLE) == DUMPABLE_BY_USER)
        status = trace_rights_check(pid, err);
    if (status != HST_OK)
        return status;
    if (options->follow_children)
        sampler->target.lineage = lineage_mark(pid);
    cpu_meter_add(&sampler->target.meter, pid);
    status = launch_release(sampler->launch, err);
    if (status == HST_OK)
        target_add_launched(&sampler->target, pid);
    return status;
}

static struct source_facts facts_for(const struct source_options *options,
                                     struct proc_features features)
{
    uint32_t rate_hz =
        options->rate_hz < PTRACE_MAX_RATE_HZ ? options->rate_hz : PTRACE_MAX_RATE_HZ;
    struct source_facts facts = {
        .rate_hz = rate_hz,
        .period = NS_PER_SECOND / rate_hz,
        .covers_kernel = true,
        .stack_limit_bytes =
            options->stack_limit_bytes ? options->stack_limit_bytes : PTRACE_DEFAULT_STACK_LIMIT,
    };
    bool stops_waits = options->wall && !features.has_system_calls;
    snprintf(facts.note, sizeof facts.note,
             "ptrace pauses each busy thread for a sample%s, which can make %s",
             stops_waits ? ", and on this system each waiting thread once" : "",
             registers_side_effects);
    return facts;
}

static void free_source(struct source *source)
{
    struct ptrace_state *state = (struct ptrace_state *)source;
    sampler_close(&state->sampler);
    if (state->is_prompt)
        scheduling_set(scheduling_nice(), DEFAULT_SLICE);
    launch_fini(&state->launch);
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
    hst_status status = trace_rights_probe(err);
    if (status != HST_OK)
        return status;
    struct ptrace_state *state = calloc(1, sizeof *state);
    if (!state)
        return hst_fail_memory(err);
    struct sampler *sampler = &state->sampler;
    struct proc_features features = proc_find_features();
    sampler->source =
        (struct source){ .type = &ptrace_source, .facts = facts_for(options, features) };
    sampler->launch = &state->launch;
    if (sampler_open(sampler, options, features))
        sampler->target.announcer = announcer_new(options->sink, options->images);
    if (!sampler->target.announcer)
        status = hst_fail_memory(err);
    if (status == HST_OK)
        status = options->command ? launch(sampler, options, err) : attach(sampler, options, err);
    if (status != HST_OK) {
        free_source(&sampler->source);
        return status;
    }
    sampler->is_sampling = true;
    // It is asked for only now, or the command would inherit it.
    state->is_prompt = scheduling_set(scheduling_nice(), PTRACE_SLICE_NS);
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
    sampler_serve_holds_for(sampler, LAST_STACK_TIMEOUT_NS);
    stop_loop_flush(sampler->target.loop);
    sampler->is_sampling = false;
}

static void release_threads(struct source *source)
{
    sampler_serve_holds_for((struct sampler *)source, 0);
}

static void wait_for_command(struct source *source, uint64_t duration_ns)
{
    struct sampler *sampler = (struct sampler *)source;
    if (sampler_clear_holds(sampler, duration_ns))
        sampler_reap_command(sampler, duration_ns);
}

const struct source_type ptrace_source = {
    .name = "ptrace",
    .benefit = "works where perf events are forbidden",
    .probe = trace_rights_probe,
    .start = start,
    .poll = poll_source,
    .cpu_time_ns = cpu_time_ns,
    .emit_waits = emit_waits,
    .stop = stop_source,
    .release_threads = release_threads,
    .wait = wait_for_command,
    .free = free_source,
};
