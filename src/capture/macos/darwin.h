// What the mach source asks of the BSD side of macOS.
#pragma once

#include "base/arch.h"
#include "os/file.h"

enum { DARWIN_PATH_SIZE = 4096 }; // what proc_pidpath may need

struct darwin_machine {
    enum arch arch;        // of this program
    bool translated;       // this program runs under Rosetta
    unsigned address_bits; // the rest of a pointer may hold its signature
};

struct darwin_process {
    uint32_t parent_pid;
    uint32_t user_id;
    uint32_t group_id;
    uint64_t started_us; // tells it from a later process with the same id
    bool translated;
    char path[DARWIN_PATH_SIZE]; // of its program; "" if unknown
};

struct darwin_machine darwin_describe_machine(void);

// False if the process has exited, even if it has not been reaped.
bool darwin_describe_process(uint32_t pid, struct darwin_process *process);

// Adds what KERN_PROCARGS2 gives, which includes the environment.
bool darwin_read_arguments(uint32_t pid, struct buffer *area);

// Of all its threads, dead ones too. 0 if unknown.
uint64_t darwin_cpu_time_ns(uint32_t pid);

size_t darwin_list_processes(uint32_t *pids, size_t capacity);
size_t darwin_list_children(uint32_t pid, uint32_t *pids, size_t capacity);

// Visits the path of each file that the process has open.
void darwin_visit_open_files(uint32_t pid, void (*visit)(void *context, const char *path),
                             void *context);

// A new reference to a view that names the process's user. NULL if that is our own.
struct os_view *darwin_view_of(const struct darwin_process *process);

bool darwin_is_root(void);

// True if this program is signed so that it may take the task ports of its user's processes.
bool darwin_is_debugger(void);
