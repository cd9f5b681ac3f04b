// Finds the image behind a mapping. A path only suggests a file: by now it may name another, or
// none. So each candidate is checked, by build id where the kernel gave one and else by inode.
#include "capture/linux/image_finder.h"

#include <inttypes.h>
#include <limits.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "image/embedded.h"
#include "image/file_watch.h"

enum { PROC_PATH_SIZE = 96, MAX_DESCRIPTORS = 256 };

// A file that has just been written may soon be written again, before its addresses are named. So
// a small one is copied.
#define RECENT_CHANGE_NS (2 * NS_PER_SECOND)
enum { MAX_COPIED_SIZE = 1 << 20, COPY_BUCKET_SIZE = 32 << 20 };

// Bytes that may be searched in vain for an image. Opening the file counts as some.
enum { SEARCH_BUCKET_SIZE = 256 << 20, LEAST_SEARCH_SIZE = 512 << 10 };

// Under this key the cache holds a file by what a mapping says of it. The cache keeps the file
// mapped, so its inode cannot pass to another. The path tells apart btrfs's subvolumes, and a
// stripped copy from its original.
struct mapping_key {
    uint64_t device;
    uint64_t inode;
    uint64_t path_hash;
    uint64_t is_inside;
    uint64_t file_off; // for an image inside the file
    uint8_t build_id[MAX_BUILD_ID_SIZE];
};

// Under this one it holds a file by what the file system says.
struct file_key {
    struct os_file_identity identity;
    uint64_t file_off;
    uint64_t path_hash;
};

struct lookup {
    struct image_finder *finder;
    const struct mapped_file *file;
    const struct found_image *container; // NULL for the image at the file's start
    struct found_image found;
};

void image_finder_note_start(struct image_finder *finder)
{
    struct timespec now; // by the clock that stamps files
    if (!finder->start_stamp_ns && clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0)
        finder->start_stamp_ns = now.tv_sec * (int64_t)NS_PER_SECOND + now.tv_nsec;
}

void image_finder_fini(struct image_finder *finder)
{
    map_fini(&finder->sought_descriptors);
}

static uint64_t hash_path(const struct mapped_file *file)
{
    return hash_bytes(file->path, strlen(file->path));
}

static struct mapping_key key_of(const struct lookup *lookup)
{
    const struct mapping *mapping = lookup->file->mapping;
    struct mapping_key key = {
        .device = mapping->device,
        .inode = mapping->inode,
        .path_hash = hash_path(lookup->file),
        .is_inside = lookup->container != NULL,
        .file_off = lookup->container ? mapping->file_off : 0,
    };
    memcpy(key.build_id, mapping->build_id.bytes, mapping->build_id.size);
    return key;
}

// Devices are not compared, since overlayfs and btrfs report one to stat and another in mappings.
// Overlayfs may do so with inodes too, but then our own mapping of the file shows the same one.
static bool has_inode(const struct os_mapping *contents, uint64_t inode)
{
    struct mapping own;
    return contents->identity.inode == inode ||
           (contents->bytes.size && maps_find_own((uintptr_t)contents->bytes.data, &own) &&
            own.inode == inode);
}

// With a build id, that is seen only once the file has been read.
static bool may_be_mapped_file(const struct lookup *lookup, const struct os_mapping *contents)
{
    const struct mapping *mapping = lookup->file->mapping;
    if (lookup->container)
        return memcmp(&contents->identity, &lookup->container->identity,
                      sizeof contents->identity) == 0;
    return mapping->build_id.size || has_inode(contents, mapping->inode);
}

static bool is_known_by_build_id(const struct lookup *lookup)
{
    return lookup->file->mapping->build_id.size && !lookup->container;
}

static bool is_recent(const struct os_file_identity *identity)
{
    return file_settled_ns(identity) + RECENT_CHANGE_NS > os_now_ns();
}

// A build id that the kernel read at the mapping covers the doubt in the file's time stamp, but not
// a change that is stamped later.
static bool has_settled(const struct lookup *lookup, const struct image *image)
{
    int64_t changed_ns = image->mapping.identity.changed_ns;
    if (is_known_by_build_id(lookup))
        return changed_ns <= os_unix_time_ns() - (int64_t)(os_now_ns() - lookup->file->time_ns);
    bool is_fine_stamp = changed_ns % (int64_t)NS_PER_SECOND != 0;
    return is_fine_stamp && file_watch_has_name(image) &&
           changed_ns < lookup->finder->start_stamp_ns;
}

static void accept_image(struct lookup *lookup, struct image *image, uint64_t known_from_ns)
{
    lookup->found = (struct found_image){
        .outcome = FILE_FOUND,
        .image = image,
        .known_from_ns = has_settled(lookup, image) ? 0 : known_from_ns,
        .identity = image->mapping.identity,
        .may_hold_images = true,
    };
}

static void note_outcome(struct lookup *lookup, enum file_outcome outcome)
{
    if (lookup->found.outcome < outcome)
        lookup->found.outcome = outcome;
}

// Runtimes generate code in sparse files with no name, whose holes a search would fill.
static void note_no_image(struct lookup *lookup, const struct os_mapping *contents)
{
    if (is_known_by_build_id(lookup) || contents->bytes.size <= lookup->file->mapping->file_off) {
        note_outcome(lookup, FILE_CHANGED);
        return;
    }
    note_outcome(lookup, FILE_NO_IMAGE);
    lookup->found.identity = contents->identity;
    lookup->found.may_hold_images =
        !mapping_is_deleted(lookup->file->mapping) || bytes_start_with(contents->bytes, "PK", 2);
}

static bool find_image_offset(struct lookup *lookup, struct watched_file *file)
{
    if (!lookup->container)
        return image_has_known_magic(file->mapping.bytes);
    const struct mapping *mapping = lookup->file->mapping;
    uint64_t searched_size;
    if (embedded_image_find(file->mapping.bytes, mapping->file_off,
                            mapping->end_addr - mapping->start_addr, &file->file_off,
                            &searched_size))
        return true;
    token_bucket_spend(&lookup->finder->searches, LEAST_SEARCH_SIZE + searched_size,
                       SEARCH_BUCKET_SIZE);
    return false;
}

// Takes over the file's mapping.
static struct image *read_image(struct lookup *lookup, struct watched_file *file)
{
    struct image_finder *finder = lookup->finder;
    struct file_key key = { file->mapping.identity, file->file_off, hash_path(lookup->file) };
    struct image *image = image_cache_find(finder->images, &key, sizeof key);
    if (image && file_watch_check(image, UINT64_MAX)) {
        os_file_unmap(&file->mapping);
        return image;
    }
    uint64_t size = file->mapping.bytes.size - file->file_off;
    file->is_copied = size <= MAX_COPIED_SIZE && is_recent(&key.identity) &&
                      token_bucket_has_tokens(&finder->copies);
    if (file->is_copied)
        token_bucket_spend(&finder->copies, size, COPY_BUCKET_SIZE);
    image = file_watch_open(file);
    return image ? image_cache_replace(finder->images, &key, sizeof key, image) : NULL;
}

static bool try_file(struct lookup *lookup, struct os_view *view, const char *path)
{
    struct watched_file file = { .view = lookup->file->view, .path = lookup->file->path };
    if (os_file_map(view, path, NULL, &file.mapping) != HST_OK)
        return false;
    bool may_be_it = may_be_mapped_file(lookup, &file.mapping);
    if (!may_be_it || !find_image_offset(lookup, &file)) {
        if (may_be_it)
            note_no_image(lookup, &file.mapping);
        os_file_unmap(&file.mapping);
        return lookup->found.outcome == FILE_NO_IMAGE;
    }

    uint64_t settled_ns = file_settled_ns(&file.mapping.identity);
    struct image *image = read_image(lookup, &file);
    if (!image)
        return false;
    // The file may have been written while we read it.
    if (!file_watch_check(image, lookup->file->time_ns) ||
        (is_known_by_build_id(lookup) &&
         !build_id_equal(&image->build_id, &lookup->file->mapping->build_id))) {
        if (path == lookup->file->path)
            note_outcome(lookup, FILE_CHANGED);
        return false;
    }
    uint64_t known_from_ns = file_watch_known_from_ns(image);
    accept_image(lookup, image, settled_ns < known_from_ns ? settled_ns : known_from_ns);
    return true;
}

// A library that is loaded from a memfd has no other name that an ordinary user may follow.
static void try_descriptors(struct lookup *lookup)
{
    const struct mapped_file *file = lookup->file;
    struct mapping_key key = key_of(lookup);
    uint64_t hash = hash_bytes(&key, sizeof key);
    struct map *sought = &lookup->finder->sought_descriptors;
    if (!text_starts_with(file->path, "/memfd:") || map_get(sought, hash) != NO_INDEX)
        return;
    size_t length = strlen(file->mapping->path);
    for (unsigned fd = 0; fd < MAX_DESCRIPTORS; fd++) {
        char link[PROC_PATH_SIZE];
        char name[PATH_MAX];
        snprintf(link, sizeof link, "/proc/%" PRIu32 "/fd/%u", file->tid, fd);
        if (readlink(link, name, sizeof name) == (ssize_t)length &&
            memcmp(name, file->mapping->path, length) == 0 && try_file(lookup, NULL, link))
            break;
    }
    if (!lookup->found.image)
        map_put(sought, hash, 0);
}

// The links in /proc lead to a file even if it has no name any more.
static void search(struct lookup *lookup)
{
    const struct mapped_file *file = lookup->file;
    if (try_file(lookup, file->view, file->path))
        return;
    char link[PROC_PATH_SIZE];
    snprintf(link, sizeof link, "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, file->tid,
             file->mapping->start_addr, file->mapping->end_addr);
    if (try_file(lookup, NULL, link))
        return;
    // An ordinary user may follow only the rest.
    snprintf(link, sizeof link, "/proc/%" PRIu32 "/exe", file->tid);
    if (!try_file(lookup, NULL, link))
        try_descriptors(lookup);
}

// A flood of mappings of one file costs one search for each time that we wake.
static void search_unless_failed(struct lookup *lookup, const struct mapping_key *key)
{
    const struct mapped_file *file = lookup->file;
    uint64_t hash = hash_combine(hash_bytes(key, sizeof *key), (uintptr_t)file->view + file->tid);
    const struct found_image *container = lookup->container;
    if (container)
        hash = hash_combine(hash, hash_bytes(&container->identity, sizeof container->identity));
    struct failed_lookup *failure = &lookup->finder->failures[hash % RECENT_LOOKUP_COUNT];
    if (failure->hash == hash && (container || failure->time_ns > file->time_ns)) {
        lookup->found = failure->found;
        return;
    }
    uint64_t now_ns = os_now_ns();
    search(lookup);
    if (!lookup->found.image)
        *failure = (struct failed_lookup){ hash, now_ns, lookup->found };
}

static struct found_image look_up(struct lookup *lookup)
{
    struct image_finder *finder = lookup->finder;
    struct mapping_key key = key_of(lookup);
    struct image *known = image_cache_find(finder->images, &key, sizeof key);
    bool is_current = known && file_watch_check(known, lookup->file->time_ns);
    // For a file with no name, only opening it again can show when it last changed.
    if (!is_current || !(file_watch_has_name(known) || is_known_by_build_id(lookup)))
        search_unless_failed(lookup, &key);

    struct image *image = lookup->found.image;
    if (!image && is_current)
        accept_image(lookup, known, file_watch_known_from_ns(known));
    else if (!image && known)
        lookup->found = (struct found_image){ .outcome = FILE_CHANGED };
    else if (image && image != known &&
             !image_cache_replace(finder->images, &key, sizeof key, image_retain(image)))
        lookup->found = (struct found_image){ 0 };
    if ((known && !is_current) || lookup->found.outcome == FILE_CHANGED)
        finder->rewritten_ns = os_now_ns();
    return lookup->found;
}

struct found_image image_finder_open(struct image_finder *finder, const struct mapped_file *file)
{
    return look_up(&(struct lookup){ .finder = finder, .file = file });
}

struct found_image image_finder_open_inside(struct image_finder *finder,
                                            const struct mapped_file *file,
                                            const struct found_image *container, uint64_t *file_off)
{
    if (!container->may_hold_images || !token_bucket_has_tokens(&finder->searches))
        return (struct found_image){ 0 };
    struct found_image found =
        look_up(&(struct lookup){ .finder = finder, .file = file, .container = container });
    if (found.image)
        *file_off = found.image->mapping.bytes.size - found.image->bytes.size;
    return found;
}
