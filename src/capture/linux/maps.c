// Reads /proc/PID/maps, whose lines are: start-end rwxp offset major:minor inode path
#include "capture/linux/maps.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include "capture/linux/proc.h"

bool maps_read(uint32_t pid, struct buffer *text)
{
    text->size = 0;
    bool is_whole = proc_read_long_text(pid, 0, "maps", text);
    buffer_string(text);
    return is_whole && text->size > 0 && !text->failed;
}

// Reads a number and the character that must follow it.
static bool take_number(char **next, int base, char separator, uint64_t *value)
{
    char *end;
    *value = strtoull(*next, &end, base);
    if (end == *next || *end != separator)
        return false;
    *next = end + 1;
    return true;
}

// The kernel escapes nothing in a path but a line end.
static void unescape_line_ends(char *path)
{
    static const char escape[] = "\\012";
    for (char *at = strstr(path, escape); at; at = strstr(at, escape)) {
        *at++ = '\n';
        const char *rest = at + strlen(escape) - 1;
        memmove(at, rest, strlen(rest) + 1);
    }
}

static bool parse_line(char *next, struct mapping *mapping)
{
    *mapping = (struct mapping){ 0 };
    if (!take_number(&next, 16, '-', &mapping->start_addr) ||
        !take_number(&next, 16, ' ', &mapping->end_addr) || strlen(next) < sizeof "rwxp ")
        return false;
    mapping->readable = next[0] == 'r';
    mapping->executable = next[2] == 'x';
    next += strlen("rwxp ");
    uint64_t major_number;
    uint64_t minor_number;
    if (!take_number(&next, 16, ' ', &mapping->file_off) ||
        !take_number(&next, 16, ':', &major_number) || !take_number(&next, 16, ' ', &minor_number))
        return false;
    mapping->device = makedev((unsigned)major_number, (unsigned)minor_number);
    mapping->inode = strtoull(next, &next, 10);
    next += strspn(next, " ");
    unescape_line_ends(next);
    mapping->path = next;
    return mapping->start_addr < mapping->end_addr;
}

bool maps_next(char **text, struct mapping *mapping)
{
    for (char *end = strchr(*text, '\n'); end; end = strchr(*text, '\n')) {
        char *line = *text;
        *end = '\0';
        *text = end + 1;
        if (parse_line(line, mapping))
            return true;
    }
    return false;
}

bool maps_find_own(uint64_t runtime_addr, struct mapping *mapping)
{
    struct buffer text = { 0 };
    bool found = false;
    if (maps_read((uint32_t)getpid(), &text)) {
        for (char *next = (char *)text.data; !found && maps_next(&next, mapping);)
            found = mapping->start_addr == runtime_addr;
    }
    mapping->path = NULL;
    buffer_fini(&text);
    return found;
}
