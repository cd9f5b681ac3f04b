// Joins the tracker to the builder: one fills a batch while the other works through the last.
#include "record/recorder.h"

#include "os/clock.h"
#include "os/thread.h"
#include "record/builder.h"

// A mapped file may be overwritten soon after it has run, so names are not left for long.
#define TURN_NS (200 * NS_PER_MS)

// Past the first size the builder starts early. Past the second, which only a very slow search for
// debug information brings about, samples are counted as lost, and a replay waits.
enum { FULL_BATCH_BYTES = 1 << 20, LARGEST_BATCH_BYTES = 256 << 20 };

struct recorder {
    struct recorder_options options;
    struct tracker *tracker;
    struct builder *builder;
    struct os_thread *thread;
    bool overflowing; // the sampling thread's own

    struct os_monitor *monitor; // guards the rest
    struct batch filling;
    int priority; // of the sampling thread
    bool fast_path;
    bool finishing;
    bool failed;
};

static bool post(void *context, struct message message, const struct raw_frame *frames)
{
    struct recorder *recorder = context;
    os_monitor_lock(recorder->monitor);
    struct batch *batch = &recorder->filling;
    while (recorder->options.replay && recorder->fast_path && !recorder->failed &&
           batch_size_bytes(batch) > LARGEST_BATCH_BYTES / 8)
        os_monitor_wait(recorder->monitor, TURN_NS);

    recorder->failed = recorder->failed || !batch_add(batch, message, frames);
    size_t size = batch_size_bytes(batch);
    // A perf map must be watched from its start.
    bool is_urgent = size > FULL_BATCH_BYTES || message.kind == MESSAGE_GENERATED_CODE;
    if (is_urgent && !recorder->fast_path) {
        recorder->fast_path = true;
        os_monitor_wake_all(recorder->monitor);
    }
    bool posted = !recorder->failed;
    os_monitor_unlock(recorder->monitor);
    recorder->overflowing = size > LARGEST_BATCH_BYTES;
    return posted;
}

static void wait_for_turn(struct recorder *recorder)
{
    uint64_t turn_ns = os_now_ns() + TURN_NS;
    for (bool is_due = false; !is_due;) {
        uint64_t watch_ns = builder_watch(recorder->builder);
        uint64_t wake_ns = watch_ns < turn_ns ? watch_ns : turn_ns;
        os_monitor_lock(recorder->monitor);
        uint64_t now_ns = os_now_ns();
        if (!recorder->fast_path && !recorder->finishing && now_ns < wake_ns)
            os_monitor_wait(recorder->monitor, wake_ns - now_ns);
        is_due = recorder->fast_path || recorder->finishing || os_now_ns() >= turn_ns;
        os_monitor_unlock(recorder->monitor);
    }
}

// Waits for the next turn, and swaps the empty `batch` for the one that has been filling.
// Gives false if that is the last.
static bool take_batch(struct recorder *recorder, struct batch *batch)
{
    wait_for_turn(recorder);
    os_monitor_lock(recorder->monitor);
    struct batch empty = *batch;
    *batch = recorder->filling;
    recorder->filling = empty;
    recorder->fast_path = false;
    bool more = !recorder->finishing;
    int priority = recorder->priority;
    os_monitor_wake_all(recorder->monitor);
    os_monitor_unlock(recorder->monitor);

    // The two threads share locks, the kernel's too. If a crowd of the target's threads kept this
    // one from running, the sampling thread would wait behind it, and the file would fall behind.
    if (priority != os_thread_priority())
        os_thread_set_priority(priority);
    return more;
}

static void set_flag(struct recorder *recorder, bool *flag)
{
    os_monitor_lock(recorder->monitor);
    *flag = true;
    os_monitor_wake_all(recorder->monitor);
    os_monitor_unlock(recorder->monitor);
}

static void run_builder(void *context)
{
    struct recorder *recorder = context;
    struct batch batch = { 0 };
    for (bool more = true; more;) {
        more = take_batch(recorder, &batch);
        if (!builder_apply(recorder->builder, &batch)) {
            set_flag(recorder, &recorder->failed);
            break;
        }
        batch_empty(&batch);
        if (more && recorder->options.on_progress)
            recorder->options.on_progress(recorder->options.context,
                                          builder_profile(recorder->builder),
                                          builder_namer(recorder->builder));
    }
    batch_fini(&batch);
}

struct recorder *recorder_new(const struct recorder_options *options)
{
    struct recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder)
        return NULL;
    recorder->options = *options;
    recorder->priority = os_thread_priority();
    recorder->tracker =
        tracker_new((struct message_sink){ post, recorder }, options->search, options->replay);
    recorder->builder = builder_new(options);
    recorder->monitor = os_monitor_new();
    if (recorder->tracker && recorder->builder && recorder->monitor)
        recorder->thread = os_thread_start(run_builder, recorder);
    if (recorder->thread)
        return recorder;
    recorder_free(recorder);
    return NULL;
}

static void stop_thread(struct recorder *recorder)
{
    if (!recorder->thread)
        return;
    set_flag(recorder, &recorder->finishing);
    os_thread_join(recorder->thread);
    recorder->thread = NULL;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    stop_thread(recorder);
    batch_fini(&recorder->filling);
    builder_free(recorder->builder);
    tracker_free(recorder->tracker);
    if (recorder->monitor)
        os_monitor_free(recorder->monitor);
    free(recorder);
}

static void emit(void *context, const struct event *event)
{
    struct recorder *recorder = context;
    struct event loss;
    if (event->kind == EVENT_SAMPLE && recorder->overflowing && !event->sample.waiting) {
        loss = (struct event){
            .kind = EVENT_LOST,
            .time_ns = event->time_ns,
            .lost = event->sample.weight,
            .loss_cause = LOSS_SLOW_NAMING,
        };
        event = &loss;
    }
    if (event->kind == EVENT_SPAN && recorder->overflowing) {
        loss = (struct event){ EVENT_SPAN_LOSS, .span_loss = { SPAN_LOSS_DROPPED, 1 } };
        event = &loss;
    }
    if (!tracker_handle(recorder->tracker, event))
        set_flag(recorder, &recorder->failed);
}

struct event_sink recorder_sink(struct recorder *recorder)
{
    return (struct event_sink){ emit, recorder, tracker_recipes(recorder->tracker) };
}

void recorder_name_kernel(struct recorder *recorder)
{
    post(recorder, (struct message){ .kind = MESSAGE_RUNNING_KERNEL }, NULL);
}

void recorder_start_run(struct recorder *recorder, uint64_t time_ns)
{
    post(recorder, (struct message){ .kind = MESSAGE_RUN_START, .time_ns = time_ns }, NULL);
}

void recorder_end_run(struct recorder *recorder, uint64_t time_ns)
{
    if (!tracker_forget_processes(recorder->tracker))
        set_flag(recorder, &recorder->failed);
    post(recorder, (struct message){ .kind = MESSAGE_RUN_END, .time_ns = time_ns }, NULL);
}

void recorder_cut(struct recorder *recorder, uint64_t time_ns, uint64_t cpu_ns)
{
    struct message message = { .kind = MESSAGE_CUT, .time_ns = time_ns, .cpu_ns = cpu_ns };
    post(recorder, message, NULL);
    recorder_hand_over(recorder);
}

void recorder_hand_over(struct recorder *recorder)
{
    os_monitor_lock(recorder->monitor);
    recorder->priority = os_thread_priority();
    os_monitor_unlock(recorder->monitor);
    set_flag(recorder, &recorder->fast_path);
}

const struct tracker_counts *recorder_counts(const struct recorder *recorder)
{
    return tracker_counts(recorder->tracker);
}

bool recorder_has_failed(struct recorder *recorder)
{
    os_monitor_lock(recorder->monitor);
    bool failed = recorder->failed;
    os_monitor_unlock(recorder->monitor);
    return failed;
}

hst_status recorder_finish(struct recorder *recorder, hst_error *err,
                           struct finished_profile *finished)
{
    *finished = (struct finished_profile){ 0 };
    stop_thread(recorder);
    if (recorder->failed || !builder_finish(recorder->builder, finished))
        return hst_fail_memory(err);
    return HST_OK;
}
