// The format and the names are those of samply's shared/marker_file.rs.
#include "capture/marks/marker_file.h"

#include "base/text.h"
#include "os/clock.h"

#define NAME_PREFIX "marker-"

// Sampling waits while a file is read. The rest is left for the next look.
enum { MOST_BYTES_AT_ONCE = 16 << 20 };

static bool take_byte(struct cursor *c, uint8_t byte)
{
    bool is_next = cursor_left(c) && c->data[c->offset] == byte;
    if (is_next)
        cursor_skip(c, 1);
    return is_next;
}

static bool take_number(struct cursor *c, uint64_t limit, uint64_t *number)
{
    size_t start = c->offset;
    *number = 0;
    while (cursor_left(c) && c->data[c->offset] >= '0' && c->data[c->offset] <= '9') {
        if (*number > limit / 10)
            return false;
        *number = *number * 10 + (uint64_t)(cursor_u8(c) - '0');
    }
    return c->offset > start && *number <= limit;
}

bool marker_file_parse_name(const char *path, uint32_t *pid, uint32_t *tid)
{
    const char *name = text_base_name(path);
    if (!text_starts_with(name, NAME_PREFIX))
        return false;
    struct cursor c =
        cursor_at((struct bytes){ (const uint8_t *)name, strlen(name) }, strlen(NAME_PREFIX));
    uint64_t process = 0;
    uint64_t thread = 0;
    if (!take_number(&c, UINT32_MAX, &process) ||
        (take_byte(&c, '-') && !take_number(&c, UINT32_MAX, &thread)))
        return false;
    *pid = (uint32_t)process;
    *tid = (uint32_t)thread;
    return strcmp(name + c.offset, ".txt") == 0;
}

static bool parse_line(const struct marker_file *file, struct cursor line, uint64_t now_ns,
                       struct marks_output *output)
{
    uint64_t start_ns;
    uint64_t end_ns;
    if (!take_number(&line, now_ns, &start_ns) || !take_byte(&line, ' ') ||
        !take_number(&line, now_ns, &end_ns) || !take_byte(&line, ' ') || end_ns < start_ns)
        return false;
    struct bytes name = cursor_bytes(&line, cursor_left(&line));
    if (name.size && name.data[name.size - 1] == '\r')
        name.size--;
    if (name.size == 0 || memchr(name.data, 0, name.size))
        return false;
    struct span_event span = { marks_output_name(output, name, false), start_ns,
                               start_ns == end_ns ? SPAN_MARK : SPAN_ENDED };
    marks_output_span(output, file->pid, file->tid, span, end_ns);
    return true;
}

size_t marker_file_parse(const struct marker_file *file, struct bytes text, uint64_t now_ns,
                         struct marks_output *output)
{
    struct cursor c = cursor_over(text);
    uint64_t invalid_count = 0;
    for (const uint8_t *end;
         cursor_left(&c) && (end = memchr(c.data + c.offset, '\n', cursor_left(&c)));) {
        struct cursor line = cursor_take(&c, (size_t)(end - c.data) - c.offset);
        cursor_skip(&c, 1);
        invalid_count += line.size && !parse_line(file, line, now_ns, output);
    }
    marks_output_loss(output, SPAN_LOSS_INVALID, invalid_count);
    return c.offset;
}

void marker_file_read(struct marker_file *file, struct marks_output *output)
{
    struct os_file_identity identity;
    file->is_missing = !os_file_identify(file->view, file->path, &identity);
    if (file->is_missing || (identity.inode == file->inode && identity.size == file->read_size))
        return;
    struct os_mapping mapping;
    file->is_missing = os_file_map(file->view, file->path, NULL, &mapping) != HST_OK;
    if (file->is_missing)
        return;
    if (mapping.identity.inode != file->inode || mapping.bytes.size < file->read_size)
        file->read_size = 0;
    file->inode = mapping.identity.inode;
    file->seen_size = mapping.bytes.size;

    uint64_t size = file->seen_size - file->read_size;
    struct bytes text = bytes_slice(mapping.bytes, file->read_size,
                                    size < MOST_BYTES_AT_ONCE ? size : MOST_BYTES_AT_ONCE);
    file->read_size += marker_file_parse(file, text, os_now_ns(), output);
    os_file_unmap(&mapping);
}

void marker_file_finish(const struct marker_file *file, struct marks_output *output)
{
    if (file->is_missing)
        marks_output_unreadable(output, "a marker file was removed, or cannot be opened");
    else if (file->read_size < file->seen_size)
        marks_output_loss(output, SPAN_LOSS_UNCOUNTED, 1);
}

void marker_file_fini(struct marker_file *file)
{
    free(file->path);
    os_view_release(file->view);
}
