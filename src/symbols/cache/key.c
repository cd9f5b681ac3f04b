// Any write moves a file's change time, so an entry for its earlier contents is never found again.
#include "symbols/cache/key.h"

#include "image/file_watch.h"
#include "os/clock.h"

// A file may have been mapped this long before the time that was noted for it.
#define OPENING_NS (100 * NS_PER_MS)

bool cache_key_add_file(struct buffer *key, const struct os_mapping *mapping, uint64_t opened_ns)
{
    buffer_add(key, &mapping->identity, sizeof mapping->identity);
    buffer_add_uleb(key, mapping->owner);
    // Two writes in quick succession may leave the same time.
    return mapping->bytes.size && file_settled_ns(&mapping->identity) + OPENING_NS <= opened_ns;
}

bool cache_key_add_image(struct buffer *key, const struct image *image)
{
    if (!cache_key_add_file(key, &image->mapping, image->opened_ns))
        return false;
    // A user who can mount a file system can make up identities, but only for that user's targets.
    buffer_add_uleb(key, os_view_user(image->view));
    // One file may hold several images.
    buffer_add_uleb(key, image->arch);
    buffer_add_uleb(key, image->bytes.size);
    // Disk images, such as squashfs, reuse device numbers and may give every file the same times.
    buffer_add_uleb(key, image->build_id.size);
    if (image->build_id.size)
        buffer_add(key, image->build_id.bytes, image->build_id.size);
    else
        buffer_add_uleb(key, file_watch_hash(image));
    return true;
}
