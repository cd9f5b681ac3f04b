// Grows the profile's stack tree from the frames in which a thread's stack has changed.
#include "record/builder_state.h"

static uint32_t find_frame(struct builder *builder, struct known_process *process,
                           struct raw_frame frame, const struct raw_frame *caller, uint64_t time_ns)
{
    if (frame.module != MODULE_OF_GENERATED_CODE)
        return namer_frame(builder->namer, frame, caller);
    uint32_t module = namer_module(builder->namer, frame.module);
    if (module == NO_INDEX || !builder_open_generated_code(builder, process))
        return NO_INDEX;
    return generated_frames_find(&process->generated, builder->profile, module, frame, time_ns);
}

bool builder_follow_path(struct stack_path *path, const struct sample_message *sample,
                         const struct batch *batch)
{
    size_t depth = (size_t)sample->kept_depth + sample->frame_count;
    if (!vector_reserve(&path->steps, depth))
        return false;
    for (size_t i = 0; i < sample->frame_count; i++)
        path->steps.items[sample->kept_depth + i].frame =
            batch->frames.items[sample->first_frame + i];
    path->steps.count = depth;
    if (path->placed_depth > sample->kept_depth)
        path->placed_depth = sample->kept_depth;
    return true;
}

// Gives the thread's stack in the profile, or NO_INDEX.
uint32_t builder_place_stack(struct builder *builder, const struct known_thread *thread,
                             struct stack_path *path, uint64_t time_ns)
{
    struct known_process *process = &builder->processes.items[thread->process_slot];
    uint32_t stack =
        path->placed_depth ? path->steps.items[path->placed_depth - 1].stack : NO_INDEX;
    for (; path->placed_depth < path->steps.count; path->placed_depth++) {
        struct stack_step *step = &path->steps.items[path->placed_depth];
        const struct raw_frame *caller = path->placed_depth ? &step[-1].frame : NULL;
        uint32_t frame = find_frame(builder, process, step->frame, caller, time_ns);
        stack = profile_intern_stack(builder->profile, stack, frame);
        if (stack == NO_INDEX)
            break;
        step->stack = stack;
    }
    return stack;
}
