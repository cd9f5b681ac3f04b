// What the tracker, on the sampling thread, passes to the builder, on the recorder's own.
//
// The tracker gives each process and thread a *slot*, which is used again once it is forgotten, and
// each module a number. The builder keeps its own tables by the same slots and numbers.
#pragma once

#include "base/arena.h"
#include "capture/event.h"
#include "runtimes/script_names.h"

// The modules that are no file.
enum {
    MODULE_OF_TRUNCATION,
    MODULE_OF_GAP,
    MODULE_OF_UNKNOWN_CODE,
    MODULE_OF_KERNEL,
    MODULE_OF_GENERATED_CODE,
    MODULE_OF_SCRIPTS,
    MODULE_OF_KERNEL_NAMES, // its frames have the number of a name in place of an address
    FIRST_FILE_MODULE,
};

struct raw_frame {
    uint64_t link_addr;
    uint32_t module;
    uint32_t is_call;
};

// A script's frame has its function's number and its line in place of an address.
enum { SCRIPT_LINE_BITS = 32 };

static inline struct raw_frame raw_script_frame(struct script_place place)
{
    return (struct raw_frame){ (uint64_t)place.function << SCRIPT_LINE_BITS | place.line,
                               MODULE_OF_SCRIPTS, false };
}

static inline struct script_place raw_frame_script_place(struct raw_frame frame)
{
    return (struct script_place){ (uint32_t)(frame.link_addr >> SCRIPT_LINE_BITS),
                                  (uint32_t)frame.link_addr };
}

enum message_kind {
    MESSAGE_RUNNING_KERNEL,
    MESSAGE_RUN_START,
    MESSAGE_RUN_END,
    MESSAGE_CUT,           // `cpu_ns`; the profile ends here, and another begins
    MESSAGE_MODULE,        // `module`, with its path in `text`; it takes the next number
    MESSAGE_MODULE_CLOSED, // no process has the module whose number is in `slot`
    MESSAGE_PROCESS,       // `process`, with its name in `text`
    MESSAGE_PROCESS_VIEW,  // `process`, of which only the view counts
    MESSAGE_PROCESS_COMMAND,
    MESSAGE_PROCESS_TITLE,
    MESSAGE_PROCESS_END,
    MESSAGE_PROCESS_FORGOTTEN,
    MESSAGE_MAPPING,        // `region`
    MESSAGE_GENERATED_CODE, // the process has mapped its first memory for that
    MESSAGE_CODE,           // `code`, ahead of the sample that ran it
    MESSAGE_JITDUMP,
    MESSAGE_SCRIPT_FUNCTION, // `function`, which takes the next number
    MESSAGE_KERNEL_NAME,     // `text`, which takes the next number
    MESSAGE_THREAD,          // `thread`, with its name in `text`
    MESSAGE_THREAD_NAME,
    MESSAGE_THREAD_END,
    MESSAGE_SAMPLE, // `sample`
    MESSAGE_WAKEUP, // `sample`, with the waker's whole stack, and its slot or NO_INDEX
    MESSAGE_LOST,   // `lost`
    MESSAGE_FREE,   // `freed`
    MESSAGE_SPAN,   // `span`, with its name in `text`
    MESSAGE_SPAN_LOSS,
};

struct module_message {
    struct image *image; // the batch holds a reference
    struct build_id build_id;
    bool was_overwritten;
    enum language language; // of an interpreter
    enum module_role role;
};

struct process_message {
    uint32_t pid;
    uint32_t inner_pid;
    uint32_t earlier_slot; // of the parent, or of the program before an exec; or NO_INDEX
    bool forked;
    bool execed;
    bool is_new;          // it began at this moment, and was not found already running
    struct os_view *view; // the batch holds a reference
};

// The bytes at a sampled address in generated code. They never enter the profile.
struct code_message {
    uint64_t pc;
    uint64_t read_ns;
    const uint8_t *bytes;       // CODE_FINGERPRINT_SIZE of them
    struct held_memory *memory; // to read them again; may be NULL; the batch holds a reference
};

struct thread_message {
    uint32_t tid;
    uint32_t process_slot;
};

// The stack is the first `kept_depth` frames of the thread's previous one, then frames of the
// batch.
struct sample_message {
    uint64_t weight;   // 0 only sets the thread's stack
    uint64_t taken_ns; // when the stack was copied
    size_t first_frame;
    uint32_t frame_count;
    uint32_t kept_depth;
    uint32_t series;
    enum arch arch;
    bool waiting;
    enum wait_kind wait_kind;

    // Of a wake-up.
    enum waker_kind waker;
    uint32_t woken_slot;
    uint64_t began_ns;

    // An allocation's stack follows on from that of the thread's previous allocation.
    bool is_allocation;
    uint32_t block;
    uint64_t object_count;
};

struct message {
    enum message_kind kind;
    uint32_t slot;
    uint64_t time_ns;
    const char *text; // may be NULL
    union {
        struct module_message module;
        struct process_message process;
        struct code_message code;
        struct thread_message thread;
        struct sample_message sample;
        struct free_event freed;
        struct span_event span;
        struct span_loss_event span_loss;
        struct code_region region;
        struct script_function function; // its strings last as long as the tracker
        uint64_t cpu_ns;
        uint64_t lost;
    };
};

// A zeroed batch is empty.
struct batch {
    VECTOR(struct message) messages;
    VECTOR(struct raw_frame) frames; // root first
    struct arena texts;
};

// Copies the message, its text or bytes, and for a sample its `frames`. False when memory runs out.
bool batch_add(struct batch *batch, struct message message, const struct raw_frame *frames);

size_t batch_size_bytes(const struct batch *batch);
void batch_empty(struct batch *batch); // keeps its room
void batch_fini(struct batch *batch);
