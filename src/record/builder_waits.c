// Adds the stacks of waits, and wake-ups, to the profile.
#include "record/builder_state.h"
#include "record/scheduler_frames.h"

// The path keeps all its frames, since the thread's next stack is told by how it differs.
uint32_t builder_place_wait(struct builder *builder, const struct known_thread *thread,
                            struct stack_path *path, uint64_t time_ns)
{
    struct stack_path trimmed = *path;
    trimmed.steps.count = scheduler_frames_trim(builder->namer, path);
    if (trimmed.placed_depth > trimmed.steps.count)
        trimmed.placed_depth = trimmed.steps.count;
    uint32_t stack = builder_place_stack(builder, thread, &trimmed, time_ns);
    path->placed_depth = trimmed.placed_depth;
    return stack;
}

static uint32_t find_marker_frame(struct builder *builder, enum waker_kind waker)
{
    uint32_t *frame = &builder->waker_frames[waker];
    if (*frame == 0)
        *frame =
            profile_add_named_frame(builder->profile, PROFILE_NO_MODULE, waker_kind_name(waker));
    return *frame;
}

// Nothing before `first_depth` is kept: that is the task which an interrupt happened to find.
static uint32_t place_other_waker(struct builder *builder, enum waker_kind waker,
                                  size_t first_depth)
{
    const struct stack_path *path = &builder->waker_path;
    struct profile *profile = builder->profile;
    uint32_t stack = profile_intern_stack(profile, NO_INDEX, find_marker_frame(builder, waker));
    size_t end_depth = scheduler_frames_trim(builder->namer, path);
    for (size_t i = first_depth; i < end_depth && stack != NO_INDEX; i++)
        stack = profile_intern_stack(profile, stack,
                                     namer_frame(builder->namer, path->steps.items[i].frame, NULL));
    return stack;
}

bool builder_add_wakeup(struct builder *builder, const struct message *message,
                        const struct batch *batch)
{
    const struct known_thread *woken = &builder->threads.items[message->sample.woken_slot];
    struct stack_path *path = &builder->waker_path;
    if (!builder_follow_path(path, &message->sample, batch))
        return false;
    size_t first_depth = 0;
    enum waker_kind waker =
        scheduler_frames_find_waker(builder->namer, path, message->sample.waker, &first_depth);
    if (woken->index == NO_INDEX || waker == WAKER_UNKNOWN ||
        (waker == WAKER_THREAD && message->slot == NO_INDEX))
        return true;

    // The wait's last sample may have been put later than its event, to keep the thread's order.
    uint64_t time_ns = woken->sampled_ns > message->time_ns ? woken->sampled_ns : message->time_ns;
    uint64_t began_ns = message->sample.began_ns < time_ns ? message->sample.began_ns : time_ns;
    struct profile_wakeup wakeup = {
        .time_ns = profile_time(builder, time_ns),
        .length_ns = (time_ns - began_ns + NS_PER_US - 1) / NS_PER_US * NS_PER_US,
        .thread = woken->index,
        .waker = waker,
    };
    if (waker == WAKER_THREAD) {
        struct known_thread *thread = &builder->threads.items[message->slot];
        if (thread->index == NO_INDEX && !builder_list_thread(builder, thread))
            return false;
        wakeup.waker_thread = thread->index;
        wakeup.waker_stack = builder_place_wait(builder, thread, path, message->time_ns);
    } else {
        wakeup.waker_stack = place_other_waker(builder, waker, first_depth);
    }
    return wakeup.waker_stack != NO_INDEX && vector_append(&builder->profile->wakeups, wakeup);
}
