// Names that come from symbol servers after their frames are in a profile. Nothing waits for a
// download until the samples are in the file. For the recorder's thread, or once that has ended.
#pragma once

#include "capture/source.h"
#include "os/file.h"
#include "record/namer.h"

struct late_names {
    struct downloads *downloads; // may be NULL
    uint32_t arrival_count;      // that the namer has been told of

    // Those that were completed while downloads were under way.
    VECTOR(struct earlier_file {
        char *path;
        struct os_file_identity identity;
    })
    files;
};

void late_names_fini(struct late_names *late);

// Whether the namer's profile may still gain names.
bool late_names_are_due(struct late_names *late);

// Gives the namer's profile what has arrived. False when memory runs out.
bool late_names_take(struct late_names *late, struct namer *namer);

// The same after waiting for all that can still come. `source` has stopped, and may be NULL.
bool late_names_await(struct late_names *late, struct namer *namer, struct source *source);

// If names are due, the file will be written again with them.
void late_names_note_file(struct late_names *late, const char *path);

// Does that for the oldest such file, unless names are still due. False if there was none to do.
bool late_names_update_file(struct late_names *late, struct namer *namer);
