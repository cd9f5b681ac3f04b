// What one arm64 instruction does to the stack, the frame registers and the flow of control.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { ARM64_INSTRUCTION_SIZE = 4, ARM64_NO_REGISTER = 0xff };

enum arm64_operation {
    ARM64_OTHER,         // it may compute `first`
    ARM64_ADD,           // `first` = `base` + `offset`, which is also how registers are moved
    ARM64_LOAD,          // `first` and `second` from `base` + `offset`; then `base` += `step`
    ARM64_STORE,         // likewise
    ARM64_SCRAMBLE_SP,   // sp changes by an amount that the instruction does not tell
    ARM64_JUMP,          // by `offset` bytes
    ARM64_BRANCH,        // the same, or on to the next instruction
    ARM64_JUMP_INDIRECT, // to `base`: a switch, or a tail call
    ARM64_CALL,          // to `base`, or with ARM64_NO_REGISTER there, by `offset` bytes
    ARM64_RETURN,
    ARM64_TRAP,
};

// Register 31 is sp. `first` and `second` are ARM64_NO_REGISTER unless they are whole X registers.
struct arm64_instruction {
    enum arm64_operation operation;
    uint8_t first;
    uint8_t second;
    uint8_t base;
    bool adds_registers; // that is what an ARM64_OTHER computes
    int32_t offset;
    int32_t step;
};

struct arm64_instruction arm64_decode(uint32_t word);

// An adrp puts the address of a page, counted from its own, in the register of its low five bits.
bool arm64_is_adrp(uint32_t word);
uint64_t arm64_adrp_page(uint32_t word, uint64_t link_addr);
