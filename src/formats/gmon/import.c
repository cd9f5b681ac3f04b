// Reads gmon files in the BSD and the GNU layout. Neither says how wide a pointer is or in which
// order bytes come, so each possibility is tried until one fits the whole file.
#include "formats/gmon/gmon.h"

#include <inttypes.h>

#include "base/text.h"
#include "formats/bare_addresses.h"
#include "os/clock.h"

#define GNU_MAGIC "gmon"

enum {
    GNU_MAGIC_SIZE = 4,
    GNU_VERSION = 1,
    GNU_SPARE_SIZE = 12,
    GNU_UNIT_SIZE = 16, // a name such as "seconds", then its one-letter form
    MAX_RECORDS = 1 << 24,
};

enum gnu_tag { TAG_HISTOGRAM, TAG_ARC, TAG_BLOCK_COUNTS };

struct layout {
    size_t pointer_size;
    bool big_endian;
};

static const struct layout layouts[] = { { 8, false }, { 4, false }, { 8, true }, { 4, true } };

struct histogram {
    uint64_t low_addr;
    uint64_t high_addr;
    struct bytes counts;
};

struct arc {
    uint64_t from_addr;
    uint64_t to_addr;
    uint64_t count;
};

struct gmon_file {
    struct layout layout;
    uint32_t version;
    uint32_t rate_hz;
    char unit[GNU_UNIT_SIZE]; // "" for seconds
    VECTOR(struct histogram) histograms;
    VECTOR(struct arc) arcs;
};

static void gmon_file_fini(struct gmon_file *file)
{
    vector_fini(&file->histograms);
    vector_fini(&file->arcs);
}

static uint64_t read_number(struct cursor *c, struct layout layout, size_t size)
{
    uint64_t value = cursor_uint(c, size);
    return layout.big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static uint64_t read_pointer(struct cursor *c, struct layout layout)
{
    return read_number(c, layout, layout.pointer_size);
}

static uint32_t read_u32(struct cursor *c, struct layout layout)
{
    return (uint32_t)read_number(c, layout, sizeof(uint32_t));
}

static hst_status add_histogram(struct gmon_file *file, const struct cursor *c,
                                struct histogram histogram)
{
    if (c->failed || histogram.low_addr > histogram.high_addr ||
        histogram.counts.size % GMON_COUNT_SIZE != 0)
        return HST_CORRUPT;
    if (file->histograms.count >= MAX_RECORDS)
        return HST_LIMIT;
    return vector_append(&file->histograms, histogram) ? HST_OK : HST_NO_MEMORY;
}

static hst_status read_arc(struct gmon_file *file, struct cursor *c, size_t count_size)
{
    struct arc arc;
    arc.from_addr = read_pointer(c, file->layout);
    arc.to_addr = read_pointer(c, file->layout);
    arc.count = read_number(c, file->layout, count_size);
    if (c->failed)
        return HST_CORRUPT;
    if (file->arcs.count >= MAX_RECORDS)
        return HST_LIMIT;
    return vector_append(&file->arcs, arc) ? HST_OK : HST_NO_MEMORY;
}

static bool is_bsd(struct bytes bytes, struct layout layout)
{
    struct cursor c = cursor_at(bytes, 2 * layout.pointer_size + sizeof(uint32_t));
    return bytes.data && read_u32(&c, layout) == GMON_BSD_VERSION;
}

static hst_status read_bsd(struct gmon_file *file, struct cursor *c)
{
    struct histogram histogram;
    histogram.low_addr = read_pointer(c, file->layout);
    histogram.high_addr = read_pointer(c, file->layout);
    uint32_t size_with_header = read_u32(c, file->layout);
    file->version = read_u32(c, file->layout);
    file->rate_hz = read_u32(c, file->layout);
    cursor_skip(c, GMON_BSD_SPARE_SIZE);
    if (size_with_header < c->offset)
        return HST_CORRUPT;
    histogram.counts = cursor_bytes(c, size_with_header - c->offset);

    hst_status status = add_histogram(file, c, histogram);
    while (status == HST_OK && cursor_left(c) > 0)
        status = read_arc(file, c, file->layout.pointer_size);
    return status;
}

static bool is_gnu(struct bytes bytes, struct layout layout)
{
    struct cursor c = cursor_at(bytes, GNU_MAGIC_SIZE);
    return bytes_start_with(bytes, GNU_MAGIC, GNU_MAGIC_SIZE) &&
           read_u32(&c, layout) == GNU_VERSION;
}

static hst_status read_gnu_histogram(struct gmon_file *file, struct cursor *c)
{
    struct histogram histogram;
    histogram.low_addr = read_pointer(c, file->layout);
    histogram.high_addr = read_pointer(c, file->layout);
    uint64_t bucket_count = read_u32(c, file->layout);
    uint32_t rate_hz = read_u32(c, file->layout);
    struct bytes unit = cursor_bytes(c, GNU_UNIT_SIZE);
    histogram.counts = cursor_bytes(c, bucket_count * GMON_COUNT_SIZE);
    if (c->failed || (file->histograms.count > 0 && rate_hz != file->rate_hz))
        return HST_CORRUPT;
    file->rate_hz = rate_hz;
    if (!bytes_start_with(unit, "seconds", strlen("seconds")))
        memcpy(file->unit, unit.data, sizeof file->unit - 1);
    return add_histogram(file, c, histogram);
}

static hst_status read_gnu_record(struct gmon_file *file, struct cursor *c)
{
    switch (cursor_u8(c)) {
    case TAG_HISTOGRAM:
        return read_gnu_histogram(file, c);
    case TAG_ARC:
        return read_arc(file, c, sizeof(uint32_t));
    case TAG_BLOCK_COUNTS: // pairs of an address and a count
        cursor_skip(c, (uint64_t)read_u32(c, file->layout) * 2 * file->layout.pointer_size);
        return c->failed ? HST_CORRUPT : HST_OK;
    default:
        return HST_CORRUPT;
    }
}

static hst_status read_gnu(struct gmon_file *file, struct cursor *c)
{
    file->version = GNU_VERSION;
    cursor_skip(c, GNU_MAGIC_SIZE + sizeof(uint32_t) + GNU_SPARE_SIZE);
    hst_status status = c->failed ? HST_CORRUPT : HST_OK;
    while (status == HST_OK && cursor_left(c) > 0)
        status = read_gnu_record(file, c);
    return status;
}

// Leaves nothing to free on failure.
static hst_status read_file(struct bytes bytes, struct gmon_file *file)
{
    hst_status status = HST_CORRUPT;
    for (size_t i = 0; i < COUNT_OF(layouts) && status == HST_CORRUPT; i++) {
        *file = (struct gmon_file){ .layout = layouts[i] };
        struct cursor c = cursor_over(bytes);
        if (is_gnu(bytes, layouts[i]))
            status = read_gnu(file, &c);
        else if (is_bsd(bytes, layouts[i]))
            status = read_bsd(file, &c);
        if (status != HST_OK)
            gmon_file_fini(file);
    }
    return status;
}

bool gmon_matches(struct bytes bytes)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        if (is_gnu(bytes, layouts[i]) || is_bsd(bytes, layouts[i]))
            return true;
    }
    return false;
}

// Steps to the next bucket that has samples. `index` starts at 0.
static bool next_hit(const struct gmon_file *file, const struct histogram *histogram, size_t *index,
                     struct gmon_hit *hit)
{
    uint64_t buckets = histogram->counts.size / GMON_COUNT_SIZE;
    uint64_t range = histogram->high_addr - histogram->low_addr;
    struct cursor c = cursor_at(histogram->counts, *index * GMON_COUNT_SIZE);
    while (*index < buckets) {
        uint64_t i = (*index)++;
        hit->count = read_number(&c, file->layout, GMON_COUNT_SIZE);
        if (hit->count == 0)
            continue;
        // glibc's buckets are a little under 4 bytes by this sum, so it rounds to the nearest.
        hit->link_addr = histogram->low_addr + i * (range / buckets) +
                         (i * (range % buckets) + buckets / 2) / buckets;
        return true;
    }
    return false;
}

static bool add_samples(struct bare_addresses *addresses, const struct gmon_file *file)
{
    struct profile *profile = addresses->profile;
    uint32_t unknown_callers = profile_intern_stack(profile, NO_INDEX, PROFILE_TRUNCATED_FRAME);
    if (unknown_callers == NO_INDEX || profile_add_sole_thread(profile, "all") == NO_INDEX)
        return false;
    for (size_t i = 0; i < file->histograms.count; i++) {
        struct gmon_hit hit;
        for (size_t index = 0; next_hit(file, &file->histograms.items[i], &index, &hit);) {
            uint32_t frame = bare_addresses_frame(addresses, hit.link_addr, false);
            struct profile_sample sample = {
                .weight = hit.count,
                .stack = profile_intern_stack(profile, unknown_callers, frame),
            };
            if (sample.stack == NO_INDEX || !vector_append(&profile->samples, sample))
                return false;
        }
    }
    return true;
}

static bool set_units(struct profile *profile, const struct gmon_file *file)
{
    if (*file->unit) {
        profile->info.event = profile_intern(profile, file->unit);
    } else if (file->rate_hz > 0) {
        profile->info.rate_hz = file->rate_hz;
        profile->info.period = NS_PER_SECOND / file->rate_hz;
    }
    return profile->info.event != NO_INDEX;
}

hst_status import_gmon(struct bytes bytes, const struct import_options *options, hst_error *err,
                       struct profile **profile)
{
    struct gmon_file file;
    hst_status status = read_file(bytes, &file);
    if (status == HST_NO_MEMORY)
        return hst_fail_memory(err);
    if (status == HST_LIMIT)
        return hst_fail(err, status, "%s: it has over %d records", options->name, MAX_RECORDS);
    if (status != HST_OK)
        return hst_fail(err, status, "%s: this gmon file is cut short or damaged", options->name);

    struct bare_addresses addresses;
    status = bare_addresses_init(&addresses, options, "gmon", file.layout.pointer_size, err);
    if (status == HST_OK &&
        (!add_samples(&addresses, &file) || !set_units(addresses.profile, &file)))
        status = hst_fail_memory(err);
    const char *caveat = file.arcs.count > 0
                             ? "gmon holds no stacks, and its counts of calls are left out"
                             : "gmon holds no stacks";
    if (status == HST_OK)
        status = bare_addresses_finish(&addresses, caveat, err, profile);
    bare_addresses_fini(&addresses);
    gmon_file_fini(&file);
    return status;
}

static void list_histogram(struct buffer *out, const struct gmon_file *file,
                           const struct histogram *histogram, bool every_address)
{
    size_t hit_buckets = 0;
    uint64_t samples = 0;
    struct gmon_hit hit;
    for (size_t index = 0; next_hit(file, histogram, &index, &hit); hit_buckets++)
        samples += hit.count;
    buffer_printf(out, "  address range 0x%" PRIx64 "..0x%" PRIx64 "\n", histogram->low_addr,
                  histogram->high_addr);
    buffer_printf(out, "  numbuckets %zu, hitbuckets %zu, hitcount %" PRIu64 ", numrawarcs %zu\n",
                  histogram->counts.size / GMON_COUNT_SIZE, hit_buckets, samples, file->arcs.count);
    for (size_t index = 0; every_address && next_hit(file, histogram, &index, &hit);)
        buffer_printf(out, "    address 0x%" PRIx64 ", hitcount %" PRIu64 "\n", hit.link_addr,
                      hit.count);
}

static void list_file(struct buffer *out, const struct gmon_file *file, const char *path,
                      bool every_address)
{
    buffer_add_string(out, out->size > 0 ? "\nfile " : "file ");
    text_add_printable(out, path);
    buffer_printf(out, ", gmon version 0x%" PRIx32 ", sample rate %" PRIu32 "\n", file->version,
                  file->rate_hz);
    for (size_t i = 0; i < file->histograms.count; i++)
        list_histogram(out, file, &file->histograms.items[i], every_address);
    for (size_t i = 0; every_address && i < file->arcs.count; i++) {
        const struct arc *arc = &file->arcs.items[i];
        buffer_printf(out, "    caller 0x%" PRIx64 ", callee 0x%" PRIx64 ", count %" PRIu64 "\n",
                      arc->from_addr, arc->to_addr, arc->count);
    }
}

void gmon_add_listing(struct buffer *out, const char *path, bool every_address)
{
    struct os_mapping mapping;
    if (os_file_map(NULL, path, NULL, &mapping) != HST_OK)
        return;
    struct gmon_file file;
    if (read_file(mapping.bytes, &file) == HST_OK) {
        list_file(out, &file, path, every_address);
        gmon_file_fini(&file);
    }
    os_file_unmap(&mapping);
}
