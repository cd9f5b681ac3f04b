// The mach source: gets the task ports of its targets, and runs the stop-and-copy loop over them.
//
// A launched program, and each child, sends its own port from our inserted library. The port of a
// process that is already running has to be asked for.
#include <inttypes.h>

#include "capture/macos/attach.h"
#include "capture/macos/command.h"
#include "capture/macos/port_message.h"
#include "capture/macos/sampling.h"
#include "capture/macos/search.h"
#include "os/clock.h"
#include "os/process.h"

enum {
    MAX_RATE_HZ = 10000,
    DEFAULT_STACK_LIMIT = 512 * 1024, // the whole stack of any thread but the main one
    MAX_MESSAGES_PER_TICK = 32,
    POINTER_BITS = 64,
};

// A new process waits for our answer, so the receive port is emptied often whatever the rate.
#define LONGEST_SLEEP_NS (2 * NS_PER_MS)
// macOS may first scan a program that it has not seen before.
#define FIRST_CONTACT_TIMEOUT_NS (10 * NS_PER_SECOND)

extern const struct source_type mach_source_type;

static void take_messages(struct mach_source *source)
{
    struct targets *targets = &source->targets;
    struct port_message message;
    for (int i = 0;
         i < MAX_MESSAGES_PER_TICK && port_message_receive(source->receive_port, 0, &message);
         i++) {
        int pid = 0;
        // The id comes from the kernel, so that no sender can pose as another process.
        bool wanted = message.kind == PORT_MESSAGE_TARGET && MACH_PORT_VALID(message.port) &&
                      pid_for_task(message.port, &pid) == KERN_SUCCESS &&
                      (uint32_t)pid != os_process_id() &&
                      (targets->options->follow_children || (uint32_t)pid == source->command_pid);
        if (wanted)
            targets_adopt(targets, (uint32_t)pid, message.port);
        else
            port_release(message.port);
        port_message_answer(&message);
    }
}

// True if the source's state has changed.
static bool notice_exits(struct mach_source *source)
{
    struct source_state *state = &source->source.state;
    struct targets *targets = &source->targets;
    bool was_running = source->command_pid && !state->command_exited;
    if (was_running)
        launch_wait(&source->launch, 0, state);
    for (size_t i = targets->list.count; i-- > 0;) {
        struct target *target = targets->list.items[i];
        bool is_command = was_running && target->pid == source->command_pid;
        if (is_command ? state->command_exited : !target->task && !target_exists(target))
            targets_note_exit(
                targets, target,
                (struct exit_event){ is_command, is_command ? (uint32_t)state->exit_status : 0 });
    }
    if (targets->list.count == 0 && state->command_exited)
        take_messages(source); // from a child that was started at the last moment
    state->finished = targets->list.count == 0 && !targets->options->selector.name_count &&
                      (!source->command_pid || state->command_exited);
    return state->finished || (was_running && state->command_exited);
}

static bool was_interrupted(struct mach_source *source)
{
    unsigned earlier = source->interrupt_count;
    source->interrupt_count = os_interrupt_count() + os_termination_requested();
    return source->interrupt_count != earlier;
}

static bool wait_until(void *system, uint64_t deadline_ns)
{
    struct mach_source *source = system;
    if (source->receive_port)
        take_messages(source);
    if (notice_exits(source) || was_interrupted(source) || source->targets.out_of_memory)
        return false;
    uint64_t now_ns = os_now_ns();
    if (now_ns < deadline_ns)
        os_sleep_ns(deadline_ns - now_ns < LONGEST_SLEEP_NS ? deadline_ns - now_ns
                                                            : LONGEST_SLEEP_NS);
    return true;
}

static void refresh(void *system, uint64_t now_ns)
{
    struct mach_source *source = system;
    targets_list_threads(&source->targets, now_ns);
    search_for_tasks(source, now_ns);
}

static const struct stop_operations operations = {
    .wait = wait_until,
    .refresh = refresh,
    .inspect = sampling_inspect,
    .stop = sampling_stop,
    .copy = sampling_copy,
    .resume = sampling_resume,
    .peek = sampling_peek,
    .prepare = sampling_prepare,
};

static hst_status check_health(struct mach_source *source, hst_error *err)
{
    if (source->targets.out_of_memory)
        return hst_fail_memory(err);
    if (source->targets.unwatched || !watchdog_is_alive(&source->targets.watchdog))
        return hst_fail(err, HST_IO,
                        "the watchdog process has ended or hangs, so it is no longer safe to "
                        "suspend threads");
    return HST_OK;
}

static void close_receive_port(struct mach_source *source)
{
    receive_port_free(source->receive_port);
    source->receive_port = MACH_PORT_NULL;
}

static hst_status launch(struct mach_source *source, hst_error *err)
{
    const struct source_options *options = source->targets.options;
    hst_status status = launch_with_library(options, source->arch, &source->insertion, err,
                                            &source->source.facts, &source->launch);
    if (status != HST_OK)
        return status;
    source->command_pid = (uint32_t)source->launch.pid;

    struct source_state *state = &source->source.state;
    uint64_t deadline_ns = os_now_ns() + FIRST_CONTACT_TIMEOUT_NS;
    for (take_messages(source); source->targets.list.count == 0; take_messages(source)) {
        if (state->command_exited || os_now_ns() >= deadline_ns || was_interrupted(source)) {
            snprintf(source->source.facts.note, sizeof source->source.facts.note,
                     "The command did not report to hotstack as it started, so it may have no "
                     "samples. dyld refused our library, or a sandbox blocked its message.");
            break;
        }
        launch_wait(&source->launch, NS_PER_MS, state);
    }
    return HST_OK;
}

// No event may be out if one of the processes is refused, so all the ports are taken first.
static hst_status attach(struct mach_source *source, hst_error *err)
{
    const struct source_options *options = source->targets.options;
    close_receive_port(source);
    if (options->selector.name_count) {
        search_for_tasks(source, os_now_ns());
        return check_health(source, err);
    }
    mach_port_t *tasks = calloc(options->pid_count, sizeof *tasks);
    if (!tasks)
        return hst_fail_memory(err);
    hst_status status = HST_OK;
    size_t taken = 0;
    while (taken < options->pid_count &&
           (status = attach_take_task(options->pids[taken], source->arch, err, &tasks[taken])) ==
               HST_OK)
        taken++;
    for (size_t i = 0; i < taken; i++) {
        if (status == HST_OK && !targets_find(&source->targets, options->pids[i]))
            targets_adopt(&source->targets, options->pids[i], tasks[i]);
        else
            port_release(tasks[i]);
    }
    free(tasks);
    return status == HST_OK ? check_health(source, err) : status;
}

static hst_status probe(hst_error *err)
{
    if (!darwin_describe_machine().translated)
        return HST_OK;
    return hst_fail(err, HST_UNSUPPORTED,
                    "this hotstack is for Intel and runs under Rosetta, where it cannot read "
                    "threads' registers.\nUse the arm64 build");
}

static hst_status check_options(const struct source_options *options, hst_error *err)
{
    if (options->all)
        return hst_fail(err, HST_UNSUPPORTED,
                        "macOS lets no profiler into all processes. Name some with -p");
    if (options->selector.cgroup)
        return hst_fail(err, HST_UNSUPPORTED, "--cgroup works only on Linux; use --name or -p PID");
    if (options->event)
        return hst_fail(err, HST_UNSUPPORTED, "the mach source samples only time, not '%s'",
                        options->event);
    hst_status status = probe(err);
    return status == HST_OK && !options->command ? attach_check_rights(err) : status;
}

static hst_status set_up(struct mach_source *source, const struct source_options *options,
                         hst_error *err)
{
    struct darwin_machine machine = darwin_describe_machine();
    source->arch = machine.arch;
    if (machine.arch == ARCH_ARM64 && machine.address_bits > 0 &&
        machine.address_bits < POINTER_BITS)
        source->signature_mask = UINT64_MAX << machine.address_bits;
    was_interrupted(source);

    struct source_facts *facts = &source->source.facts;
    facts->rate_hz = options->rate_hz < MAX_RATE_HZ ? options->rate_hz : MAX_RATE_HZ;
    facts->period = NS_PER_SECOND / facts->rate_hz;
    facts->covers_kernel = true; // time in a system call is charged to the code that made it
    facts->stack_limit_bytes =
        options->stack_limit_bytes ? options->stack_limit_bytes : DEFAULT_STACK_LIMIT;
    source->targets.options = options;
    source->targets.loop = stop_loop_new(&(struct stop_loop_options){
        .operations = &operations,
        .system = source,
        .sink = options->sink,
        .period_ns = facts->period,
        .wall = options->wall,
        .once = options->once,
        .stack_limit_bytes = facts->stack_limit_bytes,
        .inspect_when_stopped = true,
        .ready_clock = READY_CLOCK_FROM_STATES,
    });
    if (!source->targets.loop)
        return hst_fail_memory(err);

    char *service_name = source->insertion.receive_port;
    snprintf(service_name, SERVICE_NAME_SIZE, "hotstack.%" PRIu32 ".%016" PRIx64, os_process_id(),
             hash_combine((uintptr_t)source, (uint64_t)os_unix_time_ns()));
    source->receive_port = receive_port_new_named(service_name);
    if (!source->receive_port)
        return hst_fail(err, HST_DENIED,
                        "launchd refused hotstack a Mach service, as it does inside a sandbox");
    return watchdog_start(&source->targets.watchdog, service_name, source->receive_port, err);
}

static void emit_waits(struct source *base)
{
    stop_loop_emit_waits(((struct mach_source *)base)->targets.loop);
}

static uint64_t cpu_time_ns(struct source *base)
{
    struct mach_source *source = (struct mach_source *)base;
    if (source->stopped)
        return source->cpu_ns;
    // The command's own count also has the children that we could not get into.
    uint64_t followed_ns = targets_cpu_time_ns(&source->targets);
    bool counts_children = source->targets.options->follow_children;
    return counts_children && source->launch.cpu_ns > followed_ns ? source->launch.cpu_ns
                                                                  : followed_ns;
}

static void stop(struct source *base)
{
    struct mach_source *source = (struct mach_source *)base;
    if (source->stopped)
        return;
    close_receive_port(source); // which also frees whoever waits for an answer
    if (source->targets.loop)
        stop_loop_flush(source->targets.loop);
    source->cpu_ns = cpu_time_ns(base);
    source->stopped = true;
    targets_release(&source->targets);
    watchdog_fini(&source->targets.watchdog);
}

static void free_source(struct source *base)
{
    struct mach_source *source = (struct mach_source *)base;
    stop(base);
    launch_fini(&source->launch);
    stop_loop_free(source->targets.loop);
    map_fini(&source->considered);
    free(source);
}

static hst_status start(const struct source_options *options, hst_error *err, struct source **made)
{
    hst_status status = check_options(options, err);
    if (status != HST_OK)
        return status;
    struct mach_source *source = calloc(1, sizeof *source);
    if (!source)
        return hst_fail_memory(err);
    source->source.type = &mach_source_type;
    status = set_up(source, options, err);
    if (status == HST_OK)
        status = options->command ? launch(source, err) : attach(source, err);
    if (status == HST_OK)
        *made = &source->source;
    else
        free_source(&source->source);
    return status;
}

static hst_status poll_source(struct source *base, uint64_t duration_ns, hst_error *err)
{
    struct mach_source *source = (struct mach_source *)base;
    hst_status status = check_health(source, err);
    if (status == HST_OK)
        stop_loop_run(source->targets.loop, duration_ns);
    return status;
}

static void wait_for_command(struct source *base, uint64_t duration_ns)
{
    struct mach_source *source = (struct mach_source *)base;
    if (source->command_pid && !base->state.command_exited)
        launch_wait(&source->launch, duration_ns, &base->state);
}

const struct source_type mach_source_type = {
    .name = "mach",
    .benefit = "needs no root, and no signature to launch a program",
    .probe = probe,
    .start = start,
    .poll = poll_source,
    .cpu_time_ns = cpu_time_ns,
    .emit_waits = emit_waits,
    .stop = stop,
    .wait = wait_for_command,
    .free = free_source,
};

const struct source_type *const source_types[] = { &mach_source_type, NULL };
