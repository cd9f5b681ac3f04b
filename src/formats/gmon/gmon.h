// gprof's histogram files: the parts that `hotstack profiler` and `hotstack info` use directly.
#pragma once

#include "formats/formats.h"

enum { GMON_BSD_VERSION = 0x51879, GMON_BSD_SPARE_SIZE = 12, GMON_COUNT_SIZE = 2 };

struct gmon_hit {
    uint64_t link_addr; // of the bucket's first byte
    uint64_t count;
};

// The samples in one module. The caller sets `module`, and zeroes the rest.
struct gmon_histogram {
    uint32_t module;
    VECTOR(struct gmon_hit) hits;
    struct map by_address;
};

// The frame that gprof charges with a stack: its innermost outside the kernel. NULL if that has no
// address.
const struct profile_frame *gmon_charged_frame(const struct profile *profile, uint32_t stack);

bool gmon_histogram_add(struct gmon_histogram *histogram, uint64_t link_addr, uint64_t count);
void gmon_histogram_fini(struct gmon_histogram *histogram);

struct gmon_destination {
    const char *path; // further files are PATH.2, PATH.3 and so on; NULL allows none
    FILE *stream;     // for the first file, or NULL to open `path`
    uint32_t rate_hz;
    void (*on_file)(void *context, const char *path, uint64_t samples, size_t buckets); // or NULL
    void *context;
};

// Writes as many files as it takes for counts of 16 bits, and for code that lies far apart.
hst_status gmon_histogram_write(const struct gmon_histogram *histogram,
                                const struct profile *profile,
                                const struct gmon_destination *destination, hst_error *err);

// If `path` is a gmon file, adds what Cygwin's gmondump says of it, and with `every_address` also
// each bucket and call arc. Otherwise adds nothing.
void gmon_add_listing(struct buffer *out, const char *path, bool every_address);
