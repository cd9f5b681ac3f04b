// Runs instructions on symbols in place of numbers, to learn what they do to the stack. Each value
// is described by the registers and the memory as they were before the first instruction.
#pragma once

#include "image/image.h"
#include "unwind/rule.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_REGISTER,     // base + offset
    VALUE_LOADED,       // the word at base + offset
    VALUE_BELOW_LOADED, // a little less than that, as the stack pointer is when a realigned frame
                        // ends
};

struct value {
    uint8_t kind; // enum value_kind
    uint8_t base;
    int32_t offset;
};

#define UNKNOWN_VALUE ((struct value){ VALUE_UNKNOWN, 0, 0 })

// The first stores are a prologue's, which are the ones that matter.
enum { MAX_TRACKED_STORES = 24 };

struct machine {
    const struct image *image;
    uint64_t link_addr; // of the next instruction
    struct value registers[REGISTER_COUNT];
    struct {
        struct value address;
        struct value content;
    } stores[MAX_TRACKED_STORES];
    size_t store_count;
};

enum flow_kind {
    FLOW_NEXT,
    FLOW_JUMP,
    FLOW_BRANCH,
    FLOW_CALL, // the machine is left as the callee will leave it
    FLOW_RETURN,
    FLOW_TAIL_CALL,     // through a table of imports
    FLOW_COMPUTED_JUMP, // perhaps a tail call
    FLOW_STOP,          // a trap, a switch statement, or no instruction
};

// Where control goes after an instruction.
struct flow {
    enum flow_kind kind;
    uint64_t target_addr; // 0 if it is computed
    uint16_t popped_size; // of the arguments that a return removes
    struct value target;  // of a computed jump on x86
};

void machine_init(struct machine *machine, const struct image *image, uint64_t link_addr);
struct value machine_load(const struct machine *machine, struct value address);
void machine_store(struct machine *machine, struct value address, struct value content);

// Whether a function must give this register back as it found it.
bool machine_preserves(const struct image *image, unsigned number);
void machine_forget_scratch_registers(struct machine *machine);

// Records that the caller's value of a register, or RULE_RETURN, is `value`. The CFA must be set.
void rule_describe(struct unwind_rule *rule, unsigned column, struct value value);

// Each runs one instruction, and moves to the one after it in memory.
struct flow x86_execute(struct machine *machine);
struct flow arm64_execute(struct machine *machine);

static inline struct flow machine_execute(struct machine *machine)
{
    return machine->image->arch == ARCH_ARM64 ? arm64_execute(machine) : x86_execute(machine);
}

static inline struct value *machine_sp(struct machine *machine)
{
    return &machine->registers[arch_stack_pointer(machine->image->arch)];
}

static inline struct value value_of_register(unsigned number)
{
    return (struct value){ VALUE_REGISTER, (uint8_t)number, 0 };
}

static inline struct value value_add(struct value value, int64_t amount)
{
    // Far beyond any frame, and far enough from overflow for the sum of two.
    const int64_t limit = INT32_MAX / 4;
    if (amount == 0 || value.kind == VALUE_BELOW_LOADED)
        return value;
    int64_t offset = value.offset + amount;
    if (value.kind != VALUE_REGISTER || offset > limit || offset < -limit)
        return UNKNOWN_VALUE;
    return (struct value){ VALUE_REGISTER, value.base, (int32_t)offset };
}

// Unknown values equal nothing.
static inline bool value_equal(struct value a, struct value b)
{
    return a.kind != VALUE_UNKNOWN && a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}
