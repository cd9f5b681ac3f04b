// The stop-and-copy loop: decides at each tick which threads are worth a stop.
#include "capture/stop_loop/stop_loop.h"

#include "capture/stop_loop/account.h"
#include "capture/stop_loop/ready_time.h"
#include "capture/stop_loop/ticks.h"
#include "os/clock.h"
#include "runtimes/chain/copier.h"

enum {
    // A thread that has not run for this many ticks is idle. Each tick inspects only a few idle
    // threads, in turn, so that hundreds of them cost no more than those few.
    IDLE_AFTER_TICKS = 100,
    IDLE_THREADS_PER_TICK = 8,

    // After a copy, a thread runs undisturbed for about this many times as long as the copy took.
    RUN_PER_PAUSE = 9,

    // On some systems a stop makes a sleeping thread run briefly, which must not count as a move.
    MAX_STOP_ECHO_NS = 100000,
    FIRST_RECHECK_TICKS = 16,

    MAX_SINGLE_COPIES = 3, // of one thread, with `once`
};

// A copy that seems slower than this allows for was delayed by a busy machine, not by its size.
#define MAX_REST_NS (100 * NS_PER_MS)

struct loop_thread {
    struct stop_thread thread;
    size_t index;
    struct stop_account account;
    struct ready_time ready_time;
    struct thread_status seen;   // at the latest look
    struct thread_status placed; // when we last knew where it was
    bool is_placed;
    bool asleep;         // it was waiting then
    bool pending;        // a stop has been asked for
    bool expects_echo;   // it was stopped in its sleep at the latest look
    uint64_t ran_ns;     // when it was last seen to have run
    uint64_t recheck_ns; // when to check again whether the thread is blocked there; 0 for never
    uint64_t recheck_interval_ns;
    uint64_t missed_ns; // since when it cannot be inspected; 0 if it can
    uint64_t next_copy_ns;
    uint64_t last_pause_ns;
    uint64_t chain_memo;
    unsigned single_copies;
    uint32_t recipe_id; // that its latest sample was copied by; 0 for none
    uint64_t plan_id;   // the same for its process's stack plan
};

struct stop_loop {
    struct stop_loop_options options;
    struct stop_ledger ledger;
    VECTOR(struct loop_thread *) threads;
    struct map by_tid;
    struct stack_copy copy;
    struct chain_copier *chain_copier;
    struct stop_ticks ticks; // zeroed until the first run
    uint64_t ended_ns;       // 0 until sampling has ended
    bool is_refreshing;
    size_t idle_turn; // the index from which idle threads are inspected next
};

static uint64_t now(const struct stop_loop *loop)
{
    if (loop->ended_ns)
        return loop->ended_ns;
    return loop->options.now_ns ? loop->options.now_ns(loop->options.system) : os_now_ns();
}

struct stop_loop *stop_loop_new(const struct stop_loop_options *options)
{
    struct stop_loop *loop = calloc(1, sizeof *loop);
    if (!loop)
        return NULL;
    loop->chain_copier = chain_copier_new();
    if (!loop->chain_copier || !stack_copy_init(&loop->copy, options->stack_limit_bytes)) {
        stop_loop_free(loop);
        return NULL;
    }
    loop->options = *options;
    loop->ledger = (struct stop_ledger){
        .sink = options->sink,
        .period_ns = options->period_ns,
        .cpu_step_ns = options->cpu_step_ns,
        .wall = options->wall && !options->once,
        .knows_ready_time = options->wall && options->ready_clock != READY_CLOCK_NONE,
    };
    return loop;
}

void stop_loop_free(struct stop_loop *loop)
{
    if (!loop)
        return;
    for (size_t i = 0; i < loop->threads.count; i++)
        free(loop->threads.items[i]);
    vector_fini(&loop->threads);
    map_fini(&loop->by_tid);
    stack_copy_fini(&loop->copy);
    free(loop->chain_copier);
    free(loop);
}

struct stop_thread *stop_loop_add(struct stop_loop *loop, uint32_t pid, uint32_t tid, void *handle,
                                  uint64_t cpu_ns)
{
    size_t index = loop->threads.count;
    struct loop_thread *thread = malloc(sizeof *thread);
    if (!thread || !vector_reserve(&loop->threads, index + 1) ||
        !map_put(&loop->by_tid, tid, (uint32_t)index)) {
        free(thread);
        return NULL;
    }
    // A thread that a tick finds is alive for that tick, and so for the period that it ends.
    uint64_t now_ns = now(loop);
    uint64_t born_ns = loop->is_refreshing ? now_ns - loop->options.period_ns : now_ns;
    *thread = (struct loop_thread){
        .thread = { pid, tid, handle },
        .index = index,
        .account = stop_account_open(pid, tid, cpu_ns, born_ns),
        .seen.cpu_ns = cpu_ns,
        .ran_ns = now_ns,
    };
    loop->threads.items[loop->threads.count++] = thread;
    return &thread->thread;
}

void stop_loop_take_over(struct stop_thread *thread, uint64_t uncounted_ns)
{
    stop_account_take_over(&((struct loop_thread *)thread)->account, uncounted_ns);
}

void stop_loop_remove(struct stop_loop *loop, struct stop_thread *thread)
{
    struct loop_thread *removed = (struct loop_thread *)thread;
    // Likewise, it was not alive for the tick that first missed it.
    uint64_t end_ns = removed->missed_ns ? removed->missed_ns - loop->options.period_ns : now(loop);
    if (end_ns < removed->account.emitted_ns)
        end_ns = removed->account.emitted_ns;
    stop_account_settle(&loop->ledger, &removed->account, end_ns);
    struct loop_thread *last = loop->threads.items[--loop->threads.count];
    last->index = removed->index;
    loop->threads.items[last->index] = last;
    map_put(&loop->by_tid, last->thread.tid, (uint32_t)last->index); // replaces an entry
    map_remove(&loop->by_tid, thread->tid);
    free(removed);
}

size_t stop_loop_count(const struct stop_loop *loop)
{
    return loop->threads.count;
}

struct stop_thread *stop_loop_thread(const struct stop_loop *loop, size_t index)
{
    return &loop->threads.items[index]->thread;
}

struct stop_thread *stop_loop_find(const struct stop_loop *loop, uint32_t tid)
{
    uint32_t index = map_get(&loop->by_tid, tid);
    return index < loop->threads.count ? stop_loop_thread(loop, index) : NULL;
}

static bool has_run_between(const struct thread_status *before, const struct thread_status *after)
{
    return before->cpu_ns != after->cpu_ns || before->runs != after->runs;
}

static bool inspect(struct stop_loop *loop, struct loop_thread *thread, uint64_t now_ns)
{
    struct thread_status status = { 0 };
    if (!loop->options.operations->inspect(loop->options.system, &thread->thread, &status)) {
        thread->missed_ns = thread->missed_ns ? thread->missed_ns : now_ns;
        return false;
    }
    thread->missed_ns = 0;
    if (has_run_between(&thread->seen, &status))
        thread->ran_ns = now_ns;
    thread->seen = status;
    stop_account_read_clock(&thread->account, status.cpu_ns);
    stop_account_discount_lag(&thread->account, now_ns);
    if (loop->ledger.knows_ready_time)
        stop_account_read_ready_clock(
            &thread->account,
            ready_time_update(&thread->ready_time, &loop->options, &status, now_ns), now_ns);
    return true;
}

static void note_place(struct loop_thread *thread, bool asleep)
{
    thread->placed = thread->seen;
    thread->is_placed = true;
    thread->asleep = asleep;
}

// One slow copy may only mean that we were preempted, so it takes two in a row to slow the rate.
static void limit_pauses(const struct stop_loop *loop, struct loop_thread *thread,
                         uint64_t start_ns, uint64_t end_ns)
{
    uint64_t pause_ns = end_ns - start_ns;
    uint64_t usual_ns = pause_ns < thread->last_pause_ns ? pause_ns : thread->last_pause_ns;
    thread->last_pause_ns = pause_ns;
    uint64_t rest_ns = usual_ns * RUN_PER_PAUSE;
    if (rest_ns > MAX_REST_NS)
        rest_ns = MAX_REST_NS;
    // Even rests that skip ticks could keep step with a loop, and find it in one place every time.
    if (usual_ns + rest_ns > loop->options.period_ns)
        rest_ns = rest_ns / 2 + hash_u64(end_ns) % (rest_ns + 1);
    thread->next_copy_ns = start_ns + usual_ns + rest_ns;
}

static const struct process_recipe *find_recipe(const struct stop_loop *loop,
                                                const struct loop_thread *thread)
{
    return recipe_table_find(loop->options.sink.recipes, thread->thread.pid);
}

static uint64_t find_plan_id(const struct stop_loop *loop, const struct loop_thread *thread)
{
    const struct stack_plan *plan =
        recipe_table_find_plan(loop->options.sink.recipes, thread->thread.pid);
    return plan ? plan->id : 0;
}

static void copy_chain(struct stop_loop *loop, struct loop_thread *thread)
{
    chain_copy(loop->chain_copier, find_recipe(loop, thread), thread->thread.tid,
               &thread->chain_memo, &loop->copy.snapshot);
}

static void emit_single_copy(struct stop_loop *loop, struct loop_thread *thread, bool asleep)
{
    note_place(thread, asleep);
    thread->single_copies++;
    thread->plan_id = find_plan_id(loop, thread);
    thread->recipe_id = loop->copy.snapshot.chain.recipe_id;
    if (loop->options.operations->prepare)
        loop->options.operations->prepare(loop->options.system, &thread->thread, &loop->copy);
    struct event event = { EVENT_SAMPLE, now(loop), thread->thread.pid, thread->thread.tid };
    event.sample = (struct sample_event){ .snapshot = loop->copy.snapshot,
                                          .copied_ns = thread->account.copied_ns,
                                          .waiting = asleep,
                                          .weight = 1,
                                          .runs = thread->seen.runs };
    loop->options.sink.emit(loop->options.sink.context, &event);
}

static void emit_copy(struct stop_loop *loop, struct loop_thread *thread, bool asleep)
{
    if (loop->options.once) {
        emit_single_copy(loop, thread, asleep);
        return;
    }
    uint64_t now_ns = now(loop);
    enum stop_place place = asleep ? PLACE_ASLEEP : PLACE_WORKING;
    stop_account_leave(&loop->ledger, &thread->account, place, now_ns);
    bool is_due = stop_account_due(&loop->ledger, &thread->account, place, now_ns) > 0;
    // In wall mode a place counts only once a sample has it, since later ones repeat its stack.
    if (is_due || !loop->options.wall)
        note_place(thread, asleep);
    // A coarse clock does not show a thread that wakes briefly and then waits somewhere else.
    bool may_miss_move = loop->options.cpu_step_ns && !loop->options.runs_are_moves;
    thread->recheck_ns = may_miss_move ? now_ns + 2 * loop->options.cpu_step_ns : 0;
    if (!is_due)
        return;
    thread->plan_id = find_plan_id(loop, thread); // before the sample can change it
    if (loop->options.operations->prepare)
        loop->options.operations->prepare(loop->options.system, &thread->thread, &loop->copy);
    stop_account_charge(&loop->ledger, &thread->account, place, &loop->copy.snapshot, now(loop));
    thread->recipe_id = loop->copy.snapshot.chain.recipe_id;
}

void stop_loop_collect(struct stop_loop *loop, struct stop_thread *thread)
{
    const struct stop_operations *operations = loop->options.operations;
    struct loop_thread *stopped = (struct loop_thread *)thread;
    bool was_blocked = stopped->seen.state == THREAD_BLOCKED;
    uint64_t start_ns = now(loop);
    stopped->pending = false;
    stopped->account.copied_ns = start_ns;
    stack_copy_clear(&loop->copy);
    enum copy_result result = operations->copy(loop->options.system, thread, &loop->copy);
    if (result != COPY_FAILED)
        copy_chain(loop, stopped);
    if (loop->options.inspect_when_stopped)
        inspect(loop, stopped, start_ns);
    limit_pauses(loop, stopped, start_ns, now(loop));
    operations->resume(loop->options.system, thread);
    if (result == COPY_FAILED)
        return;
    bool asleep = was_blocked || result == COPY_ASLEEP;
    stopped->expects_echo = asleep && !operations->peek && !loop->options.runs_are_moves;
    emit_copy(loop, stopped, asleep);
}

void stop_loop_cancel(struct stop_loop *loop, struct stop_thread *thread)
{
    (void)loop;
    ((struct loop_thread *)thread)->pending = false;
}

static void stop_and_copy(struct stop_loop *loop, struct loop_thread *thread)
{
    enum stop_result result = loop->options.operations->stop(loop->options.system, &thread->thread);
    if (result == STOP_DONE)
        stop_loop_collect(loop, &thread->thread);
    else
        thread->pending = result == STOP_PENDING;
}

static void peek(struct stop_loop *loop, struct loop_thread *thread)
{
    thread->account.copied_ns = now(loop);
    stack_copy_clear(&loop->copy);
    if (!loop->options.operations->peek(loop->options.system, &thread->thread, &loop->copy))
        return;
    struct thread_status before = thread->seen;
    copy_chain(loop, thread);
    bool has_woken = loop->copy.snapshot.chain.recipe_id &&
                     (!inspect(loop, thread, now(loop)) || has_run_between(&before, &thread->seen));
    if (!has_woken)
        emit_copy(loop, thread, true);
}

// What looks like an echo may have been a real move, so it is checked later, ever more rarely.
static void ignore_echo(const struct stop_loop *loop, struct loop_thread *thread, uint64_t now_ns)
{
    thread->expects_echo = false;
    if (!thread->asleep || thread->seen.state == THREAD_RUNNING ||
        !has_run_between(&thread->placed, &thread->seen) ||
        thread->seen.cpu_ns - thread->placed.cpu_ns > MAX_STOP_ECHO_NS)
        return;
    thread->placed = thread->seen;
    thread->recheck_interval_ns =
        2 * thread->recheck_interval_ns + FIRST_RECHECK_TICKS * loop->options.period_ns;
    if (thread->recheck_ns == 0)
        thread->recheck_ns = now_ns + thread->recheck_interval_ns;
}

// A wait must not go on repeating a stack that was copied before its process had a recipe or a
// plan.
static bool predates_recipe(const struct stop_loop *loop, const struct loop_thread *thread)
{
    if (!loop->options.wall)
        return false;
    const struct process_recipe *recipe = find_recipe(loop, thread);
    return (recipe && recipe->id != thread->recipe_id) ||
           find_plan_id(loop, thread) != thread->plan_id;
}

static bool may_have_moved(const struct stop_loop *loop, const struct loop_thread *thread,
                           uint64_t now_ns)
{
    if (!thread->is_placed || has_run_between(&thread->placed, &thread->seen) ||
        predates_recipe(loop, thread))
        return true;
    if (thread->asleep)
        return loop->options.wall && thread->recheck_ns && now_ns >= thread->recheck_ns;
    // It was at work, which a coarse clock may not show yet.
    return loop->options.cpu_step_ns > 0;
}

static bool is_worth_a_stop(const struct stop_loop *loop, const struct loop_thread *thread,
                            uint64_t now_ns)
{
    if (loop->options.inspect_when_stopped)
        return true; // only then do we learn what is due
    return stop_account_due(&loop->ledger, &thread->account, PLACE_WORKING, now_ns) > 0;
}

static void sample_moved_thread(struct stop_loop *loop, struct loop_thread *thread, uint64_t now_ns)
{
    if (thread->seen.state != THREAD_BLOCKED) {
        if (now_ns >= thread->next_copy_ns && is_worth_a_stop(loop, thread, now_ns))
            stop_and_copy(loop, thread);
    } else if (!loop->options.wall) {
        note_place(thread, true); // so that it is left alone until it has had a processor again
    } else if (stop_account_due(&loop->ledger, &thread->account, PLACE_ASLEEP, now_ns) > 0) {
        if (loop->options.operations->peek)
            peek(loop, thread);
        else if (now_ns >= thread->next_copy_ns)
            stop_and_copy(loop, thread);
    }
}

static void visit(struct stop_loop *loop, struct loop_thread *thread)
{
    uint64_t now_ns = now(loop);
    if (thread->pending || !inspect(loop, thread, now_ns))
        return;
    if (thread->expects_echo)
        ignore_echo(loop, thread, now_ns);
    if (has_run_between(&thread->placed, &thread->seen))
        thread->recheck_interval_ns = 0;
    bool moved = may_have_moved(loop, thread, now_ns);
    if (moved)
        sample_moved_thread(loop, thread, now_ns);
    if (!thread->pending)
        stop_account_pass_time(&loop->ledger, &thread->account, !moved, now(loop));
}

// A thread is copied again only if its sample has brought a recipe or a plan that it lacked.
static void visit_once(struct stop_loop *loop, struct loop_thread *thread)
{
    bool is_done = thread->is_placed &&
                   (thread->single_copies >= MAX_SINGLE_COPIES || !predates_recipe(loop, thread));
    if (is_done || thread->pending || !inspect(loop, thread, now(loop)))
        return;
    if (thread->seen.state == THREAD_BLOCKED && loop->options.operations->peek)
        peek(loop, thread);
    else
        stop_and_copy(loop, thread);
}

static bool is_idle(const struct stop_loop *loop, const struct loop_thread *thread, uint64_t now_ns)
{
    uint64_t quiet_ns = IDLE_AFTER_TICKS * loop->options.period_ns + 2 * loop->options.cpu_step_ns;
    return now_ns > thread->ran_ns + quiet_ns;
}

static void tick(struct stop_loop *loop, uint64_t now_ns)
{
    loop->is_refreshing = true;
    if (loop->options.operations->refresh)
        loop->options.operations->refresh(loop->options.system, now_ns);
    loop->is_refreshing = false;
    // However many are idle, and however slow the rate, each has its turn four times a second.
    size_t count = loop->threads.count;
    size_t idle_turns = IDLE_THREADS_PER_TICK + count * 4 * loop->options.period_ns / NS_PER_SECOND;
    size_t first = loop->idle_turn;
    for (size_t i = 0; i < count; i++) {
        struct loop_thread *thread = loop->threads.items[(first + i) % count];
        if (loop->options.once) {
            visit_once(loop, thread);
            continue;
        }
        if (is_idle(loop, thread, now_ns)) {
            if (idle_turns == 0)
                continue;
            idle_turns--;
            loop->idle_turn = thread->index + 1;
        }
        visit(loop, thread);
    }
}

uint64_t stop_loop_next_tick_ns(const struct stop_loop *loop)
{
    return loop->ticks.due_ns;
}

void stop_loop_tick_if_due(struct stop_loop *loop)
{
    uint64_t now_ns = now(loop);
    if (loop->ticks.due_ns == 0)
        loop->ticks = stop_ticks_start(loop->options.period_ns, now_ns);
    if (now_ns < loop->ticks.due_ns)
        return;
    tick(loop, now_ns);
    // Missed ticks are skipped, not made up for: the weights cover their time.
    stop_ticks_advance(&loop->ticks, now(loop));
}

void stop_loop_run(struct stop_loop *loop, uint64_t duration_ns)
{
    struct stop_ticks *ticks = &loop->ticks;
    uint64_t now_ns = now(loop);
    uint64_t end_ns = duration_ns < UINT64_MAX - now_ns ? now_ns + duration_ns : UINT64_MAX;
    if (ticks->due_ns == 0)
        *ticks = stop_ticks_start(loop->options.period_ns, now_ns);
    do {
        uint64_t until_ns = ticks->due_ns < end_ns ? ticks->due_ns : end_ns;
        if (!loop->options.operations->wait(loop->options.system, until_ns))
            return;
        stop_loop_tick_if_due(loop);
        now_ns = now(loop);
    } while (now_ns < end_ns && !sink_ends_poll(&loop->options.sink));
}

void stop_loop_emit_waits(struct stop_loop *loop)
{
    for (size_t i = 0; i < loop->threads.count; i++) {
        if (!loop->threads.items[i]->pending)
            stop_account_emit_stay(&loop->ledger, &loop->threads.items[i]->account);
    }
}

uint64_t stop_loop_end(struct stop_loop *loop)
{
    loop->ended_ns = now(loop);
    return loop->ended_ns;
}

void stop_loop_flush(struct stop_loop *loop)
{
    uint64_t now_ns = now(loop);
    for (size_t i = 0; i < loop->threads.count; i++)
        stop_account_settle(&loop->ledger, &loop->threads.items[i]->account, now_ns);
}
