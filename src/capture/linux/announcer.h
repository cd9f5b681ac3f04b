// The inside of an announcer, for announce.c and announce_code.c.
#pragma once

#include "capture/linux/announce.h"
#include "capture/linux/image_finder.h"

// What an exec ends, and a fork passes on.
struct known_program {
    enum arch arch;
    bool loads_pe; // it is Wine, which reads some files' code into anonymous memory
    bool sought_entry;
    uint64_t entry_addr;
};

struct known_process {
    uint32_t pid;
    uint32_t inner_pid;   // 0 if it is the same
    uint32_t live_tid;    // 0 until a file could not be opened through the main thread
    struct os_view *view; // counted
    uint64_t viewed_ns;   // when we last looked at it
    uint64_t retried_ns;  // when a file that could not be opened last made us look
    struct known_program program;
};

struct announcer {
    struct code_examiner examiner;
    struct event_sink sink;
    struct image_finder finder;
    struct token_bucket listings;   // of mappings, which the examiner reads
    struct token_bucket mismatches; // of memory with an image
    VECTOR(struct known_process) processes;
    struct map by_pid;
    struct os_view *last_view; // counted; shared by the processes whose own is equal
};

// Each result is valid until a process is added or removed.
struct known_process *announcer_find_process(const struct announcer *announcer, uint32_t pid);
struct known_process *announcer_find_or_add_process(struct announcer *announcer, uint32_t pid);

// A main thread that has exited shows no memory and no root any more, though the others do.
uint32_t announcer_live_thread(uint32_t pid);

// True, after telling the recorder, if the process has another view than at its exec.
bool announcer_renew_view(struct announcer *announcer, struct known_process *process, uint32_t tid,
                          uint64_t time_ns);

void announcer_examine(struct code_examiner *examiner, const struct event *question,
                       struct event_sink found);
