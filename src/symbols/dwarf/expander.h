// Expands a zlib or zstd stream from its start, a piece at a time.
#pragma once

#include "image/image.h"

// Set the first two members, and zero the rest.
struct expander {
    enum section_encoding encoding;
    struct bytes input;
    size_t input_offset;
    void *inflater;
    void *zstd;
};

// Gives the size of the piece, which is less than `size` only at the end or at damage.
size_t expander_read(struct expander *expander, size_t size, uint8_t *out);

// Frees what it holds. The next piece is the first again.
void expander_rewind(struct expander *expander);
