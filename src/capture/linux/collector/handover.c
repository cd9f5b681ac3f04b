// The kernel cannot turn off one process's inherited events, so its perf samples go on, and are
// dropped. They still show whether stops are keeping up with it.
#include "capture/linux/collector/handover.h"

#include <unistd.h>

#include "capture/linux/collector/stop_feed.h"
#include "capture/linux/ptrace/sampler.h"
#include "capture/linux/ptrace/trace_rights.h"
#include "capture/linux/scheduling.h"

#define SHORTEST_TICK_NS (NS_PER_SECOND / PTRACE_MAX_RATE_HZ)
#define LONGEST_SERVING_NS NS_PER_MS // since the rings must be read too
#define SERVING_REST_NS (100 * NS_PER_US)
#define ZOMBIE_CHECK_NS (2 * NS_PER_MS)
#define RETRY_NS (20 * NS_PER_MS)
#define EXPECTATION_NS (100 * NS_PER_MS)

enum {
    FIRST_DOUBT_TICKS = 4, // dropped in a row, before we ask why the thread has not been stopped
    LASTING_REFUSALS = 2,
    REMEMBERED_TICKS = 256, // about as many as the rings hold
};

enum script_state {
    SCRIPT_WANTED,
    SCRIPT_HANDED_OVER,
    SCRIPT_TRACED, // by somebody else, who may leave
    SCRIPT_REFUSED,
};

struct script_process {
    uint32_t pid;
    enum script_state state;
    uint64_t since_ns;
    uint32_t traced_tid;
};

struct handover {
    struct sampler sampler; // first, since it is the `system` of the operations
    struct handover_options options;
    struct recipe_table *recipes;
    VECTOR(struct script_process) processes;
    struct map by_pid;
    id_list changed;
    bool has_ended;

    // These are set up for the first process.
    bool is_prepared;
    hst_error refusal; // of every process
    struct source_options sampler_options;
    struct stop_operations plain_operations;
    struct stop_feed feed;

    uint64_t expects_until_ns;
    uint64_t ticked_ns;
    uint64_t served_ns;
    uint64_t stopped_ns; // of the thread in hand
    unsigned recent_ticks;
    unsigned recent_drops;
};

static struct script_process *find_process(const struct handover *handover, uint32_t pid)
{
    uint32_t index = map_get(&handover->by_pid, pid);
    return index == NO_INDEX ? NULL : &handover->processes.items[index];
}

static void add_process(struct handover *handover, uint32_t pid)
{
    size_t index = handover->processes.count;
    if (vector_reserve(&handover->processes, index + 1) &&
        map_put(&handover->by_pid, pid, (uint32_t)index))
        handover->processes.items[handover->processes.count++] =
            (struct script_process){ .pid = pid };
}

static void remove_process(struct handover *handover, struct script_process *process)
{
    uint32_t pid = process->pid;
    *process = handover->processes.items[--handover->processes.count];
    map_put(&handover->by_pid, process->pid, (uint32_t)(process - handover->processes.items));
    map_remove(&handover->by_pid, pid);
}

// The recorder is in the middle of an event, so the work is left to `handover_settle`.
static void note_recipe(void *context, uint32_t pid, const struct process_recipe *recipe)
{
    struct handover *handover = context;
    struct script_process *process = find_process(handover, pid);
    const struct stack_plan *plan = recipe_table_find_plan(handover->recipes, pid);
    bool is_wanted = recipe || (plan && plan->is_worth_stops);
    if (is_wanted == (process != NULL) || !vector_append(&handover->changed, pid))
        return;
    if (is_wanted)
        add_process(handover, pid);
    else
        remove_process(handover, process);
}

static enum copy_result copy(void *system, struct stop_thread *thread, struct stack_copy *stack)
{
    struct handover *handover = system;
    handover->stopped_ns = os_now_ns();
    return handover->plain_operations.copy(system, thread, stack);
}

static void resume(void *system, struct stop_thread *thread)
{
    struct handover *handover = system;
    handover->plain_operations.resume(system, thread);
    stop_feed_add(&handover->feed, handover->stopped_ns, thread->pid, thread->tid);
}

static void queue_sample(void *context, const struct event *event)
{
    stop_feed_add_sample(&((struct handover *)context)->feed, event);
}

static struct ptrace_thread *find_thread(const struct handover *handover, uint32_t tid)
{
    const struct stop_thread *entry = stop_loop_find(handover->sampler.target.loop, tid);
    return entry ? entry->handle : NULL;
}

static void handle_stop(void *context, const struct stop_record *stop)
{
    struct handover *handover = context;
    struct source_facts *facts = &handover->options.source->facts;
    if (!facts->stop_note[0])
        snprintf(facts->stop_note, sizeof facts->stop_note,
                 "%s for a sample, which can make %s. Add --source perf to avoid that",
                 recipe_table_find_plan(handover->recipes, stop->pid)
                     ? "For callers on a second stack, ptrace paused each busy thread"
                     : "For script frames, ptrace paused each busy thread of an interpreter",
                 registers_side_effects);
    struct targets *targets = handover->options.targets;
    waits_note_stop(targets->waits, stop->tid);
    if (!stop->snapshot)
        return;
    struct ptrace_thread *thread = find_thread(handover, stop->tid);
    if (thread)
        thread->dropped_ticks = 0;
    struct event event = {
        .kind = EVENT_SAMPLE, .time_ns = stop->time_ns, .pid = stop->pid, .tid = stop->tid
    };
    event.sample = (struct sample_event){ .snapshot = *stop->snapshot,
                                          .copied_ns = stop->time_ns,
                                          .weight = stop->weight };
    targets_emit_sample(targets, &event);
}

// The loop counts only CPU time, since switches give the waits exactly.
static bool start_sampler(struct handover *handover)
{
    struct sampler *sampler = &handover->sampler;
    struct source_options *options = &handover->sampler_options;
    *options = *handover->options.targets->options;
    options->wall = options->follow_children = false;
    options->sink = (struct event_sink){ queue_sample, handover, handover->recipes };
    sampler->launch = handover->options.launch;
    sampler->source.facts.period = handover->options.source->facts.period;
    sampler->source.facts.stack_limit_bytes =
        options->stack_limit_bytes ? options->stack_limit_bytes : PTRACE_DEFAULT_STACK_LIMIT;
    if (!sampler_open(sampler, options, proc_find_features()) ||
        !stop_feed_init(&handover->feed, handover->options.feeds, handle_stop, handover))
        return false;
    handover->plain_operations = sampler->operations;
    sampler->operations.copy = copy;
    sampler->operations.resume = resume;
    sampler->is_sampling = true;
    scheduling_set(scheduling_nice(), PTRACE_SLICE_NS); // the reader's limits restore it
    return true;
}

static hst_status prepare(struct handover *handover, hst_error *err)
{
    const struct source_options *options = handover->options.targets->options;
    if (options->event)
        return hst_fail(err, HST_UNSUPPORTED, "ptrace cannot sample by --event");
    if (options->all)
        return hst_fail(err, HST_UNSUPPORTED, "--all stops no process");
    hst_status status = trace_rights_probe(err);
    return status != HST_OK || start_sampler(handover) ? status : hst_fail_memory(err);
}

static void keep_native(struct handover *handover, struct script_process *process,
                        enum script_state state, const char *cause)
{
    struct source_facts *facts = &handover->options.source->facts;
    snprintf(facts->native_cause, sizeof facts->native_cause, "%.*s",
             (int)sizeof facts->native_cause - 1, cause);
    process->state = state;
    process->since_ns = os_now_ns();
}

// True if something keeps us from stopping the thread, in which case its process stays on perf.
static bool meets_restriction(struct handover *handover, struct script_process *process,
                              uint32_t tid, enum trace_restriction restriction)
{
    static const char *const causes[] = {
        [RESTRICTION_YAMA] = "kernel.yama.ptrace_scope is 1, which allows ptrace only of a command "
                             "that hotstack launched",
        [RESTRICTION_PRIVILEGE] = "ptrace is not allowed for a process that is privileged or not "
                                  "dumpable",
        [RESTRICTION_TRACER] = "a debugger or another tracer was attached to it",
    };
    if (restriction == RESTRICTION_NONE ||
        (restriction == RESTRICTION_TRACER && sampler_holds(&handover->sampler, tid)))
        return false;
    process->traced_tid = tid;
    keep_native(handover, process,
                restriction == RESTRICTION_TRACER ? SCRIPT_TRACED : SCRIPT_REFUSED,
                causes[restriction]);
    return true;
}

static void hand_over(struct handover *handover, struct script_process *process, uint32_t tid)
{
    if (!handover->is_prepared)
        prepare(handover, &handover->refusal);
    handover->is_prepared = true;
    if (handover->refusal.status != HST_OK) {
        keep_native(handover, process, SCRIPT_REFUSED, handover->refusal.message);
        return;
    }
    if (process->pid == (uint32_t)getpid()) {
        keep_native(handover, process, SCRIPT_REFUSED, "a process cannot ptrace itself");
        return;
    }
    if (meets_restriction(handover, process, tid, trace_rights_find_restriction(process->pid, tid)))
        return;
    // On average, a thread's timer is half way to its next tick.
    uint64_t uncounted_ns = handover->options.source->facts.period / 2;
    bool is_taken = target_borrow(&handover->sampler.target, process->pid, uncounted_ns);
    process->state = is_taken ? SCRIPT_HANDED_OVER : SCRIPT_WANTED;
    process->since_ns = os_now_ns();
    if (is_taken)
        handover->expects_until_ns = process->since_ns + EXPECTATION_NS;
}

void handover_settle(struct handover *handover)
{
    if (!handover || handover->has_ended)
        return;
    for (size_t i = 0; i < handover->changed.count; i++) {
        uint32_t pid = handover->changed.items[i];
        const struct script_process *process = find_process(handover, pid);
        if (!process || process->state != SCRIPT_HANDED_OVER)
            target_give_back(&handover->sampler.target, pid);
    }
    for (size_t i = 0; i < handover->changed.count; i++) {
        struct script_process *process = find_process(handover, handover->changed.items[i]);
        if (process && process->state == SCRIPT_WANTED)
            hand_over(handover, process, process->pid);
        else if (process && process->state == SCRIPT_TRACED &&
                 os_now_ns() >= process->since_ns + RETRY_NS)
            hand_over(handover, process, process->traced_tid);
    }
    handover->changed.count = 0;
}

// It is asked ever more rarely, since a thread may also be resting after a slow copy.
static bool cannot_be_stopped(struct handover *handover, struct script_process *process,
                              const struct ptrace_thread *thread)
{
    unsigned count = thread->dropped_ticks;
    if (count < FIRST_DOUBT_TICKS || (count & (count - 1)) != 0)
        return false;
    enum trace_restriction restriction = trace_rights_find_restriction(process->pid, thread->tid);
    // /proc does not show a tracer from outside our pid namespace.
    if (restriction == RESTRICTION_NONE && thread->refusals >= LASTING_REFUSALS)
        restriction = RESTRICTION_TRACER;
    return meets_restriction(handover, process, thread->tid, restriction);
}

static uint64_t screen(struct handover *handover, struct script_process *process,
                       const struct event *event)
{
    bool is_due = process->state == SCRIPT_TRACED && event->time_ns >= process->since_ns + RETRY_NS;
    if (is_due)
        (void)vector_append(&handover->changed, process->pid); // else at its next sample
    if (process->state != SCRIPT_HANDED_OVER)
        return 1;
    struct ptrace_thread *thread = find_thread(handover, event->tid);
    if (event->time_ns < process->since_ns && (!thread || event->time_ns < thread->found_ns))
        return 1;
    if (!thread)
        return 0; // the next tick finds it, with all its time
    thread->dropped_ticks++;
    if (!cannot_be_stopped(handover, process, thread))
        return 0;
    (void)vector_append(&handover->changed, process->pid);
    return thread->dropped_ticks;
}

// A thread that has only now stopped must not wait for all the records that there are to read.
static void serve_late_stops(struct handover *handover)
{
    if (handover->sampler.holds.count == 0 || os_now_ns() < handover->served_ns + SERVING_REST_NS)
        return;
    sampler_serve_holds(&handover->sampler, 0);
    handover->served_ns = os_now_ns();
}

uint64_t handover_screen_sample(struct handover *handover, struct event *event)
{
    if (!handover)
        return 1;
    serve_late_stops(handover);
    struct script_process *process = find_process(handover, event->pid);
    uint64_t weight = process ? screen(handover, process, event) : 1;
    if (!handover_keeps_native(handover, event->pid))
        event->sample.snapshot.chain.end = CHAIN_MISSING;
    handover->recent_drops += weight == 0;
    if (++handover->recent_ticks == REMEMBERED_TICKS) {
        handover->recent_ticks /= 2;
        handover->recent_drops /= 2;
    }
    return weight;
}

// The kernel does not say whose they were, so they are shared out as the latest ticks were.
uint64_t handover_screen_loss(const struct handover *handover, uint64_t tick_count)
{
    if (!handover || !handover->recent_drops)
        return tick_count;
    return tick_count - tick_count * handover->recent_drops / handover->recent_ticks;
}

bool handover_keeps_native(const struct handover *handover, uint32_t pid)
{
    if (!handover)
        return false;
    const struct source_options *options = handover->options.targets->options;
    if (options->event || options->all)
        return true;
    const struct script_process *process = find_process(handover, pid);
    return process && (process->state == SCRIPT_TRACED || process->state == SCRIPT_REFUSED);
}

bool handover_expects_more(const struct handover *handover, uint64_t now_ns)
{
    return handover && now_ns < handover->expects_until_ns;
}

static uint64_t next_tick_ns(const struct handover *handover)
{
    if (handover->sampler.target.processes.count == 0)
        return UINT64_MAX;
    uint64_t due_ns = stop_loop_next_tick_ns(handover->sampler.target.loop);
    uint64_t soonest_ns = handover->ticked_ns + SHORTEST_TICK_NS;
    bool is_too_fast = handover->sampler.source.facts.period < SHORTEST_TICK_NS;
    return is_too_fast && due_ns < soonest_ns ? soonest_ns : due_ns;
}

uint64_t handover_next_ns(const struct handover *handover)
{
    if (!handover)
        return UINT64_MAX;
    if (sampler_awaits_stop(&handover->sampler))
        return 0;
    uint64_t tick_ns = next_tick_ns(handover);
    uint64_t check_ns = handover->sampler.holds.count ? os_now_ns() + ZOMBIE_CHECK_NS : UINT64_MAX;
    return tick_ns < check_ns ? tick_ns : check_ns;
}

bool handover_sample(struct handover *handover)
{
    if (!handover || !handover->sampler.is_sampling)
        return true;
    struct sampler *sampler = &handover->sampler;
    uint64_t now_ns = os_now_ns();
    bool is_due = now_ns >= next_tick_ns(handover);
    if (!is_due && sampler->holds.count == 0)
        return true;
    hold_listener_begin(&sampler->listener);
    if (is_due) {
        handover->ticked_ns = now_ns;
        stop_loop_tick_if_due(sampler->target.loop);
    }
    uint64_t deadline_ns = os_now_ns() + LONGEST_SERVING_NS;
    uint64_t tick_ns = next_tick_ns(handover);
    bool is_calm = sampler_serve_holds(sampler, tick_ns < deadline_ns ? tick_ns : deadline_ns);
    hold_listener_end(&sampler->listener);
    return is_calm;
}

bool handover_holds(const struct handover *handover, uint32_t pid)
{
    return handover && sampler_holds(&handover->sampler, pid);
}

void handover_prepare_stop(struct handover *handover)
{
    if (!handover)
        return;
    handover->has_ended = true;
    if (!handover->sampler.is_sampling)
        return;
    stop_loop_end(handover->sampler.target.loop);
    sampler_serve_holds_for(&handover->sampler, BRIEF_TIMEOUT_NS);
}

void handover_complete_stop(struct handover *handover)
{
    if (!handover)
        return;
    if (sampler_awaits_stop(&handover->sampler))
        handover->options.source->state.ended_ns = handover->options.feeds->reached_ns;
    sampler_serve_holds_for(&handover->sampler, LAST_STACK_TIMEOUT_NS);
    handover->sampler.is_sampling = false;
    stop_feed_flush(&handover->feed, handover->options.feeds->reached_ns);
}

void handover_release_threads(struct handover *handover)
{
    if (handover)
        sampler_serve_holds_for(&handover->sampler, 0);
}

bool handover_clear_holds(struct handover *handover, uint64_t duration_ns)
{
    return !handover || sampler_clear_holds(&handover->sampler, duration_ns);
}

struct handover *handover_new(struct handover_options options)
{
    struct handover *handover = calloc(1, sizeof *handover);
    if (!handover)
        return NULL;
    handover->options = options;
    handover->recipes = options.targets->options->sink.recipes;
    handover->recipes->listener = (struct recipe_listener){ note_recipe, handover };
    return handover;
}

void handover_free(struct handover *handover)
{
    if (!handover)
        return;
    handover->recipes->listener = (struct recipe_listener){ 0 };
    if (handover->sampler.target.options)
        sampler_close(&handover->sampler);
    stop_feed_fini(&handover->feed);
    vector_fini(&handover->processes);
    vector_fini(&handover->changed);
    map_fini(&handover->by_pid);
    free(handover);
}
