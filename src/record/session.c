// Drives a source through each run of a recording.
#include "record/session.h"

#include "capture/marks/marks.h"
#include "capture/memory/allocations.h"
#include "capture/turn.h"
#include "os/clock.h"
#include "os/thread.h"
#include "record/session_output.h"
#include "record/source_choice.h"

// Asking for a tree of processes' CPU time has a cost, and only a killed recording needs it early.
#define CPU_UPDATE_NS (1000 * NS_PER_MS)

// Children that outlive the command are followed until they have been idle this long, so that work
// in the background is recorded and a daemon does not hold us for ever.
#define CHILD_IDLE_NS (1000 * NS_PER_MS)

#define TRIM_NS (2 * NS_PER_SECOND) // between looks for files that the recorder has closed

// A turn of the loop that overruns by this much has been held up, as by SIGSTOP or a crowded
// processor.
#define STALL_NS (100 * NS_PER_MS)

#define NEVER UINT64_MAX

// One round of the sampling loop. Zeroed, it has yet to come.
struct turn {
    uint64_t start_ns;
    uint64_t cpu_ns; // that this thread had used by then
};

// The times are by os_now_ns.
struct run {
    struct source *source;
    struct allocations *allocations; // NULL unless they are sampled
    struct marks *marks;
    uint64_t start_ns; // after the delay
    uint64_t deadline_ns;
    uint64_t command_exit_ns;
    uint64_t next_cpu_update_ns;
    struct turn turn;
    struct turn last_turn;
    bool delayed;
    uint64_t delay_cpu_ns;
    uint64_t earlier_paused_weight; // of other runs
    uint64_t cpu_ns;                // since the delay, and outside pauses
};

struct session {
    const struct session_options *options;
    struct session_result *result;
    struct source_options capture;
    struct image_cache images;
    struct session_output *output;
    struct recorder *recorder;
    enum session_request request;
    const hst_error *failure;

    struct run run;
    uint64_t turn_ns;
    uint64_t origin_ns;
    uint64_t earlier_cpu_ns; // of finished runs
    uint64_t next_trim_ns;
    uint64_t next_cut_ns;
    uint64_t cut_cpu_ns; // the total at the last cut
};

// How much of a sample's weight lies between the delay and the deadline.
static uint64_t weight_in_run(const struct session *session, const struct event *event)
{
    const struct run *run = &session->run;
    uint64_t weight = event->sample.weight;
    if (event->time_ns < run->start_ns)
        return 0;
    if (!session->options->delay_ns || weight == 1 || session->capture.event)
        return weight;
    uint64_t period_ns = session->result->facts.period;
    uint64_t most = period_ns ? (event->time_ns - run->start_ns) / period_ns + 1 : weight;
    return weight < most ? weight : most;
}

// A ring overflows because this thread has too much to do, or because it does not get to run. The
// kernel reports the loss only once there is room again, so the turn before counts too.
static bool has_been_busy(const struct run *run)
{
    const struct turn *first = run->last_turn.start_ns ? &run->last_turn : &run->turn;
    return (os_thread_cpu_ns() - first->cpu_ns) * 2 > os_now_ns() - first->start_ns;
}

static void begin_turn(struct session *session, uint64_t now_ns)
{
    struct run *run = &session->run;
    if (run->turn.start_ns && now_ns - run->turn.start_ns > session->turn_ns + STALL_NS)
        session->result->stalled_ns += now_ns - run->turn.start_ns - session->turn_ns;
    run->last_turn = run->turn;
    run->turn = (struct turn){ now_ns, os_thread_cpu_ns() };
}

static void emit(void *context, const struct event *event)
{
    struct session *session = context;
    if (session->options->on_event)
        session->options->on_event(session->options->context, event);
    if (event->kind != EVENT_SAMPLE)
        session_output_note_event(session->output, event);
    if (event->kind == EVENT_LOST && event->time_ns < session->run.start_ns)
        return;
    if (event->kind == EVENT_LOST && event->loss_cause == LOSS_FULL_RING &&
        !has_been_busy(&session->run))
        session->result->lost_in_stalls += event->lost;

    struct event clipped;
    uint64_t weight = event->kind == EVENT_SAMPLE ? weight_in_run(session, event) : 0;
    if (event->kind == EVENT_SAMPLE && weight != event->sample.weight) {
        clipped = *event;
        clipped.sample.weight = weight;
        event = &clipped;
    }
    struct event_sink sink = recorder_sink(session->recorder);
    sink.emit(sink.context, event);
}

static uint64_t since(uint64_t now_ns, uint64_t start_ns)
{
    return now_ns > start_ns ? now_ns - start_ns : 0;
}

static uint64_t earliest(uint64_t a_ns, uint64_t b_ns)
{
    return a_ns < b_ns ? a_ns : b_ns;
}

static void ask_caller(struct session *session, bool sampling)
{
    if (!session->options->on_tick)
        return;
    const struct tracker_counts *counts = recorder_counts(session->recorder);
    struct session_progress progress = {
        .elapsed_ns = since(os_now_ns(), session->origin_ns),
        .samples = counts->samples,
        .lost = counts->lost,
        .sampling = sampling,
        .command_exited = session->run.source->state.command_exited,
        .matches = session->run.source->state.matches,
        .failure = session->failure,
    };
    enum session_request request = session->options->on_tick(session->options->context, &progress);
    if (request > session->request)
        session->request = request;
}

static void update_totals(struct session *session, uint64_t now_ns, bool with_cpu)
{
    struct run *run = &session->run;
    if (with_cpu && !run->delayed) {
        uint64_t paused_weight = session->result->marks.paused_weight - run->earlier_paused_weight;
        uint64_t paused_ns = session->capture.event ? 0 : paused_weight * run->source->facts.period;
        run->cpu_ns =
            since(run->source->type->cpu_time_ns(run->source), run->delay_cpu_ns + paused_ns);
        run->next_cpu_update_ns = now_ns + CPU_UPDATE_NS;
    }
    session_output_update(session->output, since(now_ns, session->origin_ns),
                          session->earlier_cpu_ns + run->cpu_ns);
    if (run->allocations)
        session_output_update_allocations(session->output, &session->result->allocations);
}

// Does whatever has fallen due.
static void keep_time(struct session *session, uint64_t now_ns)
{
    struct run *run = &session->run;
    if (run->delayed && now_ns >= run->start_ns) {
        run->delayed = false;
        run->delay_cpu_ns = run->source->type->cpu_time_ns(run->source);
    }
    if (run->source->state.command_exited && !run->command_exit_ns)
        run->command_exit_ns = now_ns;
    if (now_ns >= session->next_trim_ns) {
        image_cache_trim(&session->images);
        session->next_trim_ns = now_ns + TRIM_NS;
    }

    bool cuts = now_ns >= session->next_cut_ns && now_ns + SHORTEST_TURN_NS < run->deadline_ns;
    update_totals(session, now_ns, cuts || now_ns >= run->next_cpu_update_ns);
    if (cuts) {
        run->source->type->emit_waits(run->source);
        marks_emit_open(run->marks, now_ns);
        uint64_t cpu_ns = session->earlier_cpu_ns + run->cpu_ns;
        recorder_cut(session->recorder, now_ns, since(cpu_ns, session->cut_cpu_ns));
        session->cut_cpu_ns = cpu_ns;
    }
    while (now_ns >= session->next_cut_ns)
        session->next_cut_ns += session->options->rotate_ns;
}

static bool is_run_over(const struct session *session, uint64_t now_ns)
{
    const struct run *run = &session->run;
    if (run->source->state.finished || now_ns >= run->deadline_ns ||
        session->request == SESSION_STOP)
        return true;
    if (!run->source->state.command_exited)
        return false;
    uint64_t active_ns = recorder_counts(session->recorder)->last_running_ns;
    return session->request == SESSION_LAST_RUN ||
           earliest(since(now_ns, active_ns), since(now_ns, run->command_exit_ns)) > CHILD_IDLE_NS;
}

// A target with marks needs attention more often than the session does.
static hst_status poll_source(struct run *run, uint64_t duration_ns, hst_error *err)
{
    struct source *source = run->source;
    bool had_exited = source->state.command_exited;
    uint64_t deadline_ns = os_now_ns() + duration_ns;
    for (;;) {
        uint64_t turn_ns = marks_update(run->marks, source);
        uint64_t left_ns = turn_ns == NEVER ? duration_ns : since(deadline_ns, os_now_ns());
        uint64_t poll_ns = earliest(turn_ns, left_ns);
        hst_status status = run->allocations
                                ? allocations_poll(run->allocations, source, poll_ns, err)
                                : source->type->poll(source, poll_ns, err);
        if (status != HST_OK || poll_ns == left_ns || source->state.finished ||
            source->state.command_exited != had_exited)
            return status;
        duration_ns = since(deadline_ns, os_now_ns());
    }
}

static hst_status sample_until_over(struct session *session, hst_error *err)
{
    struct run *run = &session->run;
    for (;;) {
        uint64_t now_ns = os_now_ns();
        begin_turn(session, now_ns);
        keep_time(session, now_ns);
        ask_caller(session, true);
        if (is_run_over(session, now_ns))
            return HST_OK;

        uint64_t due_ns = earliest(run->deadline_ns, session->next_cut_ns);
        due_ns = earliest(due_ns, run->delayed ? run->start_ns : NEVER);
        hst_status status = poll_source(run, earliest(session->turn_ns, due_ns - now_ns), err);
        if (status == HST_OK)
            status = session_output_status(session->output, err);
        if (status == HST_OK && recorder_has_failed(session->recorder))
            status = hst_fail_memory(err);
        if (status != HST_OK)
            return status;
    }
}

static hst_status start_run(struct session *session, hst_error *err)
{
    const struct session_options *options = session->options;
    struct session_result *result = session->result;
    struct run *run = &session->run;
    *run = (struct run){
        .start_ns = result->source ? os_now_ns() + options->delay_ns : session->origin_ns,
        .delayed = options->delay_ns > 0,
        .earlier_paused_weight = result->marks.paused_weight,
    };
    recorder_start_run(session->recorder, run->start_ns);

    // Every run uses the source that the first one found.
    const char *name = result->source ? result->source->name : options->source;
    struct source *source = NULL;
    run->marks =
        marks_new((struct marks_options){ run->start_ns, options->is_live, &result->marks },
                  &session->capture);
    hst_status status = run->marks ? HST_OK : hst_fail_memory(err);
    if (status == HST_OK && options->allocation_interval_bytes)
        status = allocations_new((struct allocation_options){ options->allocation_interval_bytes,
                                                              run->start_ns, &result->allocations },
                                 &session->capture, err, &run->allocations);
    if (status == HST_OK)
        status = source_start_chosen(name, &session->capture, &result->passed_over, err, &source);
    if (status != HST_OK)
        return status;
    run->source = source;
    uint64_t sampling_ns = run->delayed ? run->start_ns : os_now_ns();
    run->deadline_ns = options->duration_ns ? sampling_ns + options->duration_ns : NEVER;
    run->next_cpu_update_ns = sampling_ns + CPU_UPDATE_NS / 4;
    if (!result->source) {
        result->source = run->source->type;
        result->facts = run->source->facts;
        session_output_start(session->output, run->source, session->origin_ns);
        recorder_hand_over(session->recorder);
    }
    return HST_OK;
}

// What an earlier run had to say of interpreters still holds for the recording.
static void update_facts(struct source_facts *facts, struct source_facts latest)
{
    if (!latest.stop_note[0])
        memcpy(latest.stop_note, facts->stop_note, sizeof latest.stop_note);
    if (!latest.native_cause[0])
        memcpy(latest.native_cause, facts->native_cause, sizeof latest.native_cause);
    *facts = latest;
}

static void stop_run(struct session *session)
{
    struct run *run = &session->run;
    run->source->type->stop(run->source);
    if (run->allocations)
        allocations_stop(run->allocations);
    uint64_t end_ns = run->source->state.ended_ns ? run->source->state.ended_ns : os_now_ns();
    marks_stop(run->marks, end_ns);
    update_totals(session, end_ns, true);
    recorder_end_run(session->recorder, end_ns);
    session->earlier_cpu_ns += run->cpu_ns;
    session->result->matches = run->source->state.matches;
    update_facts(&session->result->facts, run->source->facts);
}

// Waits for a launched command, and is done with the source.
static void close_source(struct session *session, struct source *source)
{
    while (session->capture.command && !source->state.command_exited &&
           session->request != SESSION_STOP) {
        source->type->wait(source, SHORTEST_TURN_NS);
        ask_caller(session, false);
    }
    session->result->command_exited = source->state.command_exited;
    session->result->exit_status = source->state.exit_status;
    source->type->free(source);
    session->run.source = NULL;
}

static void close_run(struct session *session)
{
    if (session->run.source)
        close_source(session, session->run.source);
    allocations_free(session->run.allocations);
    session->run.allocations = NULL;
    marks_free(session->run.marks);
    session->run.marks = NULL;
}

// The last run is left open, so that the file is written before its command is waited for.
static hst_status sample_runs(struct session *session, hst_error *err)
{
    for (uint32_t number = 1;; number++) {
        hst_status status = start_run(session, err);
        if (status != HST_OK)
            return status;
        status = sample_until_over(session, err);
        stop_run(session);
        if (status != HST_OK || number >= session->options->repeat)
            return status;
        close_run(session);
        if (session->request != SESSION_GO_ON || session->result->exit_status != 0)
            return HST_OK;
    }
}

static hst_status save(struct session *session, hst_error *err)
{
    struct finished_profile finished;
    hst_status status = recorder_finish(session->recorder, err, &finished);
    if (status != HST_OK)
        return status;
    struct session_result *result = session->result;
    struct source *source = session->run.source;
    int exit_status = source ? source->state.exit_status : result->exit_status;
    finished.profile->info.exit_status = (uint32_t)exit_status;
    result->profile = finished.profile;
    memcpy(result->ends, recorder_counts(session->recorder)->ends, sizeof result->ends);
    memcpy(result->losses, recorder_counts(session->recorder)->losses, sizeof result->losses);
    result->runtimes = recorder_counts(session->recorder)->runtimes;
    return session_output_finish(session->output, finished, source, err, result);
}

static hst_status check_options(const struct session_options *options, hst_error *err)
{
    const struct source_options *capture = &options->capture;
    bool launches = capture->command && capture->command[0];
    if (launches + (capture->pid_count > 0) + capture->all +
            process_selector_is_set(&capture->selector) !=
        1)
        return hst_fail(err, HST_INVALID, "give one target: a command, process ids, or all");
    if (options->repeat > 1 && !launches)
        return hst_fail(err, HST_INVALID, "only a command can be repeated, not a running process");
    if (options->rotate_ns && (options->repeat > 1 || !options->output))
        return hst_fail(err, HST_INVALID, "rotation needs one run and an output file");
    if (capture->wall && capture->event)
        return hst_fail(err, HST_INVALID, "waiting is measured in time, so not by an event");
    return options->allocation_interval_bytes ? allocations_check(capture, err) : HST_OK;
}

static hst_status prepare(struct session *session, hst_error *err)
{
    const struct session_options *options = session->options;
    hst_status status = check_options(options, err);
    if (status == HST_OK)
        status = session_output_new(options, err, &session->output);
    if (status != HST_OK)
        return status;

    session->capture = options->capture;
    session->capture.exits_after &= options->repeat <= 1; // or else another run may follow
    session->capture.may_stop_scripts = source_is_left_open(options->source);
    session->capture.images = &session->images;
    if (session->capture.rate_hz == 0)
        session->capture.rate_hz = DEFAULT_RATE_HZ;

    session->turn_ns = options->is_live ? SHORTEST_TURN_NS : source_turn_ns(&session->capture);
    session->origin_ns = os_now_ns() + options->delay_ns;
    session->next_cut_ns = options->rotate_ns ? session->origin_ns + options->rotate_ns : NEVER;
    session->recorder = recorder_new(&(struct recorder_options){
        .search = &options->search,
        .origin_ns = session->origin_ns,
        .has_allocations = options->allocation_interval_bytes > 0,
        .measures_resident = !options->is_live,
        .on_progress = session_output_on_progress,
        .on_cut = session_output_on_cut,
        .context = session->output,
    });
    if (!session->recorder)
        return hst_fail_memory(err);
    session->capture.sink =
        (struct event_sink){ emit, session, recorder_sink(session->recorder).recipes };
    recorder_name_kernel(session->recorder);
    return HST_OK;
}

hst_status session_run(const struct session_options *options, hst_error *err,
                       struct session_result *result)
{
    *result = (struct session_result){ 0 };
    struct session session = { .options = options, .result = result };
    hst_status status = prepare(&session, err);
    if (status == HST_OK)
        status = sample_runs(&session, err);

    // What was sampled before a failure is still worth saving.
    if (result->source) {
        hst_status saved = save(&session, status == HST_OK ? err : NULL);
        status = status == HST_OK ? saved : status;
    }
    session.failure = status == HST_OK ? NULL : err;
    close_run(&session);
    recorder_free(session.recorder);
    session_output_free(session.output);
    image_cache_fini(&session.images);
    return status;
}

void session_result_fini(struct session_result *result)
{
    profile_free(result->profile);
    buffer_fini(&result->path);
    *result = (struct session_result){ 0 };
}
