// A stream's checksum is not read: it comes at the end, long after the bytes are used.
#include "symbols/dwarf/expander.h"

#ifdef HAVE_ISAL
#include <isa-l/igzip_lib.h>
#else
#define ZLIB_CONST
#include <zlib.h>
#endif
#ifdef HAVE_ZSTD
#include <zstd.h>
#endif

enum { ZLIB_HEADER_SIZE = 2 };

void expander_rewind(struct expander *expander)
{
#ifndef HAVE_ISAL
    inflateEnd(expander->inflater);
#endif
    free(expander->inflater);
#ifdef HAVE_ZSTD
    ZSTD_freeDStream(expander->zstd);
#endif
    *expander = (struct expander){ expander->encoding, expander->input };
}

#ifdef HAVE_ISAL
// About three times as fast as zlib.
static size_t read_zlib(struct expander *expander, size_t size, uint8_t *out)
{
    if (!expander->inflater) {
        expander->inflater = calloc(1, sizeof(struct inflate_state));
        if (!expander->inflater || expander->input.size < ZLIB_HEADER_SIZE)
            return 0;
        isal_inflate_init(expander->inflater);
        expander->input_offset = ZLIB_HEADER_SIZE;
    }
    struct inflate_state *stream = expander->inflater;
    stream->next_in = (uint8_t *)expander->input.data + expander->input_offset;
    stream->avail_in = (uint32_t)(expander->input.size - expander->input_offset);
    stream->next_out = out;
    stream->avail_out = (uint32_t)size;
    if (isal_inflate(stream) != ISAL_DECOMP_OK)
        return 0;
    expander->input_offset = expander->input.size - stream->avail_in;
    return size - stream->avail_out;
}
#else
static size_t read_zlib(struct expander *expander, size_t size, uint8_t *out)
{
    if (!expander->inflater) {
        expander->inflater = calloc(1, sizeof(z_stream));
        if (!expander->inflater || inflateInit(expander->inflater) != Z_OK)
            return 0;
        inflateValidate(expander->inflater, 0);
    }
    z_stream *stream = expander->inflater;
    stream->next_in = expander->input.data + expander->input_offset;
    stream->avail_in = (uInt)(expander->input.size - expander->input_offset);
    stream->next_out = out;
    stream->avail_out = (uInt)size;
    inflate(stream, Z_SYNC_FLUSH);
    expander->input_offset = expander->input.size - stream->avail_in;
    return size - stream->avail_out;
}
#endif

#ifdef HAVE_ZSTD
static size_t read_zstd(struct expander *expander, size_t size, uint8_t *out)
{
    if (!expander->zstd)
        expander->zstd = ZSTD_createDStream();
    ZSTD_inBuffer from = { expander->input.data, expander->input.size, expander->input_offset };
    ZSTD_outBuffer to = { out, size, 0 };
    while (expander->zstd && to.pos < size) {
        size_t progress = from.pos + to.pos;
        if (ZSTD_isError(ZSTD_decompressStream(expander->zstd, &to, &from)) ||
            from.pos + to.pos == progress)
            break;
    }
    expander->input_offset = from.pos;
    return to.pos;
}
#else
static size_t read_zstd(struct expander *expander, size_t size, uint8_t *out)
{
    (void)expander, (void)size, (void)out;
    return 0;
}
#endif

size_t expander_read(struct expander *expander, size_t size, uint8_t *out)
{
    return expander->encoding == SECTION_ZSTD ? read_zstd(expander, size, out)
                                              : read_zlib(expander, size, out);
}
