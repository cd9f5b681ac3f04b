// Finds the waker of a sample, and turns a profile of waits into one of their wakers.
#include "analyze/wakers.h"

#include "analyze/filter.h"
#include "analyze/tally.h"
#include "base/search.h"
#include "profile/series.h"

static int compare_wakeups(const void *left, const void *right)
{
    const struct profile_wakeup *a = left;
    const struct profile_wakeup *b = right;
    return a->thread != b->thread ? COMPARE(a->thread, b->thread) : COMPARE(a->time_ns, b->time_ns);
}

bool wakeup_finder_init(struct wakeup_finder *finder, const struct profile *profile)
{
    *finder = (struct wakeup_finder){ .profile = profile };
    for (size_t i = 0; profile->info.timed && i < profile->wakeups.count; i++) {
        if (!vector_append(&finder->sorted, profile->wakeups.items[i]))
            return false;
    }
    vector_sort(&finder->sorted, compare_wakeups);
    return true;
}

void wakeup_finder_fini(struct wakeup_finder *finder)
{
    vector_fini(&finder->sorted);
}

// Such a sample stands for earlier waits that were not seen, whichever wait its time falls in.
static bool is_stackless(const struct profile *profile, const struct profile_sample *sample)
{
    return profile->stacks.items[sample->stack].frame == PROFILE_TRUNCATED_FRAME;
}

uint32_t wakeup_finder_find(const struct wakeup_finder *finder, const struct profile_sample *sample)
{
    if (!wait_kind_is_blocked(sample->wait_kind) || is_stackless(finder->profile, sample))
        return NO_INDEX;
    const struct profile_wakeup wanted = { .time_ns = sample->time_ns, .thread = sample->thread };
    size_t index = COUNT_LEADING(i, finder->sorted.count,
                                 compare_wakeups(&finder->sorted.items[i], &wanted) < 0);
    if (index == finder->sorted.count)
        return NO_INDEX;
    const struct profile_wakeup *next = &finder->sorted.items[index];
    bool is_inside =
        next->thread == sample->thread && next->time_ns - sample->time_ns <= next->length_ns;
    return is_inside ? (uint32_t)index : NO_INDEX;
}

bool profile_knows_wakers(const struct profile *profile)
{
    if (profile->wakeups.count)
        return true;
    struct weight whole = profile_weight(profile);
    return profile->info.wall && weight_untold(whole) == 0 &&
           strcmp(profile_string(profile, profile->info.source), "bpf") == 0;
}

// `threads` has one for each kind, or 0 until it is needed.
static uint32_t find_stand_in(struct profile *profile, enum waker_kind waker, uint32_t *threads)
{
    if (threads[waker] == 0)
        threads[waker] = profile_add_sole_thread(profile, waker_kind_name(waker));
    return threads[waker];
}

bool wakers_replace_waits(struct profile *profile)
{
    profile_keep_only_series(profile, profile->chosen_series);
    filter_state(profile, STATE_BLOCKED);
    uint32_t frame =
        profile_add_named_frame(profile, PROFILE_NO_MODULE, waker_kind_name(WAKER_UNKNOWN));
    const struct profile_wakeup unknown = { .waker = WAKER_UNKNOWN,
                                            .waker_stack =
                                                profile_intern_stack(profile, NO_INDEX, frame) };
    uint32_t stand_ins[WAKER_UNKNOWN + 1] = { 0 };
    struct wakeup_finder finder;
    bool ok = wakeup_finder_init(&finder, profile) && unknown.waker_stack != NO_INDEX;
    for (size_t i = 0; ok && i < profile->samples.count; i++) {
        struct profile_sample *sample = &profile->samples.items[i];
        uint32_t index = wakeup_finder_find(&finder, sample);
        const struct profile_wakeup *wakeup =
            index == NO_INDEX ? &unknown : &finder.sorted.items[index];
        uint32_t thread = wakeup->waker == WAKER_THREAD
                              ? wakeup->waker_thread
                              : find_stand_in(profile, wakeup->waker, stand_ins);
        ok = thread != NO_INDEX;
        *sample =
            (struct profile_sample){ sample->time_ns, sample->weight, wakeup->waker_stack, thread };
    }
    wakeup_finder_fini(&finder);
    profile->wakeups.count = 0;
    profile->info.wall = false;
    profile->info.cpu_ns = 0;
    return ok;
}
