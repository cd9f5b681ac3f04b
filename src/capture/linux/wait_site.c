// /proc/PID/stack has a line such as "[<0>] pipe_read+0x2ba/0x3f0" for each frame, leaf first.
#include "capture/linux/wait_site.h"

#include <errno.h>
#include <stdio.h>

#include "capture/linux/proc.h"
#include "capture/linux/system_call_names.h"

// The names are put at the end of the room, from the leaf backwards. A suffix such as ".isra.0"
// marks a compiler's copy of a function.
static struct bytes parse_frames(const char *text, char *room_end)
{
    char *first = room_end;
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *space = memchr(line, ' ', (size_t)(end - line));
        size_t length = space ? strcspn(space + 1, "+.\n") : 0;
        if (length == 0 || space + 1 + length == end)
            continue; // an address with no name
        *--first = '\0';
        first = memcpy(first - length, space + 1, length);
    }
    return (struct bytes){ (const uint8_t *)first, (size_t)(room_end - first) };
}

static struct bytes read_frames(struct wait_site_reader *reader, uint32_t pid, uint32_t tid)
{
    char text[WAIT_SITE_SIZE];
    errno = 0;
    if (!reader->is_refused && proc_read_text(pid, tid, "stack", text, sizeof text))
        return parse_frames(text, reader->names + sizeof reader->names);
    reader->is_refused |= errno == EACCES;
    return (struct bytes){ 0 };
}

static struct bytes name_system_call(struct wait_site_reader *reader, const struct stack_copy *copy)
{
    struct bytes name = system_call_name(copy->snapshot.registers.arch, copy->system_call - 1);
    if (name.size == 0)
        return name;
    int length = snprintf(reader->names, sizeof reader->names, "sys_%.*s", (int)name.size,
                          (const char *)name.data);
    return (struct bytes){ (const uint8_t *)reader->names, (size_t)length + 1 };
}

void wait_site_read(struct wait_site_reader *reader, uint32_t pid, uint32_t tid,
                    struct stack_copy *copy)
{
    struct bytes frames = read_frames(reader, pid, tid);
    copy->snapshot.kernel_names = frames.size ? frames : name_system_call(reader, copy);
}
