// The life of a source whose samples the kernel takes.
#include "capture/linux/collector/collector.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/linux/collector/processors.h"
#include "capture/linux/command.h"
#include "capture/turn.h"
#include "os/clock.h"
#include "os/limits.h"
#include "os/linux/kernel_abi.h"

// A process that someone else reaps counts as far as it was last seen, so we look often if that is
// cheap.
#define SHORTEST_METERING_INTERVAL_NS (100 * NS_PER_MS)
#define METERING_NS_PER_TURN (100 * NS_PER_US)

#define SLEEP_WITH_PLANS_NS (10 * NS_PER_MS) // since samples may show that a stack plan must change
#define SLEEP_IN_DOUBT_NS (1 * NS_PER_MS)    // when waiting longer would cost samples or names
#define PROMPT_SLEEP_NS (4 * NS_PER_MS)      // while a runtime is new, or is running new code
#define LAST_LOOK_BUDGET_NS (200 * NS_PER_MS)
#define LONGEST_THROTTLE_NS (10 * NS_PER_MS) // a scheduler tick at 100 Hz

// Changes come in bursts, and waking for each would cost more than the samples do. A file must be
// opened before it is deleted, so the rest is shorter where the target is loading code.
#define REST_AFTER_NEW_CODE_NS (1 * NS_PER_MS)
#define REST_AFTER_CHANGE_NS (4 * NS_PER_MS)
// An interpreter has no script frames until it is handed over, and may live for only a few ms.
#define REST_AMONG_INTERPRETERS_NS (250 * NS_PER_US)

// A source that hears of every process is woken by others' changes too. At a low rate those would
// be most of its cost, so while they are few it rests for a part of a turn.
enum { FEW_CHANGES = 64, RESTS_PER_TURN = 4 };

enum { LEAST_WAIT_STACK_BYTES = 256 << 10, SMALL_RING_BYTES = 64 << 10, SPARE_FILE_COUNT = 6 };

// Throttling lasts until the next scheduler tick, or until the thread next runs.
static void end_throttling(struct collector *collector, size_t ring, uint64_t time_ns)
{
    uint64_t duration_ns = time_ns - collector->throttled_ns[ring];
    if (duration_ns > LONGEST_THROTTLE_NS)
        duration_ns = LONGEST_THROTTLE_NS;
    duration_ns += collector->throttled_rest_ns;
    uint64_t period_ns = NS_PER_SECOND / collector->counter.rate_hz;
    collector->throttled_ns[ring] = 0;
    collector->throttled_rest_ns = duration_ns % period_ns;
    targets_emit_lost(&collector->targets, time_ns, duration_ns / period_ns, LOSS_THROTTLED);
}

void collector_note_throttling(struct collector *collector, size_t ring,
                               const struct perf_record *record)
{
    if (record->kind == PERF_KIND_THROTTLE)
        collector->throttled_ns[ring] =
            targets_include(&collector->targets, record->pid) ? record->time_ns : 0;
    else if (record->kind == PERF_KIND_UNTHROTTLE && collector->throttled_ns[ring])
        end_throttling(collector, ring, record->time_ns);
}

static void handle_change(void *context, size_t ring, const struct perf_record *record)
{
    struct collector *collector = context;
    collector_note_throttling(collector, ring, record);
    collector->change_count++;
    collector->saw_own_change |= record->kind == PERF_KIND_LOST ||
                                 targets_include(&collector->targets, record->pid) ||
                                 (record->kind == PERF_KIND_FORK &&
                                  targets_include(&collector->targets, record->parent.pid));
    if (collector->finder && record->kind == PERF_KIND_COMM && record->pid == record->tid &&
        record->pid && !targets_include(&collector->targets, record->pid))
        process_finder_note_renamed(collector->finder, record->pid);
    targets_handle(&collector->targets, record);
}

static void prepare_changes(struct collector *collector)
{
    struct perf_event_attr attr = counter_plain_attr();
    attr.task = attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = 1;
    collector->changes = (struct channel){ .attr = attr,
                                           .wake = WAKE_FOR_EACH_RECORD,
                                           .reports_filling = true,
                                           .handle = handle_change,
                                           .context = collector };
}

hst_status collector_init(struct collector *collector, const struct source_type *type,
                          const struct source_options *options, hst_error *err)
{
    collector->source.type = type;
    collector->options = options;
    collector->command_fd = -1;
    collector->turn_ns = collector->look_interval_ns = source_turn_ns(options);
    collector->meter.follow_children = options->follow_children;
    collector->targets.options = options;
    feed_set_init(&collector->feeds);
    prepare_changes(collector);
    hst_status status = counter_choose(options->event, options->rate_hz, err, &collector->counter);
    if (status != HST_OK)
        return status;
    collector->source.facts.rate_hz = collector->counter.rate_hz;
    collector->source.facts.period = collector->counter.period;
    collector->source.facts.hears_of_mappings = true;
    collector->targets.announcer = announcer_new(options->sink, options->images);
    if (!collector->targets.announcer || !processors_list(options, &collector->cpus))
        return hst_fail_memory(err);
    collector->throttled_ns = calloc(collector->cpus.count, sizeof *collector->throttled_ns);
    if (!collector->throttled_ns)
        return hst_fail_memory(err);
    if (options->command)
        status = command_hold(options, err, &collector->launch);
    reader_limits_raise(&collector->limits);
    return status;
}

struct perf_event_attr collector_choose_timer(struct collector *collector,
                                              enum longest_sweep longest)
{
    const struct counter *counter = &collector->counter;
    if (!counter->name)
        collector->drift = tick_drift_choose(counter->period, longest, os_now_ns());
    struct perf_event_attr attr = counter_attr(counter, collector->source.facts.covers_kernel);
    attr.sample_period -= collector->drift.gain_ns;
    return attr;
}

void collector_note_lost_ticks(struct collector *collector, uint64_t time_ns, uint64_t tick_count,
                               enum loss_cause cause)
{
    tick_count = handover_screen_loss(collector->handover, tick_count);
    targets_emit_lost(&collector->targets, time_ns, tick_drift_keep(&collector->drift, tick_count),
                      cause);
}

hst_status collector_follow(struct collector *collector, const struct attach_steps *steps,
                            hst_error *err)
{
    if (process_selector_is_set(&collector->options->selector)) {
        collector->steps = *steps;
        collector->attached.may_overlap = true;
        collector->finder =
            process_finder_new(&collector->options->selector, &collector->source.state.matches);
        return collector->finder ? HST_OK : hst_fail_memory(err);
    }
    if (collector->options->pid_count)
        return attach_follow(collector->options, steps, err, &collector->attached);
    if (!collector->options->command)
        return HST_OK;
    uint32_t pid = (uint32_t)collector->launch.pid;
    int number = steps->follow_process ? steps->follow_process(steps->context, pid) : 0;
    if (!number && steps->follow_thread)
        number = steps->follow_thread(steps->context, pid);
    return number ? counter_fail(err, number, false) : HST_OK;
}

bool collector_allow_stops(struct collector *collector)
{
    collector->reads_scripts = true;
    collector->handover = handover_new((struct handover_options){
        &collector->source, &collector->targets, &collector->feeds, &collector->launch });
    return collector->handover;
}

static bool keeps_native(void *context, uint32_t pid)
{
    return handover_keeps_native(((struct collector *)context)->handover, pid);
}

static bool start_waits(struct collector *collector)
{
    size_t stack_size = collector->options->stack_limit_bytes;
    if (!stack_size)
        stack_size = collector->source.facts.stack_limit_bytes;
    if (!collector->options->stack_limit_bytes && stack_size < LEAST_WAIT_STACK_BYTES)
        stack_size = LEAST_WAIT_STACK_BYTES;
    collector->targets.waits = waits_new(collector->options->sink, collector->targets.announcer,
                                         collector->counter.period, stack_size);
    if (collector->reads_scripts)
        waits_read_scripts(collector->targets.waits,
                           (struct script_policy){ keeps_native, collector });
    if (collector->reports_wakeups)
        waits_expect_wakeups(collector->targets.waits);
    return collector->targets.waits;
}

static hst_status release_command(struct collector *collector, hst_error *err)
{
    uint32_t pid = (uint32_t)collector->launch.pid;
    if (!cpu_meter_add(&collector->meter, pid))
        return hst_fail_memory(err);
    collector->command_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    targets_add_command(&collector->targets, collector->feeds.reached_ns, pid);
    return launch_release(&collector->launch, err);
}

hst_status collector_begin(struct collector *collector, hst_error *err)
{
    const struct source_options *options = collector->options;
    id_list *pids = &collector->attached.pids;
    // With none left for /proc and the target's files, samples would have no stacks and no names.
    if (!os_has_spare_descriptors(SPARE_FILE_COUNT))
        return counter_fail(err, EMFILE, false);
    if (!channel_add_feeds(&collector->changes, &collector->feeds) ||
        (options->wall && !start_waits(collector)) || (options->all && !proc_list_processes(pids)))
        return hst_fail_memory(err);
    collector->feeds.reached_ns = os_now_ns();
    collector->next_metering_ns = collector->feeds.reached_ns + SHORTEST_METERING_INTERVAL_NS;
    if (options->command)
        return release_command(collector, err);
    for (size_t i = 0; i < pids->count; i++)
        targets_adopt(&collector->targets, collector->feeds.reached_ns, pids->items[i]);
    for (size_t i = 0; i < options->pid_count; i++) {
        if (!cpu_meter_add(&collector->meter, options->pids[i]))
            return hst_fail_memory(err);
    }
    handover_settle(collector->handover);
    return HST_OK;
}

static uint64_t rest_after_changes(const struct collector *collector)
{
    if (handover_expects_more(collector->handover, collector->feeds.reached_ns))
        return REST_AMONG_INTERPRETERS_NS;
    if (collector->targets.saw_new_code)
        return REST_AFTER_NEW_CODE_NS;
    bool may_linger = collector->turn_ns > SHORTEST_TURN_NS && !collector->saw_own_change &&
                      collector->change_count < FEW_CHANGES && collector->targets.processes.count;
    return may_linger ? collector->turn_ns / RESTS_PER_TURN : REST_AFTER_CHANGE_NS;
}

static void drain_and_look(struct collector *collector, uint64_t budget_ns)
{
    struct targets *targets = &collector->targets;
    targets->saw_record = targets->saw_new_code = collector->saw_own_change = false;
    collector->change_count = 0;
    feed_set_drain(&collector->feeds);
    uint64_t reached_ns = collector->feeds.reached_ns;
    collector->source.state.reached_ns = reached_ns;
    targets_settle(targets, reached_ns);
    handover_settle(collector->handover);
    waits_look(targets->waits, reached_ns, budget_ns);
    if (targets->saw_record && collector->changes.ring_size >= SMALL_RING_BYTES)
        collector->quiet_until_ns = reached_ns + rest_after_changes(collector);
}

static void collector_drain(struct collector *collector)
{
    drain_and_look(collector, collector->look_interval_ns / 4);
}

static void adopt_matches(struct collector *collector, const found_list *found,
                          const id_list *followed)
{
    for (size_t i = 0; i < followed->count; i++)
        targets_adopt(&collector->targets, collector->feeds.reached_ns, followed->items[i]);
    for (size_t i = 0; i < found->count; i++) {
        struct found_process process = found->items[i];
        bool is_followed = targets_include(&collector->targets, process.pid);
        process_finder_note_result(collector->finder, process.pid, is_followed);
        if (is_followed)
            (process.is_new ? cpu_meter_add_new : cpu_meter_add)(&collector->meter, process.pid);
    }
    handover_settle(collector->handover);
}

static hst_status follow_matches(struct collector *collector, hst_error *err)
{
    struct targets *targets = &collector->targets;
    const found_list *found = process_finder_look(collector->finder, targets->processes.count);
    if (found->count)
        collector_drain(collector); // to hear of those that are followed as children
    found_list fresh = { 0 };
    struct attach_result attached = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && i < found->count; i++) {
        struct found_process process = found->items[i];
        if (!targets_include(targets, process.pid))
            ok = vector_append(&fresh, process) && vector_append(&attached.pids, process.pid);
    }
    hst_status status = ok ? HST_OK : hst_fail_memory(err);
    if (status == HST_OK && fresh.count)
        status = attach_follow_more(targets, &collector->steps, err, &attached);
    if (status == HST_OK && fresh.count)
        adopt_matches(collector, &fresh, &attached.pids);
    vector_fini(&fresh);
    vector_fini(&attached.pids);
    return status;
}

// A source that hears of every exec is woken by those, and need not watch for new processes.
static uint64_t next_search_ns(const struct collector *collector)
{
    bool watches = collector->finder &&
                   (!collector->changes.every_task || !collector->source.state.matches.has_looked ||
                    process_finder_awaits_exec(collector->finder));
    return watches ? process_finder_next_ns(collector->finder) : UINT64_MAX;
}

static bool has_exited(pid_t pid)
{
    siginfo_t about = { 0 };
    return waitid(P_PID, (id_t)pid, &about, WEXITED | WNOHANG | WNOWAIT) != 0 || about.si_pid;
}

static void reap_command(struct collector *collector)
{
    uint32_t pid = (uint32_t)collector->launch.pid;
    if (!pid || handover_holds(collector->handover, pid) || !has_exited(collector->launch.pid))
        return;
    collector_cpu_time_ns(&collector->source); // while its own share can still be read
    launch_wait(&collector->launch, 0, &collector->source.state);
    cpu_meter_note_reaped(&collector->meter, pid, collector->launch.cpu_ns);
    collector_drain(collector);
    targets_note_status(&collector->targets, collector->feeds.reached_ns, pid,
                        (uint32_t)collector->source.state.exit_status);
    if (collector->command_fd >= 0)
        close(collector->command_fd);
    collector->command_fd = -1;
}

static bool sleep_until(struct collector *collector, uint64_t deadline_ns)
{
    uint64_t now_ns = os_now_ns();
    bool resting = now_ns < collector->quiet_until_ns;
    if (resting && collector->quiet_until_ns < deadline_ns)
        deadline_ns = collector->quiet_until_ns;
    if (now_ns + collector->look_interval_ns < deadline_ns)
        deadline_ns = now_ns + collector->look_interval_ns;
    const struct recipe_table *recipes = collector->options->sink.recipes;
    if (recipes && recipes->plan_count && now_ns + SLEEP_WITH_PLANS_NS < deadline_ns)
        deadline_ns = now_ns + SLEEP_WITH_PLANS_NS;
    if (recipes && now_ns < recipes->prompt_until_ns && now_ns + PROMPT_SLEEP_NS < deadline_ns)
        deadline_ns = now_ns + PROMPT_SLEEP_NS;
    if (next_search_ns(collector) < deadline_ns)
        deadline_ns = next_search_ns(collector);
    uint64_t sample_ns = handover_next_ns(collector->handover);
    if (sample_ns <= now_ns)
        return true;
    if (sample_ns < deadline_ns)
        deadline_ns = sample_ns;
    const struct targets *targets = &collector->targets;
    if (now_ns + SLEEP_IN_DOUBT_NS < deadline_ns &&
        (targets->stale || announcer_expects_rewrites(targets->announcer, now_ns)))
        deadline_ns = now_ns + SLEEP_IN_DOUBT_NS;
    return feed_set_sleep(&collector->feeds, deadline_ns > now_ns ? deadline_ns - now_ns : 0,
                          !resting, collector->command_fd);
}

static bool has_finished(const struct collector *collector)
{
    return !collector->options->all && !collector->finder && !collector->launch.pid &&
           !collector->targets.threads.count;
}

hst_status collector_poll(struct source *source, uint64_t duration_ns, hst_error *err)
{
    struct collector *collector = (struct collector *)source;
    uint64_t deadline_ns = os_now_ns() + duration_ns;
    bool had_exited = source->state.command_exited;
    bool go_on = !collector->stopped;
    while (go_on) {
        go_on = has_finished(collector) || sleep_until(collector, deadline_ns);
        go_on &= handover_sample(collector->handover);
        collector_drain(collector);
        if (!collector->feeds.other_was_quiet)
            reap_command(collector);
        collector->feeds.other_was_quiet = false;
        hst_status status = collector->finder ? follow_matches(collector, err) : HST_OK;
        if (status != HST_OK)
            return status;
        if (has_finished(collector)) {
            source->type->stop(source);
            source->state.finished = true;
            return HST_OK;
        }
        go_on = go_on && source->state.command_exited == had_exited && os_now_ns() < deadline_ns &&
                !sink_ends_poll(&collector->options->sink);
    }
    if (os_now_ns() >= collector->next_metering_ns)
        collector_cpu_time_ns(source);
    return HST_OK;
}

static void meter_orphans(struct collector *collector)
{
    id_list pids = { 0 };
    if (collector->options->follow_children && !collector->options->all &&
        targets_list(&collector->targets, &pids))
        cpu_meter_add_orphans(&collector->meter, &pids);
    vector_fini(&pids);
}

static void read_meter(struct collector *collector, bool knows_every_process)
{
    uint64_t began_ns = os_now_ns();
    collector->targets.saw_new_process = false;
    meter_orphans(collector);
    collector->cpu_ns =
        (knows_every_process ? cpu_meter_read_known : cpu_meter_read)(&collector->meter);
    collector->next_metering_ns =
        began_ns + (collector->finder ? 0 : SHORTEST_METERING_INTERVAL_NS) +
        (os_now_ns() - began_ns) * (collector->turn_ns / METERING_NS_PER_TURN);
}

// The search for children reads a file of each thread, so it is left out until a fork is heard of.
uint64_t collector_cpu_time_ns(struct source *source)
{
    struct collector *collector = (struct collector *)source;
    const struct targets *targets = &collector->targets;
    if (!collector->stopped) {
        bool knows_every_process = !targets->saw_new_process && !targets->stale &&
                                   !targets->was_stale &&
                                   targets->processes.count == collector->meter.processes.count;
        read_meter(collector, knows_every_process);
    }
    return collector->cpu_ns;
}

void collector_emit_waits(struct source *source)
{
    struct collector *collector = (struct collector *)source;
    waits_emit_open(collector->targets.waits, collector->feeds.reached_ns);
}

void collector_prepare_stop(struct collector *collector)
{
    handover_prepare_stop(collector->handover);
    if (!collector->targets.waits)
        return;
    waits_prepare_finish(collector->targets.waits);
    drain_and_look(collector, LAST_LOOK_BUDGET_NS);
}

static const char *why_waits_lack_stacks(const struct collector *collector)
{
    long scope = 0;
    proc_read_setting("/proc/sys/kernel/yama/ptrace_scope", &scope);
    if (geteuid() != 0 && scope > (collector->options->command ? 1 : 0))
        return "kernel.yama.ptrace_scope forbids reading it; run as root";
    switch (waits_stackless_cause(collector->targets.waits)) {
    case STACKLESS_AFTER_LOSS:
        return "hotstack fell behind, and records were lost";
    case STACKLESS_READY:
        return "those threads were ready but got no processor, and reading such a thread takes "
               "BPF and Linux 6.1";
    default:
        return "those waits ended before they could be read, or fell in unsampled kernel time";
    }
}

static void explain_stackless_waits(struct collector *collector)
{
    struct source_facts *facts = &collector->source.facts;
    unsigned percent = waits_stackless_percent(collector->targets.waits);
    if (percent && !facts->note[0])
        snprintf(facts->note, sizeof facts->note, "%u%% of the waiting has no stack: %s", percent,
                 why_waits_lack_stacks(collector));
}

void collector_complete_stop(struct collector *collector)
{
    read_meter(collector, false);
    uint64_t heard_ns = os_now_ns();
    channel_disable(&collector->changes);
    collector->targets.next_arguments_ns = UINT64_MAX; // an exec would now go unheard
    drain_and_look(collector, 0);
    targets_flush_arguments(&collector->targets, heard_ns);
    handover_complete_stop(collector->handover);
    channel_close(&collector->changes);
    waits_finish(collector->targets.waits, collector->feeds.reached_ns);
    explain_stackless_waits(collector);
    reader_limits_restore_priority(&collector->limits);
    if (collector->counter.type == PERF_TYPE_TRACEPOINT) // closing its events is slow
        collector->source.state.ended_ns = os_now_ns();
    collector->stopped = true;
}

void collector_release_threads(struct source *source)
{
    handover_release_threads(((struct collector *)source)->handover);
}

void collector_wait(struct source *source, uint64_t duration_ns)
{
    struct collector *collector = (struct collector *)source;
    if (handover_clear_holds(collector->handover, duration_ns))
        launch_wait(&collector->launch, duration_ns, &source->state);
}

void collector_fini(struct collector *collector)
{
    handover_free(collector->handover);
    process_finder_free(collector->finder);
    if (collector->launch.program)
        launch_fini(&collector->launch);
    if (collector->command_fd >= 0)
        close(collector->command_fd);
    channel_fini(&collector->changes);
    reader_limits_restore(&collector->limits);
    waits_free(collector->targets.waits);
    announcer_free(collector->targets.announcer);
    targets_fini(&collector->targets);
    cpu_meter_fini(&collector->meter);
    feed_set_fini(&collector->feeds);
    vector_fini(&collector->attached.pids);
    vector_fini(&collector->cpus);
    free(collector->throttled_ns);
}
