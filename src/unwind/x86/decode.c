// The x86 instruction format (Intel's Software Developer's Manual, volume 2, chapter 2 and appendix
// A).
#include "unwind/x86/decode.h"

// What follows each opcode, sixteen to a row:
//   .  nothing          m  ModRM               p  it is a prefix        x  it is invalid
//   b  8 bits           B  ModRM and 8 bits    w  16 bits               e  24 bits
//   z  16 or 32 bits    Z  ModRM and those     v  16, 32 or 64 bits     a  an address
//   j  32 bits          t  ModRM, and for `test` an immediate           f  a far pointer
static const char ONE_BYTE_FORMS[] = "mmmmbz..mmmmbz.x"
                                     "mmmmbz..mmmmbz.."
                                     "mmmmbzp.mmmmbzp."
                                     "mmmmbzp.mmmmbzp."
                                     "................"
                                     "................"
                                     "..mmppppzZbB...."
                                     "bbbbbbbbbbbbbbbb"
                                     "BZBBmmmmmmmmmmmm"
                                     "..........f....."
                                     "aaaa....bz......"
                                     "bbbbbbbbvvvvvvvv"
                                     "BBw.mmBZe.w..b.."
                                     "mmmmbbx.mmmmmmmm"
                                     "bbbbbbbbjjfb...."
                                     "p.pp..tt......mm";

static const char TWO_BYTE_FORMS[] = "mmmmx.....x.xm.B"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmxxxxmmmmmmmm"
                                     "......x.xxxxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmxxmmmm"
                                     "jjjjjjjjjjjjjjjj"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mBmmm...mBmmm"
                                     "mmmmmmmmmmBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";

enum {
    PREFIX_FS = 0x64,
    PREFIX_GS = 0x65,
    PREFIX_OPERAND_SIZE = 0x66,
    PREFIX_ADDRESS_SIZE = 0x67,
    PREFIX_REX = 0x40,
    PREFIX_EVEX = 0x62,
    PREFIX_VEX3 = 0xc4,
    PREFIX_VEX2 = 0xc5,
    ESCAPE = 0x0f,
    ESCAPE_38 = 0x38,
    ESCAPE_3A = 0x3a,
    OPCODE_TEST_BYTE = 0xf6,
};

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { MODE_NO_DISPLACEMENT, MODE_DISPLACEMENT_8, MODE_DISPLACEMENT_32, MODE_REGISTER };
enum { CODE_SP = 4, CODE_BP = 5 }; // in an address these also mean "SIB follows" and "no base"

struct decoder {
    struct cursor code;
    enum arch arch;
    uint8_t rex;
    bool short_operand;
    bool short_address;
};

uint8_t x86_register(enum arch arch, unsigned code)
{
    static const uint8_t LOW_REGISTERS[] = { X64_RAX, X64_RCX, X64_RDX, X64_RBX,
                                             X64_RSP, X64_RBP, X64_RSI, X64_RDI };
    return arch == ARCH_X86_64 && code < sizeof LOW_REGISTERS ? LOW_REGISTERS[code] : (uint8_t)code;
}

static uint8_t extended_register(const struct decoder *d, unsigned code, uint8_t rex_bit)
{
    return x86_register(d->arch, (code & 7) + ((d->rex & rex_bit) ? 8 : 0));
}

static int64_t read_signed(struct decoder *d, size_t size)
{
    if (size == 0)
        return 0;
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    return (int64_t)((cursor_uint(&d->code, size) ^ sign) - sign);
}

// Gives the first byte after the prefixes.
static uint8_t read_prefixes(struct decoder *d, struct x86_instruction *instruction)
{
    for (;;) {
        uint8_t byte = cursor_u8(&d->code);
        bool is_rex = d->arch == ARCH_X86_64 && (byte & 0xf0) == PREFIX_REX;
        if (!is_rex && ONE_BYTE_FORMS[byte] != 'p')
            return byte;
        d->rex = is_rex ? byte : 0;
        d->short_operand |= byte == PREFIX_OPERAND_SIZE;
        d->short_address |= byte == PREFIX_ADDRESS_SIZE;
        instruction->is_segmented |= byte == PREFIX_FS || byte == PREFIX_GS;
    }
}

// In 32-bit code these bytes are old instructions, unless a register operand follows.
static bool is_vector_prefix(const struct decoder *d, uint8_t byte)
{
    struct cursor ahead = d->code;
    return (byte == PREFIX_VEX2 || byte == PREFIX_VEX3 || byte == PREFIX_EVEX) &&
           (d->arch == ARCH_X86_64 || cursor_u8(&ahead) >> 6 == MODE_REGISTER);
}

static char read_vector_opcode(struct decoder *d, uint8_t prefix)
{
    uint8_t first = cursor_u8(&d->code);
    unsigned map = prefix == PREFIX_VEX2 ? X86_MAP_0F : (first & 7U) * X86_MAP_0F;
    if (prefix != PREFIX_VEX2)
        cursor_skip(&d->code, prefix == PREFIX_VEX3 ? 1 : 2);
    char form = TWO_BYTE_FORMS[cursor_u8(&d->code)];
    if (map == X86_MAP_0F && (form == '.' || form == 'B'))
        return form;
    return map == X86_MAP_0F3A ? 'B' : 'm';
}

// Gives the opcode's form.
static char read_opcode(struct decoder *d, struct x86_instruction *instruction)
{
    uint8_t byte = read_prefixes(d, instruction);
    if (is_vector_prefix(d, byte)) {
        instruction->opcode = X86_MAP_VECTOR;
        return read_vector_opcode(d, byte);
    }
    instruction->opcode = byte;
    if (byte != ESCAPE)
        return ONE_BYTE_FORMS[byte];

    byte = cursor_u8(&d->code);
    if (byte != ESCAPE_38 && byte != ESCAPE_3A) {
        instruction->opcode = X86_MAP_0F | byte;
        return TWO_BYTE_FORMS[byte];
    }
    instruction->opcode = (byte == ESCAPE_38 ? X86_MAP_0F38 : X86_MAP_0F3A) | cursor_u8(&d->code);
    return byte == ESCAPE_38 ? 'm' : 'B';
}

static void read_modrm(struct decoder *d, struct x86_instruction *instruction)
{
    uint8_t modrm = cursor_u8(&d->code);
    unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    instruction->extension = modrm >> 3 & 7;
    instruction->reg = extended_register(d, instruction->extension, REX_R);
    instruction->is_memory = mode != MODE_REGISTER;
    if (instruction->is_memory && d->arch == ARCH_X86 && d->short_address)
        cursor_fail(&d->code); // 16-bit addressing, which no compiler emits

    if (instruction->is_memory && base == CODE_SP) {
        uint8_t sib = cursor_u8(&d->code);
        uint8_t index = extended_register(d, sib >> 3, REX_X);
        if (index != arch_stack_pointer(d->arch))
            instruction->index = index;
        base = sib & 7;
    }
    bool has_base = mode != MODE_NO_DISPLACEMENT || base != CODE_BP;
    if (has_base)
        instruction->base = extended_register(d, base, REX_B);
    if (mode == MODE_DISPLACEMENT_8)
        instruction->displacement = (int32_t)read_signed(d, 1);
    else if (mode == MODE_DISPLACEMENT_32 || !has_base)
        instruction->displacement = (int32_t)read_signed(d, 4);
}

static size_t immediate_size(const struct decoder *d, char form,
                             const struct x86_instruction *instruction)
{
    size_t operand_size = d->short_operand && !(d->rex & REX_W) ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'j':
        return 4;
    case 'z':
    case 'Z':
        return operand_size;
    case 'v':
        return (d->rex & REX_W) ? 8 : operand_size;
    case 'f':
        return operand_size + 2;
    case 'a':
        return arch_pointer_size(d->arch) / (d->short_address ? 2 : 1);
    case 't':
        if (instruction->extension > 1)
            return 0;
        return instruction->opcode == OPCODE_TEST_BYTE ? 1 : operand_size;
    default:
        return 0;
    }
}

bool x86_decode(enum arch arch, struct bytes code, struct x86_instruction *instruction)
{
    if (code.size > X86_MAX_LENGTH)
        code.size = X86_MAX_LENGTH;
    struct decoder d = { .code = cursor_over(code), .arch = arch };
    *instruction = (struct x86_instruction){ .base = X86_NO_REGISTER, .index = X86_NO_REGISTER };

    char form = read_opcode(&d, instruction);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
        read_modrm(&d, instruction);
    else
        instruction->reg = extended_register(&d, instruction->opcode, REX_B);
    instruction->immediate = read_signed(&d, immediate_size(&d, form, instruction));
    instruction->is_word = arch == ARCH_X86 ? !d.short_operand : (d.rex & REX_W) != 0;
    instruction->length = (uint8_t)d.code.offset;
    return form != 'x' && !d.code.failed;
}
