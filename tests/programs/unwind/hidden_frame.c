// Works under two generated x86-64 functions. The inner one has no frame record, and keeps the size
// of its frame in a register, so nothing shows where its return address is.
#include <string.h>
#include <sys/mman.h>

#include "work.h"

extern const char template_start[], template_end[];

// clang-format off
__asm__(".section .rodata\n"
        "template_start: push %rbp; mov %rsp, %rbp; call 1f; pop %rbp; ret; int3;"
        "1: mov $24, %ecx; sub %rcx, %rsp; call *%rdi; mov $24, %ecx; add %rcx, %rsp; ret\n"
        "template_end: .text\n");
// clang-format on

KEPT static void work(void)
{
    spend(0.15);
}

int main(void)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, template_start, (size_t)(template_end - template_start));

    ((void (*)(void (*)(void)))code)(work);
    spend(0.05); // so that the code can still be read when its last sample is unwound
    return 0;
}
