// What every command that reads a profile shares: its filters, and opening any format.
#pragma once

#include "analyze/frames.h"
#include "cli/command.h"
#include "profile/profile.h"

// Whether a process that ran several programs becomes one, after the filters. The JSON of a
// profile from 0.1.0, which marks no execs, stays as that release gave it.
enum exec_joining { JOIN_NO_EXECS, JOIN_MARKED_EXECS, JOIN_ALL_EXECS };

// Zeroed, it keeps everything.
struct input_arguments {
    struct word_list threads;
    struct word_list processes;
    struct word_list focus;
    bool focus_may_miss; // a name that matches nothing is then only noted
    struct word_list drop;
    struct word_list hide;
    bool mine;
    const char *state;
    const char *frames;
    struct word_list spans;
    const char *slower_than;
    const char *from;
    const char *to;
    struct word_list symbols;
    const char *binary;
    uint64_t base_addr;
    const char *sample_type;
    bool as_folded;
    // Set by commands, not by options.
    bool takes_all_series;        // otherwise a note says which one is used
    bool is_written_again;        // so what this version cannot read would be lost
    const char *preferred_series; // chosen in place of the default, if the profile has it
    bool shows_spans;
    bool needs_whole_spans; // only samples in spans that begin and end in the profile remain
    enum exec_joining joins_execs;
    enum frame_choice usual_frames; // without --frames
    const char *subject;            // a function that the command is about, which `mixed` keeps,
                                    // as `mine` does
    bool subject_chooses_frames;    // without --frames, a native subject means native frames
    // The waits under this function become their wakers, once the samples have been chosen and
    // before frames are.
    const char *wakers_of;
    bool hides_kernel; // of the wakers
};

extern const struct option input_options[];

enum frame_choice input_frames(const struct input_arguments *arguments);

// Flags the functions that `mixed` keeps because the user named them. The caller frees the flags;
// NULL when memory runs out.
bool *input_named_functions(const struct profile *profile, const struct input_arguments *arguments);

// Opens the file or folder, and applies the filters. NULL after printing why not.
struct profile *input_open(const char *path, const struct input_arguments *arguments);

// For a command whose operands, if any, are files and folders to be read as one profile. The first
// gives the first of those. Each gives NULL after printing why not.
const char *input_path(const struct operands *operands);
struct profile *input_open_operand(const struct operands *operands,
                                   const struct input_arguments *arguments);

// True, after saying so, if `output`, which may be NULL, is the file `input` or any recording.
bool input_refuses_output(const char *input, const char *output);
bool input_operands_refuse_output(const struct operands *operands, const char *output);
