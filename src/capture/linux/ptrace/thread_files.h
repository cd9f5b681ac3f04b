// What /proc says of one thread of the target.
#pragma once

#include "capture/linux/ptrace/target.h"

static inline bool proc_is_dead(const struct proc_stat *stat)
{
    return stat->state == 'Z' || stat->state == 'X';
}

void target_open_files(struct target *target, struct ptrace_thread *thread);
void target_close_files(struct target *target, struct ptrace_thread *thread);

// Tells the program that the thread runs from any other of its process; 0 if it has none.
uint64_t target_program_key_of(const struct target *target, uint32_t tid,
                               const struct proc_stat *stat);

// Each of these is safe while a thread is stopped. A thread that has died is marked as gone.
bool target_read_schedule(struct target *target, struct ptrace_thread *thread);
// The thread's name and state, with its whole process's faults. Also false during an exec, and from
// then until `target_refresh`.
bool target_read_stat(struct target *target, struct ptrace_thread *thread, struct proc_stat *stat);
// The same, for a caller that needs no faults. Its cost does not grow with the number of threads.
bool target_read_state(struct target *target, struct ptrace_thread *thread, struct proc_stat *stat);
