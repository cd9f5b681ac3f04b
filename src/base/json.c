// A small JSON writer.
#include "base/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "base/time_units.h"

enum { DRAIN_SIZE = 64 << 10, MAX_COUNT_DIGITS = 20, REAL_DIGITS = 15 };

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

static void add_token(struct buffer *out, const char *key, const char *json)
{
    begin_value(out, key);
    buffer_add_string(out, json);
}

void json_begin_object(struct buffer *out, const char *key)
{
    add_token(out, key, "{");
}

void json_end_object(struct buffer *out)
{
    buffer_add_byte(out, '}');
}

void json_begin_array(struct buffer *out, const char *key)
{
    add_token(out, key, "[");
}

void json_end_array(struct buffer *out)
{
    buffer_add_byte(out, ']');
}

void json_add_array(struct buffer *out, const char *key, const struct buffer *items)
{
    json_begin_array(out, key);
    buffer_add(out, items->data, items->size);
    json_end_array(out);
    out->failed |= items->failed;
}

void json_add_empty_array(struct buffer *out, const char *key)
{
    add_token(out, key, "[]");
}

void json_add_text(struct buffer *out, const char *key, const char *text)
{
    add_token(out, key, "\"");
    while (*text) {
        uint32_t character = 0;
        size_t size = text_decode_next(text, &character);
        if (size == 0)
            buffer_printf(out, "\\\\x%02x", (unsigned)(uint8_t)*text);
        else if (character == '"' || character == '\\')
            buffer_printf(out, "\\%c", *text);
        else if (character == '<' || !text_is_printable(character))
            buffer_printf(out, "\\u%04x", (unsigned)character);
        else
            buffer_add(out, text, size);
        text += size ? size : 1;
    }
    buffer_add_byte(out, '"');
}

void json_add_name(struct buffer *out, const char *key, const char *text)
{
    struct buffer printable = { 0 };
    text_add_printable(&printable, text);
    json_add_text(out, key, buffer_string(&printable));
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

void json_add_seconds(struct buffer *out, const char *key, uint64_t time_ns)
{
    json_add_count(out, key, time_ns / NS_PER_SECOND);
    buffer_printf(out, ".%09" PRIu64, time_ns % NS_PER_SECOND);
}

void json_add_real(struct buffer *out, const char *key, double value)
{
    json_add_rounded(out, key, value, REAL_DIGITS);
}

void json_add_rounded(struct buffer *out, const char *key, double value, int digits)
{
    begin_value(out, key);
    size_t start = out->size;
    buffer_printf(out, "%.*g", digits, isfinite(value) ? value : 0.0);
    // A program that links the library may have a locale with a decimal comma.
    for (size_t i = start; i < out->size; i++) {
        if (out->data[i] == ',')
            out->data[i] = '.';
    }
}

void json_add_bool(struct buffer *out, const char *key, bool value)
{
    add_token(out, key, value ? "true" : "false");
}

void json_add_null(struct buffer *out, const char *key)
{
    add_token(out, key, "null");
}

// The length of a string, as far as it goes, or 1 for any other character.
static size_t token_length(const char *json)
{
    size_t length = 1;
    if (*json != '"')
        return length;
    while (json[length] && json[length] != '"')
        length += json[length] == '\\' && json[length + 1] ? 2 : 1;
    return length + (json[length] != 0);
}

// The white space between two tokens, which `depth` objects and arrays enclose.
static const char *space_between(char last, const char *next, size_t depth, bool member_is_array)
{
    bool is_before_item = last == ',' || last == '{' || last == '[';
    if (depth == 1 && *next == '}')
        return "\n";
    if (depth == 1 && is_before_item)
        return "\n  ";
    if (depth == 2 && member_is_array && *next == ']')
        return "\n  ";
    if (depth == 2 && member_is_array && is_before_item)
        return "\n    ";
    if (depth == 3 && last == ',' && text_starts_with(next + token_length(next), ":{"))
        return "\n     ";
    return last == ',' || last == ':' ? " " : "";
}

void json_indent(struct buffer *out)
{
    struct buffer compact = *out;
    const char *next = buffer_string(&compact);
    *out = (struct buffer){ .failed = compact.failed };
    size_t depth = 0;
    bool member_is_array = false; // of the outermost object
    for (char last = 0; *next;) {
        buffer_add_string(out, space_between(last, next, depth, member_is_array));
        if (depth == 1)
            member_is_array = *next == '[';
        if (*next == '{' || *next == '[')
            depth++;
        else if (*next == '}' || *next == ']')
            depth--;
        size_t length = token_length(next);
        buffer_add(out, next, length);
        last = *next;
        next += length;
    }
    buffer_add_byte(out, '\n');
    buffer_fini(&compact);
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
