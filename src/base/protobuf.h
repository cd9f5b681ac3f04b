// The wire format of protocol buffers. What a field's number means is the caller's business.
#pragma once

#include "base/buffer.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

struct protobuf_field {
    uint64_t number;
    enum wire_type type;
    uint64_t value;
    struct bytes bytes;
};

// False at the message's end, and when the cursor has failed.
bool protobuf_next(struct cursor *message, struct protobuf_field *field);

// Leaves out a value of 0, which is every number's default.
void protobuf_add_number(struct buffer *out, unsigned field, uint64_t value);
void protobuf_add_fixed64(struct buffer *out, unsigned field, uint64_t value);
void protobuf_add_bytes(struct buffer *out, unsigned field, const void *data, size_t size);

// Adds `message` as a field, and empties it.
void protobuf_move_message(struct buffer *out, unsigned field, struct buffer *message);

// For a field of bytes that is written in place. The first gives where its contents start, and the
// second puts their size before them.
size_t protobuf_begin_field(struct buffer *out, unsigned field);
void protobuf_end_field(struct buffer *out, size_t start);
