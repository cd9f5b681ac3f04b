// x86-64 code that no compiler wrote: with no CFI, with wrong CFI, with a CFA in odd places, and
// generated at run time. Stepping begins at the int3.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shapes.h"

typedef int callback(int);
typedef int caller(int, callback *);

caller bare_frameless, bare_framed, bare_realigned, wrong_cfi, wrong_cfi_zero, cfa_on_rbx,
    cfa_in_red_zone, bare_hidden_frame, cfi_skips_caller, cfi_finds_leftover, bare_endless;
extern const char generated_framed[], generated_frameless[], generated_chain[],
    generated_hidden_frame[], generated_leftover[], generated_end[];

#define FUNCTION(name, body)                                                                       \
    ".text; .type " #name ", @function; " #name ": " body "; .size " #name ", . - " #name "\n"

// clang-format off
__asm__(
    FUNCTION(bare_frameless, "push %rbx; push %r12; sub $40, %rsp; call *%rsi; add $40, %rsp;"
                             "pop %r12; pop %rbx; ret")
    FUNCTION(bare_framed, "push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rsi; leave; ret")
    FUNCTION(bare_realigned, "push %rbx; mov %rsp, %rbx; and $-64, %rsp; call *%rsi;"
                             "mov %rbx, %rsp; pop %rbx; ret")
    FUNCTION(wrong_cfi, ".cfi_startproc; push %rsi; call *%rsi; pop %rsi; ret; .cfi_endproc")
    FUNCTION(wrong_cfi_zero, ".cfi_startproc; push $0; call *%rsi; pop %rsi; ret; .cfi_endproc")
    // The table of the inner function lands on the return address of the outer one.
    FUNCTION(cfi_skips_caller, ".cfi_startproc; push %rsi; .cfi_def_cfa_offset 16;"
                               "lea skipping(%rip), %rax; call *%rax; call skipping; pop %rsi;"
                               ".cfi_def_cfa_offset 8; ret; .cfi_endproc")
    FUNCTION(skipping, ".cfi_startproc; .cfi_def_cfa_offset 24; nop; nop; ret; .cfi_endproc")
    // Its table leaves out the frame, in which the first call has left a return address.
    FUNCTION(cfi_finds_leftover, ".cfi_startproc; call skipping; sub $8, %rsp; nop; call *%rsi;"
                                 "add $8, %rsp; ret; .cfi_endproc")
    // It never returns, and has a leftover return address in its frame.
    FUNCTION(bare_endless, "push %rbp; mov %rsp, %rbp; lea bare_plain(%rip), %rax; call *%rax;"
                           "sub $16, %rsp; call *%rsi; mov $231, %eax; xor %edi, %edi; syscall; hlt")
    FUNCTION(bare_plain, "ret")
    FUNCTION(cfa_on_rbx, ".cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .cfi_offset rbx, -16;"
                         "mov %rsp, %rbx; .cfi_def_cfa_register rbx; and $-64, %rsp; call *%rsi;"
                         "mov %rbx, %rsp; .cfi_def_cfa_register rsp; pop %rbx;"
                         ".cfi_def_cfa_offset 8; ret; .cfi_endproc")
    // The escape says: CFA = *(rsp - 8) + 8.
    FUNCTION(cfa_in_red_zone, ".cfi_startproc; mov %rsp, %rax; .cfi_def_cfa_register rax;"
                              "sub $256, %rsp; and $-64, %rsp; mov %rax, -8(%rsp);"
                              ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8; xor %eax, %eax;"
                              "mov -8(%rsp), %rsp; .cfi_def_cfa rsp, 8; ret; .cfi_endproc")
    // Its frame's size is in a register, so the instructions do not tell it.
    FUNCTION(bare_hidden_frame, "mov $24, %ecx; sub %rcx, %rsp; call *%rsi; mov $24, %ecx;"
                                "add %rcx, %rsp; ret")
    ".section .rodata\n"
    "generated_framed: push %rbp; mov %rsp, %rbp; push $1; push $2; call *%rsi; leave; ret\n"
    "generated_frameless: push $1; push $2; push $3; call *%rsi; add $24, %rsp; ret\n"
    "generated_chain: push %rbp; mov %rsp, %rbp; call generated_frameless; pop %rbp; ret\n"
    "generated_hidden_frame: push %rbp; mov %rsp, %rbp; call 1f; pop %rbp; ret; int3;"
        "1: mov $24, %ecx; sub %rcx, %rsp; call *%rsi; mov $24, %ecx; add %rcx, %rsp; ret\n"
    "generated_leftover: push %rbp; mov %rsp, %rbp; call 1f; sub $16, %rsp; call *%rsi; leave;"
        "1: ret\n"
    "generated_end: .text\n");
// clang-format on

APART static int call(caller *function)
{
    return function(1, many_registers) + sink;
}

static caller *copy_of(const char *original, char *code)
{
    return (caller *)(code + (original - generated_framed));
}

int main(int argc, char **argv)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, generated_framed, (size_t)(generated_end - generated_framed));
    const struct {
        const char *name;
        caller *function;
    } cases[] = {
        { "bare_frameless", bare_frameless },
        { "bare_framed", bare_framed },
        { "bare_realigned", bare_realigned },
        { "wrong_cfi", wrong_cfi },
        { "wrong_cfi_zero", wrong_cfi_zero },
        { "cfa_on_rbx", cfa_on_rbx },
        { "cfa_in_red_zone", cfa_in_red_zone },
        { "bare_hidden_frame", bare_hidden_frame },
        { "cfi_skips_caller", cfi_skips_caller },
        { "cfi_finds_leftover", cfi_finds_leftover },
        { "bare_endless", bare_endless },
        { "generated_framed", copy_of(generated_framed, code) },
        { "generated_frameless", copy_of(generated_frameless, code) },
        { "generated_chain", copy_of(generated_chain, code) },
        { "generated_hidden_frame", copy_of(generated_hidden_frame, code) },
        { "generated_leftover", copy_of(generated_leftover, code) },
    };
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            __asm__ volatile("int3");
            (void)call(cases[i].function);
            _exit(0);
        }
    }
    return run_shapes();
}
