// Makes a series of each kind of event in a perf.data file.
#pragma once

#include "formats/perf_data/header.h"
#include "profile/profile.h"

enum { PERF_WAIT_PERIOD_NS = 100000 };

struct event_series {
    uint32_t event; // the first of its kind
    bool has_varying_period;
    uint64_t sample_count;
    uint64_t weight; // which stops growing once it is past MAX_TOTAL_WEIGHT
    uint64_t lost;
};

struct perf_events {
    const struct perf_header *header;
    VECTOR(struct event_series) series;
    VECTOR(uint32_t) series_of_event; // NO_INDEX for one that only carries other records
    uint64_t lost_by_ring;
    uint32_t wait_series; // of formats/perf_data/switches.h; 0 until it has a sample
};

void perf_events_fini(struct perf_events *events);

// Takes in the events that the header has gained. False when memory runs out.
bool perf_events_update(struct perf_events *events);

// Sets the series and weight of a sample of `event`. False if it belongs to no series.
bool perf_events_count_sample(struct perf_events *events, uint32_t event, uint64_t period,
                              struct sample_event *sample);

// Whether its samples are taken as a thread leaves its processor.
bool perf_events_is_switch(const struct perf_events *events, uint32_t event);

// Sets the series of a wait. False when memory runs out.
bool perf_events_count_wait(struct perf_events *events, struct sample_event *sample);

void perf_events_count_lost(struct perf_events *events, uint32_t event, uint64_t lost);

// Once the samples are in the profile: gives each series its name and period, and chooses the
// first. Adds the names of events that have no series to `left_out`.
hst_status perf_events_describe(const struct perf_events *events, struct profile *profile,
                                const char *file_name, struct buffer *left_out, hst_error *err);
