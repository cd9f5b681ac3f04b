// Writes JSON into a buffer, with the commas supplied. `key` is NULL for an item of an array.
#pragma once

#include <stdio.h>

#include "base/buffer.h"

void json_begin_object(struct buffer *out, const char *key);
void json_end_object(struct buffer *out);
void json_begin_array(struct buffer *out, const char *key);
void json_end_array(struct buffer *out);

// Whatever is not printable in `text` becomes a visible escape, so it stays text in any reader.
void json_add_name(struct buffer *out, const char *key, const char *text);
void json_add_count(struct buffer *out, const char *key, uint64_t count);
void json_add_real(struct buffer *out, const char *key, double value); // 0 if it is not finite
void json_add_bool(struct buffer *out, const char *key, bool value);
void json_add_null(struct buffer *out, const char *key);
void json_add_raw(struct buffer *out, const char *key, const char *json);

// Moves a long text on to the stream, so that the buffer stays small.
void json_drain(struct buffer *out, FILE *stream);

// Writes the rest and frees the buffer. False if memory ran out at any point.
bool json_finish(struct buffer *out, FILE *stream);
