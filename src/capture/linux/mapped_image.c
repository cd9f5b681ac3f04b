// Finds the image behind a mapping. A path only suggests a file: by now it may name another, or
// none. So each candidate is checked, by build id where the kernel gave one and else by inode.
#include "capture/linux/mapped_image.h"

#include <inttypes.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "capture/linux/remote_stack.h"
#include "os/clock.h"

enum { MAX_VDSO_SIZE = 1 << 20, PROC_PATH_SIZE = 96 };

// Under this key the cache holds a file by what a mapping says of it. The cache keeps the file
// mapped, so its inode cannot pass to another. The path tells apart btrfs's subvolumes, and a
// stripped copy from its original.
struct mapping_key {
    uint64_t device;
    uint64_t inode;
    uint64_t path_hash;
    uint8_t build_id[MAX_BUILD_ID_SIZE];
};

static struct mapping_key key_of(const struct mapped_file *file)
{
    const struct mapping *mapping = file->mapping;
    struct mapping_key key = {
        .device = mapping->device,
        .inode = mapping->inode,
        .path_hash = hash_bytes(file->path, strlen(file->path)),
    };
    memcpy(key.build_id, mapping->build_id.bytes, mapping->build_id.size);
    return key;
}

// Finds the one of our own mappings that begins at `runtime_addr`.
static bool find_own_mapping(uint64_t runtime_addr, struct mapping *mapping)
{
    struct buffer text = { 0 };
    bool found = false;
    if (maps_read((uint32_t)getpid(), &text)) {
        for (char *next = (char *)text.data; !found && maps_next(&next, mapping);)
            found = mapping->start_addr == runtime_addr;
    }
    mapping->path = NULL;
    buffer_fini(&text);
    return found;
}

// Devices are not compared, since overlayfs and btrfs report one to stat and another in mappings.
// Overlayfs may do so with inodes too, but then our own mapping of the file shows the same one.
static bool has_inode(const struct image *image, uint64_t inode)
{
    struct mapping own;
    return image->mapping.identity.inode == inode ||
           (find_own_mapping((uintptr_t)image->mapping.bytes.data, &own) && own.inode == inode);
}

// Once its process has gone, a deleted file's inode may pass to the file that replaces it.
static bool was_written_since(const struct image *image, uint64_t time_ns)
{
    uint64_t now_ns = os_now_ns();
    int64_t age_ns = os_unix_time_ns() - image->mapping.identity.modified_ns;
    return age_ns >= 0 && time_ns < now_ns && (uint64_t)age_ns < now_ns - time_ns;
}

static bool is_mapped_file(const struct image *image, const struct mapped_file *file)
{
    if (file->mapping->build_id.size)
        return build_id_equal(&image->build_id, &file->mapping->build_id);
    return has_inode(image, file->mapping->inode) && !was_written_since(image, file->time_ns);
}

// The links in /proc lead to a file even if it has no name any more.
static struct image *open_by_link(struct image_cache *images, const struct mapped_file *file,
                                  const char *link)
{
    struct os_mapping contents;
    if (os_file_map(NULL, link, NULL, &contents) != HST_OK)
        return NULL;
    struct os_file_identity identity = contents.identity;
    struct image *image = image_cache_find(images, &identity, sizeof identity);
    if (image) {
        os_file_unmap(&contents);
        return is_mapped_file(image, file) ? image : NULL;
    }
    if (image_from_mapping(&contents, file->view, file->path, ARCH_UNKNOWN, NULL, &image) != HST_OK)
        return NULL;
    if (is_mapped_file(image, file))
        return image_cache_add(images, &identity, sizeof identity, image);
    image_release(image);
    return NULL;
}

static struct image *search(struct image_cache *images, const struct mapped_file *file)
{
    struct image *image = image_cache_open(images, file->view, file->path, ARCH_UNKNOWN);
    if (image && is_mapped_file(image, file))
        return image;

    char link[PROC_PATH_SIZE];
    snprintf(link, sizeof link, "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, file->tid,
             file->mapping->start_addr, file->mapping->end_addr);
    image = open_by_link(images, file, link);
    if (image)
        return image;

    // An ordinary user may follow only this one.
    snprintf(link, sizeof link, "/proc/%" PRIu32 "/exe", file->tid);
    return open_by_link(images, file, link);
}

struct image *mapped_image_open(struct image_cache *images, const struct mapped_file *file)
{
    struct mapping_key key = key_of(file);
    struct image *known = image_cache_find(images, &key, sizeof key);
    if (known && !image_was_overwritten(known))
        return known;
    struct image *image = search(images, file);
    if (image && !known)
        image_cache_add(images, &key, sizeof key, image_retain(image));
    return image;
}

// Every 64-bit process has the vDSO that we have, so the target need not even be alive.
static struct image *copy_own_vdso(const char *path)
{
    struct mapping own;
    struct image *image;
    if (!find_own_mapping(getauxval(AT_SYSINFO_EHDR), &own))
        return NULL;
    struct bytes bytes = { (const uint8_t *)(uintptr_t)own.start_addr,
                           own.end_addr - own.start_addr };
    return image_from_bytes(bytes, path, ARCH_UNKNOWN, NULL, &image) == HST_OK ? image : NULL;
}

static struct image *copy_remote_vdso(uint32_t tid, const struct mapping *mapping)
{
    uint64_t size = mapping->end_addr - mapping->start_addr;
    uint8_t *copy = size <= MAX_VDSO_SIZE ? malloc(size) : NULL;
    struct image *image = NULL;
    if (copy && remote_read(tid, mapping->start_addr, copy, size) == size &&
        image_from_bytes((struct bytes){ copy, size }, mapping->path, ARCH_UNKNOWN, NULL, &image) !=
            HST_OK)
        image = NULL;
    free(copy);
    return image;
}

struct image *mapped_image_of_vdso(struct image_cache *images, uint32_t tid,
                                   const struct mapping *mapping)
{
    bool is_32_bit = mapping->start_addr <= UINT32_MAX;
    const char *key = is_32_bit ? "32-bit vDSO" : "64-bit vDSO";
    struct image *image = image_cache_find(images, key, strlen(key));
    if (image)
        return image;
    image = is_32_bit ? copy_remote_vdso(tid, mapping) : copy_own_vdso(mapping->path);
    return image ? image_cache_add(images, key, strlen(key), image) : NULL;
}
