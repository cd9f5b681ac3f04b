// One segment of marks, and what hotstack_marks.h would write there. The emulator has no system
// calls, so it cannot run that header's own code.
#include "stand_in/kernel.h"

#include "capture/marks/layout.h"

#define SEGMENT_ADDR UINT64_C(0x300000000)

enum { LARGEST_PAGE_SIZE = 16384 };

static _Alignas(LARGEST_PAGE_SIZE) union {
    struct hst_marks_segment segment;
    uint8_t pages[(sizeof(struct hst_marks_segment) / LARGEST_PAGE_SIZE + 1) * LARGEST_PAGE_SIZE];
} shared;

static void start(uint64_t anchor_addr)
{
    shared.segment.magic = HST_MARKS_MAGIC;
    shared.segment.created_ns = kernel->now_ns;
    struct hst_marks_anchor anchor = { HST_MARKS_MAGIC, SEGMENT_ADDR };
    if (uc_mem_map_ptr(emulator.engine, SEGMENT_ADDR, sizeof shared, UC_PROT_READ | UC_PROT_WRITE,
                       &shared) != UC_ERR_OK ||
        uc_mem_write(emulator.engine, anchor_addr, &anchor, sizeof anchor) != UC_ERR_OK)
        die("cannot make a segment of marks");
}

static void call(uint32_t pid, uint32_t tid, uint8_t kind, const char *name)
{
    uint32_t ring = kind >= HST_MARKS_PAUSE ? HST_MARKS_PAUSE_RING : hst_marks_ring_of(tid);
    uint32_t position = shared.segment.rings[ring].head++;
    struct hst_marks_record *record =
        &shared.segment.records[ring][position % HST_MARKS_RING_RECORDS];
    *record = (struct hst_marks_record){ position + 1, 0, kernel->now_ns, pid, tid, kind };
    snprintf(record->name, sizeof record->name, "%s", name);
}

// "marks ANCHOR", or "call PID TID KIND NAME".
bool marks_obey(const char *const *words)
{
    if (strcmp(words[0], "marks") == 0)
        start(script_number(words[1]));
    else if (strcmp(words[0], "call") == 0)
        call((uint32_t)script_number(words[1]), (uint32_t)script_number(words[2]),
             (uint8_t)script_number(words[3]), words[4]);
    else
        return false;
    return true;
}

// A copy would never show a later record. The mapping counts as an array, which must be given back.
kern_return_t mach_vm_remap(vm_map_t task, mach_vm_address_t *address, mach_vm_size_t size,
                            mach_vm_offset_t mask, int flags, vm_map_t source_task,
                            mach_vm_address_t source_address, boolean_t copy,
                            vm_prot_t *current_protection, vm_prot_t *most_protection,
                            vm_inherit_t inheritance)
{
    if (task != mach_task_self() || copy || mask || flags != VM_FLAGS_ANYWHERE ||
        inheritance != VM_INHERIT_NONE)
        die("mach_vm_remap: not a shared mapping for the profiler alone");
    if (!process_of(source_task))
        return gone();
    if (source_address != SEGMENT_ADDR || size > sizeof shared)
        return KERN_INVALID_ADDRESS;
    *address = (uintptr_t)&shared;
    *current_protection = *most_protection = VM_PROT_READ | VM_PROT_WRITE;
    kernel->arrays_out++;
    return KERN_SUCCESS;
}

kern_return_t mach_vm_deallocate(vm_map_t task, mach_vm_address_t address, mach_vm_size_t size)
{
    if (task != mach_task_self() || address != (uintptr_t)&shared || size > sizeof shared)
        die("mach_vm_deallocate: not what was remapped");
    kernel->arrays_out--;
    return KERN_SUCCESS;
}
