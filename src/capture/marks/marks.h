// Hears what programs say through hotstack_marks.h and marker files, beside any source. It stands
// between the source and its sink, adds EVENT_SPAN and EVENT_SPAN_LOSS to the source's events, and
// takes the weight from the samples of a process that has paused.
#pragma once

#include "capture/marks/marks_facts.h"
#include "capture/source.h"

struct marks_options {
    uint64_t start_ns;         // what ended earlier is left out
    bool only_pauses;          // nothing will read spans
    struct marks_facts *facts; // is added to
};

// For one run; NULL when memory runs out. It changes the `sink` of `capture`, from which the caller
// then starts a source. Freeing it, which accepts NULL, changes that back.
struct marks *marks_new(struct marks_options options, struct source_options *capture);
void marks_free(struct marks *marks);

// Once the source has started, and after each of its polls. Gives how long the next may last, which
// is UINT64_MAX while no process has marks.
uint64_t marks_update(struct marks *marks, const struct source *source);

// Emits the spans and pauses that are still open, as far as they have lasted, for a file that ends.
void marks_emit_open(struct marks *marks, uint64_t time_ns);

// After the source's `stop`. Emits what remains, and turns the targets' calls off.
void marks_stop(struct marks *marks, uint64_t time_ns);
