// Adds up the CPU time of process trees. The kernel moves a child's time to the parent that waits
// for it, so the sum over the live processes misses only those that nobody of ours waited for.
#include "capture/linux/cpu_meter.h"

// Parents come before their children.
struct cpu_meter_process {
    uint32_t pid;
    uint32_t parent_pid;
    uint64_t start_ticks;
    uint64_t own_ns;
    uint64_t children_ns; // of children that have gone: at least what we saw them use
    uint64_t waited_ns;   // the kernel's figure for the children that it waited for
    uint64_t reaped_ns;   // its final figure, children included, if we reaped it
    bool gone;
};

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t process_total_ns(const struct cpu_meter_process *process)
{
    uint64_t children_ns = larger(process->children_ns, process->waited_ns);
    return larger(process->own_ns + children_ns, process->reaped_ns);
}

static void look_at(const struct cpu_meter *meter, struct cpu_meter_process *process)
{
    struct proc_stat stat;
    process->gone = !proc_read_stat(process->pid, 0, &stat) ||
                    (process->start_ticks && stat.start_ticks != process->start_ticks);
    if (process->gone)
        return;
    process->start_ticks = stat.start_ticks;
    process->parent_pid = stat.parent_pid;
    process->waited_ns = meter->follow_children ? stat.children_cpu_ns : 0;
    if (!proc_process_cpu_ns(process->pid, &process->own_ns))
        process->own_ns = larger(process->own_ns, stat.cpu_ns);
}

static bool add_process(struct cpu_meter *meter, uint32_t pid, bool count_its_past)
{
    if (map_get(&meter->by_pid, pid) != NO_INDEX)
        return true;
    struct cpu_meter_process process = { .pid = pid };
    look_at(meter, &process);
    if (process.gone)
        return true;
    process.children_ns = process.waited_ns;
    if (!vector_append(&meter->processes, process))
        return false;
    if (!map_put(&meter->by_pid, pid, (uint32_t)meter->processes.count - 1)) {
        meter->processes.count--;
        return false;
    }
    if (!count_its_past)
        meter->before_ns += process_total_ns(&process);
    return true;
}

bool cpu_meter_add(struct cpu_meter *meter, uint32_t pid)
{
    id_list tree = { 0 };
    bool done = meter->follow_children ? proc_list_tree(pid, &tree) : vector_append(&tree, pid);
    for (size_t i = 0; done && i < tree.count; i++)
        done = add_process(meter, tree.items[i], false);
    vector_fini(&tree);
    return done;
}

bool cpu_meter_add_new(struct cpu_meter *meter, uint32_t pid)
{
    return add_process(meter, pid, true);
}

static bool is_listed(const id_list *ids, uint32_t id)
{
    for (size_t i = 0; i < ids->count; i++) {
        if (ids->items[i] == id)
            return true;
    }
    return false;
}

// The others are left to be found through their parents, which must come first.
void cpu_meter_add_orphans(struct cpu_meter *meter, const id_list *descendants)
{
    for (size_t i = 0; i < descendants->count; i++) {
        uint32_t pid = descendants->items[i];
        struct proc_stat stat;
        if (map_get(&meter->by_pid, pid) == NO_INDEX && proc_read_stat(pid, 0, &stat) &&
            !is_listed(descendants, stat.parent_pid))
            add_process(meter, pid, true);
    }
}

void cpu_meter_note_reaped(struct cpu_meter *meter, uint32_t pid, uint64_t cpu_ns)
{
    uint32_t index = map_get(&meter->by_pid, pid);
    // The figure includes children, so it is of no use where they are left out.
    if (index != NO_INDEX && meter->follow_children)
        meter->processes.items[index].reaped_ns = cpu_ns;
}

// Each process is read before its children, so one that is reaped meanwhile never counts twice.
static void look_at_all(struct cpu_meter *meter, bool seeks_children)
{
    id_list children = { 0 };
    size_t known_count = meter->processes.count;
    for (size_t i = 0; i < meter->processes.count; i++) {
        struct cpu_meter_process *process = &meter->processes.items[i];
        if (i < known_count)
            look_at(meter, process);
        if (process->gone || !seeks_children)
            continue;
        children.count = 0;
        proc_list_children(process->pid, &children);
        for (size_t child = 0; child < children.count; child++)
            add_process(meter, children.items[child], true);
    }
    vector_fini(&children);
}

static void hand_on_departed(struct cpu_meter *meter)
{
    for (size_t i = meter->processes.count; i-- > 0;) {
        const struct cpu_meter_process *process = &meter->processes.items[i];
        if (!process->gone)
            continue;
        uint32_t parent = map_get(&meter->by_pid, process->parent_pid);
        if (parent < i && meter->follow_children)
            meter->processes.items[parent].children_ns += process_total_ns(process);
        else
            meter->departed_ns += process_total_ns(process);
    }
}

static uint64_t add_up(struct cpu_meter *meter)
{
    hand_on_departed(meter);
    uint64_t sum_ns = meter->departed_ns;
    uint32_t kept = 0;
    for (size_t i = 0; i < meter->processes.count; i++) {
        struct cpu_meter_process process = meter->processes.items[i];
        if (process.gone) {
            map_remove(&meter->by_pid, process.pid);
            continue;
        }
        process.children_ns = larger(process.children_ns, process.waited_ns);
        sum_ns += process_total_ns(&process);
        map_put(&meter->by_pid, process.pid, kept); // replaces an entry
        meter->processes.items[kept++] = process;
    }
    meter->processes.count = kept;
    if (sum_ns > meter->before_ns)
        meter->total_ns = larger(meter->total_ns, sum_ns - meter->before_ns);
    return meter->total_ns;
}

uint64_t cpu_meter_read(struct cpu_meter *meter)
{
    look_at_all(meter, meter->follow_children);
    return add_up(meter);
}

uint64_t cpu_meter_read_known(struct cpu_meter *meter)
{
    look_at_all(meter, false);
    return add_up(meter);
}

void cpu_meter_fini(struct cpu_meter *meter)
{
    vector_fini(&meter->processes);
    map_fini(&meter->by_pid);
}
