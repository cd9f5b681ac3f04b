// Tells the target's tasks from all others, and gives their ids in the loader's pid namespace.
#pragma once

#include "capture/linux/bpf/maps.bpf.h"

static __always_inline bool read_upid(__u64 pid, __u64 level, struct upid *upid)
{
    __u64 addr = pid + settings.offsets[PID_NUMBERS] + level * sizeof *upid;
    return bpf_probe_read_kernel(upid, sizeof *upid, (const void *)addr) == 0;
}

// A task's id in the loader's namespace; 0 if it has none there.
static __noinline __u32 visible_id(const struct sampler_memory *shared, __u64 task)
{
    if (!settings.in_pid_namespace)
        return int_field(task, TASK_PID);
    __u64 pid = word_field(task, TASK_THREAD_PID);
    struct upid upid;
    if (!pid || int_field(pid, PID_LEVEL) < shared->pid_level ||
        !read_upid(pid, shared->pid_level, &upid))
        return 0;
    return upid.ns == shared->pid_namespace ? upid.nr : 0;
}

static __always_inline __u32 visible_pid(const struct sampler_memory *shared, __u64 task)
{
    if (!settings.in_pid_namespace)
        return int_field(task, TASK_TGID);
    return visible_id(shared, word_field(task, TASK_GROUP_LEADER));
}

static __always_inline __u64 *word_of(struct sampler_memory *shared, __u32 pid)
{
    return &shared->followed[pid / PIDS_PER_WORD % (PID_LIMIT / PIDS_PER_WORD)];
}

static __always_inline bool is_followed(struct sampler_memory *shared, __u32 pid)
{
    if (settings.every_process)
        return pid != 0;
    return *word_of(shared, pid) >> pid % PIDS_PER_WORD & 1;
}

// False if the task is not the target's.
static __always_inline bool identify(struct sampler_memory *shared, __u64 task,
                                     struct record_head *head)
{
    head->pid = visible_pid(shared, task);
    if (!is_followed(shared, head->pid))
        return false;
    head->tid = visible_id(shared, task);
    return head->tid != 0;
}

static __always_inline bool identify_current(struct sampler_memory *shared,
                                             struct record_head *head)
{
    if (settings.in_pid_namespace)
        return identify(shared, bpf_get_current_task(), head);
    __u64 ids = bpf_get_current_pid_tgid();
    head->pid = ids >> 32;
    head->tid = (__u32)ids;
    return is_followed(shared, head->pid);
}

// The loader runs this once, on itself.
SEC("raw_tp")
int learn_namespace(void *context)
{
    struct sampler_memory *shared = shared_memory();
    __u64 pid = word_field(bpf_get_current_task(), TASK_THREAD_PID);
    __u64 level = int_field(pid, PID_LEVEL);
    struct upid upid;
    if (shared && read_upid(pid, level, &upid)) {
        shared->pid_level = level;
        shared->pid_namespace = upid.ns;
    }
    return 0;
}
