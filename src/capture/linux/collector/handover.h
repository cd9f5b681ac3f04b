// Perf events cannot read a script's frames, which are in the heap. So a process that gets a
// recipe, or often needs a second stack, is handed over to the ptrace sampler, which takes its
// running samples from then on. The kernel's records still tell of its threads, its mappings and
// its waits.
//
// Every function but `handover_new` accepts NULL.
#pragma once

#include "capture/linux/collector/feed.h"
#include "capture/linux/collector/targets.h"
#include "capture/posix/launch.h"

// All of these outlive the handover.
struct handover_options {
    struct source *source; // whose facts have their rate and period, and get the notes
    struct targets *targets;
    struct feed_set *feeds;
    struct launch *launch;
};

// It listens to the target's table of recipes. NULL when memory runs out.
struct handover *handover_new(struct handover_options options);
void handover_free(struct handover *handover);

// How much of a perf sample's weight is to be emitted: none if a stop stands for it, and more than
// its own if earlier ones were dropped for stops that cannot be made. It marks the sample's chain.
uint64_t handover_screen_sample(struct handover *handover, struct event *event);

// How many of the ticks that found the ring full would have been emitted.
uint64_t handover_screen_loss(const struct handover *handover, uint64_t tick_count);

bool handover_keeps_native(const struct handover *handover, uint32_t pid);

// Whether a process was handed over so lately that the next new one may well be an interpreter too.
bool handover_expects_more(const struct handover *handover, uint64_t now_ns);

// When `handover_sample` is next due; UINT64_MAX if no process is handed over.
uint64_t handover_next_ns(const struct handover *handover);

// Takes a tick if one is due, and waits briefly for the threads that have been asked to stop. It
// emits nothing: the samples go to a feed. False if a signal came.
bool handover_sample(struct handover *handover);

// After each batch of records: hands over and takes back the processes whose recipes have changed.
void handover_settle(struct handover *handover);

// While it is true, a wait for that process would collect a stop of ours.
bool handover_holds(const struct handover *handover, uint32_t pid);

// Sampling ends in two steps, around the last reading of the feeds. The second waits for threads
// that have had no processor since they were asked to stop.
void handover_prepare_stop(struct handover *handover);
void handover_complete_stop(struct handover *handover);

// Afterwards these let go of threads that stop later still, as the sampler's functions do.
void handover_release_threads(struct handover *handover);
bool handover_clear_holds(struct handover *handover, uint64_t duration_ns);
