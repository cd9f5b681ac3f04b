// Growing runs of bytes.
#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/vector.h"

enum { USUAL_PRINTF_SIZE = 128, LONGEST_LEB = 10 };

// One byte more is always kept, for buffer_string's terminator.
static bool has_room(const struct buffer *buffer, size_t size)
{
    return size < buffer->capacity - buffer->size;
}

// Kept apart, so that the usual case is small enough to be inlined.
static __attribute__((noinline)) bool grow(struct buffer *buffer, size_t size)
{
    if (size < PTRDIFF_MAX - buffer->size)
        buffer->data = vector_grow(buffer->data, &buffer->capacity, buffer->size + size + 1, 1);
    buffer->failed = !has_room(buffer, size);
    return !buffer->failed;
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (buffer->failed || (!has_room(buffer, size) && !grow(buffer, size)))
        return NULL;
    return buffer->data + buffer->size;
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    uint8_t *room = buffer_reserve(buffer, size);
    if (!room || size == 0)
        return;
    memcpy(room, data, size);
    buffer->size += size;
}

void buffer_add_byte(struct buffer *buffer, uint8_t byte)
{
    uint8_t *room = buffer_reserve(buffer, 1);
    if (!room)
        return;
    *room = byte;
    buffer->size++;
}

void buffer_add_uint(struct buffer *buffer, uint64_t value, size_t size)
{
    buffer_add(buffer, &value, size);
}

void buffer_add_uleb(struct buffer *buffer, uint64_t value)
{
    uint8_t *room = buffer_reserve(buffer, LONGEST_LEB);
    if (!room)
        return;
    for (; value >= 0x80; value >>= 7)
        *room++ = (uint8_t)(value | 0x80);
    *room++ = (uint8_t)value;
    buffer->size = (size_t)(room - buffer->data);
}

void buffer_add_string(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    for (size_t size = USUAL_PRINTF_SIZE;;) {
        char *room = (char *)buffer_reserve(buffer, size);
        if (!room)
            return;
        va_list attempt;
        va_copy(attempt, arguments);
        int length = vsnprintf(room, size + 1, format, attempt);
        va_end(attempt);
        if (length < 0) {
            buffer->failed = true;
            return;
        }
        if ((size_t)length <= size) {
            buffer->size += (size_t)length;
            return;
        }
        size = (size_t)length;
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

const char *buffer_string(struct buffer *buffer)
{
    uint8_t *end = buffer_reserve(buffer, 0);
    if (!end)
        return "";
    *end = 0;
    return (const char *)buffer->data;
}

void buffer_fini(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){ 0 };
}
