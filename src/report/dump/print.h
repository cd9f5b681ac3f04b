// Prints a thread dump, with the frames that its profile has.
#pragma once

#include "record/dump/dump.h"

// Threads that differ only in id and name are printed once.
void dump_print_text(const struct dump *dump, bool full_names, struct buffer *out);
void dump_print_json(const struct dump *dump, bool full_names, struct buffer *out);

// What the two share.
const char *dump_activity_name(enum thread_activity activity);
const char *dump_lock_name(enum lock_kind kind);
bool dump_deadlock_has_timeout(const struct dump *dump, uint32_t first_thread);

struct dump_frame {
    const char *name;
    const char *module; // these are "" if unknown
    const char *file;
    uint32_t line;
    bool is_inlined;
};

// Visits the functions of a stack, leaf first.
struct frame_walk {
    const struct profile *profile;
    uint32_t stack; // NO_INDEX at the end
    bool full_names;
    uint32_t locations_done;
};

bool frame_walk_next(struct frame_walk *walk, struct dump_frame *frame);
