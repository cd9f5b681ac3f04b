// The evidence is the time of the inode's last change, which no user can set. Where that does not
// serve, because the file has lost its name or could change again within one tick of the clock, it
// is the contents: our copy, the build id, or a hash.
#include "image/file_watch.h"

#include "base/map.h"
#include "image/readers.h"
#include "os/clock.h"

// Time stamps come from a clock that moves with the scheduler's tick, of 10 ms at most, which may
// itself be late. FAT and others keep whole seconds, or even pairs of them.
#define STAMP_LAG_NS (20 * NS_PER_MS)
#define WHOLE_SECOND_STAMP_LAG_NS (2 * NS_PER_SECOND)

// Reading the build id needs no system call, but misses a change that has been undone since the
// sample, and two builds that were given one id. So a file that is being worked on is looked at
// too.
#define WORKED_ON_NS (3600 * NS_PER_SECOND)
#define OLD_SAMPLE_NS (NS_PER_MS / 2)
#define LONGEST_CHECK_INTERVAL_NS (50 * NS_PER_MS)

enum {
    MAX_HASHED_SIZE = 256 << 10, // of a whole file, or of each table of a larger one
    HASHED_END_SIZE = 8 << 10,   // the headers lie at a file's two ends
    REST_NS_PER_BYTE = 50,       // between comparisons, which then take under 1% of our time
    BUILD_ID_NOTE_HEADER_SIZE = 16,
};

struct file_watch {
    struct bytes live;          // the image's part of the mapped file
    struct bytes live_build_id; // empty if there is none
    uint64_t hash;              // if there is neither a copy nor a build id
    uint64_t settled_ns;
    bool is_worked_on;
    bool sought_hold; // that waits for the first sample
    atomic_int held;
    _Atomic uint64_t checked_ns;      // when the file was last found the same
    _Atomic uint64_t probed_ns;       // the same, by its build id alone
    _Atomic uint64_t next_compare_ns; // for a file with no name
    atomic_bool is_nameless;
    atomic_bool has_changed;
};

uint64_t file_settled_ns(const struct os_file_identity *identity)
{
    int64_t age_ns = os_unix_time_ns() - identity->changed_ns;
    uint64_t now_ns = os_now_ns();
    bool is_whole = identity->changed_ns % (int64_t)NS_PER_SECOND == 0;
    int64_t settled_ns =
        (int64_t)(now_ns + (is_whole ? WHOLE_SECOND_STAMP_LAG_NS : STAMP_LAG_NS)) - age_ns;
    return settled_ns > 0 ? (uint64_t)settled_ns : 0;
}

static uint64_t hash_start_of(struct bytes bytes)
{
    return hash_bytes(bytes.data, bytes.size < MAX_HASHED_SIZE ? bytes.size : MAX_HASHED_SIZE);
}

static uint64_t hash_contents(const struct image *image)
{
    static const char *const tables[] = { ".symtab", ".strtab", ".dynsym", ".dynstr" };
    struct bytes bytes = image->bytes;
    if (bytes.size <= MAX_HASHED_SIZE)
        return hash_start_of(bytes);
    uint64_t hash =
        hash_combine(hash_bytes(bytes.data, HASHED_END_SIZE),
                     hash_bytes(bytes.data + bytes.size - HASHED_END_SIZE, HASHED_END_SIZE));
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        const struct image_section *table = image_find_section(image, tables[i]);
        if (table)
            hash = hash_combine(hash, hash_start_of(table->stored));
    }
    return hash;
}

uint64_t file_watch_hash(const struct image *image)
{
    return image->watch && image->watch->hash ? image->watch->hash : hash_contents(image);
}

static struct bytes find_live_build_id(const struct image *image, struct bytes live)
{
    const struct image_section *note = image_find_section(image, ".note.gnu.build-id");
    if (!note)
        return (struct bytes){ 0 };
    struct bytes id = bytes_slice(note->stored, BUILD_ID_NOTE_HEADER_SIZE, image->build_id.size);
    if (!bytes_start_with(id, image->build_id.bytes, image->build_id.size))
        return (struct bytes){ 0 };
    return bytes_slice(live, (uint64_t)(id.data - image->bytes.data), id.size);
}

static bool start_watch(struct image *image, struct bytes live)
{
    struct file_watch *watch = arena_alloc(&image->arena, 1, sizeof *watch);
    if (!watch)
        return false;
    *watch = (struct file_watch){
        .live = live,
        .held = OS_NOT_HELD,
        .live_build_id = find_live_build_id(image, live),
        .settled_ns = file_settled_ns(&image->mapping.identity),
        .is_worked_on =
            image->mapping.identity.changed_ns > os_unix_time_ns() - (int64_t)WORKED_ON_NS,
    };
    if (!image->copy.size && !watch->live_build_id.size) {
        watch->hash = hash_contents(image);
        os_file_forget(live);
    }
    image->watch = watch;
    return true;
}

struct image *file_watch_open(struct watched_file *file)
{
    struct image *image = image_new(file->view, file->path);
    if (!image) {
        os_file_unmap(&file->mapping);
        return NULL;
    }
    image->mapping = file->mapping;
    file->mapping = (struct os_mapping){ 0 };
    struct bytes whole = image->mapping.bytes;
    struct bytes live = bytes_slice(whole, file->file_off, whole.size - file->file_off);
    image->bytes = live;
    if (file->is_copied) {
        buffer_add(&image->copy, live.data, live.size);
        image->bytes = buffer_bytes(&image->copy);
        os_file_forget(live);
    }
    if (!image->copy.failed && image_parse(image, ARCH_UNKNOWN, NULL) == HST_OK &&
        start_watch(image, live))
        return image;
    image_release(image);
    return NULL;
}

void file_watch_close(struct image *image)
{
    if (image->watch)
        os_file_let_go(image->watch->held);
}

static bool has_same_build_id(const struct image *image)
{
    struct bytes id = image->watch->live_build_id;
    return !id.size || memcmp(id.data, image->build_id.bytes, id.size) == 0;
}

static bool has_same_contents(const struct image *image, uint64_t now_ns)
{
    struct file_watch *watch = image->watch;
    size_t size = watch->live.size < MAX_HASHED_SIZE ? watch->live.size : MAX_HASHED_SIZE;
    watch->next_compare_ns = now_ns + size * REST_NS_PER_BYTE;
    if (image->copy.size)
        return memcmp(watch->live.data, image->copy.data, image->copy.size) == 0;
    return watch->live_build_id.size || hash_contents(image) == watch->hash;
}

static bool is_same_version(const struct os_file_identity *a, const struct os_file_identity *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

// False if the path leads elsewhere. Losing a name moves the change time, so while that stands, the
// path need not be followed.
static bool identify_by_name(const struct image *image, struct os_file_identity *now)
{
    const struct os_file_identity *then = &image->mapping.identity;
    if (!image->watch->is_nameless && os_file_identify_held(image->watch->held, now) &&
        is_same_version(now, then))
        return true;
    return os_file_identify(image->view, image->path, now) && now->device == then->device &&
           now->inode == then->inode;
}

static bool is_same_file(const struct image *image, uint64_t now_ns)
{
    struct file_watch *watch = image->watch;
    if (watch->is_nameless && now_ns < watch->next_compare_ns)
        return true;
    struct os_file_identity now;
    bool has_name = identify_by_name(image, &now);
    watch->is_nameless = !has_name;
    if (!has_name)
        return has_same_contents(image, now_ns);
    if (!is_same_version(&now, &image->mapping.identity))
        return false;
    // A file server's clock may be far ahead of ours.
    bool may_share_stamp =
        watch->checked_ns < watch->settled_ns &&
        (watch->settled_ns < now_ns + STAMP_LAG_NS || now_ns >= watch->next_compare_ns);
    return !may_share_stamp || has_same_contents(image, now_ns);
}

bool file_watch_check(const struct image *image, uint64_t time_ns)
{
    struct file_watch *watch = image->watch;
    if (!watch)
        return true;
    if (watch->has_changed || watch->checked_ns > time_ns)
        return !watch->has_changed;
    uint64_t now_ns = os_now_ns();
    if (has_same_build_id(image) && is_same_file(image, now_ns))
        watch->checked_ns = now_ns;
    else
        watch->has_changed = true;
    return !watch->has_changed;
}

bool file_watch_check_sample(const struct image *image, uint64_t time_ns)
{
    struct file_watch *watch = image->watch;
    if (!watch)
        return true;
    if (watch->checked_ns > time_ns || watch->probed_ns > time_ns)
        return true;
    uint64_t now_ns = os_now_ns();
    bool is_due =
        now_ns > time_ns + OLD_SAMPLE_NS || now_ns > watch->checked_ns + LONGEST_CHECK_INTERVAL_NS;
    if (!watch->live_build_id.size || watch->has_changed || (watch->is_worked_on && is_due)) {
        if (!watch->sought_hold)
            watch->held = os_file_hold(image->view, image->path);
        watch->sought_hold = true;
        return file_watch_check(image, time_ns);
    }
    if (has_same_build_id(image))
        watch->probed_ns = now_ns;
    else
        watch->has_changed = true;
    return !watch->has_changed;
}

bool file_watch_check_reads(const struct image *image)
{
    struct file_watch *watch = image->watch;
    if (!watch || image->copy.size)
        return true;
    if (!watch->live_build_id.size)
        return file_watch_check(image, UINT64_MAX);
    if (!has_same_build_id(image))
        watch->has_changed = true;
    return !watch->has_changed;
}

uint64_t file_watch_known_from_ns(const struct image *image)
{
    const struct file_watch *watch = image->watch;
    if (!watch)
        return 0;
    uint64_t checked_ns = watch->checked_ns;
    return watch->is_nameless || checked_ns < watch->settled_ns ? checked_ns : watch->settled_ns;
}

bool file_watch_has_name(const struct image *image)
{
    return !image->watch || !image->watch->is_nameless;
}
