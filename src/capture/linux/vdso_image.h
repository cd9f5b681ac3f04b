// The image of the kernel's code that every process has.
#pragma once

#include "capture/image_cache.h"
#include "capture/linux/maps.h"

// Borrowed from the cache, or NULL.
struct image *vdso_image_find(struct image_cache *images, uint32_t tid,
                              const struct mapping *mapping);
