// The gmon files of a recording, one for each process and module, kept up to date as it runs.
#pragma once

#include "formats/gmon/gmon.h"

// The caller sets `prefix`, and zeroes the rest.
struct histograms {
    const char *prefix;
    VECTOR(struct module_histogram) modules;
    struct map by_process_and_module;
    uint64_t samples;
    uint64_t samples_without_address;
    bool out_of_memory;
};

void histograms_fini(struct histograms *histograms);

// Moves the profile's samples into the histograms.
void histograms_take(struct histograms *histograms, struct profile *profile);

// Writes the files that have changed. With `report`, writes all of them, and adds a line for each.
hst_status histograms_save(struct histograms *histograms, const struct profile *profile,
                           struct buffer *report, hst_error *err);
