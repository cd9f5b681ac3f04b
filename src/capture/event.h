// What a source tells the recorder. Events come in time order, except that a waiting sample may be
// late. Whatever an event points to is borrowed for the call.
//
// An event about an unknown process or thread starts it. Ids are those of our own pid namespace.
#pragma once

#include "base/wait_kind.h"
#include "profile/span.h"
#include "runtimes/chain/recipe_table.h"
#include "unwind/unwind.h"

enum event_kind {
    EVENT_PROCESS_START,   // `process`
    EVENT_PROCESS_EXEC,    // `process`; mappings and other threads are gone
    EVENT_PROCESS_VIEW,    // `process`, of which only the view counts: it has changed user or root
    EVENT_PROCESS_COMMAND, // `text` is the current program's command line, with secrets masked
    EVENT_PROCESS_TITLE,   // `text` is what it has written over that, likewise
    EVENT_PROCESS_EXIT,    // `exit`; its threads end with it
    EVENT_THREAD_START,    // `text` is its name, or NULL to take its process's
    EVENT_THREAD_NAME,     // `text`
    EVENT_THREAD_EXIT,     // `exit`
    EVENT_MODULE_MAP,      // `module`
    EVENT_MODULE_UNMAP,    // `module`, of which only the range counts
    EVENT_JITDUMP,         // `text` is the file's path in the process's view
    EVENT_DEBUG_TEXT,      // `text`
    EVENT_EXCEPTION,       // `exception`
    EVENT_LOST,            // `lost` samples, and their `loss_cause`; no pid or tid
    EVENT_SAMPLE,          // `sample`
    EVENT_WAKEUP,          // `sample` of the waker, with no weight; pid and tid are its, or else 0
    EVENT_ALLOCATION,      // `sample`, whose weight is in bytes; it may be late
    EVENT_FREE,            // `freed`, some time after its allocation; no tid
    EVENT_MARKER_FILE,     // `process`, with the file's path as its name; `tid` unless that has one
    EVENT_SPAN,            // `span`, which ends at the event's time; it may be late
    EVENT_SPAN_LOSS,       // `span_loss`; no time, pid or tid
};

enum loss_cause {
    LOSS_UNKNOWN,
    LOSS_FULL_RING,    // the kernel's buffer of samples was not emptied in time
    LOSS_THROTTLED,    // the kernel held the timer back, at kernel.perf_event_max_sample_rate
    LOSS_SKIPPED,      // the kernel left ticks out, though it had room for them
    LOSS_TASK_RECORDS, // records of mappings, forks or exits were lost, so names could be wrong
    LOSS_WAIT_RECORDS, // records of switches or exits were lost, so a wait's end is unknown
    LOSS_SLOW_NAMING,  // the recorder's queue was full, as when it reads large debug files
    LOSS_CAUSE_COUNT,
};

struct process_event {
    uint32_t parent_pid;  // 0 if unknown
    bool forked;          // it starts with its parent's mappings
    const char *name;     // NULL to take the parent's
    struct os_view *view; // how it sees files; NULL keeps the earlier one, or the parent's
    uint32_t inner_pid;   // its id in its own namespace; 0 if that is the same
};

struct exit_event {
    bool known;
    uint32_t status;
};

struct event;

struct event_sink {
    void (*emit)(void *context, const struct event *event);
    void *context;
    struct recipe_table *recipes; // what the events have led it to ask for; may be NULL
    const bool *ends_poll;        // true once the caller has urgent work; may be NULL
};

static inline bool sink_ends_poll(const struct event_sink *sink)
{
    return sink->ends_poll && *sink->ends_poll;
}

// A source's way to look again at a process that is still running. It lasts as long as the source.
struct code_examiner {
    // `question` is an EVENT_MODULE_MAP with a range, and perhaps the image and bias of the code
    // that was there before. Emits such an event for each part that is seen to hold an image's
    // code.
    void (*examine)(struct code_examiner *examiner, const struct event *question,
                    struct event_sink found);
};

// Executable memory, which replaces whatever it overlaps.
struct module_event {
    uint64_t start_addr;
    uint64_t end_addr;
    uint64_t bias;    // runtime_addr - link_addr; without an image, link addresses are file offsets
    const char *path; // NULL for generated code
    struct image *image;      // NULL for generated code, or if the file that ran cannot be read
    struct build_id build_id; // for a file that cannot be read, if the system tells it
    bool was_overwritten;     // that is why it cannot be read
    uint64_t known_from_ns;   // before this time, the file may have held another build

    struct code_examiner *examiner; // NULL, with the two below false, if the source has none
    bool may_be_copy;               // of the code that it replaces
    bool needs_examining;           // another look may find its image

    struct target_memory memory; // only where an id is not enough to read the process by
};

struct exception_event {
    uint32_t code;
    uint64_t runtime_addr;
    bool first_chance;
};

// A wait that has had samples, and has now been ended.
struct ended_wait {
    uint32_t pid;
    uint32_t tid;
    uint64_t began_ns;
    // The task that was on the processor. Only its kernel frames tell if an interrupt was at work.
    enum waker_kind waker;
};

struct sample_event {
    // Of user code. With ARCH_UNKNOWN the sample has only what the chains give.
    struct thread_snapshot snapshot;
    uint64_t copied_ns; // when the thread was stopped for it, if before the event's time; else 0
    const uint64_t *kernel_chain; // leaf first: a pc, then return addresses
    size_t kernel_depth;
    const uint64_t *user_chain; // the same, for a recording that holds no stack bytes
    size_t user_depth;
    enum arch user_chain_arch;
    bool kernel_only; // the thread has no user stack, so the kernel chain is whole
    // The thread has not moved since its previous sample, whose stack this one takes. The fields
    // above are ignored.
    bool same_stack;
    bool waiting;
    enum wait_kind wait_kind;
    uint32_t series; // of the profile; 0 unless the source measures several things
    uint64_t weight; // in periods that end at the event's time; at least 1
    uint64_t runs;   // with `once`: as in the thread_status that the snapshot belongs to

    struct ended_wait ended; // of a wake-up

    // Of an allocation.
    uint64_t object_count; // that it stands for
    uint32_t block;        // a small number that no other live block has
};

struct free_event {
    uint32_t block;
    uint64_t bytes; // of its weight; a mapping may be freed in parts
};

struct span_event {
    const char *name; // NULL for a pause
    uint64_t start_ns;
    enum span_kind kind;
};

struct span_loss_event {
    enum span_loss cause;
    uint64_t count;
};

struct event {
    enum event_kind kind;
    uint64_t time_ns; // by os_now_ns
    uint32_t pid;
    uint32_t tid;
    union {
        struct process_event process;
        struct exit_event exit;
        struct module_event module;
        struct exception_event exception;
        struct sample_event sample;
        struct free_event freed;
        struct span_event span;
        struct span_loss_event span_loss;
        const char *text;
        struct {
            uint64_t lost;
            enum loss_cause loss_cause;
        };
    };
};
