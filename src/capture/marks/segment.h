// Takes records out of one segment's rings. The target may write anything there, at any moment.
#pragma once

#include "capture/marks/layout.h"
#include "capture/marks/output.h"

// Beside the kinds of hotstack_marks.h: the ring lacks records from this time until `until_ns`.
enum { RECORD_GAP = 0 };

struct marks_record {
    uint64_t time_ns;
    uint64_t order; // among those of one time
    union {
        const char *name;
        uint64_t until_ns;
    };
    uint32_t segment; // its serial
    uint32_t pid;     // this and the next are as the process knows them
    uint32_t tid;
    uint8_t ring;
    uint8_t kind;
};

struct record_queue {
    VECTOR(struct marks_record) records;
    uint64_t added_count;
    bool is_unsorted;
};

struct ring_reader {
    uint32_t tail;
    uint32_t dropped_names;
    uint32_t dropped_others;
    uint32_t drops;      // the sum that the gaps so far account for
    uint64_t last_ns;    // of the latest record
    uint64_t stalled_ns; // since when the next record has been half written; 0 if it is not
};

struct segment_reader {
    struct hst_marks_segment *shared;
    uint64_t token; // in its `reader`, for as long as it is ours
    uint32_t serial;
    uint32_t user_count;
    uint32_t unload_count; // as last seen
    bool is_new;           // it was made during the recording, so its first records count
    bool is_whole;         // and no other reader has had any
    bool was_taken;        // by another recording
    struct ring_reader rings[HST_MARKS_RINGS];
};

// True if another recording reads it.
bool marks_segment_is_leased(const struct hst_marks_segment *shared, uint64_t now_ns);

// For a reader with its first five fields set. Turns the target's calls on.
void segment_reader_start(struct segment_reader *reader, uint64_t now_ns);

// With `is_last`, it does not wait for a record that is half written.
void segment_reader_take(struct segment_reader *reader, uint64_t now_ns, bool is_last,
                         struct marks_output *output, struct record_queue *queue);

bool segment_reader_has_pauses(const struct segment_reader *reader); // that have not been taken

// Ends the lease. Unless they are turned off, the calls go on until they find a ring full.
void segment_reader_stop(struct segment_reader *reader, bool turns_off);

void record_queue_sort(struct record_queue *queue);
