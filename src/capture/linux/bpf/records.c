// Each kind of record has a handler.
#include "capture/linux/bpf/records.h"

#include <sys/wait.h>

#include "capture/arguments.h"
#include "capture/linux/collector/kept_snapshot.h"
#include "os/clock.h"

enum { STATUS_SIGNAL_BASE = 128 };

// A loss leaves the ring full of earlier records. So by asking at each, we hear of it in time.
static void report_lost_switches(struct records *records)
{
    __u64 *shared_ns = &records->sampler->memory->lost_switch_ns;
    if (!__atomic_load_n(shared_ns, __ATOMIC_RELAXED))
        return;
    uint64_t kernel_ns = __atomic_exchange_n(shared_ns, 0, __ATOMIC_RELAXED);
    waits_note_loss(records->collector->targets.waits, LOST_SWITCHES,
                    kernel_ns + records->collector->feeds.clock_offset_ns, os_now_ns());
}

static void decode(struct records *records, const struct stack_record *record,
                   struct thread_snapshot *snapshot)
{
    snapshots_decode(&records->snapshots, record, snapshot);
    snapshot->chain = chains_take(&records->chains, &record->chain);
}

// For the sample of an exiting thread whose memory has gone.
static void supply_last_stack(const struct records *records, struct event *event)
{
    const struct last_stack *last = &records->last_stacks[event->tid % REMEMBERED_EXIT_COUNT];
    if (event->sample.kernel_only && last->snapshot && last->tid == event->tid) {
        event->sample.snapshot = *last->snapshot;
        event->sample.kernel_only = false;
    }
}

static void handle_tick(struct records *records, uint64_t time_ns,
                        const struct stack_record *record)
{
    struct event event = {
        .kind = EVENT_SAMPLE, .time_ns = time_ns, .pid = record->head.pid, .tid = record->head.tid
    };
    event.sample = (struct sample_event){
        .kernel_chain = (const uint64_t *)record->kernel_chain,
        .kernel_depth = record->kernel_depth,
        .kernel_only = !(record->head.flags & RECORD_HAS_USER),
        .weight = tick_drift_keep(&records->collector->drift, record->head.value),
    };
    if (!event.sample.weight)
        return;
    decode(records, record, &event.sample.snapshot);
    if (!(record->head.flags & RECORD_EXITING)) {
        targets_emit_sample(&records->collector->targets, &event);
        return;
    }
    // Its exit may be out already. The recorder remembers a thread for a while after that.
    supply_last_stack(records, &event);
    records->collector->options->sink.emit(records->collector->options->sink.context, &event);
}

static void handle_switch_in(struct records *records, uint64_t time_ns,
                             const struct record_head *head)
{
    struct waits *waits = records->collector->targets.waits;
    struct ended_wait ended;
    if (head->flags & RECORD_WOKEN)
        waits_wake(waits, time_ns - (uint64_t)head->value * READY_TIME_UNIT_NS, head->tid, &ended);
    waits_switch_in(waits, time_ns, head->tid);
}

static void handle_switch_out(struct records *records, uint64_t time_ns,
                              const struct record_head *head)
{
    struct waits *waits = records->collector->targets.waits;
    const struct stack_record *record = (const struct stack_record *)head;
    struct thread_snapshot snapshot;
    bool has_stack = head->flags & RECORD_HAS_USER;
    if (has_stack)
        decode(records, record, &snapshot);
    waits_switch_out(waits, time_ns, head->tid, head->flags & RECORD_PREEMPTED,
                     has_stack ? &snapshot : NULL);
    if (has_stack)
        waits_add_kernel_chain(waits, head->tid, (const uint64_t *)record->kernel_chain,
                               record->kernel_depth);
    if (head->flags & RECORD_HAS_SWITCH_IN)
        handle_switch_in(records, time_ns, head + 1);
}

static void handle_wakeup(struct records *records, uint64_t time_ns,
                          const struct stack_record *record)
{
    const struct record_head *head = &record->head;
    struct targets *targets = &records->collector->targets;
    struct event event = {
        .kind = EVENT_WAKEUP, .time_ns = time_ns, .pid = head->pid, .tid = head->tid
    };
    struct sample_event *waker = &event.sample;
    bool is_sampled = waits_wake(targets->waits, time_ns, head->value, &waker->ended);
    if (!(head->flags & RECORD_HAS_WAKER))
        return;
    if (head->pid)
        decode(records, record, &waker->snapshot); // which also uses up the record's parts
    // With stale mappings a frame could get a wrong name.
    if (!is_sampled || targets->stale)
        return;
    waker->kernel_chain = (const uint64_t *)record->kernel_chain;
    waker->kernel_depth = record->kernel_depth;
    waker->kernel_only = !(head->flags & RECORD_HAS_USER);
    if (head->flags & RECORD_EXITING)
        supply_last_stack(records, &event);
    if (head->pid)
        waker->ended.waker = WAKER_THREAD;
    else if (head->flags & RECORD_BY_KERNEL_THREAD)
        waker->ended.waker = WAKER_KERNEL_THREAD;
    else
        waker->ended.waker = WAKER_OTHER_PROCESS;
    records->collector->options->sink.emit(records->collector->options->sink.context, &event);
}

static void handle_exit(struct records *records, uint64_t time_ns,
                        const struct stack_record *record)
{
    struct targets *targets = &records->collector->targets;
    const struct record_head *head = &record->head;
    if (head->flags & RECORD_HAS_USER) {
        struct thread_snapshot snapshot;
        decode(records, record, &snapshot);
        struct last_stack *last = &records->last_stacks[head->tid % REMEMBERED_EXIT_COUNT];
        free(last->snapshot);
        *last = (struct last_stack){ head->tid, kept_snapshot_new(&snapshot) };
    }
    int status = (int)head->value;
    targets_note_status(targets, time_ns, head->pid,
                        WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status)
                                            : WEXITSTATUS(status));
}

static void handle_arguments(struct records *records, uint64_t time_ns,
                             const struct record_head *head)
{
    struct buffer words = { 0 };
    buffer_add(&words, head + 1, head->value);
    if (head->value == LARGEST_ARGUMENTS_ROOM)
        buffer_add(&words, ARGUMENTS_CUT_MARK, sizeof ARGUMENTS_CUT_MARK);
    targets_note_arguments(&records->collector->targets, time_ns, head->pid, buffer_bytes(&words));
    buffer_fini(&words);
}

void records_handle(void *context, uint64_t time_ns, const struct record_head *head)
{
    struct records *records = context;
    const struct stack_record *record = (const struct stack_record *)head;
    report_lost_switches(records);
    switch (head->kind) {
    case RECORD_TICK:
        handle_tick(records, time_ns, record);
        break;
    case RECORD_SIGNAL_STACK:
    case RECORD_LEFT_STACKS:
    case RECORD_LEFT_STACK:
        snapshots_keep_part(&records->snapshots, head);
        break;
    case RECORD_CHAIN:
        chains_add_piece(&records->chains, (const struct chain_record *)head);
        break;
    case RECORD_SWITCH_OUT:
        handle_switch_out(records, time_ns, head);
        break;
    case RECORD_SWITCH_IN:
        handle_switch_in(records, time_ns, head);
        break;
    case RECORD_WAKEUP:
        handle_wakeup(records, time_ns, record);
        break;
    case RECORD_ARGUMENTS:
        handle_arguments(records, time_ns, head);
        break;
    default:
        handle_exit(records, time_ns, record);
    }
}

void records_fini(struct records *records)
{
    chains_fini(&records->chains);
    snapshots_fini(&records->snapshots);
    for (size_t i = 0; i < REMEMBERED_EXIT_COUNT; i++)
        free(records->last_stacks[i].snapshot);
}
