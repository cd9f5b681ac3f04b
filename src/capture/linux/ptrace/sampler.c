// Takes samples with ptrace and /proc.
#include "capture/linux/ptrace/sampler.h"

#include <errno.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "capture/linux/ptrace/layout_query.h"
#include "capture/linux/ptrace/thread_files.h"
#include "capture/linux/remote_stack.h"
#include "capture/turn.h"

// How much is copied by default from memory that is not known to be a stack. The stack of a
// goroutine or a coroutine lies in a heap, whose end may be far away.
enum { HEAP_STACK_SIZE = 256 << 10 };

// Beyond this many holds, each is checked by itself only now and then.
enum { FEW_HOLDS = 8 };
#define SWEEP_INTERVAL_NS (100 * NS_PER_MS)

// A new thread that has waited this long for its first turn spends real time where it was born.
#define STARVED_NS (20 * NS_PER_MS)

// A sleeper that is woken shows no other change until it gets a processor, so its state is read
// again, ever more rarely.
#define FIRST_STATE_CHECK_NS (10 * NS_PER_MS)
#define SLOWEST_STATE_CHECK_NS (250 * NS_PER_MS)

#define LONGEST_SPIN_NS (100 * NS_PER_US)

#define FIRST_REST_NS NS_PER_MS
#define MAX_REST_NS (50 * NS_PER_MS)

static bool shows_a_move(const struct ptrace_thread *thread)
{
    return thread->state == THREAD_RUNNING ||
           wait_mark_has_changed(&thread->mark, thread->tid, &thread->process->layout);
}

static bool is_state_check_due(const struct target *target, struct ptrace_thread *thread)
{
    if (!target->options->wall || !target->features.has_schedule)
        return false;
    uint64_t now_ns = os_now_ns();
    if (!thread->is_at_rest)
        thread->state_check_interval_ns = FIRST_STATE_CHECK_NS;
    else if (thread->state != THREAD_BLOCKED || now_ns < thread->next_state_check_ns)
        return false;
    else if (thread->state_check_interval_ns < SLOWEST_STATE_CHECK_NS)
        thread->state_check_interval_ns += thread->state_check_interval_ns / 2;
    thread->next_state_check_ns = now_ns + thread->state_check_interval_ns;
    return true;
}

static bool inspect(void *system, struct stop_thread *entry, struct thread_status *status)
{
    struct target *target = &((struct sampler *)system)->target;
    struct ptrace_thread *thread = entry->handle;
    if (thread->gone || !target_read_schedule(target, thread))
        return false;
    if (is_state_check_due(target, thread) || !thread->is_at_rest) {
        struct proc_stat stat;
        if (!target_read_state(target, thread, &stat))
            return false;
        target_rename(target, thread, stat.name);
        thread->state = stat.state == 'R' ? THREAD_RUNNING : THREAD_BLOCKED;
        thread->is_at_rest = thread->state == THREAD_BLOCKED;
    }
    if (!target->features.has_schedule && shows_a_move(thread))
        thread->moves++;
    *status = (struct thread_status){
        .cpu_ns = thread->schedule.cpu_ns,
        .runs = thread->schedule.runs + thread->moves,
        .state = thread->state,
        .ready_ns = thread->schedule.ready_ns,
    };
    return true;
}

static struct hold *find_hold(const struct sampler *sampler, uint32_t tid)
{
    for (size_t i = 0; i < sampler->holds.count; i++) {
        if (sampler->holds.items[i].tid == tid)
            return &sampler->holds.items[i];
    }
    return NULL;
}

bool sampler_holds(const struct sampler *sampler, uint32_t tid)
{
    return find_hold(sampler, tid);
}

static bool watch_for_death(struct sampler *sampler, const struct stop_thread *entry)
{
    if (entry->tid == entry->pid)
        return true;
    if (!sampler->reaper)
        sampler->reaper = reaper_new();
    return sampler->reaper && reaper_watch(sampler->reaper, entry->tid);
}

static void stop_watching(struct sampler *sampler, uint32_t tid)
{
    if (sampler->reaper)
        reaper_forget(sampler->reaper, tid);
}

static bool is_yet_to_run(const struct target *target, const struct ptrace_thread *thread)
{
    return target->features.has_schedule && thread->schedule.runs == 0 &&
           thread->schedule.cpu_ns == 0;
}

static enum stop_result stop(void *system, struct stop_thread *entry)
{
    struct sampler *sampler = system;
    struct ptrace_thread *thread = entry->handle;
    // A new thread would stop at its first instruction, where none of its CPU time will go.
    bool is_too_new =
        is_yet_to_run(&sampler->target, thread) &&
        (!sampler->target.options->wall || os_now_ns() < thread->found_ns + STARVED_NS);
    bool is_resting = thread->rest_ns && os_now_ns() < thread->rest_until_ns;
    if (is_too_new || is_resting || target_expects_tracer(thread->process))
        return STOP_FAILED;
    size_t index = sampler->holds.count;
    if (find_hold(sampler, entry->tid) || !vector_reserve(&sampler->holds, index + 1) ||
        !watch_for_death(sampler, entry))
        return STOP_FAILED;
    if (!hold_begin(entry->pid, entry->tid, &sampler->holds.items[index])) {
        stop_watching(sampler, entry->tid);
        thread->refusals++;
        return STOP_FAILED;
    }
    thread->refusals = 0;
    sampler->holds.count++;
    return STOP_PENDING;
}

struct stack_search {
    const struct layout *layout;
    uint64_t thread_pointer;
    bool is_limit_default;
};

static uint64_t find_stack_end(void *context, uint64_t stack_addr)
{
    const struct stack_search *search = context;
    const struct region *region = layout_find(search->layout, stack_addr);
    if (!region)
        return 0;
    // The C library puts a thread's own data at the top of its stack.
    if (search->thread_pointer > stack_addr && search->thread_pointer < region->end_addr)
        return search->thread_pointer;
    if (region->is_stack || !search->is_limit_default ||
        region->end_addr - stack_addr < HEAP_STACK_SIZE)
        return region->end_addr;
    return stack_addr + HEAP_STACK_SIZE;
}

static struct stack_bounds bounds_of(const struct sampler *sampler, const struct stop_thread *entry,
                                     enum arch arch, struct stack_search *search)
{
    struct ptrace_thread *thread = entry->handle;
    struct stack_bounds bounds = { find_stack_end, search };
    bounds.plan = recipe_table_find_plan(sampler->target.options->sink.recipes, entry->pid);
    if (bounds.plan)
        bounds.thread_pointer = thread_pointer_find(&thread->thread_pointer, entry->tid, arch);
    return bounds;
}

// Of a borrowed process only the stacks' extents matter, and a thread's own stack keeps its top.
static bool is_on_known_stack(const struct ptrace_thread *thread, const struct registers *registers)
{
    if (registers->arch == ARCH_UNKNOWN || thread->process->layout_ns < thread->found_ns)
        return false;
    uint64_t stack_addr = registers->values[arch_stack_pointer(registers->arch)];
    const struct region *region = layout_find(&thread->process->layout, stack_addr);
    return region && region->is_stack;
}

static bool needs_fresh_layout(const struct target *target, const struct ptrace_thread *thread,
                               const struct registers *registers, uint64_t faults)
{
    const struct layout *known = &thread->process->layout;
    if (!registers)
        return layout_may_be_stale(known, faults, 0);
    if (!target->announcer && is_on_known_stack(thread, registers))
        return false;
    return layout_may_be_stale(known, faults, registers->pc) &&
           !layout_holds_for_thread(known, thread->tid, registers);
}

// Makes sure of the mappings that a sample will be read against. `registers` may be NULL.
static bool check_layout(struct sampler *sampler, struct ptrace_thread *thread,
                         const struct registers *registers, struct stack_search *search)
{
    struct target *target = &sampler->target;
    struct proc_stat stat;
    if (!target_read_stat(target, thread, &stat))
        return false;
    const struct layout *known = &thread->process->layout;
    sampler->has_fresh_layout = needs_fresh_layout(target, thread, registers, stat.faults);
    *search = (struct stack_search){
        .layout = sampler->has_fresh_layout ? &target->reader.layout : known,
        .thread_pointer = thread->thread_pointer.addr,
        .is_limit_default = target->options->stack_limit_bytes == 0,
    };
    return !sampler->has_fresh_layout || layout_read(&target->reader, thread->tid, stat.faults);
}

// A thread that was waiting for a processor at the end of a system call was either preempted
// there, or has just been woken. Only its count of sleeps tells which.
static bool has_slept_lately(struct ptrace_thread *thread)
{
    struct proc_status status;
    if (!proc_read_status(thread->tid, &status))
        return true;
    bool has_slept = status.sleeps > thread->expected_sleeps;
    thread->expected_sleeps = status.sleeps;
    return has_slept;
}

static bool was_asleep(struct ptrace_thread *thread, const struct hold *hold, bool was_on_processor)
{
    if (hold->job_stop)
        return true;
    if (hold->stopped.call == CALL_RETURNING)
        return !was_on_processor && has_slept_lately(thread);
    return hold->stopped.call != CALL_NONE;
}

// Where nothing shows whether a thread has had a processor since we let it go, our stops could keep
// it from ever running. So one that is found exactly as it was left gets ever longer rests.
static void rest_if_stalled(struct ptrace_thread *thread, const struct registers *registers)
{
    uint64_t hash =
        hash_combine(hash_bytes(registers->values, sizeof registers->values), registers->pc);
    uint64_t longer_ns = 2 * thread->rest_ns + FIRST_REST_NS;
    thread->rest_ns = longer_ns < MAX_REST_NS ? longer_ns : MAX_REST_NS;
    if (hash != thread->registers_hash)
        thread->rest_ns = 0;
    thread->registers_hash = hash;
    thread->rest_until_ns = os_now_ns() + thread->rest_ns;
}

static void mark_wait(const struct sampler *sampler, struct ptrace_thread *thread,
                      struct stack_search *search)
{
    const struct registers *registers = &sampler->current->stopped.registers;
    thread->mark = (struct wait_mark){ 0 };
    if (!sampler->target.options->wall || sampler->operations.peek ||
        registers->arch == ARCH_UNKNOWN)
        return;
    uint64_t stack_addr = registers->values[arch_stack_pointer(registers->arch)];
    thread->mark =
        wait_mark_take(thread->tid, search->layout, stack_addr, find_stack_end(search, stack_addr));
}

static enum copy_result copy(void *system, struct stop_thread *entry, struct stack_copy *stack)
{
    struct sampler *sampler = system;
    struct ptrace_thread *thread = entry->handle;
    const struct hold *hold = sampler->current;
    uint64_t runs_before = thread->schedule.runs;
    bool was_new = is_yet_to_run(&sampler->target, thread);
    thread->expected_sleeps++; // this stop is one
    thread->thread_pointer.addr = hold->stopped.thread_pointer;
    bool is_alive =
        !sampler->target.features.has_schedule || target_read_schedule(&sampler->target, thread);
    thread->state = THREAD_RUNNING;
    thread->is_at_rest = true;
    struct stack_search search;
    if (!is_alive || !check_layout(sampler, thread, &hold->stopped.registers, &search))
        return COPY_FAILED;
    stack->snapshot.registers = hold->stopped.registers;
    stack->snapshot.pointer_auth_mask = hold->stopped.pointer_auth_mask;
    stack->snapshot.thread_pointer = hold->stopped.thread_pointer;
    // If the stack cannot be read, the registers still name the leaf.
    enum arch arch = hold->stopped.registers.arch;
    if (arch != ARCH_UNKNOWN)
        remote_stack_read(entry->tid, bounds_of(sampler, entry, arch, &search), stack);
    mark_wait(sampler, thread, &search);
    if (!sampler->target.features.has_schedule)
        rest_if_stalled(thread, &hold->stopped.registers);
    bool was_on_processor = thread->schedule.runs == runs_before;
    return was_new || was_asleep(thread, hold, was_on_processor) ? COPY_ASLEEP : COPY_DONE;
}

static void resume(void *system, struct stop_thread *entry)
{
    (void)entry;
    struct sampler *sampler = system;
    sampler->released = hold_release(sampler->current);
}

static bool peek(void *system, struct stop_thread *entry, struct stack_copy *stack)
{
    struct sampler *sampler = system;
    struct ptrace_thread *thread = entry->handle;
    struct ptrace_process *process = thread->process;
    struct stack_search search;
    if (process->arch == ARCH_UNKNOWN)
        process->arch = proc_arch(entry->tid);
    // If it has run since it was inspected, the mappings may be older than the stack.
    uint64_t runs_before = thread->schedule.runs;
    if (!check_layout(sampler, thread, NULL, &search) ||
        !remote_stack_read_blocked(entry->pid, entry->tid, process->arch,
                                   bounds_of(sampler, entry, process->arch, &search), stack))
        return false;
    if (!sampler->target.options->once)
        wait_site_read(&sampler->wait_sites, entry->pid, entry->tid, stack);
    if (recipe_table_find(sampler->target.options->sink.recipes, entry->pid))
        thread_pointer_supply(&thread->thread_pointer, entry->tid, &stack->snapshot);
    return target_read_schedule(&sampler->target, thread) && thread->schedule.runs == runs_before;
}

static void prepare(void *system, struct stop_thread *entry, const struct stack_copy *stack)
{
    (void)stack;
    struct sampler *sampler = system;
    struct ptrace_thread *thread = entry->handle;
    thread->sampled_cpu_ns = thread->schedule.cpu_ns;
    if (sampler->has_fresh_layout)
        target_adopt_layout(&sampler->target, thread->process);
}

void sampler_reap_command(struct sampler *sampler, uint64_t duration_ns)
{
    uint32_t pid = (uint32_t)sampler->launch->pid;
    if (pid == 0)
        return;
    launch_wait(sampler->launch, duration_ns, &sampler->source.state);
    if (sampler->launch->pid == 0)
        cpu_meter_note_reaped(&sampler->target.meter, pid, sampler->launch->cpu_ns);
}

static bool note_exit(void *context, uint32_t pid, struct exit_event *exit)
{
    struct sampler *sampler = context;
    if (find_hold(sampler, pid))
        return false;
    if (pid != (uint32_t)sampler->launch->pid)
        return true;
    cpu_meter_read(&sampler->target.meter);
    sampler_reap_command(sampler, 0);
    *exit = (struct exit_event){ true, (uint32_t)sampler->source.state.exit_status };
    return sampler->source.state.command_exited;
}

static bool advance_hold(struct sampler *sampler, struct hold *hold, uint64_t now_ns)
{
    uint32_t tid = hold->tid;
    enum hold_state state = hold_check(hold, now_ns);
    if (state == HOLD_COMING && hold->tid == tid && !hold->is_zombie)
        return false;
    struct stop_loop *loop = sampler->target.loop;
    struct stop_thread *entry = stop_loop_find(loop, tid);
    if (entry && state == HOLD_STOPPED && hold->tid == tid && sampler->is_sampling) {
        sampler->current = hold;
        stop_loop_collect(loop, entry);
        return sampler->released;
    }
    if (entry)
        stop_loop_cancel(loop, entry);
    if (state == HOLD_STOPPED)
        return hold_release(hold);
    // The launched command is our own child, which is reaped for its status.
    if (state == HOLD_EXITED && hold->tid != (uint32_t)sampler->launch->pid)
        hold_reap(hold);
    return state == HOLD_EXITED || state == HOLD_OVER;
}

// True once the hold is over.
static bool serve_hold(struct sampler *sampler, struct hold *hold, uint64_t now_ns)
{
    uint32_t tid = hold->tid;
    bool is_over = advance_hold(sampler, hold, now_ns);
    if (is_over || hold->tid != tid)
        stop_watching(sampler, tid);
    return is_over;
}

// With hundreds of busy threads, most holds wait long for a processor. It is then cheaper to ask
// the kernel which have stopped. False if that may not have dealt with them all.
static bool serve_stopped_holds(struct sampler *sampler, uint64_t now_ns)
{
    for (uint32_t tid = hold_any_stopped(); tid != 0; tid = hold_any_stopped()) {
        struct hold *hold = find_hold(sampler, tid);
        if (!hold || !serve_hold(sampler, hold, now_ns))
            return false;
        *hold = sampler->holds.items[--sampler->holds.count];
    }
    return true;
}

static void sweep_holds(struct sampler *sampler, uint64_t now_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < sampler->holds.count; i++) {
        if (!serve_hold(sampler, &sampler->holds.items[i], now_ns))
            sampler->holds.items[kept++] = sampler->holds.items[i];
    }
    sampler->holds.count = kept;
    sampler->swept_ns = now_ns;
}

// When the latest hold that can still stop began; 0 if there is none.
static uint64_t newest_hold_ns(const struct sampler *sampler)
{
    uint64_t newest_ns = 0;
    for (size_t i = 0; i < sampler->holds.count; i++) {
        const struct hold *hold = &sampler->holds.items[i];
        if (!hold->is_zombie && hold->since_ns > newest_ns)
            newest_ns = hold->since_ns;
    }
    return newest_ns;
}

bool sampler_awaits_stop(const struct sampler *sampler)
{
    return newest_hold_ns(sampler) != 0;
}

// A thread that is running on another processor stops sooner than ours could sleep and wake again.
static bool is_stop_imminent(const struct sampler *sampler, uint64_t now_ns)
{
    const struct hold *hold = sampler->holds.items;
    if (sampler->holds.count != 1 || now_ns > hold->since_ns + LONGEST_SPIN_NS)
        return false;
    const struct stop_thread *entry = stop_loop_find(sampler->target.loop, hold->tid);
    return entry && ((const struct ptrace_thread *)entry->handle)->processor != sched_getcpu();
}

bool sampler_serve_holds(struct sampler *sampler, uint64_t deadline_ns)
{
    for (;;) {
        uint64_t now_ns = os_now_ns();
        if (sampler->holds.count <= FEW_HOLDS || now_ns >= sampler->swept_ns + SWEEP_INTERVAL_NS ||
            !serve_stopped_holds(sampler, now_ns))
            sweep_holds(sampler, now_ns);
        uint64_t newest_ns = newest_hold_ns(sampler);
        if (newest_ns == 0 || now_ns >= deadline_ns)
            return true;
        if (!is_stop_imminent(sampler, now_ns) &&
            !hold_listener_wait(&sampler->listener, newest_ns, deadline_ns))
            return false;
    }
}

void sampler_serve_holds_for(struct sampler *sampler, uint64_t duration_ns)
{
    if (sampler->holds.count == 0)
        return;
    uint64_t deadline_ns = os_now_ns() + duration_ns;
    hold_listener_begin(&sampler->listener);
    while (!sampler_serve_holds(sampler, deadline_ns))
        continue;
    hold_listener_end(&sampler->listener);
}

bool sampler_clear_holds(struct sampler *sampler, uint64_t duration_ns)
{
    sampler_serve_holds_for(sampler, duration_ns);
    if (sampler->holds.count > 0)
        os_sleep_ns(BRIEF_TIMEOUT_NS);
    return sampler->holds.count == 0;
}

static bool wait_for_tick(void *system, uint64_t deadline_ns)
{
    struct sampler *sampler = system;
    const struct source_state *state = &sampler->source.state;
    if (state->finished || state->command_exited != sampler->reported.command_exited ||
        !sampler_serve_holds(sampler, deadline_ns))
        return false;
    struct timespec deadline = { (time_t)(deadline_ns / NS_PER_SECOND),
                                 (long)(deadline_ns % NS_PER_SECOND) };
    return clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) != EINTR;
}

static void refresh(void *system, uint64_t now_ns)
{
    struct sampler *sampler = system;
    target_refresh(&sampler->target, now_ns);
    if (sampler->target.processes.count > 0 || !sampler->target.announcer || sampler->target.finder)
        return;
    sampler_reap_command(sampler, 0); // one that was over before we first looked
    sampler->source.state.finished = sampler->launch->pid == 0;
}

void sampler_look_for_exits(struct sampler *sampler)
{
    struct target *target = &sampler->target;
    // Polls are much shorter while spans or allocations are read.
    uint64_t now_ns = os_now_ns();
    if (now_ns < sampler->next_exit_look_ns)
        return;
    sampler->next_exit_look_ns = now_ns + SHORTEST_TURN_NS;
    for (size_t i = 0; i < stop_loop_count(target->loop); i++) {
        struct proc_stat stat;
        target_read_state(target, stop_loop_thread(target->loop, i)->handle, &stat);
    }
    refresh(sampler, os_now_ns());
}

// Without `peek` on a system that does not show a blocked thread's registers.
static struct stop_operations operations_for(struct proc_features features)
{
    return (struct stop_operations){
        .wait = wait_for_tick,
        .refresh = refresh,
        .inspect = inspect,
        .stop = stop,
        .copy = copy,
        .resume = resume,
        .peek = features.has_system_calls ? peek : NULL,
        .prepare = prepare,
    };
}

static struct stop_loop *new_loop(struct sampler *sampler, const struct source_options *options,
                                  struct proc_features features)
{
    // Without scheduler statistics, a thread's CPU time is known only in clock ticks.
    uint64_t clock_tick_ns = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    sampler->operations = operations_for(features);
    struct stop_loop_options loop_options = {
        .operations = &sampler->operations,
        .system = sampler,
        .sink = options->sink,
        .period_ns = sampler->source.facts.period,
        .wall = options->wall,
        .once = options->once,
        .stack_limit_bytes = sampler->source.facts.stack_limit_bytes,
        .cpu_step_ns = features.has_schedule ? 0 : clock_tick_ns,
        .inspect_when_stopped = features.has_schedule,
        .ready_clock = features.has_schedule ? READY_CLOCK_EXACT : READY_CLOCK_NONE,
        .runs_are_moves = !features.has_schedule && !features.has_system_calls,
    };
    return stop_loop_new(&loop_options);
}

bool sampler_open(struct sampler *sampler, const struct source_options *options,
                  struct proc_features features)
{
    bool done =
        target_init(&sampler->target, options, features, new_loop(sampler, options, features));
    sampler->target.on_exit = note_exit;
    sampler->target.context = sampler;
    return done;
}

void sampler_close(struct sampler *sampler)
{
    sampler->is_sampling = false;
    // When a tracer exits, the kernel withdraws what it has asked for.
    sampler_serve_holds_for(sampler, sampler->target.options->exits_after ? BRIEF_TIMEOUT_NS
                                                                          : FINAL_TIMEOUT_NS);
    reaper_free(sampler->reaper);
    target_fini(&sampler->target);
    vector_fini(&sampler->holds);
}
