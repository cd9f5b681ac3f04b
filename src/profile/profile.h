// A profile in memory. The recorder and the importers build one; every report and export reads one.
//
// Tables only grow, and refer to each other by index. A field of type `string_id` numbers a string
// of the profile, and 0 is "". Strings are arbitrary bytes: print them through base/text.h.
// Times are nanoseconds since the recording began.
#pragma once

#include "base/arch.h"
#include "base/buffer.h"
#include "base/build_id.h"
#include "base/language.h"
#include "base/string_pool.h"
#include "base/wait_kind.h"
#include "profile/span.h"

typedef uint32_t string_id;

// These values are stored in profiles.
enum module_kind {
    MODULE_NATIVE = 0,
    MODULE_KERNEL = 1,
    MODULE_GENERATED = 2, // addresses are run-time ones
    MODULE_NONE = 3,      // for markers such as [truncated], and imports that name no module
};

struct profile_module {
    string_id path;
    string_id name; // as shown: the last part of the path, or "[kernel]"
    enum module_kind kind;
    enum arch arch;
    struct build_id build_id;
    uint64_t base_link_addr;
    uint64_t file_size;  // with `modified_ns`, it identifies a file that has no build id
    int64_t modified_ns; // since 1970; 0 if unknown
    enum language language;
    enum module_role role;
    bool was_overwritten; // so that some frames have no name; known only while recording
};

// A range of a process that held code.
struct profile_mapping {
    uint32_t process;
    uint32_t module;
    uint64_t start_addr;
    uint64_t end_addr;
    uint64_t bias; // runtime_addr - link_addr
    uint64_t time_ns;
};

// Functions are the same if `name`, `full_name` and `module` are, and `file` too when they are not
// nameless. So every inlined copy and clone of a function is one entry. Script functions must also
// have the same `start_line`, since one file can have many called <lambda>.
struct profile_function {
    string_id name;      // bare; "module+0xSTART" if nameless; with no mark for the kernel
    string_id full_name; // 0 if that is `name`
    string_id file;      // 0 if unknown
    uint32_t start_line; // 0 if unknown
    uint32_t module;
    bool nameless;
};

// A place in the source.
struct profile_location {
    uint32_t function;
    string_id file; // 0 if unknown
    uint32_t line;  // 0 if unknown
};

// One code address. Its locations run from the real function to the innermost inlined one.
struct profile_frame {
    uint32_t module;
    uint32_t first_location;
    uint32_t location_count; // at least 1
    bool is_call;            // `link_addr` is a return address less one
    uint64_t link_addr;      // 0 if unknown
    uint64_t function_addr;  // where the real function starts; 0 if unknown
};

// A node of the stack tree. A parent's index is always less than its child's.
struct profile_stack {
    uint32_t parent; // NO_INDEX at a root
    uint32_t frame;
};

// Whose rights decide which files a process's debug information may bring into a listing.
// These values are stored in profiles.
enum process_owner {
    OWNER_UNKNOWN = 0,
    OWNER_USER = 1,     // `uid` and `gid` hold
    OWNER_CONFINED = 2, // it had another root or user namespace, so its ids mean nothing here
};

// One program in one process: exec ends the entry, and starts another with the same pid.
struct profile_process {
    uint32_t pid;
    uint32_t parent; // NO_INDEX if it was not recorded
    uint32_t run;
    string_id name;
    enum arch arch;
    uint64_t start_ns;
    uint64_t end_ns; // 0 if it outlived the recording
    enum process_owner owner;
    uint32_t uid;
    uint32_t gid;
    string_id command; // its arguments as one line, with secrets masked; 0 if unknown or left out
    string_id title;   // what it last wrote over its arguments; 0 if nothing
    bool follows_exec; // it goes on from the last earlier entry with its pid; 0.1.0 does not say
};

struct profile_thread {
    uint32_t process;
    uint32_t tid;
    string_id name;
    uint64_t start_ns;
    uint64_t end_ns; // 0 if it outlived the recording
};

// One repetition of `record --repeat`, or one run of a merged profile. A profile that lists no runs
// is one run.
struct profile_run {
    uint64_t start_ns;
    uint64_t end_ns;
};

// A sample stands for the `weight` periods that end at `time_ns`. One thread's samples are in
// order.
struct profile_sample {
    uint64_t time_ns;
    uint64_t weight;
    uint32_t stack;
    uint32_t thread : 29;
    uint32_t waiting : 1;
    uint32_t wait_kind : 2; // WAITING_UNTOLD unless it is waiting
};

typedef VECTOR(struct profile_sample) sample_list;

// What ended a wait. It goes with the thread's blocked samples from the `length_ns` up to
// `time_ns`, which may begin in an earlier file. See analyze/wakers.h.
struct profile_wakeup {
    uint64_t time_ns;
    uint64_t length_ns;
    uint32_t thread;
    enum waker_kind waker;
    uint32_t waker_thread; // 0, with no meaning, unless the waker is a WAKER_THREAD
    uint32_t waker_stack;
};

// Some or all of a sampled block has been freed. The block is the sample of alloc_space with that
// thread and time. See profile/memory.h.
struct profile_free {
    uint64_t allocated_ns;
    uint64_t time_ns;
    uint64_t bytes; // of the sample's weight
    uint32_t thread;
};

typedef VECTOR(struct profile_free) free_list;

// A process's resident memory, from this time until its next entry or its end.
struct profile_resident {
    uint64_t time_ns;
    uint64_t bytes;
    uint32_t process;
};

// One thing that was measured, such as CPU time or bytes allocated. All series share the profile's
// other tables. Use them through profile/series.h.
struct profile_series {
    string_id name; // 0 to go by `event` and `wall`
    string_id unit; // 0 for nanoseconds, or with an `event` for a plain count

    // For the chosen series, `profile.info` and `profile.samples` hold these instead.
    string_id event;
    uint64_t period;
    uint32_t rate_hz;
    bool wall;
    uint64_t lost;
    sample_list samples;
};

struct profile_info {
    string_id command;
    string_id source; // "perf", or the imported format
    string_id system; // "linux", "windows", "macos" or ""
    string_id event;  // what a period counts; 0 for nanoseconds
    string_id caveat; // what every reader should be told, such as what an import left out
    uint64_t period;  // 0 if unknown, as in folded stacks
    uint32_t rate_hz; // 0 if unknown
    bool wall;
    bool timed;            // false if samples have no times
    bool complete;         // false if the recording was cut short
    int64_t start_unix_ns; // 0 if unknown
    // For a rotated file, when its whole recording began, which tells that from any other; else 0.
    int64_t origin_unix_ns;
    uint64_t duration_ns;
    uint64_t cpu_ns;      // that the target used meanwhile, sampled or not; 0 if unknown
    uint64_t lost;        // samples
    uint32_t exit_status; // of a launched command that failed; else 0
};

struct profile {
    struct profile_info info;
    struct string_pool strings;
    VECTOR(struct profile_module) modules;
    VECTOR(struct profile_mapping) mappings;
    VECTOR(struct profile_function) functions;
    VECTOR(struct profile_location) locations;
    VECTOR(struct profile_frame) frames;
    VECTOR(struct profile_stack) stacks;
    VECTOR(struct profile_process) processes;
    VECTOR(struct profile_thread) threads;
    VECTOR(struct profile_run) runs;
    sample_list samples;                  // of the chosen series
    VECTOR(struct profile_series) series; // at least one
    uint32_t chosen_series;
    VECTOR(uint32_t) renamed_frames; // for a writer that may have written them already
    bool lacks_unknown_tables;       // its file has some, from a later version

    uint64_t span_losses[SPAN_LOSS_COUNT];

    // A recording drops these tables with its samples, once they are written.
    VECTOR(struct profile_span) spans;
    VECTOR(struct profile_wakeup) wakeups;
    VECTOR(struct profile_resident) resident;
    free_list frees;
    bool has_frees; // they were recorded, even if there were none
    bool is_memory_unsettled;

    struct index_set function_index;
    struct index_set stack_index;
    struct map function_at_addr; // by a hash of module and start
};

// Every profile starts with module 0, of kind MODULE_NONE, and with function 0 and frame 0, named
// "[truncated]". A stack that did not reach its root begins with that frame.
enum { PROFILE_NO_MODULE = 0, PROFILE_TRUNCATED_FUNCTION = 0, PROFILE_TRUNCATED_FRAME = 0 };

// A function of this name in module 0 stands where a stack may lack callers.
#define PROFILE_GAP_NAME "[gap]"

enum { MAX_RUNS = 1 << 20, MAX_SERIES = 4096 };

// The weights of a series' samples add up to no more than this, so sums of them cannot overflow.
#define MAX_TOTAL_WEIGHT (UINT64_C(1) << 62)

struct profile *profile_new(void); // NULL when memory runs out
void profile_free(struct profile *profile);

static inline const char *profile_string(const struct profile *profile, string_id id)
{
    return profile->strings.strings.items[id];
}

// Each gives the index of the entry, or NO_INDEX when memory runs out or an index that it was
// given is NO_INDEX (except `parent`). Other tables take a plain vector_append.
string_id profile_intern(struct profile *profile, const char *text); // NULL is ""
uint32_t profile_intern_function(struct profile *profile, struct profile_function function);
uint32_t profile_intern_stack(struct profile *profile, uint32_t parent, uint32_t frame);

// A function's lines may lie in several files, by #include or #line. Even if the file of its
// declaration is not known, what starts at one address under one name is one function.
uint32_t profile_intern_function_at(struct profile *profile, struct profile_function function,
                                    uint64_t function_addr);

// Always adds a frame: finding an equal one is the caller's business. Sets its `first_location`
// and `location_count`.
uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame,
                           const struct profile_location *locations, size_t count);

// The same for a frame that is only a name in a module.
uint32_t profile_add_named_frame(struct profile *profile, uint32_t module, const char *name);

// For a name that comes late: the frame that was added last takes the place of `earlier`, in every
// stack. False when memory runs out.
bool profile_rename_frame(struct profile *profile, uint32_t earlier);

// For imports that know no threads: adds a process with one thread, and gives the thread.
uint32_t profile_add_sole_thread(struct profile *profile, const char *name);

static inline const struct profile_location *profile_locations(const struct profile *profile,
                                                               const struct profile_frame *frame)
{
    return &profile->locations.items[frame->first_location];
}

static inline bool profile_function_in_kernel(const struct profile *profile, uint32_t function)
{
    return profile->modules.items[profile->functions.items[function].module].kind == MODULE_KERNEL;
}

static inline bool profile_function_in_script(const struct profile *profile, uint32_t function)
{
    return profile->modules.items[profile->functions.items[function].module].role == ROLE_SCRIPT;
}

bool profile_has_scripts(const struct profile *profile); // whether any function is a script's

bool profile_function_is_gap(const struct profile *profile, uint32_t function);

static inline bool profile_frame_is_gap(const struct profile *profile, uint32_t frame)
{
    const struct profile_frame *entry = &profile->frames.items[frame];
    return entry->module == PROFILE_NO_MODULE &&
           profile_function_is_gap(profile, profile_locations(profile, entry)->function);
}

// Whether it is [truncated] or [gap].
static inline bool profile_marks_missing_frames(const struct profile *profile, uint32_t function)
{
    return function == PROFILE_TRUNCATED_FUNCTION || profile_function_is_gap(profile, function);
}

// What `ps` would show: the title if there is one, or else the command line. "" if neither is
// known.
static inline const char *profile_process_command(const struct profile *profile, uint32_t process)
{
    const struct profile_process *entry = &profile->processes.items[process];
    return profile_string(profile, entry->title ? entry->title : entry->command);
}

// With `full`, the name with its parameters where that is known.
const char *profile_function_name(const struct profile *profile, uint32_t function, bool full);

// The nanoseconds that one unit of weight stands for; 0 if weights are not time, or of unknown
// size.
static inline uint64_t profile_period_ns(const struct profile *profile)
{
    return profile->info.event ? 0 : profile->info.period;
}
