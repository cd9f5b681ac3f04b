// What the BPF program and its loader share: the settings, the common memory and the records.
// It is compiled on both sides, so it includes nothing of the system's; the includer declares
// __u64, uint64_t and their kin.
#pragma once

#include "runtimes/chain/recipe.h"
#include "runtimes/stacks/plan.h"

enum {
    PID_LIMIT = 4 << 20, // the most that kernel.pid_max can be
    PIDS_PER_WORD = 64,
    STACK_PAGE_SIZE = 4096, // or a part of a larger page
    KERNEL_CHAIN_DEPTH = 127,
    SAVED_REGISTER_COUNT = 34,   // the start of struct pt_regs is copied as it is
    MOST_SPARE_BYTES = 36 << 10, // at the end of a record
    SIDE_STACK_BYTES = 64 << 10, // the most of an alternate signal stack
};

enum {
    RECIPE_SLOT_COUNT = 16, // distinct layouts in one recording
    MAX_PROCESSES_WITH_RECIPES = 2048,
    SEEN_CODE_WORDS = 4096,
    CHAIN_RUNS_PER_CPU = 2,
    LINKS_PER_PIECE = 64,
};

// The first word of a page that could not be read. It was never touched, or it is swapped out.
#define HOLE_MARK 0x9d1ce0fab5e17a9eULL

// What the program reads of the kernel's structs. The loader finds the offsets.
enum kernel_field {
    TASK_STATE,
    TASK_FLAGS,
    TASK_PID,
    TASK_TGID,
    TASK_MM,
    TASK_GROUP_LEADER,
    TASK_THREAD_PID,
    TASK_SIGNAL,
    TASK_CLEAR_CHILD_TID,
    TASK_SIGNAL_STACK_BASE,
    TASK_SIGNAL_STACK_SIZE,
    TASK_THREAD_POINTER,
#if !defined(SAMPLER_FOR_ARM64) && !defined(__aarch64__)
    TASK_GS_SELECTOR,
    TASK_TLS_DESCRIPTORS,
#endif
    MM_START_STACK,
    MM_END_CODE,
    MM_ARG_START,
    MM_ARG_END,
    PID_LEVEL,
    PID_NUMBERS,
    SIGNAL_LIVE,
    SIGNAL_EXIT_CODE,
    FIELD_COUNT,
};

// What takes a sample. The kernel's frames at a system call's tracepoint are only its entry code.
enum trigger { TRIGGER_OVERFLOW, TRIGGER_TRACEPOINT, TRIGGER_SYSTEM_CALL };

// Fixed before loading, so that the verifier drops the code that they rule out.
struct sampler_settings {
    __u64 period_ns;
    __u64 wake_bytes;          // wake the reader once the ring holds this much
    __u32 stack_limit_bytes;   // a multiple of STACK_PAGE_SIZE
    __u32 unknown_stack_bytes; // the limit for a stack whose end cannot be found
    __u32 every_process;
    __u32 follow_children;
    __u32 with_arguments;
    __u32 in_pid_namespace;
    __u32 trigger;
    __u32 copies_chains; // these two are for the programs that are loaded later
    __u32 follows_plans;
    __u32 offsets[FIELD_COUNT];
};

// Mapped by both sides.
struct sampler_memory {
    __u64 lost_samples;
    __u64 lost_switch_ns; // when the first was lost since the loader cleared this; or 0
    __u64 pid_namespace;  // the loader's, by the kernel's address
    __u64 pid_level;
    __u64 takes_hits; // of a tracepoint, whose program is slow to attach and to detach
    // A bit for each process id. Every fork sets or clears the child's, so none needs removing.
    __u64 followed[PID_LIMIT / PIDS_PER_WORD];

    __u64 has_recipes; // until then, no process needs looking up
    struct recipe recipes[RECIPE_SLOT_COUNT];
    __u64 seen_code[SEEN_CODE_WORDS]; // a bit for each fingerprint, by its low bits
};

// A forked child inherits its parent's. A process with only a stack plan has one with an id of 0.
struct installed_recipe {
    __u32 slot;
    __u32 id;
    __u64 arguments[RECIPE_ARGUMENT_COUNT];
};

enum record_kind {
    RECORD_TICK,
    RECORD_SIGNAL_STACK, // the alternate stack of the thread's next record
    RECORD_LEFT_STACKS,  // what a stack plan found for the thread's next record
    RECORD_LEFT_STACK,   // the copy of one of those
    RECORD_CHAIN,        // a piece of the script frames of a later record
    RECORD_SWITCH_OUT,
    RECORD_SWITCH_IN, // its pid may be 0
    RECORD_WAKEUP,    // its ids are the waker's, or 0 if that is not of the target
    RECORD_EXIT,      // of a process's last thread
    RECORD_ARGUMENTS, // of a program that has just been loaded
};

enum record_flag {
    RECORD_HAS_USER = 1 << 0, // registers and stack
    RECORD_HAS_HOLES = 1 << 1,
    RECORD_HAS_SIGNAL_STACK = 1 << 2,
    RECORD_PREEMPTED = 1 << 3,
    RECORD_EXITING = 1 << 4,
    RECORD_HAS_NEW_CODE = 1 << 5, // in its chain
    RECORD_HAS_LEFT_STACKS = 1 << 6,
    RECORD_HAS_SWITCH_IN = 1 << 7, // a bare switch out, with the head of a switch in after it
    RECORD_WOKEN = 1 << 8,         // a switch in, whose value is the time since the wake-up
    RECORD_HAS_WAKER = 1 << 9,     // a wake-up that is more than a bare head
    RECORD_BY_KERNEL_THREAD = 1 << 10,
};

enum { READY_TIME_UNIT_NS = 64 }; // of RECORD_WOKEN

// Ids are those of the loader's pid namespace.
struct record_head {
    __u64 time_ns;
    __u32 pid;
    __u32 tid;
    __u16 kind;
    __u16 flags;
    // A tick's weight, an exit's wait status, the size of the arguments, or the thread that is
    // woken.
    __u32 value;
};

// Arguments follow a bare head, in one of these two rooms.
enum { USUAL_ARGUMENTS_ROOM = 2 << 10, LARGEST_ARGUMENTS_ROOM = 32 << 10 };

// It ends after its last link.
struct chain_record {
    struct record_head head;
    __u32 run; // tells it from the pieces of other processors
    __u16 first_link;
    __u16 link_count;
    struct chain_link links[LINKS_PER_PIECE];
};

struct left_stacks_record {
    struct record_head head;
    __u64 plan_id;
    struct go_thread go;
};

struct chain_summary {
    __u32 recipe_id; // 0 if there is no chain
    __u32 run;
    __u32 link_count;
    __u32 end;
};

// A switch, a wake-up or an exit may be a bare head. Every other record is one of these, with room
// to spare at its end.
struct stack_record {
    struct record_head head;
    __u64 stack_addr;
    __u32 stack_size;
    __u32 kernel_depth;
    __u64 thread_pointer; // 0 if unknown
    struct chain_summary chain;
    __u64 registers[SAVED_REGISTER_COUNT];
    __u64 kernel_chain[KERNEL_CHAIN_DEPTH];
    __u8 stack[];
};

// Places in `registers`.
#if defined(SAMPLER_FOR_ARM64) || defined(__aarch64__)
enum { SAVED_SP = 31, SAVED_PC = 32, SAVED_MODE = 33, SAVED_WORDS = 34 };
enum { SAVED_PINNED = 28 };
#define IS_32_BIT_MODE(pstate) (((pstate)&0x10) != 0)
#else
enum { SAVED_PC = 16, SAVED_MODE = 17, SAVED_SP = 19, SAVED_WORDS = 21 };
enum { SAVED_PINNED = 0 };
#define IS_32_BIT_MODE(code_segment) (((code_segment)&0xffff) == 0x23)
#endif
