// Copies another process's stack.
#include "capture/linux/remote_stack.h"

#include <sys/auxv.h>

#include "capture/linux/proc.h"
#include "runtimes/stacks/search.h"
#include "unwind/stack_memory.h"

enum {
    // Only x86-64 promises these bytes below the stack pointer, but everywhere an epilogue's
    // unwind rules may still name a slot that has just been popped.
    RED_ZONE_SIZE = 128,
    SYSTEM_CALL_ARGUMENTS = 6,
    MAX_ALTERNATE_STACK_SIZE = 64 << 20,
    MIN_CONTEXT_SIZE = 512, // with floating-point state; it covers every word that we look at
    MAX_HANDLER_DEPTH_BYTES = 64 << 10, // how far up we look for a signal's frame
    UNKNOWN_LEFT_STACK_SIZE = 128 << 10,
};

// Adds the bytes from just below `stack_addr` up to `end_addr`, which is 0 if unknown.
static bool add_range(uint32_t tid, uint64_t stack_addr, uint64_t end_addr, struct stack_copy *copy)
{
    const uint64_t starts[] = { stack_addr - RED_ZONE_SIZE, stack_addr };
    for (size_t i = 0; i < COUNT_OF(starts); i++) { // the red zone's page may not be mapped
        size_t size = copy->capacity - copy->size;
        if (end_addr > stack_addr && end_addr - starts[i] < size)
            size = end_addr - starts[i];
        size = remote_read(tid, starts[i], copy->bytes + copy->size, size);
        if (size > 0) {
            stack_copy_add_range(copy, starts[i], size);
            return true;
        }
    }
    return false;
}

// Where the kernel's struct ucontext keeps things, in words. It begins with its flags, a null link,
// and the alternate stack's base, flags and size.
enum { CONTEXT_LINK = 1, CONTEXT_STACK_BASE = 2, CONTEXT_STACK_SIZE = 4 };

static size_t context_stack_pointer_word(enum arch arch)
{
    enum { X86_64_WORD = 5 + 15, X86_WORD = 5 + 7, ARM64_WORD = 22 + 1 + 31 };
    if (arch == ARCH_ARM64)
        return ARM64_WORD;
    return arch == ARCH_X86 ? X86_WORD : X86_64_WORD;
}

static uint64_t word_at(const uint8_t *bytes, size_t index, size_t word_size)
{
    uint64_t wide;
    uint32_t narrow;
    if (word_size == sizeof wide) {
        memcpy(&wide, bytes + index * sizeof wide, sizeof wide);
        return wide;
    }
    memcpy(&narrow, bytes + index * sizeof narrow, sizeof narrow);
    return narrow;
}

struct stack_switch {
    uint64_t alternate_end_addr;
    uint64_t interrupted_addr; // the stack pointer when the signal came
};

// True for a context that describes an alternate stack around both itself and the stack pointer,
// and that was saved on another stack.
static bool is_switching_context(const uint8_t *context, uint64_t context_addr, enum arch arch,
                                 uint64_t stack_addr, struct stack_switch *found)
{
    size_t word_size = arch_pointer_size(arch);
    uint64_t base_addr = word_at(context, CONTEXT_STACK_BASE, word_size);
    if (stack_addr - base_addr >= MAX_ALTERNATE_STACK_SIZE)
        return false;
    uint64_t size = word_at(context, CONTEXT_STACK_SIZE, word_size);
    uint64_t saved_addr = word_at(context, context_stack_pointer_word(arch), word_size);
    *found = (struct stack_switch){ base_addr + size, saved_addr };
    return word_at(context, CONTEXT_LINK, word_size) == 0 && size <= MAX_ALTERNATE_STACK_SIZE &&
           context_addr - base_addr < size && saved_addr - base_addr >= size;
}

// A 32-bit x86 handler without SA_SIGINFO gets only a struct sigcontext, which says nothing of
// alternate stacks. It is known by its segments and by its two copies of the stack pointer.
static bool is_switching_old_context(const uint8_t *context, uint64_t context_addr,
                                     struct stack_switch *found)
{
    enum { STACK_POINTER = 7, CODE_SEGMENT = 15, STACK_POINTER_AGAIN = 17, STACK_SEGMENT = 18 };
    enum { USER_CODE = 0x23, USER_DATA = 0x2b, MAX_FRAME_SIZE = 16 << 10 };
    const size_t word_size = sizeof(uint32_t);
    uint64_t saved_addr = word_at(context, STACK_POINTER, word_size);
    *found = (struct stack_switch){ context_addr + MAX_FRAME_SIZE, saved_addr };
    return (uint16_t)word_at(context, CODE_SEGMENT, word_size) == USER_CODE &&
           (uint16_t)word_at(context, STACK_SEGMENT, word_size) == USER_DATA &&
           word_at(context, STACK_POINTER_AGAIN, word_size) == saved_addr &&
           saved_addr - context_addr > MAX_FRAME_SIZE;
}

// A false find only costs a read: the unwinder decides by itself where to go.
static bool find_stack_switch(const struct stack_range *range, enum arch arch, uint64_t stack_addr,
                              struct stack_switch *found)
{
    size_t size = range->bytes.size;
    if (size > MAX_HANDLER_DEPTH_BYTES)
        size = MAX_HANDLER_DEPTH_BYTES;
    for (size_t offset = stack_addr - range->start_addr; offset + MIN_CONTEXT_SIZE <= size;
         offset += arch_pointer_size(arch)) {
        const uint8_t *context = range->bytes.data + offset;
        uint64_t context_addr = range->start_addr + offset;
        if (is_switching_context(context, context_addr, arch, stack_addr, found) ||
            (arch == ARCH_X86 && is_switching_old_context(context, context_addr, found)))
            return found->interrupted_addr >= RED_ZONE_SIZE;
    }
    return false;
}

static uint64_t end_of_stack(struct stack_bounds bounds, uint64_t stack_addr)
{
    return bounds.find_end ? bounds.find_end(bounds.context, stack_addr) : 0;
}

static inline uint64_t search_read_word(struct stack_search *search, uint64_t addr)
{
    uint64_t word;
    return remote_read((uint32_t)search->tid, addr, &word, sizeof word) == sizeof word ? word : 0;
}

// Follows the plan from `stack_addr`, and gives the end of that stack, or 0.
static uint64_t follow_plan(struct stack_bounds bounds, uint64_t stack_addr,
                            struct stack_search *search)
{
    search->sp = stack_addr;
    search->found = (struct left_stacks){ 0 };
    if (bounds.plan) {
        search_runtime_stacks(search, bounds.plan);
        for (size_t i = 0; i < MAX_STACK_HINTS; i++)
            search_hint(search, &bounds.plan->hints[i]);
    }
    uint64_t end_addr = search->found.current_end_addr;
    return end_addr ? end_addr : end_of_stack(bounds, stack_addr);
}

static void add_left_stacks(uint32_t tid, struct stack_bounds bounds,
                            const struct left_stacks *found, struct stack_copy *copy)
{
    copy->snapshot.plan_id = found->plan_id;
    copy->snapshot.go = found->go;
    for (size_t i = 0; i < found->count; i++) {
        struct left_stack stack = found->items[i];
        if (!stack.end_addr)
            stack.end_addr = end_of_stack(bounds, stack.start_addr);
        if (!stack.end_addr)
            stack.end_addr = stack.start_addr + UNKNOWN_LEFT_STACK_SIZE;
        if (!stack_find(&copy->snapshot, stack.start_addr, stack.end_addr - stack.start_addr))
            add_range(tid, stack.start_addr, stack.end_addr, copy);
    }
}

// `end_addr` is that stack's, or 0.
static void add_interrupted_stack(uint32_t tid, uint64_t end_addr, struct stack_switch found,
                                  struct stack_copy *copy)
{
    const struct stack_range *first = &copy->ranges[0];
    uint64_t from_addr = found.interrupted_addr - RED_ZONE_SIZE;
    uint64_t first_end_addr = first->start_addr + first->bytes.size;
    if (found.interrupted_addr >= first->start_addr && from_addr < first_end_addr)
        return; // the first copy has run on into it
    if (copy->size == copy->capacity && found.alternate_end_addr < first_end_addr) {
        uint8_t byte;
        if (remote_read(tid, found.interrupted_addr, &byte, sizeof byte) == 0)
            return;
        copy->size = copy->ranges[0].bytes.size = found.alternate_end_addr - first->start_addr;
    }
    // An alternate stack may be an array on the interrupted one. The ranges must not overlap.
    if (from_addr < first->start_addr && (end_addr == 0 || end_addr > first->start_addr))
        end_addr = first->start_addr;
    add_range(tid, found.interrupted_addr, end_addr, copy);
}

bool remote_stack_read(uint32_t tid, struct stack_bounds bounds, struct stack_copy *copy)
{
    const struct registers *registers = &copy->snapshot.registers;
    uint64_t stack_addr = registers->values[arch_stack_pointer(registers->arch)];
    copy->snapshot.memory = remote_memory(tid);
    struct stack_search search = { .thread_pointer = bounds.thread_pointer, .tid = tid };
    if (registers->arch == ARCH_ARM64 && registers_has(registers, ARM64_X28))
        search.state_register = registers->values[ARM64_X28];
    if (!add_range(tid, stack_addr, follow_plan(bounds, stack_addr, &search), copy))
        return false;
    struct stack_switch found;
    if (!search.found.current_end_addr &&
        find_stack_switch(&copy->ranges[0], registers->arch, stack_addr, &found))
        add_interrupted_stack(tid, follow_plan(bounds, found.interrupted_addr, &search), found,
                              copy);
    add_left_stacks(tid, bounds, &search.found, copy);
    return true;
}

static void set_argument_registers(const uint64_t *arguments, struct registers *registers)
{
    static const unsigned wide[] = { X64_RDI, X64_RSI, X64_RDX, X64_R10, X64_R8, X64_R9 };
    static const unsigned narrow[] = { X86_EBX, X86_ECX, X86_EDX, X86_ESI, X86_EDI, X86_EBP };
    for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS; i++) {
        if (registers->arch == ARCH_X86_64)
            registers_set(registers, wide[i], arguments[i]);
        else if (registers->arch == ARCH_X86)
            registers_set(registers, narrow[i], (uint32_t)arguments[i]);
    }
}

// The file says "running", or "-1 SP PC" outside a system call, or "NUMBER ARGUMENTS... SP PC".
bool remote_parse_system_call(const char *text, enum arch arch, struct registers *registers)
{
    uint64_t words[1 + SYSTEM_CALL_ARGUMENTS + 2];
    size_t count = 0;
    for (char *end; count < COUNT_OF(words); text = end, count++) {
        words[count] = strtoull(text, &end, 0);
        if (end == text)
            break;
    }
    if (count < 3 || words[count - 1] == 0)
        return false;
    registers->arch = arch;
    registers->pc = words[count - 1];
    registers_set(registers, arch_stack_pointer(arch), words[count - 2]);
    if (count == COUNT_OF(words))
        set_argument_registers(words + 1, registers);
    return true;
}

bool remote_stack_read_blocked(uint32_t pid, uint32_t tid, enum arch arch,
                               struct stack_bounds bounds, struct stack_copy *copy)
{
    char call[256];
    struct proc_schedule before;
    struct proc_schedule after;
    stack_copy_clear(copy);
    if (arch == ARCH_UNKNOWN || !proc_read_schedule(pid, tid, &before) ||
        !proc_read_text(pid, tid, "syscall", call, sizeof call) ||
        !remote_parse_system_call(call, arch, &copy->snapshot.registers) ||
        !remote_stack_read(tid, bounds, copy) || !proc_read_schedule(pid, tid, &after))
        return false;
    copy->system_call = strtoull(call, NULL, 10) + 1;
    copy->snapshot.pointer_auth_mask = remote_pointer_auth_mask();
    if (after.runs != 0)
        return after.runs == before.runs;
    char call_after[sizeof call];
    return proc_read_text(pid, tid, "syscall", call_after, sizeof call_after) &&
           strcmp(call, call_after) == 0;
}

#if defined(__aarch64__)
uint64_t remote_pointer_auth_mask(void)
{
    // A signature takes the bits above user space, at whose top the kernel put our first stack.
    return ~(UINT64_MAX >> __builtin_clzll(getauxval(AT_RANDOM)));
}
#else
uint64_t remote_pointer_auth_mask(void)
{
    return 0;
}
#endif
