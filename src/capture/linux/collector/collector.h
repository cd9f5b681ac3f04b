// What the perf and bpf sources share. In both the kernel takes the samples by itself, and we wake
// now and then to collect them, in time order with its records of what the target has changed.
#pragma once

#include "capture/linux/collector/attach.h"
#include "capture/linux/collector/channel.h"
#include "capture/linux/collector/handover.h"
#include "capture/linux/collector/reader_limits.h"
#include "capture/linux/collector/targets.h"
#include "capture/linux/collector/tick_drift.h"
#include "capture/linux/cpu_meter.h"
#include "capture/linux/process_finder.h"
#include "capture/posix/launch.h"

// The first member of each source's struct.
struct collector {
    struct source source;
    const struct source_options *options;
    struct counter counter;
    struct tick_drift drift; // every tick, sampled or lost, goes through it
    id_list cpus;
    struct launch launch;
    int command_fd; // readable once the command has exited; -1 if there is none
    struct attach_result attached;
    struct process_finder *finder; // NULL without a selector
    struct attach_steps steps;     // for the processes that it finds
    struct channel changes;        // forks, execs, exits, names and mappings
    struct feed_set feeds;
    struct targets targets;
    struct handover *handover; // NULL unless the source has called `collector_allow_stops`
    bool reads_scripts;        // the source sets it if its samples have script frames
    bool reports_wakeups;      // and this, if it will call `waits_wake`
    struct reader_limits limits;
    struct cpu_meter meter;
    uint64_t *throttled_ns;     // for each processor, when its throttling began; 0 if it has ended
    uint64_t throttled_rest_ns; // under a period, and not yet counted as lost
    uint64_t cpu_ns;
    uint64_t next_metering_ns;
    uint64_t quiet_until_ns;   // changes do not wake us before this
    uint64_t look_interval_ns; // the longest sleep
    uint64_t turn_ns;
    size_t change_count; // in the latest drain, of any process
    bool saw_own_change; // one of those may be the target's
    bool stopped;
};

// Chooses the counter and readies `changes` to be mapped. After a failure too, `collector_fini` is
// due.
hst_status collector_init(struct collector *collector, const struct source_type *type,
                          const struct source_options *options, hst_error *err);

// The event that triggers samples, disabled. The source's `covers_kernel` must be set.
struct perf_event_attr collector_choose_timer(struct collector *collector,
                                              enum longest_sweep longest);

// Counts ticks that gave no sample.
void collector_note_lost_ticks(struct collector *collector, uint64_t time_ns, uint64_t tick_count,
                               enum loss_cause cause);

// Has the kernel follow the target: the held command's process and thread, or the running ones.
// Those that match a selector are followed later, by the same steps.
hst_status collector_follow(struct collector *collector, const struct attach_steps *steps,
                            hst_error *err);

// Has interpreters sampled by stopping them. False when memory runs out.
bool collector_allow_stops(struct collector *collector);

// Emits the first events and releases the command. The source's facts must be set.
hst_status collector_begin(struct collector *collector, hst_error *err);

// Counts the samples that throttling cost the target. Other kinds of record are ignored.
void collector_note_throttling(struct collector *collector, size_t ring,
                               const struct perf_record *record);

// A source's `stop` calls the first, unless `stopped` is set; then ends sampling; then the second.
void collector_prepare_stop(struct collector *collector);
void collector_complete_stop(struct collector *collector);

void collector_fini(struct collector *collector);

// For a source_type.
hst_status collector_poll(struct source *source, uint64_t duration_ns, hst_error *err);
uint64_t collector_cpu_time_ns(struct source *source);
void collector_emit_waits(struct source *source);
void collector_release_threads(struct source *source);
void collector_wait(struct source *source, uint64_t duration_ns);
