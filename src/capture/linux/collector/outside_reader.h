// Reads the stack and script frames of a thread that is off its processor, without stopping it.
#pragma once

#include "capture/linux/announce.h"
#include "capture/linux/bpf/saved_registers.h"
#include "capture/linux/remote_stack.h"
#include "capture/linux/thread_pointer.h"
#include "capture/linux/wait_site.h"

// Which processes keep to native frames, although they have a recipe.
struct script_policy {
    bool (*keeps_native)(void *context, uint32_t pid);
    void *context;
};

// The caller sets the first part, and prepares `copy`. The rest starts zeroed.
struct outside_reader {
    const struct announcer *announcer;
    const struct recipe_table *recipes;
    struct script_policy scripts; // zeroed if no process's frames are read
    struct stack_copy copy;

    struct saved_registers saved_registers;
    struct wait_site_reader wait_sites;
    struct chain_copier *chain_copier; // NULL until a process has a recipe
};

// What is remembered of a thread between reads. It starts zeroed.
struct thread_hints {
    struct thread_pointer thread_pointer;
    uint64_t chain_memo;
};

// The recipe by which the process's script frames are read, or NULL.
const struct process_recipe *outside_reader_recipe(const struct outside_reader *reader,
                                                   uint32_t pid);

// Each gives a snapshot that lasts until the next read, or NULL if the thread is not in that state.
// The caller must find out whether it has run meanwhile.
const struct thread_snapshot *outside_read_blocked(struct outside_reader *reader, uint32_t pid,
                                                   uint32_t tid, struct thread_hints *hints);
const struct thread_snapshot *outside_read_ready(struct outside_reader *reader, uint32_t pid,
                                                 uint32_t tid, struct thread_hints *hints);

void outside_reader_fini(struct outside_reader *reader);
