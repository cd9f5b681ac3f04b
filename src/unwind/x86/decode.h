// Takes x86 and x86-64 instructions apart, as far as unwinding needs.
#pragma once

#include "base/arch.h"
#include "base/cursor.h"

enum { X86_NO_REGISTER = UINT8_MAX, X86_MAX_LENGTH = 15 };

// Opcodes outside the one-byte map have their map added.
enum { X86_MAP_0F = 0x100, X86_MAP_0F38 = 0x200, X86_MAP_0F3A = 0x300, X86_MAP_VECTOR = 0x400 };

// Registers are given by DWARF number.
struct x86_instruction {
    uint8_t length;
    uint16_t opcode;   // X86_MAP_VECTOR alone for all that have a VEX or EVEX prefix
    bool is_word;      // its operands are as wide as a pointer
    bool is_segmented; // it addresses memory through fs or gs
    bool is_memory;    // the ModRM operand is [base + index * scale + displacement], not `base`
    uint8_t extension; // ModRM's middle field, as a part of the opcode
    uint8_t reg;       // the same field as a register, or else the one in the opcode's low bits
    uint8_t base;      // X86_NO_REGISTER for an absolute or rip-relative address
    uint8_t index;
    int32_t displacement;
    int64_t immediate;
};

// The DWARF number of the register that instructions encode as `code`, from 0 to 15.
uint8_t x86_register(enum arch arch, unsigned code);

// False if `code` does not begin with a whole instruction.
bool x86_decode(enum arch arch, struct bytes code, struct x86_instruction *instruction);
