// Puts a profile that a parser accepted through the code that trusts it.
#pragma once

#include "analyze/diff.h"
#include "analyze/filter.h"
#include "analyze/frames.h"
#include "analyze/merge.h"
#include "analyze/spans.h"
#include "analyze/wakers.h"
#include "formats/formats.h"
#include "formats/page/page.h"
#include "profile/file.h"
#include "profile/series.h"
#include "report/report.h"

enum { LARGEST_USED_PROFILE = 2000, FEW_PERIODS = 10000, MANY_PERIODS = 1000000 };

static inline void use_in_reports(const struct profile *profile)
{
    const struct report_options views[] = {
        { .per_thread = true, .limit = 5, .style.width = 60 },
        { .by = BY_LINE, .tree = true, .json = true, .limit = SIZE_MAX },
        { .inverted = true, .per_thread = true, .limit = 20, .style.width = 80, .min_percent = 1 },
        { .by = BY_THREAD, .limit = 5 },
        { .by = BY_SPAN, .limit = 5 },
        { .callers = "a", .limit = 5 },
    };
    struct buffer out = { 0 };
    for (size_t i = 0; i < COUNT_OF(views); i++)
        report_print(profile, &views[i], NULL, &out);
    struct diff diff = { .sides = { { profile, "a" }, { profile, "b" } } };
    if (diff_compute(&diff, false, NULL) == HST_OK && diff_is_regression(&diff, 0))
        abort();
    diff_fini(&diff);
    buffer_fini(&out);
}

static inline void use_in_exports(const struct profile *profile, FILE *stream)
{
    const struct export_options plain = { 0 };
    export_folded(profile, &(struct export_options){ .per_thread = true }, stream, NULL);
    export_pprof(profile, &plain, stream, NULL);
    export_speedscope(profile, &plain, stream, NULL);
    export_callgrind(profile, &plain, stream, NULL);
    export_svg(profile, &plain, stream, NULL);
    page_write(profile,
               &(struct page_options){ .name = "a", .without_code = true, .offers_frames = true },
               stream, NULL, &(struct page_contents){ 0 });

    // In between, this export writes a row for each period, which is too slow to fuzz.
    struct profile_totals totals;
    if (profile_totals(profile, &totals) &&
        (weight_sum(totals.weight) < FEW_PERIODS || weight_sum(totals.weight) > MANY_PERIODS))
        export_firefox(profile, &plain, stream, NULL);
}

// What we write, we must be able to read.
static inline void use_in_files(const struct profile *profile)
{
    FILE *stream = tmpfile();
    struct merger *merger = merger_new();
    const struct profile *merged = NULL;
    struct buffer written = { 0 };
    struct buffer left_out = { 0 };
    if (merger_add(merger, profile, "a", NULL) == HST_OK &&
        merger_finish(merger, &left_out, NULL, &merged) == HST_OK &&
        profile_file_write(merged, stream, "a", NULL) == HST_OK) {
        struct profile *read = NULL;
        rewind(stream);
        os_stream_read(stream, "a", SIZE_MAX / 2, NULL, &written);
        if (profile_file_read(buffer_bytes(&written), "a", NULL, &read) != HST_OK ||
            read->samples.count != profile->samples.count ||
            read->series.count != profile->series.count)
            abort();
        profile_free(read);
    }
    use_in_exports(profile, stream);
    buffer_fini(&written);
    buffer_fini(&left_out);
    merger_free(merger);
    fclose(stream);
}

static inline size_t count_rows(const struct profile *profile)
{
    size_t count = profile->stacks.count + profile->locations.count + profile->functions.count +
                   profile->modules.count + profile->runs.count + profile->spans.count +
                   profile->wakeups.count;
    for (uint32_t i = 0; i < profile->series.count; i++)
        count += 1 + profile_series_view(profile, i).samples.count;
    return count;
}

static inline void use_each_choice_of_frames(struct profile *profile)
{
    for (enum frame_choice choice = FRAMES_MIXED; choice < FRAME_CHOICE_COUNT; choice++) {
        struct profile view;
        if (frames_view_init(&view, profile, choice) && profile_has_scripts(profile))
            use_in_reports(&view);
        frames_view_fini(&view);
    }
}

// Frees the profile, which may be NULL.
static inline void use_profile(struct profile *profile)
{
    if (profile && count_rows(profile) < LARGEST_USED_PROFILE) {
        use_in_reports(profile);
        use_in_files(profile);
        use_each_choice_of_frames(profile);
        bool chosen[LARGEST_USED_PROFILE + 1] = { false, true, false, true };
        filter_time(profile, 1000, 50000000);
        if (filter_focus(profile, chosen) && filter_frames(profile, FRAMES_MIXED, chosen) &&
            filter_hide(profile, chosen))
            use_in_files(profile);
        if (profile->spans.count && filter_spans(profile, chosen))
            spans_drop_repeats(profile);
        profile_keep_only_series(profile, (uint32_t)profile->series.count - 1);
        use_in_reports(profile);
        if (profile->wakeups.count && wakers_replace_waits(profile))
            use_in_reports(profile);
    }
    profile_free(profile);
}
