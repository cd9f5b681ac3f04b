// The columns of the series, and of the samples of all but the default one. Readers may skip these
// tables, so they share no state with the others.
#include "profile/file/tables.h"
#include "profile/series.h"

enum {
    COLUMN_DEFAULT,
    COLUMN_NAME,
    COLUMN_UNIT,
    COLUMN_EVENT,
    COLUMN_PERIOD,
    COLUMN_RATE,
    COLUMN_WALL,
    COLUMN_LOST,
};

enum { COLUMN_SERIES, COLUMN_THREAD, COLUMN_WEIGHT, COLUMN_TIME, COLUMN_STACK, COLUMN_WAIT_KIND };

void series_encode(const struct profile *profile, struct buffer *columns)
{
    buffer_add_uleb(&columns[COLUMN_DEFAULT], profile->chosen_series);
    for (uint32_t i = 0; i < profile->series.count; i++) {
        struct profile_info info = profile_series_view(profile, i).info;
        buffer_add_uleb(&columns[COLUMN_NAME], profile->series.items[i].name);
        buffer_add_uleb(&columns[COLUMN_UNIT], profile->series.items[i].unit);
        buffer_add_uleb(&columns[COLUMN_EVENT], info.event);
        buffer_add_uleb(&columns[COLUMN_PERIOD], info.period);
        buffer_add_uleb(&columns[COLUMN_RATE], info.rate_hz);
        buffer_add_uleb(&columns[COLUMN_WALL], info.wall);
        buffer_add_uleb(&columns[COLUMN_LOST], info.lost);
    }
}

static bool decode_string(struct cursor *column, const struct profile *profile, string_id *id)
{
    uint64_t number = column_number(column);
    *id = (string_id)number;
    return number < profile->strings.strings.count;
}

hst_status series_decode(struct cursor *columns, size_t rows, struct profile *profile)
{
    uint64_t chosen = column_number(&columns[COLUMN_DEFAULT]);
    bool changes_default = profile->series.count > 1 && chosen != profile->chosen_series;
    if (rows < profile->series.count || chosen >= rows || changes_default)
        return HST_CORRUPT;
    if (rows > MAX_SERIES)
        return HST_LIMIT;
    if (!profile_add_series(profile, rows))
        return HST_NO_MEMORY;
    profile->chosen_series = (uint32_t)chosen;
    for (size_t row = 0; row < rows; row++) {
        struct profile_series *series = &profile->series.items[row];
        if (!decode_string(&columns[COLUMN_NAME], profile, &series->name) ||
            !decode_string(&columns[COLUMN_UNIT], profile, &series->unit) ||
            !decode_string(&columns[COLUMN_EVENT], profile, &series->event))
            return HST_CORRUPT;
        series->period = column_number(&columns[COLUMN_PERIOD]);
        series->rate_hz = (uint32_t)column_number(&columns[COLUMN_RATE]);
        series->wall = column_number(&columns[COLUMN_WALL]) != 0;
        series->lost = column_number(&columns[COLUMN_LOST]);
    }
    return HST_OK;
}

void series_samples_encode(const struct profile *profile, uint32_t series, size_t first,
                           size_t rows, struct buffer *columns)
{
    buffer_add_uleb(&columns[COLUMN_SERIES], series);
    struct profile_sample last = { 0 };
    for (size_t i = first; i < first + rows; i++) {
        struct profile_sample sample = profile->series.items[series].samples.items[i];
        buffer_add_uleb(&columns[COLUMN_THREAD], (uint64_t)sample.thread * 2 + sample.waiting);
        buffer_add_uleb(&columns[COLUMN_WEIGHT], sample.weight - 1);
        buffer_add_uleb(&columns[COLUMN_TIME], fold_sign(sample.time_ns - last.time_ns));
        buffer_add_uleb(&columns[COLUMN_STACK], fold_sign((uint64_t)sample.stack - last.stack));
        last = sample;
    }
    wait_kinds_encode(&profile->series.items[series].samples.items[first], rows,
                      &columns[COLUMN_WAIT_KIND]);
}

hst_status series_samples_decode(uint64_t *total_weights, struct cursor *columns, size_t rows,
                                 struct profile *profile)
{
    uint64_t series = column_number(&columns[COLUMN_SERIES]);
    if (series >= profile->series.count || series == profile->chosen_series)
        return HST_CORRUPT;
    sample_list *samples = &profile->series.items[series].samples;
    if (!vector_reserve(samples, samples->count + rows))
        return HST_NO_MEMORY;
    uint64_t time_ns = 0;
    uint64_t stack = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t thread = column_number(&columns[COLUMN_THREAD]);
        uint64_t weight = column_number(&columns[COLUMN_WEIGHT]) + 1;
        enum wait_kind kind = wait_kind_decode(&columns[COLUMN_WAIT_KIND], thread & 1);
        time_ns += unfold_sign(column_number(&columns[COLUMN_TIME]));
        stack += unfold_sign(column_number(&columns[COLUMN_STACK]));
        if (thread / 2 >= profile->threads.count || stack >= profile->stacks.count)
            return HST_CORRUPT;
        if (weight > MAX_TOTAL_WEIGHT - total_weights[series])
            return HST_LIMIT;
        total_weights[series] += weight;
        samples->items[samples->count++] = (struct profile_sample){
            time_ns, weight, (uint32_t)stack, (uint32_t)(thread / 2), thread & 1, kind,
        };
    }
    return HST_OK;
}
