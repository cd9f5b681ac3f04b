// Asks which series there are, then for each one's sum by stack, then for those stacks and frames.
#include "remote/clickhouse/pull.h"

#include <inttypes.h>

#include "analyze/rescale.h"
#include "base/time_units.h"
#include "profile/memory.h"
#include "profile/series.h"
#include "remote/clickhouse/answers.h"
#include "remote/clickhouse/schema.h"
#include "remote/upload.h"

enum { UNKNOWN_TABLE = 60, UNKNOWN_DATABASE = 81, READONLY = 164, SETTING_CONSTRAINT = 452 };

// A row has up to 100 KB of arrays, and FINAL copies each into a block of 65,536 rows by default.
// Small blocks stay in the processor's cache, which spares the server a third of its work.
#define SMALL_BLOCKS " SETTINGS max_block_size = 64"

// One series at one period. Hosts may sample at different rates.
struct measurement {
    string_id name;
    string_id unit;
    string_id event;
    bool wall;
    uint64_t period;
    uint32_t rate_hz;
    uint64_t lost;
    struct buffer sums; // rows of a stack's id and its weight
};

struct puller {
    struct endpoint *endpoint;
    struct database database;
    const struct pull_request *request;
    struct http_response response;
    struct answers answers;
    VECTOR(struct measurement) measurements; // the default series first
    uint64_t start_ns;
    uint64_t end_ns;
    bool refuses_settings;
    size_t level_count; // the most recordings whose live memory has been added up
};

static hst_status explain(const struct puller *puller, hst_status status, hst_error *err)
{
    if (status == HST_CORRUPT)
        return hst_fail(err, status, "%s: its answer is not what hotstack's tables give",
                        puller->endpoint->name);
    return status == HST_OK ? HST_OK : hst_fail_memory(err);
}

// FINAL drops the copies of a repeated upload that the server has yet to merge.
static void add_table(struct buffer *out, const struct puller *puller)
{
    buffer_printf(out, " FROM `%s`.samples FINAL", puller->database.name);
}

static void add_conditions(struct buffer *out, const struct puller *puller)
{
    const struct pull_request *request = puller->request;
    buffer_printf(out,
                  " PREWHERE last_time >= toDateTime(%" PRIu64 ") AND first_time < "
                  "toDateTime(%" PRIu64 ")",
                  request->from_seconds, request->to_seconds);
    for (size_t i = 0; i < request->labels->list.count; i++) {
        struct label label = request->labels->list.items[i];
        if (label_is_built_in(label.key)) {
            buffer_printf(out, " AND %s = ", label.key);
        } else {
            buffer_add_string(out, " AND label_values[indexOf(label_keys, ");
            sql_add_literal(out, label.key);
            buffer_add_string(out, ")] = ");
        }
        sql_add_literal(out, label.value);
    }
}

static bool read_measurement(struct puller *puller, struct cursor *c)
{
    struct measurement found = { .name = answers_read_string(&puller->answers, c) };
    found.unit = answers_read_string(&puller->answers, c);
    found.event = answers_read_string(&puller->answers, c);
    found.wall = cursor_u8(c);
    found.period = cursor_u64(c);
    found.rate_hz = cursor_u32(c);
    found.lost = cursor_u64(c);
    uint64_t start_ns = cursor_u64(c);
    uint64_t end_ns = cursor_u64(c);
    puller->start_ns = start_ns < puller->start_ns ? start_ns : puller->start_ns;
    puller->end_ns = end_ns > puller->end_ns ? end_ns : puller->end_ns;
    if (found.period == 0 || found.lost > MAX_TOTAL_WEIGHT / MAX_SERIES / MAX_SERIES ||
        puller->measurements.count == MAX_SERIES)
        cursor_fail(c);
    return found.name != NO_INDEX && found.unit != NO_INDEX && found.event != NO_INDEX &&
           vector_append(&puller->measurements, found);
}

// Each row of an upload has all of its losses, since no one knows whose samples those were.
static hst_status list_measurements(struct puller *puller, hst_error *err)
{
    struct buffer statement = { 0 };
    buffer_add_string(&statement,
                      "SELECT " SERIES_COLUMNS ", max(rate_hz), "
                      "toUInt64(arraySum(x -> x.2, groupUniqArrayIf((upload, lost), lost > 0))), "
                      "min(start_ns), max(end_ns)");
    add_table(&statement, puller);
    add_conditions(&statement, puller);
    buffer_add_string(&statement, " GROUP BY " SERIES_COLUMNS " ORDER BY min(series_number), "
                                  "uniqExact(host) DESC, " SERIES_COLUMNS " FORMAT RowBinary");
    hst_status status = sql_run(puller->endpoint, &statement, err, &puller->response);
    long code = status == HST_OK ? 0 : sql_error_code(&puller->response);
    if ((code == UNKNOWN_TABLE || code == UNKNOWN_DATABASE) &&
        !strstr(buffer_string(&puller->response.body), "_local"))
        return hst_fail(err, HST_NOT_FOUND, "%s: nothing has been pushed to this database",
                        puller->endpoint->name);
    if (status != HST_OK)
        return status;
    struct cursor c = cursor_over(buffer_bytes(&puller->response.body));
    while (cursor_left(&c)) {
        if (!read_measurement(puller, &c))
            return hst_fail_memory(err);
    }
    return explain(puller, c.failed ? HST_CORRUPT : HST_OK, err);
}

static hst_status count_hosts(struct puller *puller, hst_error *err, uint64_t *count)
{
    struct buffer sql = { 0 };
    buffer_printf(&sql, "SELECT uniqExact(host) FROM `%s`.samples", puller->database.name);
    add_conditions(&sql, puller);
    buffer_add_string(&sql, " AND series = ");
    sql_add_literal(&sql,
                    profile_string(puller->answers.profile, puller->measurements.items[0].name));
    buffer_add_string(&sql, " FORMAT RowBinary");
    hst_status status = sql_run(puller->endpoint, &sql, err, &puller->response);
    struct cursor row = cursor_over(buffer_bytes(&puller->response.body));
    *count = cursor_u64(&row);
    return status;
}

// Of each recording, the last upload or that with the highest peak. An upload has no `inuse_space`
// if all was freed during it, but it then has a peak.
static hst_status choose_uploads(struct puller *puller, const char *series, hst_error *err,
                                 struct buffer *ids)
{
    struct buffer sql = { 0 };
    buffer_printf(&sql, "SELECT argMax(upload, score) FROM (SELECT upload, %s AS score",
                  strcmp(series, "peak_space") == 0
                      ? "sumIf(arraySum(weights), series = 'peak_space')"
                      : "max(end_ns)");
    add_table(&sql, puller);
    add_conditions(&sql, puller);
    buffer_printf(&sql,
                  " AND series IN ('inuse_space', 'peak_space') GROUP BY upload) "
                  "GROUP BY bitShiftRight(upload, %d) FORMAT RowBinary",
                  UPLOAD_NUMBER_BITS);
    hst_status status = sql_run(puller->endpoint, &sql, err, &puller->response);
    if (status != HST_OK)
        return status;
    struct cursor c = cursor_over(buffer_bytes(&puller->response.body));
    size_t count = 0;
    for (; cursor_left(&c) && !c.failed; count++)
        buffer_printf(ids, "%" PRIu64 "\n", cursor_u64(&c));
    puller->level_count = count > puller->level_count ? count : puller->level_count;
    return explain(puller, c.failed ? HST_CORRUPT : HST_OK, err);
}

// Ends a query for sums, and runs it.
static hst_status run_sums(struct puller *puller, const char *series, struct buffer *sql,
                           hst_error *err)
{
    bool is_level = series_name_is_level(series);
    buffer_printf(sql, "%s GROUP BY stack%s FORMAT RowBinary",
                  is_level ? " AND upload IN wanted" : "",
                  puller->refuses_settings ? "" : SMALL_BLOCKS);
    if (!is_level)
        return sql_run(puller->endpoint, sql, err, &puller->response);
    struct buffer ids = { 0 };
    hst_status status = choose_uploads(puller, series, err, &ids);
    if (status == HST_OK)
        return sql_run_with_ids(puller->endpoint, sql, &ids, err, &puller->response);
    buffer_fini(&ids);
    buffer_fini(sql);
    return status;
}

// Of the rows that lie wholly in the range, or else of those that it cuts through.
static hst_status fetch_sums(struct puller *puller, struct measurement *measurement, bool is_whole,
                             hst_error *err)
{
    const struct profile *profile = puller->answers.profile;
    const char *prefix = is_whole ? "" : "timed_";
    uint64_t from = puller->request->from_seconds;
    uint64_t to = puller->request->to_seconds;
    struct buffer sql = { 0 };
    buffer_add_string(&sql, "SELECT stack, sum(weight)");
    add_table(&sql, puller);
    buffer_printf(&sql, " ARRAY JOIN %sstacks AS stack, %sweights AS weight%s", prefix, prefix,
                  is_whole ? "" : ", timed_seconds AS offset_seconds");
    add_conditions(&sql, puller);
    buffer_add_string(&sql, " AND series = ");
    sql_add_literal(&sql, profile_string(profile, measurement->name));
    buffer_add_string(&sql, " AND unit = ");
    sql_add_literal(&sql, profile_string(profile, measurement->unit));
    buffer_add_string(&sql, " AND event = ");
    sql_add_literal(&sql, profile_string(profile, measurement->event));
    buffer_printf(&sql,
                  " AND wall = %d AND period = %" PRIu64 " AND %s(first_time >= toDateTime(%" PRIu64
                  ") AND last_time < toDateTime(%" PRIu64 "))",
                  measurement->wall, measurement->period, is_whole ? "" : "NOT ", from, to);
    if (!is_whole)
        buffer_printf(
            &sql, " WHERE toUInt32(first_time) + offset_seconds BETWEEN %" PRIu64 " AND %" PRIu64,
            from, to - 1);
    hst_status status = run_sums(puller, profile_string(profile, measurement->name), &sql, err);
    if (status != HST_OK)
        return status;
    const struct buffer *rows = &puller->response.body;
    if (rows->size % (2 * sizeof(uint64_t)))
        return explain(puller, HST_CORRUPT, err);
    buffer_add(&measurement->sums, rows->data, rows->size);
    return measurement->sums.failed ? hst_fail_memory(err) : HST_OK;
}

static hst_status fetch_all_sums(struct puller *puller, struct measurement *measurement,
                                 hst_error *err)
{
    hst_status status = fetch_sums(puller, measurement, true, err);
    long code = status == HST_OK ? 0 : sql_error_code(&puller->response);
    if (code == READONLY || code == SETTING_CONSTRAINT) {
        puller->refuses_settings = true;
        status = fetch_sums(puller, measurement, true, err);
    }
    return status == HST_OK ? fetch_sums(puller, measurement, false, err) : status;
}

// It finishes `ids`. A stack has a row for each day on which it was seen.
static hst_status fetch_by_id(struct puller *puller, const char *table, const char *columns,
                              struct buffer *ids, hst_error *err, struct http_response *response)
{
    if (!ids->size && !ids->failed) {
        response->body.size = 0;
        return HST_OK;
    }
    struct buffer statement = { 0 };
    buffer_printf(&statement,
                  "SELECT %s FROM `%s`.%s WHERE id IN wanted AND expiry > toDate(%" PRIu64 ") "
                  "LIMIT 1 BY id FORMAT RowBinary",
                  columns, puller->database.name, table,
                  puller->request->from_seconds / SECONDS_PER_DAY);
    return sql_run_with_ids(puller->endpoint, &statement, ids, err, response);
}

static hst_status fetch_stacks(struct puller *puller, hst_error *err)
{
    struct buffer ids = { 0 };
    for (size_t i = 0; i < puller->measurements.count; i++) {
        struct cursor c = cursor_over(buffer_bytes(&puller->measurements.items[i].sums));
        for (; cursor_left(&c); cursor_skip(&c, sizeof(uint64_t)))
            buffer_printf(&ids, "%" PRIu64 "\n", cursor_u64(&c));
    }
    struct http_response stacks = { 0 };
    struct http_response *frames = &puller->response;
    hst_status status = fetch_by_id(puller, "stacks", STACK_COLUMNS, &ids, err, &stacks);
    if (status == HST_OK)
        status = explain(puller, answers_list_frames(buffer_bytes(&stacks.body), &ids), err);
    if (status == HST_OK)
        status = fetch_by_id(puller, "frames", FRAME_COLUMNS, &ids, err, frames);
    struct answers *answers = &puller->answers;
    if (status == HST_OK)
        status = explain(puller, answers_add_frames(answers, buffer_bytes(&frames->body)), err);
    if (status == HST_OK)
        status = explain(puller, answers_add_stacks(answers, buffer_bytes(&stacks.body)), err);
    buffer_fini(&stacks.body);
    buffer_fini(&ids);
    return status;
}

// Adds to the chosen series. `room` is what its amounts may still add up to.
static hst_status add_samples(struct puller *puller, const struct measurement *measurement,
                              uint64_t *room, hst_error *err)
{
    struct profile *profile = puller->answers.profile;
    size_t first = profile->samples.count;
    for (struct cursor c = cursor_over(buffer_bytes(&measurement->sums)); cursor_left(&c);) {
        struct pulled_stack found = answers_find_stack(&puller->answers, cursor_u64(&c));
        struct profile_sample sample = { .weight = cursor_u64(&c),
                                         .stack = found.stack,
                                         .thread = found.thread,
                                         .waiting = found.waiting };
        if (sample.weight > *room / measurement->period)
            return hst_fail(err, HST_LIMIT,
                            "the samples add up to more than 2^62; ask for a shorter time");
        *room -= sample.weight * measurement->period;
        if (found.stack == NO_INDEX || !vector_append(&profile->samples, sample))
            return hst_fail_memory(err);
    }
    profile->info.lost += measurement->lost;
    bool ok = measurement->period == profile->info.period ||
              rescale_samples(profile, first, profile->samples.count, measurement->period);
    return ok ? HST_OK : hst_fail_memory(err);
}

static bool is_same_series(const struct measurement *a, const struct measurement *b)
{
    return a->name == b->name && a->unit == b->unit && a->event == b->event && a->wall == b->wall;
}

// Fills the chosen series with all that measure the same as `model`, at their shortest period.
static hst_status add_series(struct puller *puller, const struct measurement *model, hst_error *err)
{
    struct profile *profile = puller->answers.profile;
    const struct measurement *all = puller->measurements.items;
    const struct measurement *finest = model;
    for (size_t i = 0; i < puller->measurements.count; i++) {
        if (is_same_series(&all[i], model) && all[i].period < finest->period)
            finest = &all[i];
    }
    profile->info.event = model->event;
    profile->info.wall = model->wall;
    profile->info.period = finest->period;
    profile->info.rate_hz = finest->rate_hz;
    // Like a recording, it stores a name and a unit only where they do not follow from the rest.
    struct profile_series *series = &profile->series.items[profile->chosen_series];
    if (strcmp(profile_series_name(profile), profile_string(profile, model->name)) != 0)
        series->name = model->name;
    if (strcmp(profile_series_unit(profile), profile_string(profile, model->unit)) != 0)
        series->unit = model->unit;

    uint64_t room = MAX_TOTAL_WEIGHT;
    hst_status status = HST_OK;
    for (size_t i = 0; status == HST_OK && i < puller->measurements.count; i++) {
        if (is_same_series(&all[i], model))
            status = add_samples(puller, &all[i], &room, err);
    }
    return status;
}

static hst_status add_every_series(struct puller *puller, hst_error *err)
{
    struct profile *profile = puller->answers.profile;
    const struct measurement *all = puller->measurements.items;
    hst_status status = HST_OK;
    uint32_t count = 0;
    for (size_t i = 0; status == HST_OK && i < puller->measurements.count; i++) {
        size_t first = 0;
        while (!is_same_series(&all[first], &all[i]))
            first++;
        if (first < i)
            continue;
        if (!profile_add_series(profile, count + 1))
            return hst_fail_memory(err);
        profile_choose_series(profile, count++);
        status = add_series(puller, &all[i], err);
    }
    profile_choose_series(profile, 0);
    return status;
}

static hst_status describe(struct puller *puller, hst_error *err)
{
    struct profile *profile = puller->answers.profile;
    const struct pull_request *request = puller->request;
    uint64_t from_ns = request->from_seconds * NS_PER_SECOND;
    uint64_t to_ns = request->to_seconds * NS_PER_SECOND;
    uint64_t start_ns = puller->start_ns > from_ns ? puller->start_ns : from_ns;
    uint64_t end_ns = puller->end_ns < to_ns ? puller->end_ns : to_ns;
    profile->info.start_unix_ns = (int64_t)(start_ns < to_ns ? start_ns : from_ns);
    profile->info.duration_ns = end_ns > start_ns ? end_ns - start_ns : 0;
    profile->info.complete = true;
    profile->info.source = profile_intern(profile, "clickhouse");

    struct buffer title = { 0 };
    for (size_t i = 0; i < request->labels->list.count; i++) {
        struct label label = request->labels->list.items[i];
        buffer_printf(&title, "%s%s=%s", i ? " " : "", label.key, label.value);
    }
    profile->info.command =
        profile_intern(profile, title.size ? buffer_string(&title) : "all services");
    buffer_fini(&title);
    struct buffer caveat = { 0 };
    if (puller->answers.missing_frame)
        buffer_add_string(&caveat, "the server no longer has the stacks that show as [missing]");
    if (puller->level_count > 1)
        buffer_printf(&caveat,
                      "%sinuse_space and peak_space add up the end, and the peak, of each of %zu "
                      "recordings",
                      caveat.size ? "; " : "", puller->level_count);
    profile->info.caveat = profile_intern(profile, buffer_string(&caveat));
    buffer_fini(&caveat);
    bool ok = profile->info.source != NO_INDEX && profile->info.command != NO_INDEX &&
              profile->info.caveat != NO_INDEX;
    return ok ? HST_OK : hst_fail_memory(err);
}

static hst_status pull(struct puller *puller, hst_error *err, struct pull_result *result)
{
    hst_status status = list_measurements(puller, err);
    size_t size = 0;
    for (size_t i = 0; status == HST_OK && i < puller->measurements.count; i++) {
        struct measurement *measurement = &puller->measurements.items[i];
        status = fetch_all_sums(puller, measurement, err);
        size += measurement->sums.size;
    }
    if (status != HST_OK || size == 0)
        return status;
    status = count_hosts(puller, err, &result->host_count);
    if (status == HST_OK)
        status = fetch_stacks(puller, err);
    if (status == HST_OK)
        status = add_every_series(puller, err);
    if (status == HST_OK)
        status = describe(puller, err);
    if (status == HST_OK) {
        result->profile = puller->answers.profile;
        puller->answers.profile = NULL;
    }
    return status;
}

hst_status clickhouse_pull(struct endpoint *endpoint, const struct pull_request *request,
                           hst_error *err, struct pull_result *result)
{
    *result = (struct pull_result){ 0 };
    struct puller puller = { .endpoint = endpoint, .request = request, .start_ns = UINT64_MAX };
    hst_status status = database_of_endpoint(endpoint, err, &puller.database);
    if (status != HST_OK)
        return status;
    puller.answers.profile = profile_new();
    status = puller.answers.profile ? pull(&puller, err, result) : hst_fail_memory(err);
    for (size_t i = 0; i < puller.measurements.count; i++)
        buffer_fini(&puller.measurements.items[i].sums);
    vector_fini(&puller.measurements);
    buffer_fini(&puller.response.body);
    profile_free(puller.answers.profile);
    answers_fini(&puller.answers);
    return status;
}
