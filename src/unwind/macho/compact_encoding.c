// Turns a compact unwind encoding into the rule for its function's body.
#include "unwind/macho/compact_entry.h"

enum { WORD = 8 };
enum { X64_FRAME = 1, X64_SMALL_STACK = 2, X64_LARGE_STACK = 3, X64_DWARF = 4 };
enum { ARM64_FRAMELESS = 2, ARM64_DWARF = 3, ARM64_FRAME = 4 };

enum { X64_FRAME_SLOTS = 5, ARM64_SAVED_PAIRS = 5, ARM64_FIRST_SAVED = 19 };
enum { ARM64_STACK_UNIT = 16, MAX_FRAME_SIZE = 1 << 30 };

// Encodings number these from 1.
static const uint8_t x64_saved[] = { X64_RBX, X64_R12, X64_R13, X64_R14, X64_R15, X64_RBP };

static int32_t bits(uint32_t encoding, unsigned first, unsigned count)
{
    return (int32_t)(encoding >> first & ((UINT32_C(1) << count) - 1));
}

// Five slots of three bits each name what is saved, upwards from some words below rbp.
static enum compact_answer decode_x64_frame(uint32_t encoding, struct unwind_rule *rule)
{
    rule_init_frame_pointer(rule, ARCH_X86_64);
    int32_t first_slot = -2 * WORD - bits(encoding, 16, 8) * WORD;
    for (int32_t slot = 0; slot < X64_FRAME_SLOTS; slot++) {
        size_t number = (size_t)bits(encoding, 3 * (unsigned)slot, 3);
        if (number >= COUNT_OF(x64_saved))
            return COMPACT_NONE;
        if (number != 0)
            rule_save(rule, x64_saved[number - 1], first_slot + slot * WORD);
    }
    return COMPACT_RULE;
}

// The order of the pushes is one number in a mixed radix. Each digit picks among the registers
// that are left, and the most significant is for the last push.
static enum compact_answer decode_x64_frameless(uint32_t encoding, int32_t frame_size,
                                                struct unwind_rule *rule)
{
    int32_t count = bits(encoding, 10, 3);
    int32_t choices = (int32_t)COUNT_OF(x64_saved);
    if (count > choices || frame_size < (count + 1) * WORD)
        return COMPACT_NONE;
    int32_t digits[COUNT_OF(x64_saved)];
    int32_t order = bits(encoding, 0, 10);
    for (int32_t i = count - 1; i >= 0; i--) {
        digits[i] = order % (choices - i);
        order /= choices - i;
    }
    if (order != 0)
        return COMPACT_NONE;

    uint8_t left[COUNT_OF(x64_saved)];
    memcpy(left, x64_saved, sizeof left);
    rule_init(rule, ARCH_X86_64, X64_RSP, frame_size);
    for (int32_t i = 0; i < count; i++) {
        rule_save(rule, left[digits[i]], -WORD - (count - i) * WORD);
        memmove(left + digits[i], left + digits[i] + 1, (size_t)(choices - digits[i] - 1));
    }
    return COMPACT_RULE;
}

// The size does not fit in the encoding, which says where the prologue's `sub` has it instead.
static enum compact_answer decode_x64_large(const struct image *image, uint32_t encoding,
                                            uint64_t function_addr, struct unwind_rule *rule)
{
    static const uint8_t subtract_from_rsp[] = { 0x48, 0x81, 0xec };
    uint64_t opcode_off = (uint64_t)bits(encoding, 16, 8) - sizeof subtract_from_rsp;
    struct cursor code = cursor_at(image_bytes_at(image, function_addr), opcode_off);
    struct bytes opcode = cursor_bytes(&code, sizeof subtract_from_rsp);
    uint32_t size = cursor_u32(&code);
    // LLVM gives this encoding even where a stack probe has taken the place of the `sub`.
    if (!bytes_start_with(opcode, subtract_from_rsp, sizeof subtract_from_rsp) || code.failed ||
        size > MAX_FRAME_SIZE)
        return COMPACT_NONE;
    return decode_x64_frameless(encoding, (int32_t)size + bits(encoding, 13, 3) * WORD, rule);
}

// Pairs from x19 and x20 up are stored downwards from `top`, an offset from the CFA.
static void save_arm64_pairs(uint32_t encoding, int32_t top, struct unwind_rule *rule)
{
    for (unsigned pair = 0; pair < ARM64_SAVED_PAIRS; pair++) {
        if (bits(encoding, pair, 1)) {
            rule_save(rule, ARM64_FIRST_SAVED + 2 * pair, top - WORD);
            rule_save(rule, ARM64_FIRST_SAVED + 2 * pair + 1, top - 2 * WORD);
            top -= 2 * WORD;
        }
    }
}

static enum compact_answer decode_arm64(uint32_t encoding, struct unwind_rule *rule)
{
    switch (bits(encoding, 24, 4)) {
    case ARM64_FRAME:
        rule_init_frame_pointer(rule, ARCH_ARM64);
        save_arm64_pairs(encoding, -2 * WORD, rule);
        return COMPACT_RULE;
    case ARM64_FRAMELESS:
        rule_init(rule, ARCH_ARM64, ARM64_SP, bits(encoding, 12, 12) * ARM64_STACK_UNIT);
        save_arm64_pairs(encoding, 0, rule);
        return COMPACT_RULE;
    case ARM64_DWARF:
        return COMPACT_DWARF;
    default:
        return COMPACT_NONE;
    }
}

static enum compact_answer decode_x64(const struct image *image, uint32_t encoding,
                                      uint64_t function_addr, struct unwind_rule *rule)
{
    switch (bits(encoding, 24, 4)) {
    case X64_FRAME:
        return decode_x64_frame(encoding, rule);
    case X64_SMALL_STACK:
        return decode_x64_frameless(encoding, bits(encoding, 16, 8) * WORD, rule);
    case X64_LARGE_STACK:
        return decode_x64_large(image, encoding, function_addr, rule);
    case X64_DWARF:
        return COMPACT_DWARF;
    default:
        return COMPACT_NONE;
    }
}

enum compact_answer compact_decode(const struct image *image, uint32_t encoding,
                                   uint64_t function_addr, struct unwind_rule *rule,
                                   uint32_t *fde_offset)
{
    enum compact_answer answer = image->arch == ARCH_ARM64
                                     ? decode_arm64(encoding, rule)
                                     : decode_x64(image, encoding, function_addr, rule);
    if (answer == COMPACT_DWARF)
        *fde_offset = (uint32_t)bits(encoding, 0, 24);
    // The first thing in .eh_frame is a CIE, so an offset of 0 means that the FDE must be sought.
    if (answer == COMPACT_DWARF && *fde_offset == 0)
        answer = COMPACT_NONE;
    if (answer != COMPACT_RULE)
        rule_init_kind(rule, RULE_NONE);
    return answer;
}
