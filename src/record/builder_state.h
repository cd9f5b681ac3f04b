// The builder's state, and what its files call in each other. A `bool` is false when memory runs
// out.
#pragma once

#include "base/time_units.h"
#include "record/block_table.h"
#include "record/builder.h"
#include "record/generated_frames.h"
#include "record/namer.h"

enum { MAX_NAME_SIZE = 128 };

// Times here are those of events. An `index` is into the profile in use, or NO_INDEX.
struct known_process {
    uint32_t pid;
    uint32_t inner_pid;
    char name[MAX_NAME_SIZE];
    struct buffer command;
    struct buffer title;
    uint32_t stored_titles; // in the profile
    struct os_view *view;
    struct held_memory *memory; // NULL until generated code is sampled, and after the end
    bool is_new;
    uint64_t start_ns;
    uint64_t end_ns;
    struct code_map files;
    struct generated_frames generated;
    uint32_t index;
    bool has_mappings;       // in the profile
    uint64_t resident_bytes; // as the profile last has it
};

struct stack_step {
    struct raw_frame frame;
    uint32_t stack;
};

struct stack_path {
    VECTOR(struct stack_step) steps; // root first
    size_t placed_depth;             // so many have their `stack` in the profile
};

struct known_thread {
    uint32_t tid;
    uint32_t process_slot;
    char name[MAX_NAME_SIZE];
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t sampled_ns;
    uint64_t allocated_ns;  // the time in the profile of its latest allocation
    struct stack_path path; // its latest stack
    struct stack_path allocation_path;
    uint32_t index;
};

struct builder {
    struct recorder_options options;
    struct symbol_search search;
    uint64_t spotlight_spent_ns;
    struct profile *profile;
    struct namer *namer;
    VECTOR(struct known_process) processes;
    VECTOR(struct known_thread) threads;
    struct block_table blocks;
    struct stack_path waker_path;
    uint32_t waker_frames[WAKER_UNKNOWN]; // in the profile; 0 until they are needed
    uint64_t late_allocation_count;
    uint64_t next_resident_ns;
};

static inline uint64_t profile_time(const struct builder *builder, uint64_t time_ns)
{
    // Nanoseconds would be noise, and would take room in the file.
    uint64_t origin_ns = builder->options.origin_ns;
    return time_ns > origin_ns ? (time_ns - origin_ns) / NS_PER_US * NS_PER_US : 0;
}

// An end of 0 would mean that there was none.
static inline uint64_t profile_end_time(const struct builder *builder, uint64_t end_ns)
{
    uint64_t time_ns = profile_time(builder, end_ns);
    return end_ns && !time_ns ? 1 : time_ns;
}

// builder.c
bool builder_list_process(struct builder *builder, struct known_process *process, uint32_t parent);
bool builder_list_thread(struct builder *builder, struct known_thread *thread);
bool builder_open_generated_code(struct builder *builder, struct known_process *process);

// builder_arguments.c
bool builder_store_arguments(struct builder *builder, struct known_process *process);
bool builder_change_arguments(struct builder *builder, const struct message *message);

// builder_stacks.c
bool builder_follow_path(struct stack_path *path, const struct sample_message *sample,
                         const struct batch *batch);
uint32_t builder_place_stack(struct builder *builder, const struct known_thread *thread,
                             struct stack_path *path, uint64_t time_ns);

// builder_allocations.c
bool builder_add_allocation(struct builder *builder, struct known_thread *thread,
                            const struct message *message);
bool builder_add_free(struct builder *builder, const struct message *message);
bool builder_list_running_processes(struct builder *builder);

// builder_resident.c
bool builder_measure_resident(struct builder *builder);

// builder_spans.c
bool builder_add_span(struct builder *builder, const struct message *message);

// builder_waits.c
uint32_t builder_place_wait(struct builder *builder, const struct known_thread *thread,
                            struct stack_path *path, uint64_t time_ns);
bool builder_add_wakeup(struct builder *builder, const struct message *message,
                        const struct batch *batch);
