// A small JSON writer.
#include "base/json.h"

#include <math.h>

#include "base/text.h"

enum { DRAIN_SIZE = 64 << 10, MAX_COUNT_DIGITS = 20 };

static void begin_value(struct buffer *out, const char *key)
{
    uint8_t last = out->size ? out->data[out->size - 1] : '[';
    if (last != '[' && last != '{')
        buffer_add_byte(out, ',');
    if (!key)
        return;
    buffer_add_byte(out, '"');
    buffer_add_string(out, key);
    buffer_add_string(out, "\":");
}

void json_add_raw(struct buffer *out, const char *key, const char *json)
{
    begin_value(out, key);
    buffer_add_string(out, json);
}

void json_begin_object(struct buffer *out, const char *key)
{
    json_add_raw(out, key, "{");
}

void json_end_object(struct buffer *out)
{
    buffer_add_byte(out, '}');
}

void json_begin_array(struct buffer *out, const char *key)
{
    json_add_raw(out, key, "[");
}

void json_end_array(struct buffer *out)
{
    buffer_add_byte(out, ']');
}

void json_add_name(struct buffer *out, const char *key, const char *text)
{
    struct buffer printable = { 0 };
    text_add_printable(&printable, text);
    begin_value(out, key);
    text_add_json(out, buffer_string(&printable));
    out->failed |= printable.failed;
    buffer_fini(&printable);
}

// Exports are mostly such numbers, and printf would be most of their cost.
void json_add_count(struct buffer *out, const char *key, uint64_t count)
{
    char digits[MAX_COUNT_DIGITS];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + count % 10);
        count /= 10;
    } while (count);
    begin_value(out, key);
    buffer_add(out, digits + start, sizeof digits - start);
}

void json_add_real(struct buffer *out, const char *key, double value)
{
    begin_value(out, key);
    size_t start = out->size;
    buffer_printf(out, "%.15g", isfinite(value) ? value : 0.0);
    // A program that links the library may have a locale with a decimal comma.
    for (size_t i = start; i < out->size; i++) {
        if (out->data[i] == ',')
            out->data[i] = '.';
    }
}

void json_add_bool(struct buffer *out, const char *key, bool value)
{
    json_add_raw(out, key, value ? "true" : "false");
}

void json_add_null(struct buffer *out, const char *key)
{
    json_add_raw(out, key, "null");
}

void json_drain(struct buffer *out, FILE *stream)
{
    if (out->size < DRAIN_SIZE || out->failed)
        return;
    // The last byte stays, since it decides whether a comma is next.
    fwrite(out->data, 1, out->size - 1, stream);
    out->data[0] = out->data[out->size - 1];
    out->size = 1;
}

bool json_finish(struct buffer *out, FILE *stream)
{
    buffer_add_byte(out, '\n');
    bool ok = !out->failed;
    if (ok)
        fwrite(out->data, 1, out->size, stream);
    buffer_fini(out);
    return ok;
}
