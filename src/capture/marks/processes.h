// The processes that have marks: finds their anchors, and shares segments among them.
#pragma once

#include "capture/marks/marker_file.h"
#include "capture/marks/open_spans.h"
#include "capture/marks/pauses.h"
#include "capture/marks/system.h"

// One program's or library's section of anchors.
struct anchor_section {
    uint64_t start_addr;
    uint64_t size;
    uint64_t code_addr;   // where the mapping that led to it starts
    uint64_t anchor_addr; // 0 until its segment has been reached
    uint32_t serial;      // of that segment
    bool was_reached;     // at any time
    uint64_t seen_ns;
    uint64_t next_try_ns;
    const char *cause; // why it has not; NULL if the program has made no call yet
};

struct marked_process {
    struct marks_target target;
    VECTOR(struct anchor_section) sections;
    VECTOR(struct segment_reader *) segments;
    VECTOR(struct marker_file) files;
    struct open_spans spans;
    struct pauses pauses;
};

// Zeroed but for the first two fields, it is empty.
struct marked_processes {
    struct marks_output *output;
    uint64_t created_ns;

    VECTOR(struct marked_process *) list;
    struct map by_pid;  // indexes into `list`
    struct map writers; // pids, by a segment's serial and an inner pid
    VECTOR(struct segment_reader *) segments;
    uint32_t next_serial;
    size_t unreached_count; // of sections
};

// Each may give NULL.
struct marked_process *processes_find(const struct marked_processes *processes, uint32_t pid);
struct marked_process *processes_find_writer(const struct marked_processes *processes,
                                             const struct marks_record *record);

// Each takes the event that its name says, of any process.
void processes_note_mapping(struct marked_processes *processes, const struct event *event);
void processes_note_marker_file(struct marked_processes *processes, const struct event *event);
void processes_note_fork(struct marked_processes *processes, const struct event *event);

// Tries again for the segments that it has yet to reach, if that is due.
void processes_reach(struct marked_processes *processes, struct marked_process *process,
                     uint64_t now_ns);

// For a source that only looks, and so may miss that a library was unloaded and loaded again.
void processes_check_unloads(struct marked_processes *processes, uint64_t now_ns);

// Takes whether it is paused from its anchors, for when records cannot tell.
void process_read_pause(struct marked_process *process);

bool process_has_segment(const struct marked_process *process, uint32_t serial);

// With `turns_off`, the calls of any that shared a segment only with it cost nothing from now on.
void processes_remove(struct marked_processes *processes, struct marked_process *process,
                      bool turns_off);
void processes_fini(struct marked_processes *processes);
