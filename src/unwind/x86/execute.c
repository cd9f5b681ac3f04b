// What x86 instructions do to the symbolic machine. Moves, pushes and additions are followed, and
// other arithmetic makes its result unknown. Vector and string instructions are ignored: they never
// compute a stack address, and whatever they overwrite is restored before a return.
#include "unwind/infer/symbolic_machine.h"
#include "unwind/x86/decode.h"
#include "unwind/x86/opcodes.h"

static int64_t word_size(const struct machine *machine)
{
    return (int64_t)arch_pointer_size(machine->image->arch);
}

static void push(struct machine *machine, struct value value)
{
    *machine_sp(machine) = value_add(*machine_sp(machine), -word_size(machine));
    machine_store(machine, *machine_sp(machine), value);
}

static struct value pop(struct machine *machine)
{
    struct value value = machine_load(machine, *machine_sp(machine));
    *machine_sp(machine) = value_add(*machine_sp(machine), word_size(machine));
    return value;
}

static struct value operand_address(const struct machine *machine, const struct x86_instruction *in)
{
    if (in->base == X86_NO_REGISTER || in->index != X86_NO_REGISTER || in->is_segmented)
        return UNKNOWN_VALUE;
    return value_add(machine->registers[in->base], in->displacement);
}

static struct value read_operand(const struct machine *machine, const struct x86_instruction *in)
{
    if (in->is_memory)
        return machine_load(machine, operand_address(machine, in));
    return machine->registers[in->base];
}

static void write_operand(struct machine *machine, const struct x86_instruction *in,
                          struct value value)
{
    if (in->is_memory)
        machine_store(machine, operand_address(machine, in), value);
    else
        machine->registers[in->base] = value;
}

static struct value if_word(const struct x86_instruction *in, struct value value)
{
    return in->is_word ? value : UNKNOWN_VALUE;
}

static void run_immediate_arithmetic(struct machine *machine, const struct x86_instruction *in)
{
    if (in->is_memory || in->extension == X86_ARITHMETIC_CMP)
        return;
    struct value *target = &machine->registers[in->base];
    if (in->extension == X86_ARITHMETIC_ADD)
        *target = if_word(in, value_add(*target, in->immediate));
    else if (in->extension == X86_ARITHMETIC_SUB)
        *target = if_word(in, value_add(*target, -in->immediate));
    else
        *target = UNKNOWN_VALUE;
}

// The first 64 opcodes are eight operations in eight forms each.
static void run_register_arithmetic(struct machine *machine, const struct x86_instruction *in)
{
    enum { FORM_TO_OPERAND = 1, FORM_TO_REGISTER = 3, FORM_PUSH_SEGMENT = 6, FORM_POP_SEGMENT = 7 };
    unsigned form = in->opcode & 7;
    if (in->opcode >> 3 == X86_ARITHMETIC_CMP)
        return;
    if (form == FORM_TO_OPERAND && !in->is_memory)
        machine->registers[in->base] = UNKNOWN_VALUE;
    else if (form == FORM_TO_REGISTER)
        machine->registers[in->reg] = UNKNOWN_VALUE;
    else if (form == FORM_PUSH_SEGMENT || form == FORM_POP_SEGMENT)
        *machine_sp(machine) = UNKNOWN_VALUE;
}

static void exchange(struct machine *machine, const struct x86_instruction *in)
{
    struct value operand = if_word(in, read_operand(machine, in));
    write_operand(machine, in, if_word(in, machine->registers[in->reg]));
    machine->registers[in->reg] = operand;
}

static void load_address(struct machine *machine, const struct x86_instruction *in)
{
    struct value *target = &machine->registers[in->reg];
    struct value base = in->base == X86_NO_REGISTER ? UNKNOWN_VALUE : machine->registers[in->base];
    if (target == machine_sp(machine) && base.kind == VALUE_LOADED && in->displacement < 0)
        *target = (struct value){ VALUE_BELOW_LOADED, base.base, base.offset };
    else
        *target = if_word(in, operand_address(machine, in));
}

static void run_data_instruction(struct machine *machine, const struct x86_instruction *in)
{
    struct value *frame_pointer = &machine->registers[arch_frame_pointer(machine->image->arch)];
    switch (in->opcode) {
    case X86_PUSH_IMMEDIATE:
    case X86_PUSH_IMMEDIATE_8:
    case X86_PUSH_FLAGS:
        push(machine, UNKNOWN_VALUE);
        break;
    case X86_POP_FLAGS:
        pop(machine);
        break;
    case X86_POP_OPERAND:
        write_operand(machine, in, pop(machine));
        break;
    case X86_ARITHMETIC_IMMEDIATE:
    case X86_ARITHMETIC_IMMEDIATE_8:
        run_immediate_arithmetic(machine, in);
        break;
    case X86_EXCHANGE:
        exchange(machine, in);
        break;
    case X86_MOVE_TO_OPERAND:
        if (in->is_word || !in->is_memory)
            write_operand(machine, in, if_word(in, machine->registers[in->reg]));
        break;
    case X86_MOVE_TO_REGISTER:
        machine->registers[in->reg] = if_word(in, read_operand(machine, in));
        break;
    case X86_LOAD_ADDRESS:
        load_address(machine, in);
        break;
    case X86_MOVE_IMMEDIATE_TO_OPERAND:
        if (!in->is_memory)
            machine->registers[in->base] = UNKNOWN_VALUE;
        break;
    case X86_ENTER:
        push(machine, *frame_pointer);
        *frame_pointer = *machine_sp(machine);
        *machine_sp(machine) = value_add(*frame_pointer, -(int64_t)(uint16_t)in->immediate);
        break;
    case X86_LEAVE:
        *machine_sp(machine) = *frame_pointer;
        *frame_pointer = pop(machine);
        break;
    case X86_PUSH_ALL:
    case X86_POP_ALL:
    case X86_EXCHANGE_WITH_SP:
        *machine_sp(machine) = UNKNOWN_VALUE;
        break;
    default:
        if (in->opcode < X86_ARITHMETIC_END)
            run_register_arithmetic(machine, in);
        else if ((in->opcode & ~7) == X86_PUSH)
            push(machine, machine->registers[in->reg]);
        else if ((in->opcode & ~7) == X86_POP)
            machine->registers[in->reg] = pop(machine);
        else if ((in->opcode & ~7) == X86_MOVE_IMMEDIATE)
            machine->registers[in->reg] = UNKNOWN_VALUE;
    }
}

// Whether the code from `start_addr` is an addition to the register, and then moves into others.
static bool adds_to(const struct image *image, uint64_t start_addr, uint64_t end_addr,
                    uint8_t number)
{
    struct x86_instruction in;
    if (!x86_decode(image->arch, image_bytes_at(image, start_addr), &in) ||
        !((in.opcode == X86_ADD_TO_OPERAND && !in.is_memory && in.base == number) ||
          (in.opcode == X86_ADD_TO_REGISTER && in.reg == number)))
        return false;
    for (start_addr += in.length; start_addr < end_addr; start_addr += in.length) {
        if (!x86_decode(image->arch, image_bytes_at(image, start_addr), &in) ||
            (in.opcode != X86_MOVE_TO_REGISTER && in.opcode != X86_MOVE_TO_OPERAND))
            return false;
    }
    return start_addr == end_addr;
}

// A switch statement indexes a table of addresses, or adds a table's entry to a base address.
static bool is_switch(const struct machine *machine, const struct x86_instruction *jump)
{
    enum { MAX_DISPATCH_SIZE = 16 };
    if (jump->is_memory)
        return jump->index != X86_NO_REGISTER;
    uint64_t jump_addr = machine->link_addr - jump->length;
    for (uint64_t distance = 2; distance <= MAX_DISPATCH_SIZE; distance++) {
        if (adds_to(machine->image, jump_addr - distance, jump_addr, jump->base))
            return true;
    }
    return false;
}

static enum flow_kind run_indirect(struct machine *machine, const struct x86_instruction *in)
{
    switch (in->extension) {
    case X86_INDIRECT_CALL:
        machine_forget_scratch_registers(machine);
        return FLOW_CALL;
    case X86_INDIRECT_JUMP:
        if (is_switch(machine, in))
            return FLOW_STOP;
        return in->base == X86_NO_REGISTER ? FLOW_TAIL_CALL : FLOW_COMPUTED_JUMP;
    case X86_INDIRECT_PUSH:
        push(machine, read_operand(machine, in));
        return FLOW_NEXT;
    case X86_INDIRECT_INCREMENT:
    case X86_INDIRECT_DECREMENT:
        return FLOW_NEXT;
    default:
        return FLOW_STOP;
    }
}

static bool is_branch(uint16_t opcode)
{
    return (opcode & ~15) == X86_BRANCH_8 || (opcode & ~15) == X86_BRANCH ||
           (opcode & ~3) == X86_LOOP;
}

struct flow x86_execute(struct machine *machine)
{
    struct x86_instruction in;
    if (!x86_decode(machine->image->arch, image_bytes_at(machine->image, machine->link_addr), &in))
        return (struct flow){ .kind = FLOW_STOP };
    machine->link_addr += in.length;
    uint64_t target_addr = machine->link_addr + (uint64_t)in.immediate;

    switch (in.opcode) {
    case X86_RETURN:
    case X86_RETURN_POPPING:
        return (struct flow){ .kind = FLOW_RETURN, .popped_size = (uint16_t)in.immediate };
    case X86_JUMP:
    case X86_JUMP_8:
        return (struct flow){ .kind = FLOW_JUMP, .target_addr = target_addr };
    case X86_CALL:
        if (in.immediate == 0) { // how 32-bit code learns its own address
            push(machine, UNKNOWN_VALUE);
            return (struct flow){ .kind = FLOW_NEXT };
        }
        machine_forget_scratch_registers(machine);
        return (struct flow){ .kind = FLOW_CALL, .target_addr = target_addr };
    case X86_INDIRECT: {
        struct value target = read_operand(machine, &in);
        return (struct flow){ .kind = run_indirect(machine, &in), .target = target };
    }
    case X86_BREAKPOINT:
    case X86_HALT:
    case X86_UNDEFINED:
    case X86_FAR_RETURN:
    case X86_FAR_JUMP:
    case X86_INTERRUPT_RETURN:
        return (struct flow){ .kind = FLOW_STOP };
    default:
        if (is_branch(in.opcode))
            return (struct flow){ .kind = FLOW_BRANCH, .target_addr = target_addr };
        run_data_instruction(machine, &in);
        return (struct flow){ .kind = FLOW_NEXT };
    }
}
