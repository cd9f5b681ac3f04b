// Finds the image behind a mapping: the very file that was mapped, or none.
#pragma once

#include "capture/image_cache.h"
#include "capture/linux/maps.h"
#include "capture/linux/token_bucket.h"

struct mapped_file {
    const struct mapping *mapping;
    const char *path; // the mapping's, less " (deleted)"
    uint32_t tid;     // of a thread that has the mapping; it may have gone
    struct os_view *view;
    uint64_t time_ns; // when the mapping is known to have existed
};

// Each outcome outranks those before it.
enum file_outcome {
    FILE_UNREADABLE,
    FILE_CHANGED,  // its path leads to another build by now
    FILE_NO_IMAGE, // it is the file, but begins with no program
    FILE_FOUND,
};

struct found_image {
    enum file_outcome outcome;
    struct image *image;    // borrowed from the cache
    uint64_t known_from_ns; // before this, the file may have held another build
    struct os_file_identity identity;
    bool may_hold_images; // further in
};

enum { RECENT_LOOKUP_COUNT = 64 };

// Zeroed but for `images`, it is ready.
struct image_finder {
    struct image_cache *images;
    int64_t start_stamp_ns; // files stamped before this had settled when sampling began
    uint64_t rewritten_ns;  // when a file was last found written over; 0 if none was

    // The last failure for each of some files, which also answers for their earlier mappings.
    struct failed_lookup {
        uint64_t hash;
        uint64_t time_ns;
        struct found_image found;
    } failures[RECENT_LOOKUP_COUNT];
    struct map sought_descriptors; // by inode
    struct token_bucket copies;
    struct token_bucket searches;
};

void image_finder_note_start(struct image_finder *finder); // only the first call counts
void image_finder_fini(struct image_finder *finder);

struct found_image image_finder_open(struct image_finder *finder, const struct mapped_file *file);

// The ELF image that is stored around the mapped part of a file, such as a zip, which the function
// above has found. Gives its offset in the file too.
struct found_image image_finder_open_inside(struct image_finder *finder,
                                            const struct mapped_file *file,
                                            const struct found_image *container,
                                            uint64_t *file_off);
