// The stop-and-copy loop that the ptrace, win32 and mach sources share. It keeps the deadlines,
// chooses which threads to stop, weighs the samples and emits them. The system finds processes,
// threads and modules, emits the events about those, and supplies the operations below.
//
// A running sample weighs the CPU time that its thread has used since the previous one. In wall
// mode the rest of the thread's life is emitted as waiting.
#pragma once

#include "capture/source.h"
#include "capture/stack_copy.h"

// What the operations know a thread by. It stays in place until it is removed.
struct stop_thread {
    uint32_t pid;
    uint32_t tid;
    void *handle; // the system's own
};

enum thread_state {
    THREAD_STATE_UNKNOWN, // the system does not tell
    THREAD_RUNNING,       // on a processor, or ready for one
    THREAD_BLOCKED,
};

// It is zeroed before each call that fills it.
struct thread_status {
    uint64_t cpu_ns; // used since the thread began
    // Any number that changes whenever the thread gets a processor, such as a count of context
    // switches. It may stay 0 if `cpu_ns` shows that by itself.
    uint64_t runs;
    enum thread_state state;
    uint64_t ready_ns; // with READY_CLOCK_EXACT: spent ready, up to when it last got a processor
};

// How the time that a thread is ready for a processor is told from the rest of its waiting.
enum ready_clock {
    READY_CLOCK_NONE,
    READY_CLOCK_EXACT,       // the system counts it
    READY_CLOCK_FROM_STATES, // the time that the ticks find it THREAD_RUNNING, less its CPU time
};

enum stop_result {
    STOP_DONE,    // `copy` and `resume` follow
    STOP_PENDING, // the system calls `stop_loop_collect` once the thread has stopped
    STOP_FAILED,  // it runs on, or has gone
};

enum copy_result {
    COPY_FAILED,
    COPY_DONE,
    // Done, and the thread turned out to be in a wait, so no CPU time is charged to this stack.
    // It matters most where `inspect` cannot tell a thread's state.
    COPY_ASLEEP,
};

// `system` is the pointer in the options. A thread may die before or during any operation, which
// then fails. Only `wait` and `refresh` may add, remove or collect threads.
struct stop_operations {
    // Waits until `deadline_ns` by os_now_ns, handling the system's events meanwhile. It is called
    // between any two ticks, even with a deadline that has passed, and may return early. False ends
    // `stop_loop_run`: the source's state has changed, or a signal has arrived.
    bool (*wait)(void *system, uint64_t deadline_ns);

    // Optional. Looks for new and dead threads and modules, at the start of each tick.
    void (*refresh)(void *system, uint64_t now_ns);

    // Looks at a thread without disturbing it.
    bool (*inspect)(void *system, struct stop_thread *thread, struct thread_status *status);

    // From `stop` to `resume` nothing may allocate, lock or log. `copy` is handed a cleared copy,
    // and fills in the registers and the stack, best with one read. `resume` follows even if it
    // fails.
    enum stop_result (*stop)(void *system, struct stop_thread *thread);
    enum copy_result (*copy)(void *system, struct stop_thread *thread, struct stack_copy *copy);
    void (*resume)(void *system, struct stop_thread *thread);

    // Optional. Copies a blocked thread without stopping it; false if it has woken. Without this,
    // wall mode stops a blocked thread once for each wait. CPU mode never touches one.
    bool (*peek)(void *system, struct stop_thread *thread, struct stack_copy *copy);

    // Optional. Emits the modules that a sample needs, just before it, while the thread runs again.
    void (*prepare)(void *system, struct stop_thread *thread, const struct stack_copy *copy);
};

struct stop_loop_options {
    const struct stop_operations *operations;
    void *system;
    struct event_sink sink;
    uint64_t period_ns;
    bool wall;
    bool once; // as in source_options; each sample weighs 1
    size_t stack_limit_bytes;

    // The step of a coarse `cpu_ns`, such as Wine's 10 ms; 0 if it is exact. A busy thread is then
    // sampled at every tick all the same, on credit of at most one step.
    uint64_t cpu_step_ns;

    // `cpu_ns` lags while a thread is on a processor, as on Linux, so inspect it again once
    // stopped.
    bool inspect_when_stopped;

    // `runs` changes when a sleeping thread has moved, and not for a stop of ours. So even with a
    // coarse clock and no `peek`, a sleeping thread is never stopped again merely to check.
    bool runs_are_moves;

    enum ready_clock ready_clock;

    uint64_t (*now_ns)(void *system); // NULL for os_now_ns
};

struct stop_loop *stop_loop_new(const struct stop_loop_options *options); // NULL without memory
void stop_loop_free(struct stop_loop *loop); // emits nothing, and frees no handle

// Starts to sample a thread. `cpu_ns` is what it has used before, which no sample is charged with:
// 0 for a thread born during the recording. Emits nothing. NULL when memory runs out.
struct stop_thread *stop_loop_add(struct stop_loop *loop, uint32_t pid, uint32_t tid, void *handle,
                                  uint64_t cpu_ns);

// For a thread just added, whose CPU time another sampler has counted but for its last
// `uncounted_ns`. The `cpu_ns` that it was added with may lag.
void stop_loop_take_over(struct stop_thread *thread, uint64_t uncounted_ns);

// Emits the thread's open wait and frees it. Call it before emitting the thread's exit or exec.
void stop_loop_remove(struct stop_loop *loop, struct stop_thread *thread);

// The threads, in no order. Removing one moves the last into its place.
size_t stop_loop_count(const struct stop_loop *loop);
struct stop_thread *stop_loop_thread(const struct stop_loop *loop, size_t index);
struct stop_thread *stop_loop_find(const struct stop_loop *loop, uint32_t tid); // or NULL

// Ticks for about `duration_ns`, or until `wait` gives false. A STOP_PENDING may outlast it.
void stop_loop_run(struct stop_loop *loop, uint64_t duration_ns);

// For a caller that does its own waiting, in place of `stop_loop_run` and the `wait` operation.
uint64_t stop_loop_next_tick_ns(const struct stop_loop *loop);
void stop_loop_tick_if_due(struct stop_loop *loop);

// Ends a STOP_PENDING: copies, resumes and emits.
void stop_loop_collect(struct stop_loop *loop, struct stop_thread *thread);

// Ends a STOP_PENDING with no sample, and without calling `resume`.
void stop_loop_cancel(struct stop_loop *loop, struct stop_thread *thread);

// Emits each thread's wait up to when it was last seen in place.
void stop_loop_emit_waits(struct stop_loop *loop);

// Stops the loop's clock, and gives its reading. A thread that is collected later has not moved
// since it was asked to stop, so its stack still counts, for its time up to now.
uint64_t stop_loop_end(struct stop_loop *loop);

// Emits every wait that is still open, when sampling ends.
void stop_loop_flush(struct stop_loop *loop);
