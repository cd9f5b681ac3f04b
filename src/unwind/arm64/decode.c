// Decodes the few arm64 instructions that matter to unwinding. The patterns are those of the Arm
// Architecture Reference Manual, chapter C4.
#include "unwind/arm64/decode.h"

#include "base/arch.h"
#include "base/error.h"

enum { INDEX_AFTER = 1, INDEX_BEFORE = 3 };
enum { ZERO_REGISTER = 31, SIZE_64_BITS = 3 };

static uint32_t bits(uint32_t word, unsigned first, unsigned count)
{
    return word >> first & ((UINT32_C(1) << count) - 1);
}

static int32_t signed_bits(uint32_t word, unsigned first, unsigned count)
{
    int32_t sign = INT32_C(1) << (count - 1);
    return (int32_t)(bits(word, first, count) ^ (uint32_t)sign) - sign;
}

static struct arm64_instruction plain(enum arm64_operation operation, int32_t offset)
{
    return (struct arm64_instruction){
        .operation = operation,
        .first = ARM64_NO_REGISTER,
        .second = ARM64_NO_REGISTER,
        .base = ARM64_NO_REGISTER,
        .offset = offset,
    };
}

static uint8_t data_register(uint32_t word, unsigned first_bit, bool is_whole)
{
    uint32_t number = bits(word, first_bit, 5);
    return is_whole && number != ZERO_REGISTER ? (uint8_t)number : ARM64_NO_REGISTER;
}

static struct arm64_instruction transfer(uint32_t word, uint32_t indexing, int32_t offset)
{
    struct arm64_instruction made = plain(bits(word, 22, 1) ? ARM64_LOAD : ARM64_STORE, offset);
    made.base = (uint8_t)bits(word, 5, 5);
    if (indexing == INDEX_AFTER || indexing == INDEX_BEFORE)
        made.step = offset;
    if (indexing == INDEX_AFTER)
        made.offset = 0;
    return made;
}

static struct arm64_instruction decode_pair(uint32_t word)
{
    uint32_t size = bits(word, 30, 2);
    bool is_vector = bits(word, 26, 1);
    bool is_whole = !is_vector && size == 2;
    bool stores_tag = !is_vector && size == 1 && !bits(word, 22, 1);
    int32_t scale = is_vector ? 4 << size : is_whole ? 8 : stores_tag ? 16 : 4;
    struct arm64_instruction made =
        transfer(word, bits(word, 23, 2), signed_bits(word, 15, 7) * scale);
    made.first = data_register(word, 0, is_whole);
    made.second = data_register(word, 10, is_whole);
    return made;
}

static struct arm64_instruction decode_single(uint32_t word)
{
    bool is_scaled = bits(word, 24, 1);
    struct arm64_instruction made =
        is_scaled ? transfer(word, 0, (int32_t)bits(word, 10, 12) * 8)
                  : transfer(word, bits(word, 10, 2), signed_bits(word, 12, 9));
    bool is_whole = bits(word, 30, 2) == SIZE_64_BITS && !bits(word, 26, 1) && !bits(word, 23, 1);
    made.first = data_register(word, 0, is_whole);
    return made;
}

static struct arm64_instruction decode_add(uint32_t word)
{
    int32_t amount = (int32_t)bits(word, 10, 12) << (bits(word, 22, 1) ? 12 : 0);
    struct arm64_instruction made = plain(ARM64_ADD, bits(word, 30, 1) ? -amount : amount);
    made.first = (uint8_t)bits(word, 0, 5);
    made.base = (uint8_t)bits(word, 5, 5);
    return made;
}

static struct arm64_instruction decode_move(uint32_t word)
{
    struct arm64_instruction made = plain(ARM64_ADD, 0);
    made.first = data_register(word, 0, true);
    made.base = data_register(word, 16, true);
    return made;
}

// With or without pointer authentication.
static struct arm64_instruction decode_register_branch(uint32_t word)
{
    static const enum arm64_operation operations[] = { ARM64_JUMP_INDIRECT, ARM64_CALL,
                                                       ARM64_RETURN };
    uint32_t kind = bits(word, 21, 3);
    struct arm64_instruction made =
        plain(kind < COUNT_OF(operations) ? operations[kind] : ARM64_TRAP, 0);
    made.base = (uint8_t)bits(word, 5, 5);
    return made;
}

static bool scrambles_sp(uint32_t word)
{
    if ((word & 0xbe800000) == 0x0c800000) // vectors loaded or stored, and the base stepped on
        return bits(word, 5, 5) == ARM64_SP;
    if (bits(word, 0, 5) != ARM64_SP)
        return false;
    return (word & 0x3fe00000) == 0x0b200000 ||                             // add or sub a register
           ((word & 0x1f800000) == 0x12000000 && bits(word, 29, 2) != 3) || // and, orr or eor
           (word & 0xffa0f800) == 0x04205000;                               // addvl or addpl
}

static struct arm64_instruction decode_other(uint32_t word)
{
    bool uses_constant = (word & 0x1c000000) == 0x10000000;
    bool uses_registers = (word & 0x0e000000) == 0x0a000000;
    bool only_sets_flags = (word & 0x1fe00000) == 0x1a400000; // ccmp or ccmn
    struct arm64_instruction made = plain(ARM64_OTHER, 0);
    if ((uses_constant || uses_registers) && !only_sets_flags)
        made.first = data_register(word, 0, true);
    made.adds_registers = (word & 0xff000000) == 0x8b000000;
    return made;
}

struct arm64_instruction arm64_decode(uint32_t word)
{
    if ((word & 0xbf800000) == 0x91000000) // add or sub a constant
        return decode_add(word);
    if ((word & 0xffe0ffe0) == 0xaa0003e0) // mov
        return decode_move(word);
    if ((word & 0x3a000000) == 0x28000000) // ldp or stp
        return decode_pair(word);
    if ((word & 0x3b200000) == 0x38000000 || (word & 0x3b000000) == 0x39000000) // ldr or str
        return decode_single(word);
    if ((word & 0xfc000000) == 0x14000000) // b
        return plain(ARM64_JUMP, signed_bits(word, 0, 26) * ARM64_INSTRUCTION_SIZE);
    if ((word & 0xfc000000) == 0x94000000) // bl
        return plain(ARM64_CALL, signed_bits(word, 0, 26) * ARM64_INSTRUCTION_SIZE);
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) // b.cond or cbz
        return plain(ARM64_BRANCH, signed_bits(word, 5, 19) * ARM64_INSTRUCTION_SIZE);
    if ((word & 0x7e000000) == 0x36000000) // tbz
        return plain(ARM64_BRANCH, signed_bits(word, 5, 14) * ARM64_INSTRUCTION_SIZE);
    if ((word & 0xfe000000) == 0xd6000000)
        return decode_register_branch(word);
    if ((word & 0xffe0001f) == 0xd4200000 || (word & 0xffff0000) == 0) // brk or udf
        return plain(ARM64_TRAP, 0);
    return scrambles_sp(word) ? plain(ARM64_SCRAMBLE_SP, 0) : decode_other(word);
}

bool arm64_is_adrp(uint32_t word)
{
    return (word & 0x9f000000) == 0x90000000;
}

uint64_t arm64_adrp_page(uint32_t word, uint64_t link_addr)
{
    enum { PAGE_BITS = 12, SIGN = 1 << 20 };
    uint64_t pages = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3);
    return ((link_addr >> PAGE_BITS) + (pages ^ SIGN) - SIGN) << PAGE_BITS;
}
