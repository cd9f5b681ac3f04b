// Names for the x86 opcodes that unwinding cares about, as x86_decode gives them.
#pragma once

#include "unwind/x86/decode.h"

enum {
    X86_ADD_TO_OPERAND = 0x01,
    X86_ADD_TO_REGISTER = 0x03,
    X86_ARITHMETIC_END = 0x40,
    X86_PUSH = 0x50, // plus a register
    X86_POP = 0x58,  // plus a register
    X86_PUSH_ALL = 0x60,
    X86_POP_ALL = 0x61,
    X86_PUSH_IMMEDIATE = 0x68,
    X86_PUSH_IMMEDIATE_8 = 0x6a,
    X86_BRANCH_8 = 0x70, // plus a condition
    X86_ARITHMETIC_IMMEDIATE = 0x81,
    X86_ARITHMETIC_IMMEDIATE_8 = 0x83,
    X86_EXCHANGE = 0x87,
    X86_MOVE_TO_OPERAND = 0x89,
    X86_MOVE_TO_REGISTER = 0x8b,
    X86_LOAD_ADDRESS = 0x8d,
    X86_POP_OPERAND = 0x8f,
    X86_NOP = 0x90,
    X86_EXCHANGE_WITH_SP = 0x94,
    X86_PUSH_FLAGS = 0x9c,
    X86_POP_FLAGS = 0x9d,
    X86_MOVE_IMMEDIATE = 0xb8, // plus a register
    X86_RETURN_POPPING = 0xc2,
    X86_RETURN = 0xc3,
    X86_MOVE_IMMEDIATE_TO_OPERAND = 0xc7,
    X86_ENTER = 0xc8,
    X86_LEAVE = 0xc9,
    X86_FAR_RETURN = 0xcb,
    X86_BREAKPOINT = 0xcc,
    X86_INTERRUPT_RETURN = 0xcf,
    X86_LOOP = 0xe0, // four of them
    X86_CALL = 0xe8,
    X86_JUMP = 0xe9,
    X86_FAR_JUMP = 0xea,
    X86_JUMP_8 = 0xeb,
    X86_HALT = 0xf4,
    X86_INDIRECT = 0xff,
    X86_UNDEFINED = X86_MAP_0F | 0x0b,
    X86_END_BRANCH = X86_MAP_0F | 0x1e,
    X86_LONG_NOP = X86_MAP_0F | 0x1f,
    X86_BRANCH = X86_MAP_0F | 0x80, // plus a condition
};

enum { X86_IF_ABOVE = 7 }; // a branch's condition

// The `extension` of X86_ARITHMETIC_IMMEDIATE and of X86_INDIRECT.
enum { X86_ARITHMETIC_ADD = 0, X86_ARITHMETIC_SUB = 5, X86_ARITHMETIC_CMP = 7 };
enum {
    X86_INDIRECT_INCREMENT = 0,
    X86_INDIRECT_DECREMENT = 1,
    X86_INDIRECT_CALL = 2,
    X86_INDIRECT_JUMP = 4,
    X86_INDIRECT_PUSH = 6,
};
