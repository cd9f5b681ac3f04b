// What the virtual machines have in common: the list of script frames that a walk leaves.
#include "runtimes/virtual_machine.h"

#include "base/time_units.h"

#define REVIEW_INTERVAL_NS (25 * NS_PER_SECOND)

// Caches are dropped only for much that is unused, since what is in use has to be read again.
enum { FEWEST_UNUSED = 256, UNUSED_PER_USED = 4 };

uint32_t virtual_machine_function(struct virtual_machine *machine, const char *name,
                                  const char *file, uint32_t start_line)
{
    size_t count_before = machine->names->functions.count;
    uint32_t function = script_names_add(
        machine->names, (struct script_function){ machine->language, name, file, start_line });
    machine->met_new_code |= function == count_before;
    return function;
}

uint32_t virtual_machine_stub(struct virtual_machine *machine, const char *name)
{
    return script_names_add(
        machine->names, (struct script_function){ machine->language, name, "", .is_stub = true });
}

static void append(struct virtual_machine *machine, struct script_place place)
{
    struct script_frame frame = {
        .place = place,
        .caller = (uint32_t)machine->frame_index,
        .replaces_caller = !machine->is_in_image && place.function != NO_INDEX,
    };
    machine->failed |= !vector_append(&machine->stack->frames, frame);
}

void virtual_machine_add_frame(struct virtual_machine *machine, struct script_place place)
{
    if (place.function == NO_INDEX) {
        machine->stack->outcome.has_unnamed_frame = true;
        place = (struct script_place){ script_names_unknown(machine->names, machine->language) };
        machine->failed |= place.function == NO_INDEX;
    }
    append(machine, place);
}

void virtual_machine_add_gap(struct virtual_machine *machine)
{
    machine->stack->outcome.has_gap = true;
    append(machine, (struct script_place){ .function = NO_INDEX });
}

void virtual_machine_cache_step(struct virtual_machine *machine, const struct walk *walk,
                                const struct frame *frame, const struct frame_shape *shape,
                                struct step_lifetime lifetime)
{
    const struct script_stack *stack = machine->stack;
    if (stack->frames.count == machine->first_added)
        return;
    struct frame_meaning meaning = {
        .frames = stack->frames.items + machine->first_added,
        .count = stack->frames.count - machine->first_added,
        .from_ns = machine->time_ns,
        .lifetime = lifetime,
    };
    step_cache_add(&machine->steps, walk, frame, shape, meaning);
    machine->repeated_index = machine->frame_index + 1;
}

bool virtual_machine_recall_step(struct virtual_machine *machine, const struct walk *walk,
                                 const struct frame *frame)
{
    machine->stepper.step_until_ns = step_cache_recall(&machine->steps, walk, machine->time_ns,
                                                       machine->stack, frame, machine->frame_index);
    if (machine->stepper.step_until_ns)
        machine->repeated_index = machine->frame_index + 1;
    return machine->stepper.step_until_ns != 0;
}

void virtual_machine_fini(struct virtual_machine *machine)
{
    step_cache_fini(&machine->steps);
}

static void clear_stack(struct script_stack *stack)
{
    stack->frames.count = 0;
    stack->outcome = (struct script_outcome){ 0 };
}

static void begin(struct stepper *stepper, const struct walk *walk)
{
    struct virtual_machine *machine = (struct virtual_machine *)stepper;
    clear_stack(machine->stack);
    machine->repeated_index = SIZE_MAX;
    block_cache_reset(&machine->blocks, &walk->snapshot->memory, machine->type->block_size);
    if (machine->type->begin)
        machine->type->begin(machine, walk);
}

static bool step(struct stepper *stepper, const struct walk *walk, const struct frame *frame,
                 size_t index, struct frame *caller, enum outcome *outcome)
{
    struct virtual_machine *machine = (struct virtual_machine *)stepper;
    stepper->step_until_ns = 0;
    machine->frame_index = index;
    machine->first_added = machine->stack->frames.count;
    machine->is_in_image = frame_has_table(frame);
    *caller = (struct frame){ .registers.arch = walk->arch };
    return machine->type->step(machine, walk, frame, caller, outcome);
}

// What a frame stands for can depend on its callee, so that must have been a cached kind too.
static void repeat_steps(struct stepper *stepper, const struct walk *walk, struct frame *frame,
                         struct frame_list *list)
{
    struct virtual_machine *machine = (struct virtual_machine *)stepper;
    if (list->count - 1 == machine->repeated_index)
        step_cache_repeat(&machine->steps, walk, machine->time_ns, machine->stack, frame, list);
}

// A program may make new code for ever.
static void review_caches(struct virtual_machine *machine)
{
    if (!machine->reviewed_ns)
        machine->reviewed_ns = machine->time_ns;
    if (machine->time_ns < machine->reviewed_ns + REVIEW_INTERVAL_NS)
        return;
    struct cache_census census = machine->type->take_census(machine, machine->reviewed_ns);
    machine->reviewed_ns = machine->time_ns;
    if (census.unused_count < FEWEST_UNUSED + UNUSED_PER_USED * census.used_count)
        return;
    machine->type->drop_caches(machine);
    step_cache_fini(&machine->steps);
}

struct stepper *virtual_machine_prepare(const struct runtime_instance *instance,
                                        struct script_names *names, struct script_stack *stack,
                                        uint64_t time_ns)
{
    struct virtual_machine *machine = instance->machine;
    const struct runtime *runtime = instance->interpreter->runtime;
    machine->stepper.generation = &machine->steps.generation;
    machine->stepper.begin = begin;
    machine->stepper.step = step;
    machine->stepper.repeat_steps = repeat_steps;
    machine->type = runtime->machine_type;
    machine->language = runtime->language;
    machine->names = names;
    machine->stack = stack;
    machine->time_ns = time_ns;
    review_caches(machine);
    clear_stack(stack);
    return &machine->stepper;
}
