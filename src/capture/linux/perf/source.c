// The perf source: a perf event on each thread of the target, which new threads and processes
// inherit. With each sample the kernel copies the user registers and the top of the stack.
#include <errno.h>

#include "capture/linux/collector/collector.h"
#include "capture/linux/collector/inherited_events.h"
#include "capture/linux/collector/spool.h"
#include "capture/linux/collector/tracepoint.h"
#include "capture/linux/remote_stack.h"
#include "os/clock.h"
#include "os/limits.h"

enum {
    MAX_STACK_BYTES = 65528, // a record's size has 16 bits
    // A sample takes the room of the largest copy, however short the stack is.
    LEAST_SAMPLES_IN_RING = 8,
    LEAST_SAMPLES_WITHOUT_SPOOL = 32,
    SAMPLE_RINGS_BYTES = 16 << 20, // of all processors together, unless there are very many
    LEAST_WANTED_RING_BYTES = 1 << 20,
    MOST_RING_BYTES = 8 << 20,
    LEAST_RING_BYTES = 64 << 10,
    // The other rings, as parts of the one for samples.
    CHANGES_FRACTION = 32,
    SWITCHES_FRACTION = 16,
};

#define SHORTEST_LOOK_INTERVAL_NS (1 * NS_PER_MS)

// A thread that uses up its time slice may wait two of the scheduler's ticks for the next.
#define LEAST_RING_NS_WITHOUT_SPOOL (8 * NS_PER_MS)

struct perf {
    struct collector collector;
    struct channel samples;
    struct spool *spool; // for `samples`, if its rings are small; or NULL
    struct channel switches;
    struct inherited_events inherited_events;
    struct perf_sample_storage storage;
    uint64_t pointer_auth_mask;
    uint64_t lost_count;    // that the kernel has reported in the rings
    struct map first_event; // by thread and ring, where a thread may have two events
};

// A thread that was created during the attach may have both an inherited event and its own.
static bool is_duplicate(struct perf *perf, size_t ring, const struct perf_record *record)
{
    if (!perf->collector.attached.may_overlap)
        return false;
    uint64_t key = (uint64_t)ring << 32 | record->tid;
    uint32_t id = (uint32_t)record->id & INT32_MAX;
    uint32_t first = map_get(&perf->first_event, key);
    if (first == NO_INDEX)
        map_put(&perf->first_event, key, id);
    return first != NO_INDEX && first != id;
}

static void handle_change(void *context, size_t ring, const struct perf_record *record)
{
    (void)ring;
    struct perf *perf = context;
    bool ends_tid =
        record->kind == PERF_KIND_EXIT || (record->kind == PERF_KIND_COMM && record->comm.is_exec);
    for (size_t i = 0; ends_tid && perf->first_event.count && i < perf->samples.rings.count; i++)
        map_remove(&perf->first_event, (uint64_t)i << 32 | record->tid);
    targets_handle(&perf->collector.targets, record);
}

static void emit_sample(struct perf *perf, const struct perf_record *record)
{
    if (!tick_drift_keep(&perf->collector.drift, 1))
        return;
    struct event event;
    event.kind = EVENT_SAMPLE;
    event.time_ns = record->time_ns;
    event.pid = record->pid;
    event.tid = record->tid;
    perf_sample_convert(&perf->samples.layout, HOST_ARCH, &record->sample, &perf->storage,
                        &event.sample);
    event.sample.weight = handover_screen_sample(perf->collector.handover, &event);
    if (!event.sample.weight)
        return;
    event.sample.snapshot.pointer_auth_mask = perf->pointer_auth_mask;
    event.sample.snapshot.memory = remote_memory(record->tid);
    targets_emit_sample(&perf->collector.targets, &event);
}

static void handle_sample(void *context, size_t ring, const struct perf_record *record)
{
    struct perf *perf = context;
    if (record->kind == PERF_KIND_SAMPLE && !is_duplicate(perf, ring, record)) {
        emit_sample(perf, record);
    } else if (record->kind == PERF_KIND_LOST || record->kind == PERF_KIND_LOST_SAMPLES) {
        if (record->kind == PERF_KIND_LOST)
            perf->lost_count += record->lost;
        collector_note_lost_ticks(&perf->collector, record->time_ns, record->lost, LOSS_FULL_RING);
    } else {
        collector_note_throttling(&perf->collector, ring, record);
    }
}

static void handle_switch(void *context, size_t ring, const struct perf_record *record)
{
    (void)ring;
    struct waits *waits = ((struct perf *)context)->collector.targets.waits;
    if (record->kind == PERF_KIND_LOST)
        waits_note_loss(waits, LOST_SWITCHES, record->time_ns, os_now_ns());
    else if (record->context_switch.out)
        waits_switch_out(waits, record->time_ns, record->tid, record->context_switch.preempted,
                         NULL);
    else
        waits_switch_in(waits, record->time_ns, record->tid);
}

static hst_status check_counter(struct collector *collector, hst_error *err)
{
    const struct counter *counter = &collector->counter;
    if (counter->name && tracepoint_crosses_threads(counter->name) && !collector->options->all)
        return hst_fail(err, HST_INVALID,
                        "%s needs the bpf source: for the perf source, the kernel would copy the "
                        "stacks of other processes too, and count some hits twice\n"
                        "`hotstack doctor` says what that source needs",
                        counter->name);
    collector->source.facts.covers_kernel = counter_check(counter, true, NULL) == HST_OK;
    if (collector->source.facts.covers_kernel)
        return HST_OK;
    hst_status status = counter_check(counter, false, err);
    if (status == HST_OK && counter->only_in_kernel)
        return hst_fail(err, HST_INVALID,
                        "%s: these happen only in the kernel, which this user may not sample\n"
                        "%s%s",
                        counter->name, os_user_is_root() ? "add CAP_PERFMON" : "run as root",
                        counter->type == PERF_TYPE_TRACEPOINT
                            ? ""
                            : ", or use --wall to see where threads wait");
    return status;
}

static void direct_at_target(struct channel *channel, const struct source_options *options)
{
    channel->every_task = options->all;
    channel->attr.inherit = !options->all;
    perf_attr_set(&channel->attr, PERF_ATTR_BIT_INHERIT_THREAD,
                  !options->all && !options->follow_children);
    channel->attr.disabled = channel->attr.enable_on_exec = options->command != NULL;
}

static void prepare_channels(struct perf *perf)
{
    struct collector *collector = &perf->collector;
    bool with_kernel = collector->source.facts.covers_kernel;
    struct perf_event_attr attr = collector_choose_timer(
        collector, collector->options->all ? SWEEP_OF_PROCESSOR_TIMER : SWEEP_OF_THREAD_TIMER);
    attr.sample_type |=
        PERF_SAMPLE_IP | PERF_SAMPLE_ID | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    if (with_kernel)
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr.exclude_callchain_user = 1;
    attr.sample_regs_user = perf_register_mask(HOST_ARCH);
    attr.read_format = CHANNEL_READ_LOST;
    perf->samples = (struct channel){
        .attr = attr, .wake = WAKE_WHEN_FILLING, .handle = handle_sample, .context = perf
    };

    attr = counter_plain_attr();
    attr.context_switch = 1;
    perf->switches = (struct channel){ .attr = attr,
                                       .wake = WAKE_WHEN_FILLING,
                                       .reports_filling = true,
                                       .handle = handle_switch,
                                       .context = perf };

    collector->changes.handle = handle_change;
    perf_attr_set(&collector->changes.attr, PERF_ATTR_BIT_BUILD_ID, !collector->options->all);
    direct_at_target(&collector->changes, collector->options);
    direct_at_target(&perf->samples, collector->options);
    direct_at_target(&perf->switches, collector->options);
    perf->samples.muted = perf->switches.muted = !collector->options->command;
}

static hst_status map_rings_of_size(struct perf *perf, size_t size, hst_error *err)
{
    struct collector *collector = &perf->collector;
    const id_list *cpus = &collector->cpus;
    hst_status status = channel_map(&perf->samples, cpus, size, err);
    if (status == HST_OK)
        status = channel_map(&collector->changes, cpus, size / CHANGES_FRACTION, err);
    if (status == HST_OK && collector->options->wall)
        status = channel_map(&perf->switches, cpus, size / SWITCHES_FRACTION, err);
    if (status != HST_OK) {
        channel_unmap(&perf->samples);
        channel_unmap(&collector->changes);
        channel_unmap(&perf->switches);
    }
    return status;
}

// How much memory may be locked depends on what this user's other profilers hold, so we try.
static hst_status map_rings(struct perf *perf, hst_error *err)
{
    size_t size = MOST_RING_BYTES;
    while (size > LEAST_WANTED_RING_BYTES && size * perf->collector.cpus.count > SAMPLE_RINGS_BYTES)
        size /= 2;
    for (; size >= LEAST_RING_BYTES; size /= 2) {
        hst_status status = map_rings_of_size(perf, size, err);
        if (status != HST_LIMIT)
            return status;
    }
    return channel_fail_locking(err);
}

static void choose_stack_size(struct perf *perf)
{
    struct source_facts *facts = &perf->collector.source.facts;
    size_t asked = perf->collector.options->stack_limit_bytes;
    size_t size = asked && asked < MAX_STACK_BYTES ? asked : MAX_STACK_BYTES;
    size_t room = perf->samples.ring_size / LEAST_SAMPLES_IN_RING;
    if (room < size) {
        size = room;
        snprintf(facts->note, sizeof facts->note,
                 "little memory may be locked, so only %zu KB of each stack is copied; raise "
                 "ulimit -l",
                 size >> 10);
    } else if (asked > MAX_STACK_BYTES) {
        snprintf(facts->note, sizeof facts->note,
                 "perf events copy at most 64 KB of a running thread's stack");
    }
    facts->stack_limit_bytes = (size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1);
    perf->samples.attr.sample_stack_user = (uint32_t)facts->stack_limit_bytes;
}

static int open_events(struct perf *perf, int tid)
{
    int number = channel_open(&perf->samples, tid);
    if (!number)
        number = channel_open(&perf->switches, tid);
    return number ? number : channel_open(&perf->collector.changes, tid);
}

static int follow_thread(void *context, uint32_t tid)
{
    struct perf *perf = context;
    if (inherited_events_include(&perf->inherited_events, tid))
        return EALREADY;
    int number = open_events(perf, (int)tid);
    inherited_events_note_followed(&perf->inherited_events, tid);
    return number;
}

// Without this, each restart of a service would leave its descriptors open.
static void prepare_attach(void *context)
{
    struct perf *perf = context;
    channel_close_ended(&perf->samples);
    channel_close_ended(&perf->switches);
    channel_close_ended(&perf->collector.changes);
    inherited_events_fini(&perf->inherited_events);
    perf->inherited_events = (struct inherited_events){ .changes = &perf->collector.changes };
}

static hst_status follow_target(struct perf *perf, hst_error *err)
{
    if (perf->collector.options->all) {
        int number = open_events(perf, EVERY_TASK);
        return number ? counter_fail(err, number, true) : HST_OK;
    }
    struct attach_steps steps = { .prepare = prepare_attach,
                                  .follow_thread = follow_thread,
                                  .context = perf };
    perf->inherited_events.changes = &perf->collector.changes;
    hst_status status = collector_follow(&perf->collector, &steps, err);
    inherited_events_fini(&perf->inherited_events);
    return status;
}

static hst_status unmute(struct channel *channel, hst_error *err)
{
    int number = channel_unmute(channel);
    return number ? counter_fail(err, number, channel->every_task) : HST_OK;
}

static hst_status add_feeds(struct perf *perf, hst_error *err)
{
    struct feed_set *feeds = &perf->collector.feeds;
    if (!channel_add_feeds(&perf->switches, feeds))
        return hst_fail_memory(err);
    size_t sample_count = perf->samples.ring_size / perf->samples.attr.sample_stack_user;
    uint64_t lasting_ns = sample_count * NS_PER_SECOND / perf->collector.counter.rate_hz;
    if (sample_count >= LEAST_SAMPLES_WITHOUT_SPOOL && lasting_ns >= LEAST_RING_NS_WITHOUT_SPOOL)
        return channel_add_feeds(&perf->samples, feeds) ? HST_OK : hst_fail_memory(err);
    int number = spool_start(&perf->samples, feeds, &perf->spool);
    return number ? counter_fail(err, number, false) : HST_OK;
}

static hst_status set_up(struct perf *perf, hst_error *err)
{
    struct collector *collector = &perf->collector;
    hst_status status = check_counter(collector, err);
    if (status != HST_OK)
        return status;
    prepare_channels(perf);
    status = map_rings(perf, err);
    if (status != HST_OK)
        return status;
    choose_stack_size(perf);
    status = follow_target(perf, err);
    if (status == HST_OK)
        status = add_feeds(perf, err);
    if (status != HST_OK)
        return status;

    const struct source_options *options = collector->options;
    if (options->may_stop_scripts && options->sink.recipes && !collector_allow_stops(collector))
        return hst_fail_memory(err);
    perf->pointer_auth_mask = remote_pointer_auth_mask();
    // A wait's stack can be read only while it lasts.
    if (options->wall && collector->counter.period < collector->look_interval_ns)
        collector->look_interval_ns = collector->counter.period > SHORTEST_LOOK_INTERVAL_NS
                                          ? collector->counter.period
                                          : SHORTEST_LOOK_INTERVAL_NS;
    status = unmute(&perf->switches, err);
    if (status == HST_OK)
        status = collector_begin(collector, err);
    return status == HST_OK ? unmute(&perf->samples, err) : status;
}

static void perf_free(struct source *source)
{
    struct perf *perf = (struct perf *)source;
    spool_free(perf->spool);
    channel_fini(&perf->samples);
    channel_fini(&perf->switches);
    collector_fini(&perf->collector);
    inherited_events_fini(&perf->inherited_events);
    map_fini(&perf->first_event);
    free(perf);
}

static void perf_stop(struct source *source)
{
    struct perf *perf = (struct perf *)source;
    struct collector *collector = &perf->collector;
    if (collector->stopped)
        return;
    channel_disable(&perf->samples);
    collector_prepare_stop(collector);
    channel_disable(&perf->switches);
    collector_complete_stop(collector);
    // A ring tells of its losses only before a later record, and there may have been none.
    // Linux 7.3 also skips ticks at a high rate, and tells of those in no record.
    uint64_t lost_count = channel_lost_count(&perf->samples);
    enum loss_cause cause =
        channel_may_have_ended_full(&perf->samples) ? LOSS_FULL_RING : LOSS_SKIPPED;
    if (lost_count > perf->lost_count)
        collector_note_lost_ticks(collector, collector->feeds.reached_ns,
                                  lost_count - perf->lost_count, cause);
    // A command that runs on is then rid of our events.
    channel_close(&perf->samples);
    channel_close(&perf->switches);
}

static hst_status perf_probe(hst_error *err)
{
    struct counter counter;
    hst_status status = counter_choose(NULL, 1, err, &counter);
    return status == HST_OK ? counter_check(&counter, false, err) : status;
}

extern const struct source_type perf_source;

static hst_status perf_start(const struct source_options *options, hst_error *err,
                             struct source **source)
{
    struct perf *perf = calloc(1, sizeof *perf);
    if (!perf)
        return hst_fail_memory(err);
    hst_status status = collector_init(&perf->collector, &perf_source, options, err);
    if (status == HST_OK)
        status = set_up(perf, err);
    if (status == HST_OK)
        *source = &perf->collector.source;
    else
        perf_free(&perf->collector.source);
    return status;
}

const struct source_type perf_source = {
    .name = "perf",
    .benefit = "samples without stopping the target, at a fraction of the cost",
    .probe = perf_probe,
    .start = perf_start,
    .poll = collector_poll,
    .cpu_time_ns = collector_cpu_time_ns,
    .emit_waits = collector_emit_waits,
    .stop = perf_stop,
    .release_threads = collector_release_threads,
    .wait = collector_wait,
    .free = perf_free,
};
