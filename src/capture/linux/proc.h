// What /proc tells about processes and threads. Each call fails if its subject has gone.
#pragma once

#include "base/arch.h"
#include "base/buffer.h"
#include "base/vector.h"

enum { PROC_NAME_SIZE = 64 };

typedef VECTOR(uint32_t) id_list;

// Each adds to `ids`. Also false when memory runs out.
bool proc_list_processes(id_list *ids);
bool proc_list_threads(uint32_t pid, id_list *ids);
bool proc_list_children(uint32_t pid, id_list *ids);
bool proc_list_tree(uint32_t pid, id_list *ids); // itself, then descendants, parents first

struct proc_stat {
    char name[PROC_NAME_SIZE];
    char state; // R running or ready, S and D blocked, T stopped, t held by a tracer, Z and X dead
    bool kernel_thread;
    bool exiting;
    int exit_signal; // what its parent gets when it exits
    int processor;   // where it last ran
    uint32_t parent_pid;
    uint32_t thread_count;
    uint64_t faults;           // minor and major; 0 if the system does not count them
    uint64_t cpu_ns;           // in steps of 10 ms
    uint64_t children_cpu_ns;  // of those that it has waited for, in steps of 10 ms
    uint64_t start_ticks;      // tells apart two processes that had one id
    uint64_t stack_start_addr; // the main thread's first stack pointer; 0 if that is hidden from us
    uint64_t arguments_start_addr; // these four likewise
    uint64_t arguments_end_addr;
    uint64_t environment_start_addr;
    uint64_t environment_end_addr;
    // Changes at an exec, since it sums up where the program lies. 0 while there is none.
    uint64_t program_key;
};

// Of one thread, or with a `tid` of 0, of the whole process.
bool proc_read_stat(uint32_t pid, uint32_t tid, struct proc_stat *stat);

struct proc_status {
    uint32_t pid;       // the process that the thread belongs to
    uint32_t inner_pid; // the same, in its own namespace
    uint32_t inner_tid;
    uint32_t parent_pid;
    uint32_t tracer_pid;   // 0 if there is none
    uint64_t capabilities; // the effective ones
    uint64_t sleeps;       // how often the thread has given up a processor by itself
};

// It does not allocate, unless the thread is in hundreds of groups.
bool proc_read_status(uint32_t tid, struct proc_status *status);
bool proc_parse_status(const char *text, struct proc_status *status);

struct proc_schedule {
    uint64_t cpu_ns;   // lags by up to a scheduler tick while the thread is on a processor
    uint64_t runs;     // how often it has been given a processor; 0 if the kernel does not count
    uint64_t ready_ns; // spent waiting for a processor, up to when it last got one
};

bool proc_read_schedule(uint32_t pid, uint32_t tid, struct proc_schedule *schedule);

// Of all its threads, dead ones too, without children.
bool proc_process_cpu_ns(uint32_t pid, uint64_t *cpu_ns);

// For a system whose "stat" has no addresses: a `program_key` from the auxiliary vector, or 0.
uint64_t proc_program_key(uint32_t tid);

// What a system's /proc tells. gVisor's has none of this.
struct proc_features {
    bool has_addresses;    // in "stat"
    bool has_schedule;     // exact CPU times, and counts of runs
    bool has_system_calls; // the registers of a blocked thread
};

struct proc_features proc_find_features(void);

// Of the program that a thread runs. ARCH_UNKNOWN if that cannot be read.
enum arch proc_arch(uint32_t tid);

// Fails with a message for the user unless `pid` is a live process, and not merely a thread.
hst_status proc_check_process(uint32_t pid, hst_error *err);

// Appends a file that has no useful bound, such as the maps, or a status with thousands of groups.
bool proc_read_long_text(uint32_t pid, uint32_t tid, const char *name, struct buffer *text);

// For a caller that reads one file often. Opens /proc/PID/task/TID/NAME, or with a `tid` of 0,
// /proc/PID/NAME. -1 on failure, with errno.
int proc_open(uint32_t pid, uint32_t tid, const char *name);
bool proc_reread_stat(int fd, struct proc_stat *stat);
bool proc_reread_schedule(int fd, struct proc_schedule *schedule); // from "schedstat"
uint64_t proc_reread_program_key(int fd);                          // from "auxv"

// Reads a short file whole, as a terminated string. False if it is empty.
bool proc_reread_text(int fd, char *text, size_t size);
bool proc_read_text(uint32_t pid, uint32_t tid, const char *name, char *text, size_t size);

// Reads a number from a file such as /proc/sys/kernel/perf_event_paranoid.
bool proc_read_setting(const char *path, long *value);
