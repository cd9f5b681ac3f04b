// Other tools' formats: one file for each export and each import.
#pragma once

#include <stdio.h>

#include "profile/profile.h"
#include "symbols/symbolizer.h"

struct export_options {
    const char *path; // where the stream goes, for formats that need further files; NULL for stdout
    bool per_thread;  // add process and thread frames, where the format has no place for them
    bool full_names;  // with parameters
    const char *module;     // for formats that hold one module; NULL for the hottest
    const char *filters;    // for a picture to name: the options that left something out, or NULL
    bool types_lack_colons; // pprof: for Pyroscope, which joins a type's parts with them
};

// Writes the whole profile. The caller checks the stream for errors.
typedef hst_status export_function(const struct profile *profile,
                                   const struct export_options *options, FILE *out, hst_error *err);

export_function export_folded, export_pprof, export_firefox, export_speedscope, export_callgrind,
    export_svg, export_gmon, export_sp;

// What export_pprof writes, added to a buffer.
hst_status encode_pprof(const struct profile *profile, const struct export_options *options,
                        hst_error *err, struct buffer *packed);

struct import_options {
    const char *name; // of the input, for messages
    const char *path; // for formats that have a second file beside it; NULL for a pipe
    struct symbol_search search;
    const char *binary;      // for formats that hold bare addresses: the program to name them from
    uint64_t base_addr;      // and where it was loaded; 0 for its link address
    const char *sample_type; // the only series to keep; NULL for all
    bool as_folded;          // it is folded stacks, whatever else it may look like
    bool settles_memory;     // the caller will, after its filters; see profile/memory.h
};

// `bytes` is the whole input, already expanded if it was gzipped, and in UTF-8 if it was UTF-16.
typedef bool import_matcher(struct bytes bytes);
typedef hst_status import_function(struct bytes bytes, const struct import_options *options,
                                   hst_error *err, struct profile **profile);

import_matcher perf_data_matches, pprof_matches, gmon_matches, sp_matches, folded_matches,
    perf_script_matches, json_profile_matches;
import_function import_perf_data, import_pprof, import_gmon, import_sp, import_folded,
    import_perf_script, import_json_profile;

// NULL if there is no export of that name.
export_function *formats_find_export(const char *name);

// Opens a profile of any format, known by its content. "-" is standard input.
hst_status formats_open(const char *path, const struct import_options *options, hst_error *err,
                        struct profile **profile);

// The same from memory, gzipped or not. `options->name` must be set.
import_function formats_import;
