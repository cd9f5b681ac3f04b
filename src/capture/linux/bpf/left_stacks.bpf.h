// Follows a process's stack plan for the current thread.
#pragma once

#include "capture/linux/bpf/maps.bpf.h"
#include "capture/linux/bpf/stack_extent.bpf.h"
#include "runtimes/stacks/search.h"

// The loader makes these two only when it first has a plan. This one is by process id.
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_PROCESSES_WITH_RECIPES);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct stack_plan));
} stack_plans SEC(".maps");

// The verifier does not track what is in a map, so the ways through a search soon meet again.
struct search_run {
    struct stack_search search;
    struct left_stacks_record record;
    struct extent own_extent; // while a left stack is being sent
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, CHAIN_RUNS_PER_CPU);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct search_run));
} search_runs SEC(".maps");

static inline uint64_t search_read_word(struct stack_search *search, uint64_t addr)
{
    __u64 word;
    bpf_probe_read_user(&word, sizeof word, (const void *)addr); // a failure zeroes it
    return word;
}

// Before Linux 6.8 the verifier checks even a global function that is never called. Without plans,
// it must not get as far as their maps.
static __always_inline struct search_run *search_run_for(const struct record_head *head)
{
    if (!settings.follows_plans)
        return NULL;
    __u32 run_number = head->kind != RECORD_TICK;
    return bpf_map_lookup_elem(&search_runs, &run_number);
}

struct hint_loop {
    struct stack_search *search;
    const struct stack_plan *plan;
};

static long try_hint(__u32 index, struct hint_loop *loop)
{
    search_hint(loop->search, &loop->plan->hints[index % MAX_STACK_HINTS]);
    return 0;
}

// False if the process has no plan. The caller has filled the search, but for its findings.
static __always_inline bool follow_plan(struct stack_search *search, __u32 pid)
{
    const struct stack_plan *plan = bpf_map_lookup_elem(&stack_plans, &pid);
    if (!plan)
        return false;
    search->found = (struct left_stacks){ 0 };
    search_runtime_stacks(search, plan);
    struct hint_loop loop = { search, plan };
    if (plan->hints[0].tid)
        bpf_loop(MAX_STACK_HINTS, try_hint, &loop, 0);
    return true;
}
