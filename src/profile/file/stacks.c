// The columns of the stack tree and of the samples.
#include "os/clock.h"
#include "profile/file/tables.h"

enum { COLUMN_PARENT, COLUMN_CHOICE, COLUMN_FRAME };

// Smaller choices are places among the parent frame's recent callees.
enum { CHOICE_NEXT_FRAME = RECENT_CALLEES, CHOICE_OTHER_FRAME };

enum { COLUMN_CLOCK, COLUMN_THREAD, COLUMN_WEIGHT, COLUMN_TIME, COLUMN_STACK, COLUMN_WAIT_KIND };

// Lengthens a vector with zeroed items.
#define cover(vector, wanted)                                                                      \
    ((vector)->count >= (wanted) ||                                                                \
     (vector_reserve((vector), (wanted)) &&                                                        \
      (memset((vector)->items + (vector)->count, 0,                                                \
              ((wanted) - (vector)->count) * sizeof *(vector)->items),                             \
       (vector)->count = (wanted), true)))

bool prediction_cover(struct prediction *prediction, const struct profile *profile)
{
    return cover(&prediction->function_addrs, profile->functions.count) &&
           cover(&prediction->callees, profile->frames.count) &&
           cover(&prediction->thread_times_ns, profile->threads.count);
}

void prediction_fini(struct prediction *prediction)
{
    vector_fini(&prediction->function_addrs);
    vector_fini(&prediction->callees);
    vector_fini(&prediction->thread_times_ns);
}

// Roots share the list of frame 0.
static uint32_t *callees_of(struct prediction *prediction, const struct profile *profile,
                            uint32_t parent)
{
    uint32_t frame = parent == NO_INDEX ? 0 : profile->stacks.items[parent].frame;
    return prediction->callees.items[frame].frames;
}

static void remember_callee(struct prediction *prediction, uint32_t *callees, size_t choice,
                            uint32_t frame)
{
    for (size_t i = choice < RECENT_CALLEES ? choice : RECENT_CALLEES - 1; i > 0; i--)
        callees[i] = callees[i - 1];
    callees[0] = frame;
    if (frame >= prediction->next_frame)
        prediction->next_frame = frame + 1;
}

void stack_encode(struct prediction *prediction, const struct profile *profile, size_t index,
                  struct buffer *columns)
{
    struct profile_stack stack = profile->stacks.items[index];
    buffer_add_uleb(&columns[COLUMN_PARENT], stack.parent == NO_INDEX ? 0 : index - stack.parent);

    uint32_t *callees = callees_of(prediction, profile, stack.parent);
    size_t choice = 0;
    while (choice < RECENT_CALLEES && callees[choice] != stack.frame)
        choice++;
    if (choice == RECENT_CALLEES && stack.frame != prediction->next_frame) {
        choice = CHOICE_OTHER_FRAME;
        buffer_add_uleb(&columns[COLUMN_FRAME], stack.frame);
    }
    buffer_add_uleb(&columns[COLUMN_CHOICE], choice);
    remember_callee(prediction, callees, choice, stack.frame);
}

hst_status stacks_decode(struct prediction *prediction, struct cursor *columns, size_t rows,
                         struct profile *profile)
{
    if (!vector_reserve(&profile->stacks, profile->stacks.count + rows))
        return HST_NO_MEMORY;
    for (size_t row = 0; row < rows; row++) {
        uint64_t distance = column_number(&columns[COLUMN_PARENT]);
        uint64_t choice = column_number(&columns[COLUMN_CHOICE]);
        if (distance > profile->stacks.count || choice > CHOICE_OTHER_FRAME)
            return HST_CORRUPT;
        uint32_t parent = distance ? (uint32_t)(profile->stacks.count - distance) : NO_INDEX;
        uint32_t *callees = callees_of(prediction, profile, parent);
        uint64_t frame = prediction->next_frame;
        if (choice < RECENT_CALLEES)
            frame = callees[choice];
        else if (choice == CHOICE_OTHER_FRAME)
            frame = column_number(&columns[COLUMN_FRAME]);
        if (frame >= profile->frames.count)
            return HST_CORRUPT;
        remember_callee(prediction, callees, (size_t)choice, (uint32_t)frame);
        profile->stacks.items[profile->stacks.count++] =
            (struct profile_stack){ parent, (uint32_t)frame };
    }
    return HST_OK;
}

// Recorded times are whole microseconds, and jitter is most of what a sample's time costs.
static uint64_t time_unit_ns(const struct prediction *prediction, const struct profile *profile,
                             size_t first, size_t rows)
{
    for (size_t i = first; i < first + rows; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        if (sample->time_ns % NS_PER_US ||
            prediction->thread_times_ns.items[sample->thread] % NS_PER_US)
            return 1;
    }
    return NS_PER_US;
}

// A sample is expected `weight` steps after the last one of its thread.
void samples_encode(struct prediction *prediction, const struct profile *profile, size_t first,
                    size_t rows, struct buffer *columns)
{
    uint64_t unit_ns = time_unit_ns(prediction, profile, first, rows);
    uint64_t step = profile->info.timed ? profile_period_ns(profile) / unit_ns : 0;
    buffer_add_uleb(&columns[COLUMN_CLOCK], step);
    buffer_add_uleb(&columns[COLUMN_CLOCK], unit_ns);
    for (size_t i = first; i < first + rows; i++) {
        struct profile_sample sample = profile->samples.items[i];
        uint64_t *last_ns = &prediction->thread_times_ns.items[sample.thread];
        buffer_add_uleb(&columns[COLUMN_THREAD], (uint64_t)sample.thread * 2 + sample.waiting);
        buffer_add_uleb(&columns[COLUMN_WEIGHT], sample.weight - 1);
        uint64_t elapsed = sample.time_ns / unit_ns - *last_ns / unit_ns;
        buffer_add_uleb(&columns[COLUMN_TIME], fold_sign(elapsed - sample.weight * step));
        buffer_add_uleb(&columns[COLUMN_STACK],
                        reference_encode(&prediction->next_stack, sample.stack));
        *last_ns = sample.time_ns;
    }
    wait_kinds_encode(&profile->samples.items[first], rows, &columns[COLUMN_WAIT_KIND]);
}

hst_status samples_decode(struct prediction *prediction, struct cursor *columns, size_t rows,
                          struct profile *profile)
{
    if (!vector_reserve(&profile->samples, profile->samples.count + rows))
        return HST_NO_MEMORY;
    uint64_t step = column_number(&columns[COLUMN_CLOCK]);
    uint64_t unit_ns = column_number(&columns[COLUMN_CLOCK]);
    for (size_t row = 0; row < rows; row++) {
        uint64_t thread = column_number(&columns[COLUMN_THREAD]);
        uint64_t weight = column_number(&columns[COLUMN_WEIGHT]) + 1;
        enum wait_kind kind = wait_kind_decode(&columns[COLUMN_WAIT_KIND], thread & 1);
        uint32_t stack = reference_decode(
            &prediction->next_stack, column_number(&columns[COLUMN_STACK]), profile->stacks.count);
        if (thread / 2 >= profile->threads.count || stack == NO_INDEX)
            return HST_CORRUPT;
        if (weight > MAX_TOTAL_WEIGHT - prediction->total_weight)
            return HST_LIMIT;
        prediction->total_weight += weight;
        uint64_t *last_ns = &prediction->thread_times_ns.items[thread / 2];
        *last_ns += (weight * step + unfold_sign(column_number(&columns[COLUMN_TIME]))) * unit_ns;
        profile->samples.items[profile->samples.count++] = (struct profile_sample){
            *last_ns, weight, stack, (uint32_t)(thread / 2), thread & 1, kind,
        };
    }
    return HST_OK;
}
