// Chooses spans by name and length.
#include "cli/input_spans.h"

#include "analyze/match.h"
#include "analyze/spans.h"
#include "cli/values.h"
#include "report/span_losses.h"

static bool chooses_spans(const struct input_arguments *arguments)
{
    return arguments->spans.count || arguments->slower_than || arguments->needs_whole_spans;
}

hst_status input_require_spans(const char *path, const struct profile *profile,
                               const struct input_arguments *arguments, hst_error *err)
{
    if (!chooses_spans(arguments) && !arguments->shows_spans)
        return HST_OK;
    for (enum span_loss cause = 0; cause < SPAN_LOSS_COUNT; cause++) {
        if (!profile->span_losses[cause])
            continue;
        struct buffer text = { 0 };
        span_loss_describe(cause, profile->span_losses[cause], &text);
        cli_note("%s: %s", path, buffer_string(&text));
        buffer_fini(&text);
    }
    if (profile_has_spans(profile))
        return HST_OK;
    return hst_fail(err, HST_NOT_FOUND,
                    "%s: it has no spans; a program marks them with hotstack_marks.h, or in a "
                    "marker file",
                    path);
}

static bool is_whole(const struct profile *profile, const struct profile_span *span)
{
    return span->kind == SPAN_ENDED && span->start_ns >= 0 &&
           (uint64_t)span->end_ns <= profile->info.duration_ns;
}

static hst_status choose(const char *path, const struct profile *profile,
                         const struct input_arguments *arguments, hst_error *err, bool *chosen)
{
    uint64_t least_ns = 0;
    if (arguments->slower_than && !parse_time(arguments->slower_than, &least_ns))
        return hst_fail(err, HST_INVALID, "--slower-than takes a time such as 40ms, not \"%s\"",
                        arguments->slower_than);
    for (size_t i = 0; i < arguments->spans.count; i++) {
        if (!match_spans(profile, arguments->spans.words[i], chosen))
            return hst_fail(err, HST_NOT_FOUND,
                            "%s: no span matches \"%s\"; `hotstack report --by span` lists them",
                            path, arguments->spans.words[i]);
    }
    size_t count = 0;
    for (size_t i = 0; i < profile->spans.count; i++) {
        const struct profile_span *span = &profile->spans.items[i];
        chosen[i] = (chosen[i] || !arguments->spans.count) && span_holds_samples(span) &&
                    (!arguments->slower_than || span_length_ns(span) > least_ns) &&
                    (!arguments->needs_whole_spans || is_whole(profile, span));
        count += chosen[i];
    }
    if (count == 0 && arguments->slower_than)
        cli_note("%s: no such span took longer than %s", path, arguments->slower_than);
    return HST_OK;
}

hst_status input_filter_spans(const char *path, struct profile *profile,
                              const struct input_arguments *arguments, hst_error *err)
{
    if (!chooses_spans(arguments))
        return HST_OK;
    bool *chosen = calloc(profile->spans.count + 1, sizeof *chosen);
    if (!chosen)
        return hst_fail_memory(err);
    hst_status status = choose(path, profile, arguments, err, chosen);
    if (status == HST_OK && !filter_spans(profile, chosen))
        status = hst_fail_memory(err);
    free(chosen);
    return status;
}
