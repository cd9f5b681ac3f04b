// The symbolic machine's registers and memory.
#include "unwind/infer/symbolic_machine.h"

void machine_init(struct machine *machine, const struct image *image, uint64_t link_addr)
{
    *machine = (struct machine){ .image = image, .link_addr = link_addr };
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        machine->registers[number] = value_of_register(number);
}

static size_t find_store(const struct machine *machine, struct value address)
{
    size_t index = 0;
    while (index < machine->store_count && !value_equal(machine->stores[index].address, address))
        index++;
    return index;
}

struct value machine_load(const struct machine *machine, struct value address)
{
    if (address.kind != VALUE_REGISTER)
        return UNKNOWN_VALUE;
    size_t index = find_store(machine, address);
    if (index < machine->store_count)
        return machine->stores[index].content;
    return (struct value){ VALUE_LOADED, address.base, address.offset };
}

void machine_store(struct machine *machine, struct value address, struct value content)
{
    enum arch arch = machine->image->arch;
    // The stack pointer may have been loaded from any register.
    bool is_on_stack = address.base == arch_stack_pointer(arch) ||
                       address.base == arch_frame_pointer(arch) ||
                       address.base == machine_sp(machine)->base;
    if (address.kind != VALUE_REGISTER || !is_on_stack)
        return;
    size_t index = find_store(machine, address);
    if (index == MAX_TRACKED_STORES)
        return;
    machine->stores[index].address = address;
    machine->stores[index].content = content;
    if (index == machine->store_count)
        machine->store_count++;
}

bool machine_preserves(const struct image *image, unsigned number)
{
    enum { ARM64_FIRST_PRESERVED = 19 };
    if (image->arch == ARCH_ARM64)
        return number >= ARM64_FIRST_PRESERVED && number <= ARM64_FP;
    if (image->arch == ARCH_X86)
        return number == X86_EBX || (number >= X86_EBP && number <= X86_EDI);
    if (number == X64_RSI || number == X64_RDI)
        return image->format == IMAGE_PE;
    return number == X64_RBX || number == X64_RBP || (number >= X64_R12 && number <= X64_R15);
}

void machine_forget_scratch_registers(struct machine *machine)
{
    unsigned stack_pointer = arch_stack_pointer(machine->image->arch);
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (number != stack_pointer && !machine_preserves(machine->image, number))
            machine->registers[number] = UNKNOWN_VALUE;
    }
}

void rule_describe(struct unwind_rule *rule, unsigned column, struct value value)
{
    if (value.kind == VALUE_LOADED && value.base == rule->cfa_register)
        rule_save(rule, column, value.offset - rule->cfa_offset);
    else if (value.kind != VALUE_REGISTER || value.offset != 0)
        rule_set(rule, column, PLACE_LOST, 0);
    else if (value.base != column)
        rule_set(rule, column, PLACE_REGISTER, value.base);
}
