// Byte patterns for calls, signal trampolines, and the places where threads begin.
#include "unwind/infer/code_patterns.h"

#include "unwind/infer/symbolic_machine.h"
#include "unwind/x86/opcodes.h"

#define CODE(text)                                                                                 \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

enum { X86_MAX_CALL_SIZE = 7, ARM64_CALL_SIZE = 4 };
enum { MAX_START_INSTRUCTIONS = 48, CLONE_WINDOW_SIZE = 40, MAX_STUB_SIZE = 24 };
enum { MAX_EMPTY_FUNCTION_SIZE = 16 };

static bool code_is(const struct image *image, uint64_t link_addr, struct bytes code)
{
    return bytes_start_with(image_bytes_at(image, link_addr), code.data, code.size);
}

// The address of the first copy of `code` that starts within the window, or 0.
static uint64_t code_find(const struct image *image, uint64_t start_addr, uint64_t size,
                          struct bytes code)
{
    struct bytes text = image_bytes_at(image, start_addr);
    for (size_t offset = 0; code.size > 0 && offset < size && offset + code.size <= text.size;
         offset++) {
        if (text.data[offset] == code.data[0] &&
            memcmp(text.data + offset, code.data, code.size) == 0)
            return start_addr + offset;
    }
    return 0;
}

static bool x86_follows_call(const struct image *image, uint64_t return_addr, uint64_t *callee_addr)
{
    bool is_indirect = false;
    for (unsigned length = 2; length <= X86_MAX_CALL_SIZE; length++) {
        struct bytes code = image_bytes_at(image, return_addr - length);
        struct x86_instruction in;
        if (code.size == 0 || (code.data[0] != X86_CALL && code.data[0] != X86_INDIRECT) ||
            !x86_decode(image->arch, code, &in) || in.length != length)
            continue;
        uint64_t target_addr = return_addr + (uint64_t)in.immediate;
        if (in.opcode == X86_CALL && image_bytes_at(image, target_addr).size > 0) {
            *callee_addr = target_addr;
            return true;
        }
        is_indirect |= in.opcode == X86_INDIRECT && in.extension == X86_INDIRECT_CALL;
    }
    return is_indirect;
}

bool code_pattern_follows_call(const struct image *image, uint64_t return_addr,
                               uint64_t *callee_addr)
{
    *callee_addr = 0;
    if (image_bytes_at(image, return_addr - 1).size == 0)
        return true;
    if (image->arch != ARCH_ARM64)
        return x86_follows_call(image, return_addr, callee_addr);

    struct machine machine;
    machine_init(&machine, image, return_addr - ARM64_CALL_SIZE);
    struct flow flow = machine_execute(&machine);
    if (flow.kind != FLOW_CALL || return_addr % ARM64_CALL_SIZE != 0)
        return false;
    *callee_addr = flow.target_addr;
    return true;
}

// The order of registers in Linux's struct sigcontext.
enum { SKIP = RULE_COLUMNS };
static const uint8_t X64_CONTEXT[] = { X64_R8,  X64_R9,  X64_R10, X64_R11, X64_R12,    X64_R13,
                                       X64_R14, X64_R15, X64_RDI, X64_RSI, X64_RBP,    X64_RBX,
                                       X64_RDX, X64_RAX, X64_RCX, X64_RSP, RULE_RETURN };
static const uint8_t X86_CONTEXT[] = { X86_EDI, X86_ESI, X86_EBP, X86_ESP, X86_EBX,    X86_EDX,
                                       X86_ECX, X86_EAX, SKIP,    SKIP,    RULE_RETURN };

static const struct signal_trampoline {
    enum arch arch;
    struct bytes code;
    uint8_t position;        // of the instruction within `code`
    uint16_t context_offset; // from the stack pointer to the first saved register
} SIGNAL_TRAMPOLINES[] = {
    // mov $15, %rax; syscall
    { ARCH_X86_64, CODE("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), 0, 40 },
    { ARCH_X86_64, CODE("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), 7, 40 },
    // mov $173, %eax; int $0x80
    { ARCH_X86, CODE("\xb8\xad\x00\x00\x00\xcd\x80"), 0, 176 },
    { ARCH_X86, CODE("\xb8\xad\x00\x00\x00\xcd\x80"), 5, 176 },
    // pop %eax; mov $119, %eax; int $0x80
    { ARCH_X86, CODE("\x58\xb8\x77\x00\x00\x00\xcd\x80"), 0, 20 },
    { ARCH_X86, CODE("\x58\xb8\x77\x00\x00\x00\xcd\x80"), 1, 16 },
    { ARCH_X86, CODE("\x58\xb8\x77\x00\x00\x00\xcd\x80"), 6, 16 },
    // mov x8, #139; svc #0
    { ARCH_ARM64, CODE("\x68\x11\x80\xd2\x01\x00\x00\xd4"), 0, 312 },
    { ARCH_ARM64, CODE("\x68\x11\x80\xd2\x01\x00\x00\xd4"), 4, 312 },
};

static void make_signal_rule(const struct signal_trampoline *trampoline, struct unwind_rule *rule)
{
    enum arch arch = trampoline->arch;
    const uint8_t *order = arch == ARCH_X86 ? X86_CONTEXT : X64_CONTEXT;
    unsigned count = arch == ARCH_X86 ? sizeof X86_CONTEXT : sizeof X64_CONTEXT;
    rule_init(rule, arch, arch_stack_pointer(arch), trampoline->context_offset);
    rule->flags = RULE_INTERRUPTS | RULE_TRAMPOLINE;
    // arm64 stores x0 to x30, sp and pc, which is the order of our columns.
    for (unsigned i = 0; i < (arch == ARCH_ARM64 ? RULE_COLUMNS : count); i++) {
        unsigned column = arch == ARCH_ARM64 ? i : order[i];
        if (column != SKIP)
            rule_save(rule, column, (int32_t)(i * arch_pointer_size(arch)));
    }
}

bool code_pattern_signal_rule(const struct image *image, uint64_t link_addr,
                              struct unwind_rule *rule)
{
    for (size_t i = 0; image->format == IMAGE_ELF && i < COUNT_OF(SIGNAL_TRAMPOLINES); i++) {
        const struct signal_trampoline *trampoline = &SIGNAL_TRAMPOLINES[i];
        if (trampoline->arch == image->arch &&
            code_is(image, link_addr - trampoline->position, trampoline->code)) {
            make_signal_rule(trampoline, rule);
            return true;
        }
    }
    return false;
}

unsigned code_pattern_sigreturn_size(const struct image *image, uint64_t link_addr)
{
    enum { X86_SYSTEM_CALL_SIZE = 2, ARM64_SYSTEM_CALL_SIZE = 4 };
    for (size_t i = 0; image->format == IMAGE_ELF && i < COUNT_OF(SIGNAL_TRAMPOLINES); i++) {
        const struct signal_trampoline *trampoline = &SIGNAL_TRAMPOLINES[i];
        if (trampoline->arch == image->arch && trampoline->position == 0 &&
            code_is(image, link_addr - trampoline->code.size, trampoline->code))
            return image->arch == ARCH_ARM64 ? ARM64_SYSTEM_CALL_SIZE : X86_SYSTEM_CALL_SIZE;
    }
    return 0;
}

bool code_pattern_is_context_exit(const struct image *image, uint64_t link_addr)
{
    // glibc's drops the arguments, whose extent is in a saved register. On arm64 its table says so.
    static const struct bytes X64_EXIT = CODE("\x48\x89\xdc"); // mov %rbx, %rsp
    static const struct bytes X86_EXIT = CODE("\x8d\x24\x9c"); // lea (%esp,%ebx,4), %esp
    return image->format == IMAGE_ELF && image->arch != ARCH_ARM64 &&
           code_is(image, link_addr, image->arch == ARCH_X86 ? X86_EXIT : X64_EXIT);
}

static const struct clone_code {
    struct bytes numbers[3]; // loading the number of clone3 or clone
    struct bytes system_call;
    struct bytes clear_frame_pointer; // as the ABI asks of a thread's first function
} CLONE_CODE[] = {
    [ARCH_X86_64] = { { CODE("\xb8\xb3\x01\x00\x00"), CODE("\xb8\x38\x00\x00\x00"),
                        CODE("\xb0\x38") },
                      CODE("\x0f\x05"),
                      CODE("\x31\xed") },
    [ARCH_X86] = { { CODE("\xb8\xb3\x01\x00\x00"), CODE("\xb8\x78\x00\x00\x00"), CODE("\xb0\x78") },
                   CODE("\xcd\x80"),
                   CODE("\x31\xed") },
    [ARCH_ARM64] = { { CODE("\x68\x36\x80\xd2"), CODE("\x88\x1b\x80\xd2") },
                     CODE("\x01\x00\x00\xd4"),
                     CODE("\x1d\x00\x80\xd2") },
};

// If a system call that starts a thread comes shortly before, gives where the child's own code is.
// A fork is the same call, but its child has a stack to return through, and no such code.
static uint64_t find_clone_child(const struct image *image, uint64_t link_addr)
{
    const struct clone_code *code = &CLONE_CODE[image->arch];
    uint64_t call_addr =
        code_find(image, link_addr - CLONE_WINDOW_SIZE, CLONE_WINDOW_SIZE, code->system_call);
    for (size_t i = 0; call_addr && image->format == IMAGE_ELF && i < COUNT_OF(code->numbers);
         i++) {
        if (code_find(image, call_addr - CLONE_WINDOW_SIZE, CLONE_WINDOW_SIZE, code->numbers[i]))
            return code_find(image, call_addr, CLONE_WINDOW_SIZE, code->clear_frame_pointer);
    }
    return 0;
}

bool code_pattern_is_after_clone(const struct image *image, uint64_t link_addr)
{
    return link_addr < find_clone_child(image, link_addr);
}

// Code that runs straight on from some address.
struct straight_run {
    uint64_t first_call_end_addr; // 0 if it makes no call
    uint64_t end_addr;
    bool returns;
    bool pops_first; // before that call it takes from the stack what it did not put there
};

static struct straight_run run_straight(const struct image *image, uint64_t start_addr)
{
    struct straight_run run = { 0 };
    struct machine machine;
    machine_init(&machine, image, start_addr);
    for (int i = 0; i < MAX_START_INSTRUCTIONS; i++) {
        struct flow flow = machine_execute(&machine);
        run.returns = flow.kind == FLOW_RETURN;
        if (flow.kind != FLOW_NEXT && flow.kind != FLOW_BRANCH && flow.kind != FLOW_CALL)
            break;
        if (flow.kind == FLOW_CALL && !run.first_call_end_addr &&
            !code_pattern_is_address_thunk(image, flow.target_addr))
            run.first_call_end_addr = machine.link_addr;
        struct value sp = *machine_sp(&machine);
        run.pops_first |= !run.first_call_end_addr && sp.kind == VALUE_REGISTER &&
                          sp.base == arch_stack_pointer(image->arch) && sp.offset > 0;
    }
    run.end_addr = machine.link_addr;
    return run;
}

static bool is_in_start_code(const struct image *image, uint64_t start_addr, uint64_t link_addr)
{
    enum { MARK_WINDOW_SIZE = 8, MAX_START_SIZE = MAX_START_INSTRUCTIONS * X86_MAX_LENGTH };
    if (!start_addr || link_addr - start_addr >= MAX_START_SIZE)
        return false;
    struct straight_run run = run_straight(image, start_addr);
    if (!run.returns)
        return run.first_call_end_addr && link_addr < run.end_addr;
    // Either the run has passed into the next function, or this is a library whose supposed entry
    // point is only the start of its code. A true one pops argc, or clears the frame pointer.
    return link_addr < run.first_call_end_addr &&
           (run.pops_first || code_find(image, start_addr, MARK_WINDOW_SIZE,
                                        CLONE_CODE[image->arch].clear_frame_pointer));
}

bool code_pattern_is_start(const struct image *image, uint64_t link_addr)
{
    // Other systems call a program's entry point from their own code.
    return image->format == IMAGE_ELF &&
           (is_in_start_code(image, image->entry_link_addr, link_addr) ||
            is_in_start_code(image, find_clone_child(image, link_addr), link_addr));
}

uint64_t code_pattern_skip_thunk(const struct image *image, uint64_t link_addr)
{
    struct machine machine;
    machine_init(&machine, image, link_addr);
    struct flow flow = machine_execute(&machine);
    return flow.kind == FLOW_JUMP ? flow.target_addr : link_addr;
}

bool code_pattern_is_stub(const struct image *image, uint64_t link_addr)
{
    struct straight_run run = run_straight(image, link_addr);
    return run.end_addr - link_addr <= MAX_STUB_SIZE && !run.returns && !run.first_call_end_addr;
}

bool code_pattern_is_empty_function(const struct image *image, uint64_t link_addr)
{
    struct straight_run run = run_straight(image, link_addr);
    return run.end_addr - link_addr <= MAX_EMPTY_FUNCTION_SIZE && run.returns &&
           !run.first_call_end_addr && !code_pattern_is_address_thunk(image, link_addr);
}

bool code_pattern_is_address_thunk(const struct image *image, uint64_t link_addr)
{
    struct bytes code = image_bytes_at(image, link_addr);
    struct x86_instruction in;
    return image->arch == ARCH_X86 && x86_decode(ARCH_X86, code, &in) &&
           in.opcode == X86_MOVE_TO_REGISTER && in.is_memory && in.base == X86_ESP &&
           in.displacement == 0 && code.size > in.length && code.data[in.length] == X86_RETURN;
}
