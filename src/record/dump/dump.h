// A *thread dump*: one stack for each thread of some running processes, and what each waits for.
#pragma once

#include "capture/source.h"
#include "capture/thread_wait.h"
#include "profile/profile.h"
#include "runtimes/python/gil.h"
#include "symbols/symbolizer.h"

struct dump_process {
    uint32_t pid;
    const char *name;
};

// A thread, or a goroutine that is on none.
struct dump_thread {
    uint32_t process;
    uint32_t tid;
    uint64_t goroutine_id; // 0 for a thread; otherwise `tid` is made up
    const char *name;      // for a goroutine, the reason for its wait, or ""
    enum thread_activity activity;
    uint32_t sample; // in the profile; NO_INDEX if its stack could not be read
    enum gil_state gil;

    struct thread_wait wait;
    uint32_t owner;       // of its lock, among the threads; NO_INDEX if unknown
    bool has_lasted;      // its wait, until all the threads had been read
    bool starts_deadlock; // following `owner` leads back here, past only later threads
};

// Its strings are arbitrary bytes, and last as long as it does.
struct dump {
    struct profile *profile;
    VECTOR(struct dump_process) processes;
    VECTOR(struct dump_thread) threads; // by process, then threads by id, then goroutines by id
    VECTOR(const char *) notes;         // what the user should know, each a sentence
    struct match_counts matches;
    struct arena arena;
};

struct dump_options {
    struct source_options capture; // only its target and its stack limit count
    struct symbol_search search;
    bool (*is_cancelled)(void); // may be NULL; it is called on another thread
};

// The dump is to be finished even after a failure.
hst_status dump_take(const struct dump_options *options, hst_error *err, struct dump *dump);
void dump_fini(struct dump *dump);

// NO_INDEX if it was not read.
static inline uint32_t dump_stack_of(const struct dump *dump, const struct dump_thread *thread)
{
    return thread->sample == NO_INDEX ? NO_INDEX
                                      : dump->profile->samples.items[thread->sample].stack;
}
