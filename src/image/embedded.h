// Finds an ELF image that is stored whole inside another file: a zip or an apk, or a program that
// carries its libraries.
#pragma once

#include "image/image.h"

// Gives the offset of the nearest image that has code in the `size` bytes at `mapped_off`, and that
// begins no later than their first page. Found or not, it gives how many bytes were searched.
bool embedded_image_find(struct bytes file, uint64_t mapped_off, uint64_t size, uint64_t *image_off,
                         uint64_t *searched_size);

// The bias of such a mapping at `runtime_addr`. False if it holds none of the image's code.
bool embedded_image_bias(const struct image *image, uint64_t image_off, uint64_t runtime_addr,
                         uint64_t size, uint64_t mapped_off, uint64_t *bias);
