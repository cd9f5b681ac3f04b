// Loads the BPF program that is built into us, and attaches it.
#pragma once

#include <linux/types.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"
#include "capture/linux/bpf/protocol.h"

// Zeroed, it holds nothing.
struct sampler {
    struct bpf_object *object;
    // The same, with the programs that copy chains or follow plans; then with those that do both.
    struct bpf_object *later_objects[2];
    struct sampler_settings settings;
    bool with_switches;
    struct sampler_memory *memory;
    int ring_fd;
    int recipes_fd;
    int plans_fd; // 0 until the programs that follow plans are loaded
    int tick_fd;  // the program for PERF_EVENT_IOC_SET_BPF
    VECTOR(int) hook_fds;
};

// Says whether this build, this kernel and this user can load it.
hst_status sampler_probe(hst_error *err);

// Loads it and hooks forks, execs and exits. Sets `in_pid_namespace` and `offsets` by itself.
hst_status sampler_load(struct sampler *sampler, struct sampler_settings settings, size_t ring_size,
                        bool with_switches, hst_error *err);

hst_status sampler_hook_switches(struct sampler *sampler, hst_error *err); // and wake-ups

// Loads the programs that copy chains or follow plans, as `settings` now says. It is called at most
// once for each of the two. Until then recipes and plans have no effect.
hst_status sampler_load_script_programs(struct sampler *sampler, hst_error *err);

// For each, NULL removes it.
void sampler_set_plan(struct sampler *sampler, uint32_t pid, const struct stack_plan *plan);
void sampler_set_recipe(struct sampler *sampler, uint32_t pid,
                        const struct installed_recipe *recipe);

// The hits of a tracepoint, by any process, that came while a BPF program was running on their
// processor, and so ran no other. Linux counts them since 6.7.
uint64_t sampler_missed_hits(const struct sampler *sampler);

void sampler_unhook(struct sampler *sampler);
void sampler_fini(struct sampler *sampler);
