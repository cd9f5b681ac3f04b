// Trims a growing profile to its recent samples.
#include "cli/top/window.h"

#include "analyze/tally.h"
#include "os/output_file.h"
#include "profile/file.h"
#include "report/units.h"

static void drop_old_samples(const struct top_window *window, struct profile *profile)
{
    uint64_t period_ns = profile_period_ns(profile);
    size_t kept = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct profile_sample sample = profile->samples.items[i];
        if (sample.time_ns <= window->start_ns)
            continue;
        // A long wait may have begun before the window.
        uint64_t most =
            period_ns ? (sample.time_ns - window->start_ns) / period_ns + 1 : UINT64_MAX;
        sample.weight = sample.weight < most ? sample.weight : most;
        profile->samples.items[kept++] = sample;
    }
    profile->samples.count = kept;
}

// There are never more sums than samples, so they fit in their place.
static void sum_samples(const struct top_window *window, struct profile *profile)
{
    tally_list tallies = { 0 };
    if (tally_samples(profile, SPLIT_BY_THREAD, &tallies)) {
        profile->samples.count = 0;
        for (size_t i = 0; i < tallies.count; i++) {
            struct tally sum = tallies.items[i];
            profile->samples.items[profile->samples.count++] =
                (struct profile_sample){ window->end_ns, sum.weight, sum.stack, sum.part,
                                         sum.waiting };
        }
    }
    vector_fini(&tallies);
}

void top_window_advance(struct top_window *window, struct profile *profile)
{
    window->end_ns = profile->info.duration_ns;
    if (window->length_ns == 0) {
        sum_samples(window, profile);
    } else {
        if (window->end_ns - window->start_ns > window->length_ns)
            window->start_ns = window->end_ns - window->length_ns;
        drop_old_samples(window, profile);
    }
    window->sample_count = profile->samples.count;
}

void top_window_hold(const struct top_window *window, struct profile *profile)
{
    profile->samples.count = window->sample_count;
}

void top_window_restart(struct top_window *window, struct profile *profile)
{
    window->start_ns = window->end_ns = profile->info.duration_ns;
    window->sample_count = profile->samples.count = 0;
}

hst_status top_window_save(const struct top_window *window, struct profile *profile,
                           const char *path, hst_error *err)
{
    char caveat[128];
    snprintf(caveat, sizeof caveat, "saved from hotstack top, with only its last %s of samples",
             figure_time((double)(window->end_ns - window->start_ns)).text);
    string_id caveat_id = profile_intern(profile, caveat);
    if (caveat_id == NO_INDEX)
        return hst_fail_memory(err);

    struct profile shown = *profile; // borrows the tables
    shown.samples.count = window->sample_count;
    shown.info.complete = true;
    shown.info.duration_ns = window->end_ns;
    struct profile_run run = { window->start_ns, window->end_ns };
    shown.runs.items = &run;
    shown.runs.count = 1;
    shown.info.timed = window->length_ns > 0;
    shown.info.cpu_ns = 0; // that of the window is not known
    shown.info.caveat = window->start_ns > 0 ? caveat_id : 0;
    struct output_file file = { 0 };
    hst_status status = output_file_open(path, err, &file);
    if (status == HST_OK)
        status = profile_file_write(&shown, file.stream, path, err);
    if (status == HST_OK)
        status = output_file_publish(&file, true, err);
    if (status == HST_OK)
        status = output_file_finish(&file, err);
    output_file_fini(&file);
    return status;
}
