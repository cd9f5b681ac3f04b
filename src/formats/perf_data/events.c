// Sorts perf's events into series, and works out what a sample of each is worth.
#include "formats/perf_data/events.h"

#include "analyze/rescale.h"
#include "base/time_units.h"
#include "profile/series.h"

enum { TYPE_HARDWARE = 0, TYPE_SOFTWARE = 1, CPU_CLOCK = 0, TASK_CLOCK = 1, DUMMY_EVENT = 9 };
enum { CONTEXT_SWITCHES = 3 };

void perf_events_fini(struct perf_events *events)
{
    vector_fini(&events->series);
    vector_fini(&events->series_of_event);
}

static bool is_software(const struct perf_layout *layout, uint64_t config)
{
    return layout->type == TYPE_SOFTWARE && layout->config == config;
}

static bool is_clock(const struct perf_layout *layout)
{
    return is_software(layout, CPU_CLOCK) || is_software(layout, TASK_CLOCK);
}

// A processor with two kinds of core has one event for each, which differ in the upper half only.
static bool is_same_on_other_core(const struct perf_layout *a, const struct perf_layout *b)
{
    return a->type == TYPE_HARDWARE && b->type == TYPE_HARDWARE && a->config != b->config &&
           (uint32_t)a->config == (uint32_t)b->config;
}

static const struct perf_event_kind *kind_of(const struct perf_events *events, uint32_t series)
{
    return &events->header->events.items[events->series.items[series].event];
}

bool perf_events_update(struct perf_events *events)
{
    size_t count = events->header->events.count;
    for (uint32_t event = (uint32_t)events->series_of_event.count; event < count; event++) {
        const struct perf_layout *layout = &events->header->events.items[event].layout;
        uint32_t series = 0;
        while (series < events->series.count &&
               !is_same_on_other_core(layout, &kind_of(events, series)->layout))
            series++;
        bool is_only_choice = events->series.count == 0 && event + 1 == count;
        if (is_software(layout, DUMMY_EVENT) && !is_only_choice)
            series = NO_INDEX;
        if (series == events->series.count &&
            !vector_append(&events->series, (struct event_series){ .event = event }))
            return false;
        if (!vector_append(&events->series_of_event, series))
            return false;
    }
    return true;
}

static void add_weight(struct event_series *series, uint64_t weight)
{
    series->sample_count++;
    if (weight > MAX_TOTAL_WEIGHT || series->weight > MAX_TOTAL_WEIGHT)
        series->weight = UINT64_MAX;
    else
        series->weight += weight;
}

// To hold a frequency, the kernel changes a counter's period as it goes. Such a sample weighs its
// own period until the mean is known.
bool perf_events_count_sample(struct perf_events *events, uint32_t event, uint64_t period,
                              struct sample_event *sample)
{
    sample->series = events->series_of_event.items[event];
    if (sample->series == NO_INDEX)
        return false;
    const struct perf_layout *layout = &events->header->events.items[event].layout;
    struct event_series *series = &events->series.items[sample->series];
    bool varies = layout->is_frequency && !is_clock(layout) && period;
    sample->weight = varies ? period : 1;
    series->has_varying_period |= varies;
    add_weight(series, sample->weight);
    return true;
}

bool perf_events_is_switch(const struct perf_events *events, uint32_t event)
{
    const struct perf_event_kind *kind = &events->header->events.items[event];
    return is_software(&kind->layout, CONTEXT_SWITCHES) ||
           (kind->name && strcmp(kind->name, "sched:sched_switch") == 0);
}

bool perf_events_count_wait(struct perf_events *events, struct sample_event *sample)
{
    if (!events->wait_series) {
        events->wait_series = (uint32_t)events->series.count;
        if (!vector_append(&events->series, (struct event_series){ 0 }))
            return false;
    }
    sample->series = events->wait_series;
    add_weight(&events->series.items[sample->series], sample->weight);
    return true;
}

void perf_events_count_lost(struct perf_events *events, uint32_t event, uint64_t lost)
{
    uint32_t series = events->series_of_event.items[event];
    if (series != NO_INDEX)
        events->series.items[series].lost += lost;
}

static bool set_period(const struct perf_events *events, struct profile *profile)
{
    const struct event_series *series = &events->series.items[profile->chosen_series];
    const struct perf_layout *layout = &kind_of(events, profile->chosen_series)->layout;
    struct profile_info *info = &profile->info;
    if (layout->period && layout->is_frequency) {
        info->rate_hz = (uint32_t)layout->period;
        info->period = is_clock(layout) ? NS_PER_SECOND / layout->period : 0;
    } else if (layout->period) {
        info->rate_hz = is_clock(layout) ? (uint32_t)(NS_PER_SECOND / layout->period) : 0;
        info->period = layout->period;
    }
    return !series->has_varying_period ||
           rescale_to_mean_period(profile, series->weight, series->sample_count);
}

// A lone clock is named as a recording's is.
static bool set_name(const struct perf_events *events, struct profile *profile)
{
    const struct perf_event_kind *kind = kind_of(events, profile->chosen_series);
    string_id *name = &profile->series.items[profile->chosen_series].name;
    if (!is_clock(&kind->layout))
        profile->info.event = profile_intern(profile, kind->name ? kind->name : "events");
    else if (events->series.count > 1)
        *name = profile_intern(profile, kind->name);
    return profile->info.event != NO_INDEX && *name != NO_INDEX;
}

static bool describe_waits(struct profile *profile)
{
    profile->info.period = PERF_WAIT_PERIOD_NS;
    profile->info.wall = true;
    string_id name = profile_intern(profile, "off-cpu");
    profile->series.items[profile->chosen_series].name = name;
    return name != NO_INDEX;
}

// An event that was only counted, as in a group, would seem never to have happened.
static void remove_unsampled(const struct perf_events *events, struct profile *profile,
                             struct buffer *left_out)
{
    uint32_t place = 1;
    for (uint32_t i = 1; i < events->series.count; i++) {
        const struct perf_event_kind *kind = kind_of(events, i);
        if (events->series.items[i].sample_count || kind->layout.period) {
            place++;
            continue;
        }
        buffer_printf(left_out, "%s%s", left_out->size ? ", " : "",
                      kind->name ? kind->name : "an event");
        profile_remove_series(profile, place);
    }
}

hst_status perf_events_describe(const struct perf_events *events, struct profile *profile,
                                const char *file_name, struct buffer *left_out, hst_error *err)
{
    uint64_t lost_by_event = 0;
    for (size_t i = 0; i < events->series.count; i++) {
        if (events->series.items[i].weight > MAX_TOTAL_WEIGHT)
            return hst_fail(err, HST_LIMIT, "%s: its periods add up to more than 2^62", file_name);
        lost_by_event += events->series.items[i].lost;
    }
    if (!profile_add_series(profile, events->series.count))
        return hst_fail_memory(err);
    for (uint32_t i = 0; i < events->series.count; i++) {
        profile_choose_series(profile, i);
        // A newer perf reports each loss both ways. The ring's count could be of any event.
        profile->info.lost = lost_by_event ? events->series.items[i].lost : events->lost_by_ring;
        bool is_waits = i && i == events->wait_series;
        if (is_waits ? !describe_waits(profile)
                     : !set_name(events, profile) || !set_period(events, profile))
            return hst_fail_memory(err);
    }
    profile_choose_series(profile, 0);
    remove_unsampled(events, profile, left_out);
    return HST_OK;
}
