// The processes and threads that the ptrace source samples, and the events about them.
#pragma once

#include "capture/linux/argument_watch.h"
#include "capture/linux/cpu_meter.h"
#include "capture/linux/process_finder.h"
#include "capture/linux/ptrace/layout.h"
#include "capture/linux/ptrace/new_tasks.h"
#include "capture/linux/ptrace/wait_mark.h"
#include "capture/linux/thread_pointer.h"
#include "capture/stop_loop/stop_loop.h"

struct ptrace_process {
    uint32_t pid;
    uint64_t program_key;
    bool has_new_program; // an exec has been seen, and is still to be announced
    enum arch arch;       // ARCH_UNKNOWN until a sample needs it
    size_t thread_count;
    bool had_other_threads; // than the main one
    struct layout layout;
    uint64_t layout_ns;  // when that was adopted
    uint32_t helper_pid; // a child that may be about to trace it; 0 for none
    uint64_t helper_seen_ns;
    struct argument_watch arguments; // it holds no reading between calls
};

// The handle of each stop_thread.
struct ptrace_thread {
    struct ptrace_process *process;
    uint32_t tid;
    bool gone;
    int schedule_fd; // these are -1 once descriptors are scarce
    int stat_fd;
    int program_fd; // also where "stat" has addresses
    char name[PROC_NAME_SIZE];
    struct proc_schedule schedule; // at the latest look
    enum thread_state state;
    bool is_at_rest;         // `state` holds for as long as `schedule` does
    uint64_t sampled_cpu_ns; // its clock at its latest sample
    struct thread_pointer thread_pointer;
    int processor;            // where it had run, when its "stat" was last read
    unsigned refusals;        // of attaches, in a row
    unsigned dropped_ticks;   // of perf events since its latest sample, if it is borrowed
    uint64_t expected_sleeps; // its count of sleeps, if it has had none lately but our stops
    uint64_t found_ns;
    uint64_t registers_hash; // at its latest stop; these three only without scheduler statistics
    uint64_t rest_ns;
    uint64_t rest_until_ns;
    uint64_t next_state_check_ns;
    uint64_t state_check_interval_ns;
    uint64_t moves;        // stands in for `schedule.runs` where the system does not count those
    struct wait_mark mark; // only where a blocked thread must be stopped for its stack
};

struct target {
    const struct source_options *options;
    struct proc_features features;
    struct stop_loop *loop; // holds the threads
    // NULL if the processes are *borrowed* from a source that emits the events about them.
    struct announcer *announcer;
    VECTOR(struct ptrace_process *) processes;
    struct map by_pid;
    struct layout_reader reader;
    struct new_tasks new_tasks;
    struct process_finder *finder; // NULL without a selector
    struct cpu_meter meter;
    uint64_t seen_cpu_ns; // what our looks at threads add up to
    uint64_t lineage;     // the mark of a launched command's descendants, or 0
    size_t spare_fds;
    bool has_news; // some thread has gone, or some process has a new program
    bool missed_new_tasks;
    uint64_t next_search_ns;
    uint64_t surveyed_ns;

    // Told of a process that has no threads left. It may put off the exit by giving false.
    bool (*on_exit)(void *context, uint32_t pid, struct exit_event *exit);
    void *context;
};

// Takes over `loop`, and any `announcer` or `finder` set afterwards.
// `target_fini` follows even if it fails, which means that memory ran out.
bool target_init(struct target *target, const struct source_options *options,
                 struct proc_features features, struct stop_loop *loop);
void target_fini(struct target *target);

// Adds a process that is there before sampling begins, with its descendants if they are followed.
void target_add_existing(struct target *target, uint32_t pid);

// Adds a command that has just been let go. Its CPU time so far was spent on the exec, and counts.
void target_add_launched(struct target *target, uint32_t pid);

// Adds a borrowed process, whose threads' CPU time is counted but for the last `uncounted_ns`.
// False if it has gone.
bool target_borrow(struct target *target, uint32_t pid, uint64_t uncounted_ns);
void target_give_back(struct target *target, uint32_t pid); // it need not be there

// Catches up with the threads and processes that have begun, ended or called exec.
void target_refresh(struct target *target, uint64_t now_ns);

// True while a hold could make the attach of the process's own helper fail.
bool target_expects_tracer(struct ptrace_process *process);

void target_rename(struct target *target, struct ptrace_thread *thread, const char *name);

// Emits the changes in what `reader` has just read.
void target_adopt_layout(struct target *target, struct ptrace_process *process);
