// Reads a perf map: lines of "START SIZE NAME", with the numbers in hexadecimal.
#include "symbols/jit/pieces.h"

// A file with a longer line is no perf map, and is not read past it.
enum { MAX_LINE_SIZE = 1 << 20, MAX_HEX_DIGITS = 16 };

static int peek(const struct cursor *c)
{
    return cursor_left(c) ? c->data[c->offset] : -1;
}

static bool skip_blanks(struct cursor *c)
{
    size_t start = c->offset;
    while (peek(c) == ' ' || peek(c) == '\t')
        c->offset++;
    return c->offset > start;
}

static int hex_digit(int c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    c |= 'a' - 'A';
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

// A number, with or without 0x, and the blanks that must follow it.
static uint64_t read_field(struct cursor *c)
{
    if (cursor_left(c) > 2 && memcmp(c->data + c->offset, "0x", 2) == 0)
        c->offset += 2;
    uint64_t value = 0;
    size_t digits = 0;
    for (int digit; (digit = hex_digit(peek(c))) >= 0; c->offset++, digits++)
        value = value << 4 | (unsigned)digit;
    if (!digits || digits > MAX_HEX_DIGITS || !skip_blanks(c))
        cursor_fail(c);
    return value;
}

static void read_line(struct piece_table *table, struct bytes line, uint64_t absent_ns)
{
    if (line.size && line.data[line.size - 1] == '\r')
        line.size--;
    struct cursor c = cursor_over(line);
    skip_blanks(&c);
    struct piece piece = { .start_ns = absent_ns };
    piece.start_addr = read_field(&c);
    piece.size = read_field(&c);
    if (c.failed)
        return;
    piece.name = piece_table_add_text(table, cursor_bytes(&c, cursor_left(&c)));
    piece_table_add(table, piece);
}

size_t perf_map_read(struct piece_table *table, struct bytes file, size_t offset,
                     uint64_t absent_ns)
{
    while (offset < file.size) {
        const uint8_t *start = file.data + offset;
        size_t left = file.size - offset;
        const uint8_t *end = memchr(start, '\n', left < MAX_LINE_SIZE ? left : MAX_LINE_SIZE);
        if (!end && left >= MAX_LINE_SIZE)
            piece_table_close(table, absent_ns);
        if (!end)
            break; // the rest of the line has yet to be written
        struct bytes line = { start, (size_t)(end - start) };
        read_line(table, line, absent_ns);
        offset += line.size + 1;
    }
    return offset;
}
