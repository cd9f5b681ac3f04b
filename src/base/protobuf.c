// Reads and writes the fields of protocol buffers.
#include "base/protobuf.h"

enum { WIRE_TYPE_BITS = 3, VARINT_BITS = 7 };

bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
    if (cursor_left(message) == 0)
        return false;
    uint64_t tag = cursor_uleb(message);
    *field = (struct protobuf_field){ .number = tag >> WIRE_TYPE_BITS,
                                      .type = tag & ((1 << WIRE_TYPE_BITS) - 1) };
    if (field->type == WIRE_VARINT)
        field->value = cursor_uleb(message);
    else if (field->type == WIRE_BYTES)
        field->bytes = cursor_bytes(message, cursor_uleb(message));
    else if (field->type == WIRE_FIXED64 || field->type == WIRE_FIXED32)
        field->value = cursor_uint(message, field->type == WIRE_FIXED64 ? 8 : 4);
    else
        cursor_fail(message);
    if (field->number == 0)
        cursor_fail(message);
    return !message->failed;
}

void protobuf_add_number(struct buffer *out, unsigned field, uint64_t value)
{
    if (value) {
        buffer_add_uleb(out, field << WIRE_TYPE_BITS | WIRE_VARINT);
        buffer_add_uleb(out, value);
    }
}

void protobuf_add_fixed64(struct buffer *out, unsigned field, uint64_t value)
{
    buffer_add_uleb(out, field << WIRE_TYPE_BITS | WIRE_FIXED64);
    buffer_add_uint(out, value, sizeof value);
}

void protobuf_add_bytes(struct buffer *out, unsigned field, const void *data, size_t size)
{
    buffer_add_uleb(out, field << WIRE_TYPE_BITS | WIRE_BYTES);
    buffer_add_uleb(out, size);
    buffer_add(out, data, size);
}

void protobuf_move_message(struct buffer *out, unsigned field, struct buffer *message)
{
    protobuf_add_bytes(out, field, message->data, message->size);
    out->failed |= message->failed;
    message->size = 0;
}

// One byte is left for the size, which is most often enough.
size_t protobuf_begin_field(struct buffer *out, unsigned field)
{
    buffer_add_uleb(out, field << WIRE_TYPE_BITS | WIRE_BYTES);
    buffer_add_byte(out, 0);
    return out->size;
}

void protobuf_end_field(struct buffer *out, size_t start)
{
    size_t size = out->size - start;
    size_t extra_size = 0;
    for (size_t rest = size >> VARINT_BITS; rest; rest >>= VARINT_BITS)
        extra_size++;
    if (out->failed || (extra_size && !buffer_reserve(out, extra_size)))
        return;
    if (extra_size)
        memmove(out->data + start + extra_size, out->data + start, size);
    out->size += extra_size;
    uint8_t *byte = out->data + start - 1;
    for (; size >> VARINT_BITS; size >>= VARINT_BITS)
        *byte++ = (uint8_t)(size | 1U << VARINT_BITS);
    *byte = (uint8_t)size;
}
