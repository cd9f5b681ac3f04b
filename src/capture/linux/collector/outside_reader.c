// /proc has a blocked thread's registers. Those of a ready one take BPF.
#include "capture/linux/collector/outside_reader.h"

#include "capture/linux/proc.h"
#include "runtimes/chain/copier.h"

enum { MAX_CHAIN_ATTEMPTS = 3 };

static bool reads_scripts_of(const struct outside_reader *reader, uint32_t pid)
{
    const struct script_policy *policy = &reader->scripts;
    return policy->keeps_native && !policy->keeps_native(policy->context, pid);
}

const struct process_recipe *outside_reader_recipe(const struct outside_reader *reader,
                                                   uint32_t pid)
{
    const struct process_recipe *recipe = recipe_table_find(reader->recipes, pid);
    return recipe && reads_scripts_of(reader, pid) ? recipe : NULL;
}

static void copy_chain(struct outside_reader *reader, uint32_t pid, uint32_t tid,
                       struct thread_hints *hints)
{
    if (!reads_scripts_of(reader, pid))
        return;
    struct thread_snapshot *snapshot = &reader->copy.snapshot;
    const struct process_recipe *recipe = recipe_table_find(reader->recipes, pid);
    snapshot->chain.end = CHAIN_MISSING;
    if (recipe && !reader->chain_copier)
        reader->chain_copier = chain_copier_new();
    if (!recipe || !reader->chain_copier)
        return;
    thread_pointer_supply(&hints->thread_pointer, tid, snapshot);
    // Other threads run meanwhile, and may change the list in which this one is found.
    for (unsigned i = 0; i < MAX_CHAIN_ATTEMPTS; i++) {
        chain_copy(reader->chain_copier, recipe, tid, &hints->chain_memo, snapshot);
        if (snapshot->chain.end != CHAIN_BROKEN)
            break;
    }
}

static struct stack_bounds find_bounds(const struct outside_reader *reader, uint32_t pid,
                                       uint32_t tid, enum arch arch, struct thread_hints *hints)
{
    struct stack_bounds bounds = { .plan = recipe_table_find_plan(reader->recipes, pid) };
    if (bounds.plan)
        bounds.thread_pointer = thread_pointer_find(&hints->thread_pointer, tid, arch);
    return bounds;
}

const struct thread_snapshot *outside_read_blocked(struct outside_reader *reader, uint32_t pid,
                                                   uint32_t tid, struct thread_hints *hints)
{
    enum arch arch = announced_arch(reader->announcer, pid);
    if (arch == ARCH_UNKNOWN)
        arch = proc_arch(tid);
    struct stack_bounds bounds = find_bounds(reader, pid, tid, arch, hints);
    if (!remote_stack_read_blocked(pid, tid, arch, bounds, &reader->copy))
        return NULL;
    wait_site_read(&reader->wait_sites, pid, tid, &reader->copy);
    copy_chain(reader, pid, tid, hints);
    return &reader->copy.snapshot;
}

const struct thread_snapshot *outside_read_ready(struct outside_reader *reader, uint32_t pid,
                                                 uint32_t tid, struct thread_hints *hints)
{
    struct thread_snapshot *snapshot = &reader->copy.snapshot;
    struct proc_stat stat;
    stack_copy_clear(&reader->copy);
    if (!proc_read_stat(pid, tid, &stat) || stat.state != 'R' ||
        !saved_registers_read(&reader->saved_registers, tid, &snapshot->registers))
        return NULL;
    struct stack_bounds bounds = find_bounds(reader, pid, tid, snapshot->registers.arch, hints);
    if (!remote_stack_read(tid, bounds, &reader->copy))
        return NULL;
    snapshot->pointer_auth_mask = remote_pointer_auth_mask();
    copy_chain(reader, pid, tid, hints);
    return snapshot;
}

void outside_reader_fini(struct outside_reader *reader)
{
    saved_registers_fini(&reader->saved_registers);
    stack_copy_fini(&reader->copy);
    free(reader->chain_copier);
}
