// Tells whether a file that a running program has mapped still holds the build that we read. One
// that is written over in place changes under every mapping of it, ours too, and may keep its
// inode, size and time of modification. Both of the recorder's threads may call these.
//
// Times are by os_now_ns. Each function that takes an image accepts one that is not watched, and
// takes it to be unchanged.
#pragma once

#include "image/image.h"

struct watched_file {
    struct os_mapping mapping;
    uint64_t file_off; // where the image begins
    struct os_view *view;
    const char *path;
    bool is_copied; // the image gets bytes of its own, which outlast a change
};

// Takes over the mapping. NULL if the file holds no image there.
struct image *file_watch_open(struct watched_file *file);
void file_watch_close(struct image *image); // for image_release

// The time by which the file's last change had happened, given the coarseness of its time stamps.
// It may lie ahead.
uint64_t file_settled_ns(const struct os_file_identity *identity);

// A hash of the headers and symbols, or of all of a small file, for an image with no build id.
uint64_t file_watch_hash(const struct image *image);

// Looks at the file, unless that has been done since `time_ns`. True if it was still the same then.
bool file_watch_check(const struct image *image, uint64_t time_ns);

// The same by the cheapest sufficient look, for code that was sampled at that time. Only one thread
// may call this.
bool file_watch_check_sample(const struct image *image, uint64_t time_ns);

// True if what has been read from the image up to now is of the build that was opened.
bool file_watch_check_reads(const struct image *image);

// Since when the file is known to have held this build, as of the last look.
uint64_t file_watch_known_from_ns(const struct image *image);

// False if at the last look, its path no longer led to it.
bool file_watch_has_name(const struct image *image);
