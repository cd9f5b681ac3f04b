// The state of one pprof import.
#pragma once

#include "base/protobuf.h"
#include "formats/formats.h"
#include "formats/pprof/fields.h"

// The last value of each numeric field of a message, by its number.
struct wire_numbers {
    uint64_t of[PPROF_DEFAULT_SAMPLE_TYPE + 1];
};

struct pprof_mapping {
    uint32_t module;
    uint64_t start_addr;
    uint64_t size;
    uint64_t file_off;
    bool tried; // to open its binary
    struct symbolizer *symbolizer;
    uint64_t bias;
};

struct pprof_importer {
    const struct import_options *options;
    struct bytes whole;
    struct profile *profile;
    hst_error *err;
    hst_status status; // the first failure stays, and later steps do nothing of consequence
    VECTOR(string_id) strings;
    VECTOR(struct pprof_mapping) mappings;
    VECTOR(struct profile_function) functions;
    struct map mapping_ids;
    struct map function_ids;
    struct map frame_of_location;
    struct map function_of_name;
};

void pprof_fail_damaged(struct pprof_importer *importer, const char *what);
bool pprof_check_memory(struct pprof_importer *importer, bool ok); // gives `ok`
struct wire_numbers pprof_numbers(struct pprof_importer *importer, struct bytes message);
string_id pprof_string(struct pprof_importer *importer, uint64_t index);

// Steps to the next message of that field in the whole profile. False after a failure too.
bool pprof_next(struct pprof_importer *importer, struct cursor *c, unsigned number,
                struct bytes *message);

// Reads strings, mappings, functions and locations.
void pprof_read_tables(struct pprof_importer *importer);
void pprof_importer_fini(struct pprof_importer *importer);
