// The bpf source: a timer on each processor runs a BPF program, which copies the target's whole
// live stack. No event is attached to the target, so its context switches cost nothing more.
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "capture/arguments.h"
#include "capture/linux/bpf/kernel_version.h"
#include "capture/linux/bpf/records.h"
#include "capture/linux/bpf/ring.h"
#include "capture/linux/bpf/sampler.h"
#include "capture/linux/collector/collector.h"
#include "capture/linux/collector/tracepoint.h"
#include "os/clock.h"

enum {
    DEFAULT_STACK_BYTES = (1 << 20) + STACK_PAGE_SIZE, // so that a full MiB and its red zone fit
    MOST_STACK_BYTES = 15 << 20,                       // a record must be under 16 MiB
    UNKNOWN_STACK_BYTES = 128 << 10,
    LEAST_RING_BYTES = 4 << 20,
    LEAST_BURSTY_RING_BYTES = 8 << 20, // switches and events keep to no rate
    RING_BYTES_PER_CPU = 1 << 20,
    RING_BYTES_PER_HZ = 400, // of each processor: 25 ms of samples of 16 KB
    MOST_RING_BYTES_FOR_CPUS = 128 << 20,
    LEAST_STACKS_IN_RING = 3,
    WAKE_AT_FRACTION = 3,
    CHANGES_RING_BYTES = 256 << 10,
    LEAST_CHANGES_RING_BYTES = 16 << 10,
};

#define WALL_LOOK_INTERVAL_NS (10 * NS_PER_MS)

struct bpf {
    struct collector collector;
    struct sampler sampler;
    struct ring ring;
    struct records records;
    VECTOR(int) timer_fds; // or the one event of a tracepoint
    uint64_t lost_samples; // as last read
};

static void report_lost_samples(struct bpf *bpf)
{
    uint64_t samples = __atomic_load_n(&bpf->sampler.memory->lost_samples, __ATOMIC_RELAXED);
    collector_note_lost_ticks(&bpf->collector, bpf->collector.feeds.reached_ns,
                              samples - bpf->lost_samples, LOSS_FULL_RING);
    bpf->lost_samples = samples;
}

static enum trigger choose_trigger(const struct counter *counter)
{
    if (counter->type != PERF_TYPE_TRACEPOINT)
        return TRIGGER_OVERFLOW;
    return tracepoint_is_system_call(counter->name) ? TRIGGER_SYSTEM_CALL : TRIGGER_TRACEPOINT;
}

static struct sampler_settings choose_settings(struct collector *collector)
{
    const struct source_options *options = collector->options;
    struct source_facts *facts = &collector->source.facts;
    size_t limit = options->stack_limit_bytes ? options->stack_limit_bytes : DEFAULT_STACK_BYTES;
    if (limit > MOST_STACK_BYTES) {
        limit = MOST_STACK_BYTES;
        snprintf(facts->note, sizeof facts->note, "at most %d MB of a stack can be copied",
                 MOST_STACK_BYTES >> 20);
    }
    limit = (limit + STACK_PAGE_SIZE - 1) / STACK_PAGE_SIZE * STACK_PAGE_SIZE;
    facts->stack_limit_bytes = limit;
    facts->covers_kernel = true;
    return (struct sampler_settings){
        .period_ns = NS_PER_SECOND / collector->counter.rate_hz,
        .stack_limit_bytes = (uint32_t)limit,
        .unknown_stack_bytes = options->stack_limit_bytes ? (uint32_t)limit : UNKNOWN_STACK_BYTES,
        .trigger = choose_trigger(&collector->counter),
        .every_process = options->all,
        .follow_children = options->follow_children,
        .with_arguments = arguments_are_wanted(options),
    };
}

// A ring costs its memory for the whole recording, and 0.3 ms for each megabyte at the start.
static size_t choose_ring_size(const struct collector *collector, size_t largest_record)
{
    size_t per_cpu = (size_t)collector->counter.rate_hz * RING_BYTES_PER_HZ;
    if (per_cpu < RING_BYTES_PER_CPU)
        per_cpu = RING_BYTES_PER_CPU;
    const struct source_options *options = collector->options;
    bool is_bursty = options->wall || options->event;
    size_t size = is_bursty ? LEAST_BURSTY_RING_BYTES : LEAST_RING_BYTES;
    if (is_bursty)
        per_cpu *= 2;
    while (size < LEAST_STACKS_IN_RING * largest_record ||
           (size < collector->cpus.count * per_cpu && size < MOST_RING_BYTES_FOR_CPUS))
        size *= 2;
    return size;
}

static hst_status load_sampler(struct bpf *bpf, hst_error *err)
{
    struct collector *collector = &bpf->collector;
    struct sampler_settings settings = choose_settings(collector);
    size_t largest_stack = settings.stack_limit_bytes > SIDE_STACK_BYTES
                               ? settings.stack_limit_bytes
                               : SIDE_STACK_BYTES;
    size_t largest_record = sizeof(struct stack_record) + largest_stack + MOST_SPARE_BYTES;
    size_t size = choose_ring_size(collector, largest_record);
    settings.wake_bytes = size / WAKE_AT_FRACTION;
    hst_status status = sampler_load(&bpf->sampler, settings, size, collector->options->wall, err);
    if (status != HST_OK)
        return status;
    bpf->records.collector = collector;
    bpf->records.sampler = &bpf->sampler;
    chains_init(&bpf->records.chains, &bpf->sampler, collector->options->sink.recipes,
                &collector->source.facts);
    bpf->ring.handle = records_handle;
    bpf->ring.context = &bpf->records;
    status = ring_map(&bpf->ring, bpf->sampler.ring_fd, size, largest_record, err);
    if (status == HST_OK && !feed_set_add(&collector->feeds, &bpf->ring.feed))
        return hst_fail_memory(err);
    return status;
}

// An event inherited by the target's threads would slow each of their switches, so we hear of
// every process's changes, and drop the others' as they come.
static hst_status listen_for_changes(struct collector *collector, hst_error *err)
{
    struct channel *changes = &collector->changes;
    changes->every_task = true;
    hst_status status = HST_LIMIT;
    for (size_t size = CHANGES_RING_BYTES; status == HST_LIMIT && size >= LEAST_CHANGES_RING_BYTES;
         size /= 2) {
        channel_unmap(changes);
        status = channel_map(changes, &collector->cpus, size, err);
    }
    if (status == HST_LIMIT)
        return channel_fail_locking(err);
    int number = status == HST_OK ? channel_open(changes, EVERY_TASK) : 0;
    return number ? counter_fail(err, number, true) : status;
}

static hst_status open_timers(struct bpf *bpf, hst_error *err)
{
    const id_list *cpus = &bpf->collector.cpus;
    struct perf_event_attr attr = collector_choose_timer(&bpf->collector, SWEEP_OF_PROCESSOR_TIMER);
    if (!vector_reserve(&bpf->timer_fds, cpus->count))
        return hst_fail_memory(err);
    for (size_t i = 0; i < cpus->count; i++) {
        int fd = counter_open(&attr, EVERY_TASK, (int)cpus->items[i]);
        if (fd < 0)
            return counter_fail(err, errno, true);
        bpf->timer_fds.items[bpf->timer_fds.count++] = fd;
        if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf->sampler.tick_fd) != 0)
            return counter_fail(err, errno, true);
        // The program takes the samples, so the timer writes only that it was throttled.
        int number = channel_share_ring(&bpf->collector.changes, i, fd);
        if (number)
            return counter_fail(err, number, true);
    }
    return HST_OK;
}

// A program on one event of a tracepoint runs for every thread and processor, until that is closed.
static hst_status hook_tracepoint(struct bpf *bpf, hst_error *err)
{
    struct perf_event_attr attr = counter_attr(&bpf->collector.counter, true);
    if (!vector_reserve(&bpf->timer_fds, 1))
        return hst_fail_memory(err);
    int fd = counter_open(&attr, OWN_TASK, -1);
    if (fd < 0)
        return counter_fail(err, errno, false);
    bpf->timer_fds.items[bpf->timer_fds.count++] = fd;
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf->sampler.tick_fd) != 0)
        return hst_fail(err, HST_UNSUPPORTED,
                        "cannot attach BPF to %s (%s); a kprobe or uprobe needs the perf source",
                        bpf->collector.counter.name, strerror(errno));
    return HST_OK;
}

static void switch_timers(const struct bpf *bpf, bool on)
{
    if (bpf->sampler.settings.trigger != TRIGGER_OVERFLOW) {
        __atomic_store_n(&bpf->sampler.memory->takes_hits, on, __ATOMIC_SEQ_CST);
        return;
    }
    for (size_t i = 0; i < bpf->timer_fds.count; i++)
        ioctl(bpf->timer_fds.items[i], on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void close_timers(struct bpf *bpf)
{
    for (size_t i = 0; i < bpf->timer_fds.count; i++)
        close(bpf->timer_fds.items[i]);
    vector_fini(&bpf->timer_fds);
}

static int follow_process(void *context, uint32_t pid)
{
    struct bpf *bpf = context;
    if (pid >= PID_LIMIT)
        return ESRCH;
    // Without its mappings nothing could be unwound. It is also the kernel's own test of who may
    // look. If we have file capabilities, a held command fails it, but only until its exec.
    int fd = proc_open(pid, 0, "maps");
    if (fd < 0 && !bpf->collector.options->command && (errno == EACCES || errno == EPERM))
        return errno;
    if (fd >= 0)
        close(fd);
    __atomic_fetch_or(&bpf->sampler.memory->followed[pid / PIDS_PER_WORD],
                      UINT64_C(1) << pid % PIDS_PER_WORD, __ATOMIC_SEQ_CST);
    return 0;
}

static hst_status set_up(struct bpf *bpf, hst_error *err)
{
    struct collector *collector = &bpf->collector;
    const struct source_options *options = collector->options;
    collector->targets.confirms_exits = true;
    collector->targets.reports_arguments = true;
    collector->reads_scripts = true;
    collector->reports_wakeups = true;
    if (options->wall)
        collector->look_interval_ns = WALL_LOOK_INTERVAL_NS;
    struct attach_steps steps = { .follow_process = follow_process, .context = bpf };
    bool has_timers = collector->counter.type != PERF_TYPE_TRACEPOINT;
    hst_status status =
        options->event && has_timers ? counter_check(&collector->counter, true, err) : HST_OK;
    if (status == HST_OK)
        status = load_sampler(bpf, err);
    if (status == HST_OK)
        status = listen_for_changes(collector, err);
    if (status == HST_OK)
        status = has_timers ? open_timers(bpf, err) : hook_tracepoint(bpf, err);
    if (status == HST_OK)
        status = collector_follow(collector, &steps, err);
    if (status == HST_OK && options->wall)
        status = sampler_hook_switches(&bpf->sampler, err);
    if (status != HST_OK)
        return status;
    switch_timers(bpf, true);
    return collector_begin(collector, err);
}

static void bpf_free(struct source *source)
{
    struct bpf *bpf = (struct bpf *)source;
    close_timers(bpf);
    ring_fini(&bpf->ring);
    records_fini(&bpf->records);
    sampler_fini(&bpf->sampler);
    collector_fini(&bpf->collector);
    free(bpf);
}

static hst_status bpf_poll(struct source *source, uint64_t duration_ns, hst_error *err)
{
    struct bpf *bpf = (struct bpf *)source;
    hst_status status = collector_poll(source, duration_ns, err);
    report_lost_samples(bpf);
    return status;
}

static void bpf_stop(struct source *source)
{
    struct bpf *bpf = (struct bpf *)source;
    if (bpf->collector.stopped)
        return;
    switch_timers(bpf, false); // closing is slow, and waits would go on meanwhile
    collector_prepare_stop(&bpf->collector);
    sampler_unhook(&bpf->sampler);
    collector_complete_stop(&bpf->collector);
    if (bpf->sampler.settings.trigger != TRIGGER_OVERFLOW)
        targets_emit_lost(&bpf->collector.targets, bpf->collector.feeds.reached_ns,
                          sampler_missed_hits(&bpf->sampler), LOSS_UNKNOWN);
    close_timers(bpf);
    report_lost_samples(bpf);
}

static hst_status bpf_probe(hst_error *err)
{
    hst_status status = kernel_version_check_running(err);
    if (status == HST_OK)
        status = sampler_probe(err);
    if (status != HST_OK)
        return status;
    struct perf_event_attr attr = counter_plain_attr();
    int fd = counter_open(&attr, EVERY_TASK, 0);
    if (fd < 0)
        return counter_fail(err, errno, true);
    close(fd);
    return HST_OK;
}

extern const struct source_type bpf_source;

static hst_status bpf_start(const struct source_options *options, hst_error *err,
                            struct source **source)
{
    hst_status status = bpf_probe(err);
    if (status != HST_OK)
        return status;
    struct bpf *bpf = calloc(1, sizeof *bpf);
    if (!bpf)
        return hst_fail_memory(err);
    status = collector_init(&bpf->collector, &bpf_source, options, err);
    if (status == HST_OK)
        status = set_up(bpf, err);
    if (status == HST_OK)
        *source = &bpf->collector.source;
    else
        bpf_free(&bpf->collector.source);
    return status;
}

const struct source_type bpf_source = {
    .name = "bpf",
    .benefit =
        "copies whole stacks up to a megabyte, and sees short threads and time in the kernel",
    .probe = bpf_probe,
    .start = bpf_start,
    .poll = bpf_poll,
    .cpu_time_ns = collector_cpu_time_ns,
    .emit_waits = collector_emit_waits,
    .stop = bpf_stop,
    .wait = collector_wait,
    .free = bpf_free,
};
