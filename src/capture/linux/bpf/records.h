// Turns the BPF program's records into samples, waits, wake-ups and news of processes.
#pragma once

#include "capture/linux/bpf/chains.h"
#include "capture/linux/bpf/sampler.h"
#include "capture/linux/bpf/snapshots.h"
#include "capture/linux/collector/collector.h"

enum { REMEMBERED_EXIT_COUNT = 64 };

// The stack from which a process exited. It serves the ticks that come once its memory has gone.
struct last_stack {
    uint32_t tid;
    struct thread_snapshot *snapshot;
};

// The owner sets the first two, and initializes `chains`. The rest starts zeroed.
struct records {
    struct collector *collector;
    const struct sampler *sampler;
    struct chains chains;
    struct snapshots snapshots;
    struct last_stack last_stacks[REMEMBERED_EXIT_COUNT]; // by tid, modulo their count
};

// A ring's handler, whose context is a `struct records`.
void records_handle(void *context, uint64_t time_ns, const struct record_head *head);
void records_fini(struct records *records);
