// gzip for hundreds of megabytes, a piece at a time. It gives up some size for speed.
#pragma once

#include "base/buffer.h"

// NULL when memory runs out.
struct gzip_stream *gzip_stream_new(void);
void gzip_stream_free(struct gzip_stream *stream);

// A piece is under 4 GiB. A failure shows in `out`.
void gzip_stream_add(struct gzip_stream *stream, struct bytes piece, bool is_last,
                     struct buffer *out);
