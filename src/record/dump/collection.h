// A dump while it is being taken. It stands between the source and the recorder.
#pragma once

#include "image/go_table.h"
#include "record/dump/dump.h"
#include "runtimes/runtime.h"

struct seen_process {
    uint32_t pid;
    const char *name;
    struct held_memory *memory; // NULL until it has a sample
    struct interpreter *python; // NULL unless it has one
    uint64_t python_bias;
    struct image *go_image; // NULL unless it has Go code
    struct go_table go_table;
    uint64_t go_bias;
};

struct seen_thread {
    struct dump_thread thread;
    uint32_t inner_id; // 0 until some lock needs it
    bool is_sampled;
    bool is_awaited; // it was there at the start
    bool has_ended;
};

// The caller sets the first three fields, and zeroes the rest.
struct collection {
    struct dump *dump; // for its arena and its notes
    struct event_sink recorder;
    bool is_exact; // each sample is of this moment, as the stop-and-copy loop's are

    VECTOR(struct seen_process) processes; // an exec adds one
    VECTOR(struct seen_thread) threads;
    struct map process_by_pid;
    struct map thread_by_ids;
    size_t awaited_sample_count; // of the samples of threads that are awaited
    bool out_of_memory;
};

// collection.c
struct event_sink collection_sink(struct collection *collection);
void collection_fini(struct collection *collection);
struct seen_thread *collection_find(const struct collection *collection, uint32_t pid,
                                    uint32_t tid); // or NULL
// NULL when memory runs out. It moves the other threads.
struct seen_thread *collection_add(struct collection *collection, uint32_t process, uint32_t tid);
// Gives the dump, which has its profile, its processes and threads. False when memory has run out.
bool collection_fill_dump(struct collection *collection);
const char *collection_keep_text(struct collection *collection, const char *text);
PRINTF_LIKE(2, 3) void collection_note(struct collection *collection, const char *format, ...);

// runtimes.c
void collection_note_module(struct seen_process *process, const struct module_event *module);
enum gil_state collection_find_gil(const struct seen_process *process, const struct event *sample);
// Gives the recorder a sample of each. `goes_on` is asked after each one.
void collection_add_goroutines(struct collection *collection, bool (*goes_on)(void *context),
                               void *context);

// owners.c
void collection_check_waits(struct collection *collection); // once every thread has been read
// For a dump that has its profile and its threads. False when memory runs out.
bool dump_find_owners(struct dump *dump, const struct collection *collection);
