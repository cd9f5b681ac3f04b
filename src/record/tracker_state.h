// What the tracker's files share.
#pragma once

#include "record/process_code.h"
#include "record/tracker.h"

enum life { LIFE_FREE, LIFE_LIVE, LIFE_ENDED };

struct process_entry {
    enum life life;
    uint64_t end_ns;
    uint32_t pid;
    bool generates_code;
    bool mid_exec; // it has called exec, and has not yet been seen in its new code
    struct process_code code;
    struct held_memory *memory; // for the builder; NULL until it needs that, and after the end
};

struct thread_entry {
    enum life life;
    uint64_t end_ns;
    uint64_t key;
    uint32_t process_slot;
    struct raw_stack stack; // of its latest sample
    struct raw_stack allocation_stack;
};

struct tracker {
    struct message_sink sink;
    struct tracker_counts counts;
    bool failed;
    uint64_t now_ns; // of the event in hand
    uint64_t next_sweep_ns;

    VECTOR(struct process_entry) processes;
    VECTOR(struct thread_entry) threads;
    VECTOR(uint32_t) free_process_slots;
    VECTOR(uint32_t) free_thread_slots;
    struct map process_slots; // by pid
    struct map thread_slots;  // by thread_key

    struct module_table modules;
    struct scripts scripts;
    size_t posted_function_count; // of `scripts`
    struct raw_stack spare_stack;
    struct raw_stack waker_stack;
    struct string_pool kernel_names;
    struct stack_scratch scratch;
    uint32_t walked_slot; // of the process whose stack is being walked
};

static inline uint64_t thread_key(uint32_t pid, uint32_t tid)
{
    return (uint64_t)pid << 32 | tid;
}

// Running out of memory is remembered, and reported once the event has been handled.
static inline bool check(struct tracker *tracker, bool succeeded)
{
    tracker->failed |= !succeeded;
    return succeeded;
}

static inline void post_with_frames(struct tracker *tracker, struct message message,
                                    const struct raw_frame *frames)
{
    message.time_ns = tracker->now_ns;
    if (!tracker->failed)
        check(tracker, tracker->sink.post(tracker->sink.context, message, frames));
}

static inline void post(struct tracker *tracker, struct message message)
{
    post_with_frames(tracker, message, NULL);
}

// In tracker_tasks.c. Each that gives a slot gives NO_INDEX when memory runs out.
uint32_t tracker_start_process(struct tracker *tracker, uint32_t pid,
                               const struct process_event *event, bool execed);
uint32_t tracker_find_or_start_process(struct tracker *tracker, uint32_t pid);
void tracker_end_process(struct tracker *tracker, uint32_t slot);
uint32_t tracker_start_thread(struct tracker *tracker, const struct event *event, const char *name);
// NO_INDEX too if the thread belongs to the program before an exec.
uint32_t tracker_find_thread(const struct tracker *tracker, const struct event *event);
void tracker_name_thread(struct tracker *tracker, const struct event *event);
void tracker_end_thread(struct tracker *tracker, uint32_t slot);
struct code_context tracker_code_of(struct tracker *tracker, uint32_t slot);
void tracker_forget_ended(struct tracker *tracker); // if that is due

// In tracker_samples.c.
void tracker_count_lost(struct tracker *tracker, uint64_t lost, enum loss_cause cause);
void tracker_post_code(void *context, const struct thread_snapshot *snapshot, uint64_t pc,
                       const uint8_t *bytes);
void tracker_take_sample(struct tracker *tracker, const struct event *event);
void tracker_take_allocation(struct tracker *tracker, const struct event *event);
void tracker_take_span(struct tracker *tracker, const struct event *event);
void tracker_take_wakeup(struct tracker *tracker, const struct event *event);
