// A runtime may have to read the process before it can say where its chains are. It is then asked
// at samples, ever more rarely.
#include "record/process_scripts.h"

#include "os/clock.h"
#include "runtimes/virtual_machine.h"

#define FIRST_RETRY_NS (NS_PER_MS / 4)
#define PROMPT_FOR_NS (250 * NS_PER_MS) // after a runtime has appeared, or shown new code

enum { MAX_RETRY_DOUBLINGS = 10 };

static bool publish(const struct scripts_context *context)
{
    const struct process_recipe *recipe = &context->process->instance.recipe;
    return !context->is_live || !recipe->id ||
           recipe_table_put(&context->scripts->recipes, context->pid, recipe);
}

bool process_scripts_locate(const struct scripts_context *context,
                            const struct target_memory *memory)
{
    struct process_scripts *process = context->process;
    struct runtime_instance *instance = &process->instance;
    if (!instance->interpreter || instance->interpreter->problem || instance->recipe.id ||
        instance->machine || context->now_ns < process->next_locate_ns)
        return true;
    const struct machine_type *machine_type = instance->interpreter->runtime->machine_type;
    if (machine_type) {
        instance->machine = memory->type ? machine_type->start(instance, memory) : NULL;
        return true;
    }
    if (!instance->interpreter->runtime->locate(instance, memory)) {
        process->next_locate_ns = context->now_ns + (FIRST_RETRY_NS << process->locate_failures);
        process->locate_failures += process->locate_failures < MAX_RETRY_DOUBLINGS;
        return true;
    }
    struct scripts *scripts = context->scripts;
    scripts->last_recipe_id = scripts->last_recipe_id % UINT32_MAX + 1;
    instance->recipe.id = scripts->last_recipe_id;
    return publish(context);
}

bool process_scripts_adopt(const struct scripts_context *context, struct interpreter *interpreter,
                           const struct code_region *region)
{
    struct process_scripts *process = context->process;
    if (!interpreter || process->instance.interpreter)
        return true;
    struct scripts *scripts = context->scripts;
    if (!scripts->seed)
        scripts->seed = hash_combine(os_now_ns(), (uintptr_t)scripts);
    *process = (struct process_scripts){
        .instance = { interpreter, region->module, region->bias, { &interpreter->recipe } },
        .code_addr = region->start_addr,
    };
    // Two versions may read the same bytes of a line table differently.
    uint64_t layout_hash = hash_bytes(&interpreter->recipe, sizeof interpreter->recipe);
    process->instance.recipe.arguments[ARGUMENT_SEED] = hash_combine(scripts->seed, layout_hash);
    if (!process_scripts_locate(context, &(struct target_memory){ 0 }))
        return false;
    // With no recipe yet it must be read at a sample, and until then samples lack its frames.
    if (!process->instance.recipe.id && !interpreter->problem)
        scripts->recipes.prompt_until_ns = os_now_ns() + PROMPT_FOR_NS;
    return true;
}

void process_scripts_check(const struct scripts_context *context, const struct code_map *code)
{
    struct process_scripts *process = context->process;
    if (!process->instance.interpreter)
        return;
    const struct code_region *region = code_map_find(code, process->code_addr);
    if (region && region->module == process->instance.module &&
        region->bias == process->instance.bias)
        return;
    process_scripts_fini(process);
    if (context->is_live)
        recipe_table_remove(&context->scripts->recipes, context->pid);
}

bool process_scripts_inherit(const struct scripts_context *context,
                             const struct process_scripts *parent)
{
    *context->process = *parent;
    context->process->instance.machine = NULL;
    return publish(context);
}

void process_scripts_begin_walk(const struct scripts_context *context)
{
    struct virtual_machine *machine = context->process->instance.machine;
    if (machine)
        machine->now_ns = os_now_ns();
}

void process_scripts_end_walk(const struct scripts_context *context)
{
    struct virtual_machine *machine = context->process->instance.machine;
    if (!machine || !machine->met_new_code)
        return;
    machine->met_new_code = false;
    context->scripts->recipes.prompt_until_ns = machine->now_ns + PROMPT_FOR_NS;
}

void process_scripts_fini(struct process_scripts *process)
{
    struct runtime_instance *instance = &process->instance;
    if (instance->machine)
        instance->interpreter->runtime->machine_type->free(instance->machine);
    *process = (struct process_scripts){ 0 };
}

void scripts_fini(struct scripts *scripts)
{
    recipe_table_fini(&scripts->recipes);
    script_names_fini(&scripts->names);
    script_stack_fini(&scripts->stack);
}
