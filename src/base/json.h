// Writes JSON into a buffer, with the commas supplied. `key` is NULL for an item of an array.
#pragma once

#include <stdio.h>

#include "base/buffer.h"

void json_begin_object(struct buffer *out, const char *key);
void json_end_object(struct buffer *out);
void json_begin_array(struct buffer *out, const char *key);
void json_end_array(struct buffer *out);

// Adds an array whose items were written to a buffer of their own.
void json_add_array(struct buffer *out, const char *key, const struct buffer *items);
void json_add_empty_array(struct buffer *out, const char *key);

// Strings are safe inside an HTML script element too, and an invalid byte becomes the text \xNN.
// A reader gets every other character of a text back. In a name, whatever is not printable
// becomes a visible escape, so it stays text in a program that shows it.
void json_add_text(struct buffer *out, const char *key, const char *text);
void json_add_name(struct buffer *out, const char *key, const char *text);

void json_add_count(struct buffer *out, const char *key, uint64_t count);
void json_add_seconds(struct buffer *out, const char *key, uint64_t time_ns); // exactly
// To 15 significant digits, or to as many as are given. Both write 0 for what is not finite.
void json_add_real(struct buffer *out, const char *key, double value);
void json_add_rounded(struct buffer *out, const char *key, double value, int digits);
void json_add_bool(struct buffer *out, const char *key, bool value);
void json_add_null(struct buffer *out, const char *key);

// Lays out a finished object for people to read: a line for each of its members, for each item of
// an array among them, and for each object within such an item.
void json_indent(struct buffer *out);

// Moves a long text on to the stream, so that the buffer stays small.
void json_drain(struct buffer *out, FILE *stream);

// Writes the rest and frees the buffer. False if memory ran out at any point.
bool json_finish(struct buffer *out, FILE *stream);
