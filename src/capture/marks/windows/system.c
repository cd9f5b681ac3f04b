// On Windows a segment is a file mapping, whose handle is duplicated from the process. The source
// holds each process open, so an id cannot come to mean another.
#include "capture/marks/system.h"

#include "capture/windows/system.h"

bool marks_system_read(struct marks_target target, uint64_t start_addr, void *bytes, size_t size)
{
    HANDLE process = OpenProcess(PROCESS_VM_READ, FALSE, target.pid);
    if (!process)
        return false;
    bool was_read = win32_read(process, start_addr, bytes, size);
    CloseHandle(process);
    return was_read;
}

static HANDLE take_handle(uint32_t pid, uint64_t theirs)
{
    HANDLE process = OpenProcess(PROCESS_DUP_HANDLE, FALSE, pid);
    HANDLE ours = NULL;
    if (!process)
        return NULL;
    if (!DuplicateHandle(process, (HANDLE)(uintptr_t)theirs, GetCurrentProcess(), &ours, 0, FALSE,
                         DUPLICATE_SAME_ACCESS))
        ours = NULL;
    CloseHandle(process);
    return ours;
}

// A mapping may have pages that are only reserved.
static bool is_all_writable(const struct hst_marks_segment *segment)
{
    MEMORY_BASIC_INFORMATION region;
    return VirtualQuery(segment, &region, sizeof region) && region.State == MEM_COMMIT &&
           region.Protect == PAGE_READWRITE && region.RegionSize >= sizeof *segment;
}

struct hst_marks_segment *marks_system_map(struct marks_target target,
                                           const struct hst_marks_anchor *anchor,
                                           const char **cause)
{
    HANDLE mapping = take_handle(target.pid, anchor->handle);
    *cause = "the handle of its marks cannot be duplicated";
    if (!mapping)
        return NULL;
    struct hst_marks_segment *segment =
        MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, sizeof *segment);
    CloseHandle(mapping);
    *cause = "its shared memory cannot be mapped, or is damaged";
    if (!segment || (is_all_writable(segment) && segment->magic == HST_MARKS_MAGIC))
        return segment;
    marks_system_unmap(segment);
    return NULL;
}

void marks_system_unmap(struct hst_marks_segment *segment)
{
    UnmapViewOfFile(segment);
}

uint32_t marks_system_inner_pid(uint32_t pid)
{
    return pid;
}

uint32_t marks_system_outer_tid(uint32_t pid, uint32_t inner_tid)
{
    (void)pid;
    return inner_tid;
}
