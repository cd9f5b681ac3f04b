// Finds the image behind a mapping: the very file that was mapped, or none.
#pragma once

#include "capture/linux/image_finder.h"

// Each gives an image that is borrowed from the cache, or NULL.
struct image *mapped_image_open(struct image_cache *images, const struct mapped_file *file);
struct image *mapped_image_of_vdso(struct image_cache *images, uint32_t tid,
                                   const struct mapping *mapping);
