// A stand-in for the parts of macOS that the mach source uses. Its state lies in memory that the
// profiler, its watchdog and a judge all share, so that it outlives a killed profiler.
//
// Time is virtual: it passes, and the emulated threads run, only while the profiler sleeps.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "capture/macos/handshake.h"
#include "emulator.h"

enum {
    MAX_PORTS = 2048,
    MAX_PROCESSES = 32,
    MAX_THREADS = 256,
    MAX_QUEUED = 8,
    QUEUE_LIMIT = 5, // xnu's default
    MAX_MESSAGE_SIZE = 256,
    ADDRESS_BITS = 47,
    STACK_SIZE = 1 << 16,
    MAX_SPLITS = 64,
    MAX_OPEN_FILES = 4,
};

// Whose table of rights a call uses. Each emulated process has one after these.
enum { SPACE_PROFILER, SPACE_WATCHDOG, FIRST_TARGET_SPACE, SPACE_COUNT = 2 + MAX_PROCESSES };

enum port_kind { PORT_RECEIVE = 1, PORT_SEND_ONCE, PORT_TASK, PORT_THREAD };

union message {
    mach_msg_header_t header;
    uint8_t bytes[MAX_MESSAGE_SIZE];
};

// A port has the same name in every space: its index, which is never reused.
struct port {
    enum port_kind kind;
    bool alive;
    uint32_t object; // the process, the thread, or the receive port that a send-once right is for
    unsigned holder; // the space that receives on a receive port
    union message queue[MAX_QUEUED];
    size_t queued;
    uint32_t references[SPACE_COUNT]; // to send rights, or to dead names
};

// Where a script can make something go wrong.
enum moment { BEFORE_SUSPEND, AFTER_SUSPEND, AFTER_REGISTERS, AFTER_RESUME, IN_LIST, MOMENT_COUNT };

struct thread {
    uint32_t process;
    uint64_t id;
    mach_port_t port;
    char name[MAXTHREADNAMESIZE];
    bool waiting;
    uint32_t suspend_count;
    uint32_t suspensions; // so far
    uint64_t cpu_ns;
    uint64_t shown_cpu_ns; // lags while it runs, as xnu's does
    uint64_t stack_top;
    uint64_t thread_pointer;         // as the thread has set it
    uint64_t sampled_thread_pointer; // in its latest snapshot
    uc_context *context; // like all the emulator's state, only in the profiler's process
};

// Only the variables that concern us.
struct environment {
    char *variables[5];
    char text[4][MAX_INSERTION_SIZE];
};

struct process {
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t user_id;
    char path[RESTRICTION_PATH_SIZE];
    char arguments[RESTRICTION_PATH_SIZE]; // and the environment, with | for a zero byte
    uint32_t argument_count;
    bool exists;
    bool translated;
    bool refuses_debuggers;
    bool has_immovable_port; // as under Enhanced Security
    bool is_sandboxed;
    char open_files[MAX_OPEN_FILES][RESTRICTION_PATH_SIZE];
    size_t open_file_count;
    int exit_status;
    uint64_t started_ns;
    uint64_t cpu_ns;
    mach_port_t task;
    uint64_t list_addr;

    // Our library's code runs for real, on a thread of its own.
    struct handshake handshake;
    bool has_library;
    bool introducing;
    pthread_t introducer;
    atomic_uint handshake_polls; // how often it has found that it must wait on
    atomic_bool handshake_done;
    struct environment environment;
};

struct kernel {
    pthread_mutex_t lock;
    _Atomic uint64_t now_ns;
    struct port ports[MAX_PORTS];
    mach_port_t port_count;
    struct process processes[MAX_PROCESSES];
    uint32_t process_count;
    struct thread threads[MAX_THREADS];
    uint32_t thread_count;
    char service_name[SERVICE_NAME_SIZE];
    mach_port_t service;
    mach_port_t own_tasks[FIRST_TARGET_SPACE];
    uint64_t splits[MAX_SPLITS]; // where one mapping counts as two regions
    uint32_t split_count;
    uint64_t slept_ns; // which CLOCK_MONOTONIC counts, and the clock of events does not

    bool is_root;
    bool is_debugger;
    bool is_translated;
    bool has_no_bootstrap;
    pid_t watchdog_pid;
    bool watchdog_is_stopped;

    uint32_t arrays_out; // from task_threads, to the profiler
    uint32_t tasks_asked_for;
    uint32_t commands_run;
    uint32_t watchdog_resumes;
    uint32_t other_insertions; // of libraries that the user named
    uint32_t modules_mapped;
    uint32_t modules_unmapped;
    uint32_t copy_on_write_reads;
    uint32_t reads_past_stacks;
    uint32_t file_listings;
};

extern struct kernel *kernel;
extern struct emulator emulator;
extern pthread_mutex_t emulator_lock; // the recorder's own thread reads memory too
extern _Thread_local unsigned current_space;

// ports.c
void kernel_init(void);
void kernel_lock(void);
void kernel_unlock(void);
mach_port_t port_new(enum port_kind kind, uint32_t object);
void port_grant(mach_port_t name); // one more reference, in the current space
struct port *port_use(mach_port_t name, enum port_kind kind); // NULL if dead; dies if not held
void space_destroy(unsigned space);
uint32_t space_count_rights(unsigned space);
void port_send_stray(size_t size, bool with_port);

// tasks.c
struct process *process_of(mach_port_t task); // NULL if it has gone
kern_return_t gone(void);
void give_info(void *out, mach_msg_type_number_t *count, const void *info, size_t size);
uint64_t sign(uint64_t value);

// memory.c
void memory_split(uint64_t runtime_addr);

// marks.c
bool marks_obey(const char *const *words);

// world.c
void world_load(FILE *script);
void world_start(const char *command, char *const *environment); // NULL if there is no command
void world_reach(enum moment moment);
void world_fini(void);
struct process *process_find(uint32_t pid);
struct process *process_of_command(void);

// main.c
void signal_watchdog(int number);

// dyld.c
void dyld_start(struct process *process);
bool dyld_obey(struct process *process, const char *const *words);
uint64_t dyld_array_addr(const struct process *process);
