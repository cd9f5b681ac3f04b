// Chooses, names and finds a profile's series.
#include "profile/series.h"

#include "base/text.h"

bool profile_add_series(struct profile *profile, size_t count)
{
    while (profile->series.count < count) {
        if (!vector_append(&profile->series, (struct profile_series){ 0 }))
            return false;
    }
    return true;
}

struct profile profile_series_view(const struct profile *profile, uint32_t series)
{
    struct profile view = *profile;
    if (series == profile->chosen_series)
        return view;
    const struct profile_series *entry = &profile->series.items[series];
    view.info.event = entry->event;
    view.info.period = entry->period;
    view.info.rate_hz = entry->rate_hz;
    view.info.wall = entry->wall;
    view.info.lost = entry->lost;
    view.samples = entry->samples;
    view.chosen_series = series;
    return view;
}

void profile_choose_series(struct profile *profile, uint32_t series)
{
    struct profile_series *left = &profile->series.items[profile->chosen_series];
    left->event = profile->info.event;
    left->period = profile->info.period;
    left->rate_hz = profile->info.rate_hz;
    left->wall = profile->info.wall;
    left->lost = profile->info.lost;
    left->samples = profile->samples;
    *profile = profile_series_view(profile, series);
    profile->series.items[series].samples = (sample_list){ 0 };
}

void profile_remove_series(struct profile *profile, uint32_t series)
{
    struct profile_series *removed = &profile->series.items[series];
    vector_fini(&removed->samples);
    profile->series.count--;
    memmove(removed, removed + 1, (profile->series.count - series) * sizeof *removed);
    if (profile->chosen_series > series)
        profile->chosen_series--;
}

void profile_keep_only_series(struct profile *profile, uint32_t series)
{
    profile_choose_series(profile, series);
    for (uint32_t i = (uint32_t)profile->series.count; i-- > 0;) {
        if (i != series)
            profile_remove_series(profile, i);
    }
}

void profile_empty_every_series(struct profile *profile)
{
    for (uint32_t i = 0; i < profile->series.count; i++)
        profile_series_samples(profile, i)->count = 0;
    profile->frees.count = 0;
    profile->resident.count = 0;
    profile->spans.count = 0;
    profile->wakeups.count = 0;
}

const char *profile_series_name(const struct profile *profile)
{
    string_id name = profile->series.items[profile->chosen_series].name;
    if (name || profile->info.event)
        return profile_string(profile, name ? name : profile->info.event);
    if (!profile->info.period)
        return "samples";
    return profile->info.wall ? "wall" : "cpu";
}

const char *profile_series_unit(const struct profile *profile)
{
    string_id unit = profile->series.items[profile->chosen_series].unit;
    if (profile_period_ns(profile))
        return "nanoseconds";
    return unit ? profile_string(profile, unit) : "count";
}

// perf writes an event's modifiers after its name, as in "page-faults:u". Version 0.1.0 kept a
// unit there, as in "inuse_space (bytes)".
static bool has_stem(const char *name, const char *stem)
{
    return text_starts_with(name, stem) && strchr(":/ ", name[strlen(stem)]);
}

bool series_name_is_execution_time(const char *name)
{
    static const char *const stems[] = { "cpu",        "cpu-time", "cpu_time", "cpu-clock",
                                         "task-clock", "wall",     "samples" };
    for (size_t i = 0; i < COUNT_OF(stems); i++) {
        if (has_stem(name, stems[i]))
            return true;
    }
    return false;
}

bool profile_measures_execution_time(const struct profile *profile)
{
    return profile_period_ns(profile) &&
           (profile->info.wall || series_name_is_execution_time(profile_series_name(profile)));
}

bool profile_weights_are_amounts(const struct profile *profile)
{
    return profile->info.period == 1 && !profile_measures_execution_time(profile);
}

bool profile_weights_are_bytes(const struct profile *profile)
{
    return profile->info.period == 1 && strcmp(profile_series_unit(profile), "bytes") == 0;
}

bool profile_holds_only_sums(const struct profile *profile)
{
    return profile->info.period == 1 && !profile->info.timed;
}

const char *profile_measure(const struct profile *profile)
{
    if (profile_measures_execution_time(profile))
        return profile->info.wall ? "wall time" : "CPU time";
    if (profile_period_ns(profile))
        return profile_series_name(profile);
    return profile_string(profile, profile->info.event);
}

void profile_list_series(const struct profile *profile, struct buffer *out)
{
    for (uint32_t i = 0; i < profile->series.count; i++) {
        struct profile view = profile_series_view(profile, i);
        buffer_printf(out, "%s%s", i ? ", " : "", profile_series_name(&view));
    }
}

static bool also_goes_by(const struct profile *view, const char *name)
{
    if (strcmp(name, "cpu") == 0)
        return profile_measures_execution_time(view) && !view->info.wall;
    // pprof's name for the count of samples, whatever they measure.
    if (strcmp(name, "samples") == 0)
        return view->series.count == 1;
    return has_stem(profile_series_name(view), name);
}

hst_status profile_find_series(const struct profile *profile, const char *name,
                               const char *file_name, hst_error *err, uint32_t *series)
{
    size_t near_matches = 0;
    for (uint32_t i = 0; i < profile->series.count; i++) {
        struct profile view = profile_series_view(profile, i);
        if (strcmp(profile_series_name(&view), name) == 0) {
            *series = i;
            return HST_OK;
        }
        if (also_goes_by(&view, name)) {
            *series = i;
            near_matches++;
        }
    }
    if (near_matches == 1)
        return HST_OK;
    struct buffer names = { 0 };
    profile_list_series(profile, &names);
    error_set(err, HST_NOT_FOUND, "%s: it has no sample type \"%s\", only %s", file_name, name,
              buffer_string(&names));
    buffer_fini(&names);
    return HST_NOT_FOUND;
}
