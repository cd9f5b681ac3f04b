// libhotstack: record a sampling profile of other processes, open one, walk it and export it.
//
// Paths are UTF-8. The library never prints and never exits. A struct that begins with `size` grows
// at the end in later versions: the caller sets that field to the struct's size, whichever of the
// two fills it. In options, a zero field means the default.
#ifndef HOTSTACK_H
#define HOTSTACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HST_VERSION "0.2.0"

#if defined(__GNUC__) && !defined(_WIN32)
#define HST_API __attribute__((visibility("default")))
#else
#define HST_API
#endif

// The version of the library that is running.
HST_API const char *hst_version(void);

typedef enum hst_status {
    HST_OK = 0,
    HST_NO_MEMORY,
    HST_INVALID,     // a bad argument
    HST_NOT_FOUND,   // no such file or process
    HST_DENIED,      // the system refused
    HST_IO,          // reading or writing failed
    HST_CORRUPT,     // damaged input
    HST_UNSUPPORTED, // valid, but not something that this build or system can do
    HST_LIMIT,       // input beyond a stated limit
    HST_COMMAND_NOT_FOUND,
    HST_COMMAND_NOT_RUNNABLE,
} hst_status;

// Filled by a call that fails. Every `err` parameter may be NULL.
typedef struct hst_error {
    hst_status status;
    char message[1024];
} hst_error;

// Recording

enum {
    HST_RECORD_WALL = 1 << 0, // waiting counts too
    HST_RECORD_NO_CHILDREN = 1 << 1,
    HST_RECORD_NO_ARGUMENTS = 1 << 2, // keep command lines and titles out of the profile
};

typedef struct hst_record_options {
    size_t size;
    // The target is either a command, which ends with NULL, or running processes other than this
    // one.
    const char *const *command;
    const uint32_t *pids;
    size_t pid_count;

    const char *output;                // default "profile.hst"; an existing file becomes NAME.old
    const char *source;                // "bpf", "perf"...; default the best that works
    const char *event;                 // a counter to sample in place of time
    const char *const *symbol_folders; // ends with NULL
    uint64_t duration_ns;              // default no limit
    uint64_t delay_ns;
    uint32_t rate_hz; // default 997
    uint32_t flags;
} hst_record_options;

typedef struct hst_recording hst_recording;

// Copies the options and all that they point to. Nothing starts yet.
HST_API hst_status hst_recording_new(const hst_record_options *options, hst_error *err,
                                     hst_recording **recording);

// Records until the target ends, the duration passes or it is stopped, and completes the file.
// Unless it was stopped, it also waits for a command that it launched. For one thread at a time.
HST_API hst_status hst_recording_run(hst_recording *recording, hst_error *err);

// Makes hst_recording_run return soon, or at once if it is yet to be called. The target runs on.
// Downloads from symbol servers get up to 2 s more. Safe from any thread, and from a signal
// handler.
HST_API void hst_recording_stop(hst_recording *recording);

// The weight of the samples so far. Safe from any thread.
HST_API uint64_t hst_recording_samples(const hst_recording *recording);

// After the run: false unless a launched command has exited. Death by a signal is 128 + its number.
HST_API bool hst_recording_exit_status(const hst_recording *recording, int *status);

// Not while it runs. Accepts NULL.
HST_API void hst_recording_free(hst_recording *recording);

// Reading
//
// An open profile never changes, so threads may share it. Its strings last as long as it does, are
// "" where unknown, and hold whatever bytes the target gave.

typedef struct hst_profile hst_profile;

// Opens any format that the hotstack program reads. A profile may hold several series, such as
// bytes allocated and bytes in use. Its description and samples are those of its default one.
HST_API hst_status hst_profile_open(const char *path, hst_error *err, hst_profile **profile);

// The same with only the series of that name, as by --sample-type. NULL keeps all.
HST_API hst_status hst_profile_open_series(const char *path, const char *series, hst_error *err,
                                           hst_profile **profile);

// Which frames of scripts and their interpreters to keep, as by --frames.
typedef enum hst_frames {
    HST_FRAMES_ALL = 0,
    HST_FRAMES_MIXED,  // all but the interpreter's own
    HST_FRAMES_SCRIPT, // a stack with none ends in a frame named "[no script frame]"
    HST_FRAMES_NATIVE,
} hst_frames;

typedef struct hst_open_options {
    size_t size;
    const char *series; // default all
    uint64_t frames;    // one of hst_frames
} hst_open_options;

// The same with options.
HST_API hst_status hst_profile_open_with(const char *path, const hst_open_options *options,
                                         hst_error *err, hst_profile **profile);

HST_API void hst_profile_free(hst_profile *profile); // accepts NULL

typedef struct hst_profile_info {
    size_t size;
    const char *command;
    const char *source;
    const char *event; // what a period counts; "" for nanoseconds
    uint64_t period;   // the worth of a weight of 1; 0 if unknown
    uint64_t duration_ns;
    uint64_t cpu_ns; // that the target used, sampled or not; 0 if unknown
    uint64_t lost;
    size_t sample_count;
    bool complete; // false if the recording was cut short
} hst_profile_info;

HST_API void hst_profile_describe(const hst_profile *profile, hst_profile_info *info);

typedef struct hst_series {
    size_t size;
    const char *name; // such as "cpu" or "alloc_space"
    const char *unit; // such as "nanoseconds", "bytes" or "count"
    uint64_t period;  // the worth of a weight of 1, in that unit; 0 if unknown
    bool is_default;
} hst_series;

// False past the last series. There is always one.
HST_API bool hst_profile_series(const hst_profile *profile, size_t index, hst_series *series);

// A place in a call stack. Its fields are the library's own.
typedef struct hst_stack {
    uint32_t node;
    uint32_t step;
} hst_stack;

typedef struct hst_sample {
    size_t size;
    uint64_t time_ns; // since the recording began
    uint64_t weight;  // in periods
    const char *process_name;
    const char *thread_name;
    uint32_t pid;
    uint32_t tid;
    hst_stack stack;
    bool waiting;
} hst_sample;

// False past the last sample. Each thread's samples are in time order.
HST_API bool hst_profile_sample(const hst_profile *profile, size_t index, hst_sample *sample);

typedef struct hst_frame {
    size_t size;
    const char *function;  // bare; "module+0xSTART" if it has no name
    const char *full_name; // with parameters, where they are known
    const char *module;    // its path
    const char *file;
    uint64_t link_addr;   // in the module
    uint32_t line;        // 0 if unknown
    bool inlined;         // into the next frame
    const char *language; // of a script frame, such as "python"; "" for a native one
} hst_frame;

// Gives the next frame, from the leaf to the root, or false after the root. A stack that did not
// reach its root ends with a frame named "[truncated]". A frame named "[gap]" stands where callers
// may be missing.
HST_API bool hst_stack_next(const hst_profile *profile, hst_stack *stack, hst_frame *frame);

// Writes "folded", "pprof", "firefox", "speedscope", "callgrind", "svg", "gmon" or "sp". Only
// pprof holds more than the default series.
HST_API hst_status hst_profile_export(const hst_profile *profile, const char *format,
                                      const char *path, hst_error *err);

#ifdef __cplusplus
}
#endif
#endif
