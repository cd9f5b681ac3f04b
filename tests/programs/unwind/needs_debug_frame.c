// Works under an x86-64 function that only its .debug_frame can unwind. Then it makes the file
// "finished".
#include "work.h"

void hidden_frame(void (*callee)(void));

// clang-format off
__asm__(".cfi_sections .debug_frame\n.text\n"
        ".type hidden_frame, @function; hidden_frame: .cfi_startproc; mov $24, %ecx; sub %rcx, %rsp;"
        ".cfi_def_cfa_offset 32; call *%rdi; mov $24, %ecx; add %rcx, %rsp; .cfi_def_cfa_offset 8;"
        "ret; .cfi_endproc; .size hidden_frame, . - hidden_frame\n");
// clang-format on

KEPT static void work(void)
{
    spend(0.4);
}

int main(void)
{
    hidden_frame(work);
    return fclose(fopen("finished", "w"));
}
