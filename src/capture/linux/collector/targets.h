// Follows the target's processes and threads through the kernel's records of forks, execs, exits,
// names and mappings, and emits their events and samples. Records about others are dropped.
#pragma once

#include "capture/linux/collector/waits.h"
#include "capture/linux/proc.h"
#include "capture/perf_records.h"

// The caller sets the first part. The rest starts zeroed.
struct targets {
    const struct source_options *options;
    struct announcer *announcer;
    struct waits *waits; // NULL unless waiting counts
    // The source reports each real end of a process by `targets_note_status` first. The kernel's
    // record alone also comes when a process execs a setuid program.
    bool confirms_exits;
    bool reports_arguments; // of each exec, by `targets_note_arguments`

    VECTOR(struct followed_process) processes;
    VECTOR(struct followed_thread) threads;
    struct map process_by_pid;
    struct map thread_by_tid;
    VECTOR(uint32_t) doubted; // last threads whose exit was not confirmed
    uint64_t next_roll_call_ns;
    uint64_t next_arguments_ns;
    uint64_t next_reading_ns; // of /proc, while records keep coming
    bool stale;               // records were lost, and /proc has not been read since
    bool was_stale;
    bool saw_record; // these three are for the caller to clear
    bool saw_new_process;
    bool saw_new_code;
};

void targets_fini(struct targets *targets);

// A process that is already running, with its threads and mappings. False if it has gone.
bool targets_adopt(struct targets *targets, uint64_t time_ns, uint32_t pid);

// Our child, held before its exec. It has no samples until then, and its exit waits for its status.
void targets_add_command(struct targets *targets, uint64_t time_ns, uint32_t pid);

bool targets_include(const struct targets *targets, uint32_t pid);

// Adds the live processes to `pids`. False when memory runs out.
bool targets_list(const struct targets *targets, id_list *pids);

void targets_handle(struct targets *targets, const struct perf_record *record);

// Emits a running sample of a thread that the kernel knows to be the target's.
void targets_emit_sample(struct targets *targets, struct event *event);
void targets_emit_lost(const struct targets *targets, uint64_t time_ns, uint64_t count,
                       enum loss_cause cause);

void targets_note_arguments(struct targets *targets, uint64_t time_ns, uint32_t pid,
                            struct bytes words);
void targets_note_status(struct targets *targets, uint64_t time_ns, uint32_t pid, uint32_t status);

// To be called after each batch of records, all of which came by `time_ns`.
void targets_settle(struct targets *targets, uint64_t time_ns);

// Emits the arguments that had been read by then, without waiting for their turn.
void targets_flush_arguments(struct targets *targets, uint64_t time_ns);
