// A Go program does not describe its runtime's structs once it is stripped. But the runtime's
// assembly has hardly changed in years, so the offsets are read from its instructions.
#include "image/go_table.h"
#include "runtimes/stacks/detect.h"
#include "unwind/arm64/decode.h"

enum { MAX_SEARCHED_CODE_SIZE = 256, MAX_FIELD_OFFSET = 16 << 10 };

enum landmark { SYSTEMSTACK, MORESTACK, NANOTIME, LOAD_G, CROSSCALL, LANDMARK_COUNT };

static const char *const LANDMARK_NAMES[LANDMARK_COUNT] = {
    "runtime.systemstack", "runtime.morestack", "runtime.nanotime1", "runtime.load_g", "crosscall2",
};

struct landmarks {
    const struct image *image;
    uint64_t addrs[LANDMARK_COUNT]; // 0 for a function that the program lacks
};

// A wrapper has the name of the function that it calls, and comes later.
static void find_landmarks(const struct go_table *table, struct landmarks *landmarks)
{
    struct go_function function;
    for (uint32_t index = 0; index < table->function_count; index++) {
        if (!go_table_function_at(table, index, &function) || !(function.flags & GO_FLAG_ASSEMBLY))
            continue;
        for (size_t i = 0; i < LANDMARK_COUNT; i++) {
            if (!landmarks->addrs[i] && strcmp(function.name, LANDMARK_NAMES[i]) == 0)
                landmarks->addrs[i] = function.start_addr;
        }
    }
}

// The first bytes of an instruction, as a little-endian number, and the bits of it that count.
struct opcode {
    uint32_t bits;
    uint32_t mask;
};

// The address of the function's first such instruction, or 0.
static uint64_t find_instruction(const struct landmarks *landmarks, enum landmark function,
                                 struct opcode opcode)
{
    uint64_t start_addr = landmarks->addrs[function];
    struct bytes code = image_bytes_at(landmarks->image, start_addr);
    size_t step = landmarks->image->arch == ARCH_ARM64 ? sizeof(uint32_t) : 1;
    for (size_t offset = 0; start_addr && offset < MAX_SEARCHED_CODE_SIZE; offset += step) {
        struct cursor c = cursor_at(code, offset);
        if ((cursor_u32(&c) & opcode.mask) == opcode.bits)
            return start_addr + offset;
    }
    return 0;
}

static uint32_t u32_at(const struct landmarks *landmarks, uint64_t link_addr)
{
    struct cursor c = cursor_over(image_bytes_at(landmarks->image, link_addr));
    return cursor_u32(&c);
}

// An x86-64 instruction of three bytes and a 32-bit operand, which this gives; or 0.
enum { X86_OPCODE_SIZE = 3, X86_OPCODE_MASK = 0xffffff, X86_INSTRUCTION_SIZE = 7 };

static uint32_t find_x86_operand(const struct landmarks *landmarks, enum landmark function,
                                 uint32_t bits)
{
    uint64_t addr = find_instruction(landmarks, function, (struct opcode){ bits, X86_OPCODE_MASK });
    return addr ? u32_at(landmarks, addr + X86_OPCODE_SIZE) : 0;
}

// morestack begins by loading the running goroutine, in a way that depends on how it was linked.
static void read_x86_state(const struct landmarks *landmarks, struct stack_plan *plan)
{
    enum {
        LOAD_FROM_FS = 0x8b4864, // mov %fs:OFFSET, REGISTER
        FS_OFFSET_POSITION = 5,
        SET_RCX = 0xc1c748,        // mov $OFFSET, %rcx
        LOAD_RCX_BY_PC = 0x0d8b48, // mov SLOT(%rip), %rcx
    };
    uint64_t addr = landmarks->addrs[MORESTACK];
    uint32_t bits = u32_at(landmarks, addr) & X86_OPCODE_MASK;
    int32_t operand = (int32_t)u32_at(landmarks, addr + X86_OPCODE_SIZE);
    if (bits == LOAD_FROM_FS)
        plan->state_offset = (int32_t)u32_at(landmarks, addr + FS_OFFSET_POSITION);
    else if (bits == SET_RCX)
        plan->state_offset = operand;
    else if (bits == LOAD_RCX_BY_PC)
        plan->state_offset_slot_addr = addr + X86_INSTRUCTION_SIZE + (uint64_t)(int64_t)operand;
}

static bool read_x86(const struct landmarks *landmarks, struct stack_plan *plan)
{
    enum {
        COMPARE_WITH_CURRENT = 0x833b48, // cmp OFFSET(%rbx), %rax
        LOAD_VDSO_SP = 0x938b48,         // mov OFFSET(%rbx), %rdx
    };
    plan->go.current_goroutine = find_x86_operand(landmarks, SYSTEMSTACK, COMPARE_WITH_CURRENT);
    plan->go.vdso_sp = find_x86_operand(landmarks, NANOTIME, LOAD_VDSO_SP);
    read_x86_state(landmarks, plan);
    return plan->state_offset || plan->state_offset_slot_addr;
}

// arm64's instructions, less their operands.
#define ARM64_ACCESS_MASK 0xffc003ffU
#define ARM64_MOVE_MASK 0xffe0001fU
#define ARM64_PAGE_MASK 0x9f00001fU
#define LOAD_CURRENT 0xf9400086U        // ldr x6, [x4, #OFFSET]
#define LOAD_VDSO_SP 0xf94002a3U        // ldr x3, [x21, #OFFSET]
#define SAVE_LINK_REGISTER 0xf9000383U  // str x3, [x28, #OFFSET]
#define READ_THREAD_POINTER 0xd53bd040U // mrs x0, tpidr_el0
#define SET_X27 0xd280001bU             // movz x27, #NUMBER
#define SET_X27_HIGH 0xd2a0001bU        // movz x27, #NUMBER, lsl 16
#define SET_X27_TO_PAGE 0x9000001bU     // adrp x27, PAGE

static uint32_t bit_field(uint32_t instruction, unsigned position, unsigned width)
{
    return instruction >> position & ((1U << width) - 1);
}

static uint32_t access_offset(uint32_t instruction)
{
    return bit_field(instruction, 10, 12) * (uint32_t)sizeof(uint64_t);
}

static uint32_t moved_number(uint32_t instruction)
{
    return bit_field(instruction, 5, 16);
}

static uint32_t find_arm64_offset(const struct landmarks *landmarks, enum landmark function,
                                  uint32_t bits)
{
    uint64_t addr =
        find_instruction(landmarks, function, (struct opcode){ bits, ARM64_ACCESS_MASK });
    return addr ? access_offset(u32_at(landmarks, addr)) : 0;
}

static bool read_arm64_state(const struct landmarks *landmarks, struct stack_plan *plan)
{
    uint64_t addr =
        find_instruction(landmarks, LOAD_G, (struct opcode){ READ_THREAD_POINTER, UINT32_MAX });
    if (!addr)
        return false;
    addr += sizeof(uint32_t);
    uint32_t first = u32_at(landmarks, addr);
    uint32_t second = u32_at(landmarks, addr + sizeof(uint32_t));
    if ((first & ARM64_MOVE_MASK) == SET_X27)
        plan->state_offset = moved_number(first);
    else if ((first & ARM64_MOVE_MASK) == SET_X27_HIGH)
        plan->state_offset = moved_number(first) << 16 | moved_number(second);
    else if ((first & ARM64_PAGE_MASK) == SET_X27_TO_PAGE)
        plan->state_offset_slot_addr = arm64_adrp_page(first, addr) + access_offset(second);
    return plan->state_offset || plan->state_offset_slot_addr;
}

// Only C code would overwrite the register that holds the goroutine.
static bool read_arm64(const struct landmarks *landmarks, struct stack_plan *plan)
{
    plan->go.current_goroutine = find_arm64_offset(landmarks, SYSTEMSTACK, LOAD_CURRENT);
    plan->go.vdso_sp = find_arm64_offset(landmarks, NANOTIME, LOAD_VDSO_SP);
    plan->go.link_register = find_arm64_offset(landmarks, MORESTACK, SAVE_LINK_REGISTER);
    return plan->go.link_register && (!plan->go.uses_cgo || read_arm64_state(landmarks, plan));
}

static bool is_field_offset(uint32_t offset)
{
    return offset > 0 && offset < MAX_FIELD_OFFSET && offset % sizeof(uint64_t) == 0;
}

bool go_make_plan(const struct image *image, struct stack_plan *plan)
{
    struct go_table table;
    struct landmarks landmarks = { image };
    go_table_find(image, &table);
    find_landmarks(&table, &landmarks);
    if (!landmarks.addrs[MORESTACK])
        return false;
    struct stack_plan made = { .runtime = STACKS_OF_GO };
    made.go.uses_cgo = landmarks.addrs[CROSSCALL] != 0;
    bool is_read =
        image->arch == ARCH_ARM64 ? read_arm64(&landmarks, &made) : read_x86(&landmarks, &made);
    if (!is_read || !is_field_offset(made.go.current_goroutine) ||
        !is_field_offset(made.go.vdso_sp))
        return false;
    *plan = made;
    return true;
}
