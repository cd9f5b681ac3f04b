// The mach source's own state, and its operations on one thread for the stop-and-copy loop.
#pragma once

#include "capture/macos/targets.h"
#include "capture/macos/variables.h"
#include "capture/posix/launch.h"

struct mach_source {
    struct source source;
    struct targets targets;
    enum arch arch;
    uint64_t signature_mask; // the bits of a pointer that may hold its signature

    mach_port_t receive_port;
    struct insertion insertion;
    struct launch launch;
    uint32_t command_pid; // 0 if we attached

    struct map considered; // by process id, a hash of the program that the search last found there
    uint64_t next_search_ns;
    uint64_t next_match_ns;
    unsigned interrupt_count;
    bool stopped;
    uint64_t cpu_ns; // once stopped
};

// `system` is the mach_source.
bool sampling_inspect(void *system, struct stop_thread *thread, struct thread_status *status);
enum stop_result sampling_stop(void *system, struct stop_thread *thread);
enum copy_result sampling_copy(void *system, struct stop_thread *thread, struct stack_copy *copy);
void sampling_resume(void *system, struct stop_thread *thread);
bool sampling_peek(void *system, struct stop_thread *thread, struct stack_copy *copy);
void sampling_prepare(void *system, struct stop_thread *thread, const struct stack_copy *copy);
