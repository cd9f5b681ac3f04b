// Turns the BPF program's records into snapshots that point into the ring.
#pragma once

#include <linux/types.h>

#include "capture/event.h"
#include "capture/linux/bpf/protocol.h"

// Zeroed, it is ready.
struct snapshots {
    VECTOR(struct stack_range) ranges;
    VECTOR(struct stack_record *) signal_stacks; // copies, each awaiting its thread's next record
    struct stack_record *signal_stack_in_use;
};

void snapshots_keep_signal_stack(struct snapshots *snapshots, const struct stack_record *record);

// The snapshot is valid as long as the record, and until the next call. Its `arch` is ARCH_UNKNOWN
// if the record has no user registers that we can read.
void snapshots_decode(struct snapshots *snapshots, const struct stack_record *record,
                      struct thread_snapshot *snapshot);

// `saved` is the start of a struct pt_regs.
void snapshots_decode_registers(const __u64 *saved, struct registers *registers);

void snapshots_fini(struct snapshots *snapshots);
