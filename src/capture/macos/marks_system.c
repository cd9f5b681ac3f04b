// On macOS a segment of marks is shared anonymous memory, which is remapped from the task.
#include "capture/macos/apple.h"
#include "capture/marks/system.h"

bool marks_system_read(struct marks_target target, uint64_t start_addr, void *bytes, size_t size)
{
    return target.memory &&
           target_memory_read(&target.memory->memory, start_addr, bytes, size) == size;
}

struct hst_marks_segment *marks_system_map(struct marks_target target,
                                           const struct hst_marks_anchor *anchor,
                                           const char **cause)
{
    const vm_prot_t wanted = VM_PROT_READ | VM_PROT_WRITE;
    uint64_t magic = 0;
    mach_vm_address_t own_addr = 0;
    vm_prot_t current = 0;
    vm_prot_t most = 0;
    *cause = "its shared memory cannot be mapped, or is damaged";
    if (anchor->segment_addr % vm_page_size != 0 ||
        !marks_system_read(target, anchor->segment_addr, &magic, sizeof magic) ||
        magic != HST_MARKS_MAGIC ||
        mach_vm_remap(mach_task_self(), &own_addr, sizeof(struct hst_marks_segment), 0,
                      VM_FLAGS_ANYWHERE, target.memory->memory.handle.id, anchor->segment_addr,
                      FALSE, &current, &most, VM_INHERIT_NONE) != KERN_SUCCESS)
        return NULL;
    struct hst_marks_segment *segment = (struct hst_marks_segment *)(uintptr_t)own_addr;
    if ((current & wanted) == wanted)
        return segment;
    marks_system_unmap(segment);
    return NULL;
}

void marks_system_unmap(struct hst_marks_segment *segment)
{
    mach_vm_deallocate(mach_task_self(), (uintptr_t)segment, sizeof *segment);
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
