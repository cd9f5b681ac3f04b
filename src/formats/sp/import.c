// Reads .sp files: stacks of bare addresses for each thread, with no modules, ids or times.
#include <inttypes.h>

#include "formats/bare_addresses.h"
#include "formats/sp/layout.h"

enum { MAX_THREADS = 1 << 20 };

bool sp_matches(struct bytes bytes)
{
    return bytes_start_with(bytes, SP_MAGIC, SP_MAGIC_SIZE);
}

// `sample` holds its addresses, leaf first.
static bool add_sample(struct bare_addresses *addresses, struct bytes sample, uint32_t thread)
{
    struct profile *profile = addresses->profile;
    uint32_t stack = NO_INDEX;
    for (size_t depth = sample.size / SP_ADDRESS_SIZE; depth-- > 0;) {
        struct cursor c = cursor_at(sample, depth * SP_ADDRESS_SIZE);
        uint32_t frame = bare_addresses_frame(addresses, cursor_u64(&c), depth > 0);
        stack = profile_intern_stack(profile, stack, frame);
        if (stack == NO_INDEX)
            return false;
    }
    if (sample.size == 0)
        stack = profile_intern_stack(profile, NO_INDEX, PROFILE_TRUNCATED_FRAME);

    if (profile->samples.count > 0) {
        struct profile_sample *last = &profile->samples.items[profile->samples.count - 1];
        if (last->stack == stack && last->thread == thread) {
            last->weight++;
            return true;
        }
    }
    struct profile_sample added = { .weight = 1, .stack = stack, .thread = thread };
    return stack != NO_INDEX && vector_append(&profile->samples, added);
}

static bool add_thread(struct profile *profile, uint32_t index)
{
    if (index == 0 && profile_add_sole_thread(profile, "all") == NO_INDEX)
        return false;
    if (index > 0 && !vector_append(&profile->threads, (struct profile_thread){ 0 }))
        return false;
    char name[sizeof "thread 4294967295"];
    snprintf(name, sizeof name, "thread %" PRIu32, index + 1);
    profile->threads.items[index].tid = index + 1;
    profile->threads.items[index].name = profile_intern(profile, name);
    return profile->threads.items[index].name != NO_INDEX;
}

// A file that ends early, or within a sample, gives its whole samples and is marked incomplete.
static bool read_thread(struct bare_addresses *addresses, struct cursor *file, uint32_t thread)
{
    uint64_t stated_size = (uint64_t)cursor_u32(file) * SP_ADDRESS_SIZE;
    bool is_cut = file->failed || stated_size > cursor_left(file);
    struct bytes words = cursor_bytes(file, is_cut ? cursor_left(file) : stated_size);
    size_t start = 0;
    for (struct cursor c = cursor_over(words); cursor_left(&c) >= SP_ADDRESS_SIZE;) {
        size_t end = c.offset;
        if (cursor_u64(&c) != 0)
            continue;
        if (!add_sample(addresses, bytes_slice(words, start, end - start), thread))
            return false;
        start = c.offset;
    }
    if (is_cut || start != words.size)
        addresses->profile->info.complete = false;
    if (is_cut)
        cursor_fail(file);
    return true;
}

hst_status import_sp(struct bytes bytes, const struct import_options *options, hst_error *err,
                     struct profile **profile)
{
    struct cursor c = cursor_at(bytes, SP_MAGIC_SIZE);
    uint32_t version = cursor_u32(&c);
    uint32_t pointer_size = cursor_u32(&c);
    uint32_t thread_count = cursor_u32(&c);
    const char *name = options->name;
    if (c.failed)
        return hst_fail(err, HST_CORRUPT, "%s: the .sp header is cut short", name);
    if (version != SP_VERSION)
        return hst_fail(err, HST_UNSUPPORTED, "%s: .sp version %" PRIu32 " is unknown", name,
                        version);
    if (pointer_size != sizeof(uint32_t) && pointer_size != sizeof(uint64_t))
        return hst_fail(err, HST_CORRUPT, "%s: a pointer cannot be %" PRIu32 " bytes", name,
                        pointer_size);
    if (thread_count > MAX_THREADS)
        return hst_fail(err, HST_LIMIT, "%s: it has over %d threads", name, MAX_THREADS);

    struct bare_addresses addresses;
    hst_status status = bare_addresses_init(&addresses, options, "sp", pointer_size, err);
    for (uint32_t thread = 0; thread < thread_count && !c.failed && status == HST_OK; thread++) {
        if (!add_thread(addresses.profile, thread) || !read_thread(&addresses, &c, thread))
            status = hst_fail_memory(err);
    }
    if (status == HST_OK && cursor_left(&c) > 0)
        status = hst_fail(err, HST_CORRUPT, "%s: more follows its last thread", name);
    if (status == HST_OK)
        status = bare_addresses_finish(&addresses, "", err, profile);
    bare_addresses_fini(&addresses);
    return status;
}
