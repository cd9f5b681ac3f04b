// A key lists all that an entry was made from. It rests on what the file system says of a file,
// since a target chooses its own paths and build ids.
#pragma once

#include "image/image.h"

// Each gives false if the file's identity cannot vouch for the bytes that we read.
bool cache_key_add_image(struct buffer *key, const struct image *image);
bool cache_key_add_file(struct buffer *key, const struct os_mapping *mapping, uint64_t opened_ns);
