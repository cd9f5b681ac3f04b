// The quickest level of ISA-L or of zlib.
#include "base/gzip_stream.h"

#include <stdlib.h>

enum { STEP_SIZE = 256 << 10 };

#ifdef HAVE_ISAL
#include <isa-l/igzip_lib.h>

struct gzip_stream {
    struct isal_zstream state;
    uint8_t tables[ISAL_DEF_LVL1_DEFAULT];
};

struct gzip_stream *gzip_stream_new(void)
{
    struct gzip_stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return NULL;
    isal_deflate_init(&stream->state);
    stream->state.gzip_flag = IGZIP_GZIP;
    stream->state.level = 1;
    stream->state.level_buf = stream->tables;
    stream->state.level_buf_size = sizeof stream->tables;
    return stream;
}

void gzip_stream_free(struct gzip_stream *stream)
{
    free(stream);
}

static bool step(struct gzip_stream *stream, bool is_last)
{
    stream->state.end_of_stream = is_last;
    return isal_deflate(&stream->state) == COMP_OK;
}

#else
#include <zlib.h>

enum { GZIP_WINDOW_BITS = 15 + 16, MEMORY_LEVEL = 8 };

struct gzip_stream {
    z_stream state;
};

struct gzip_stream *gzip_stream_new(void)
{
    struct gzip_stream *stream = calloc(1, sizeof *stream);
    if (stream && deflateInit2(&stream->state, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                               MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK)
        return stream;
    free(stream);
    return NULL;
}

void gzip_stream_free(struct gzip_stream *stream)
{
    if (stream)
        deflateEnd(&stream->state);
    free(stream);
}

static bool step(struct gzip_stream *stream, bool is_last)
{
    return deflate(&stream->state, is_last ? Z_FINISH : Z_NO_FLUSH) != Z_STREAM_ERROR;
}
#endif

// The two libraries name these fields alike, and each leaves room only when it has no more to say.
void gzip_stream_add(struct gzip_stream *stream, struct bytes piece, bool is_last,
                     struct buffer *out)
{
    out->failed |= piece.size > UINT32_MAX;
    stream->state.next_in = (uint8_t *)piece.data;
    stream->state.avail_in = (uint32_t)piece.size;
    do {
        stream->state.next_out = buffer_reserve(out, STEP_SIZE);
        if (!stream->state.next_out)
            return;
        stream->state.avail_out = STEP_SIZE;
        out->failed = !step(stream, is_last);
        out->size += STEP_SIZE - stream->state.avail_out;
    } while (stream->state.avail_in || !stream->state.avail_out);
}
