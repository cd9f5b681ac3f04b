// Applies --state and --wakers.
#include "cli/input_waits.h"

#include "analyze/filter.h"
#include "analyze/match.h"
#include "analyze/tally.h"
#include "analyze/wakers.h"
#include "cli/command.h"
#include "report/units.h"

static enum sample_state parse_state(const char *word)
{
    static const char *const words[] = {
        [STATE_RUNNING] = "running",
        [STATE_WAITING] = "waiting",
        [STATE_BLOCKED] = "blocked",
        [STATE_READY] = "ready",
    };
    enum sample_state state = STATE_RUNNING;
    while (state < STATE_READY && strcmp(words[state], word) != 0)
        state++;
    return state;
}

static hst_status check_kinds(const char *name, const struct profile *profile, hst_error *err)
{
    struct weight whole = profile_weight(profile);
    uint64_t untold = weight_untold(whole);
    if (untold && untold == whole.waiting)
        return hst_fail(err, HST_INVALID,
                        "%s: it does not tell blocked from ready; use --state waiting", name);
    if (untold)
        cli_note("%s: %s of the waiting is not known to be blocked or ready, and is left out", name,
                 figure_share(untold, whole.waiting).text);
    if (profile_blocked_includes_woken(profile))
        cli_note("%s: its source does not see wake-ups, so the wait for a processor after one "
                 "counts as blocked",
                 name);
    return HST_OK;
}

hst_status input_choose_state(const char *name, struct profile *profile, const char *word,
                              hst_error *err)
{
    enum sample_state state = parse_state(word);
    if (state != STATE_RUNNING && !profile->info.wall)
        return hst_fail(err, HST_INVALID, "%s: it does not tell waiting apart; record with --wall",
                        name);
    if ((state == STATE_BLOCKED || state == STATE_READY) &&
        check_kinds(name, profile, err) != HST_OK)
        return HST_INVALID;
    filter_state(profile, state);
    return HST_OK;
}

hst_status input_check_wakers(const char *name, const struct profile *profile, hst_error *err)
{
    if (profile->info.wall && profile_knows_wakers(profile))
        return HST_OK;
    return hst_fail(err, HST_INVALID,
                    "%s: it has no wake-ups; record with --wall --source bpf, which needs Linux "
                    "and root",
                    name);
}

static bool hide_kernel(struct profile *profile)
{
    bool *in_kernel = calloc(profile->functions.count, sizeof *in_kernel);
    for (uint32_t i = 0; in_kernel && i < profile->functions.count; i++)
        in_kernel[i] = profile_function_in_kernel(profile, i);
    bool ok = in_kernel && filter_hide(profile, in_kernel);
    free(in_kernel);
    return ok;
}

hst_status input_choose_wakers(const char *name, struct profile *profile,
                               const struct input_arguments *arguments, hst_error *err)
{
    const char *function = arguments->wakers_of;
    bool *chosen = calloc(profile->functions.count, sizeof *chosen);
    hst_status status = HST_OK;
    if (chosen && !match_functions(profile, function, chosen))
        status = hst_fail(err, HST_NOT_FOUND, "%s: no function matches \"%s\"; %s", name, function,
                          match_advice_for_function(profile, function).text);
    else if (!chosen || !filter_focus(profile, chosen) || !wakers_replace_waits(profile) ||
             (arguments->hides_kernel && !hide_kernel(profile)))
        status = hst_fail_memory(err);
    free(chosen);
    return status;
}
