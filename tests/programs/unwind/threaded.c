// x86-64 code that keeps its callers on a stack of its own, as GHC's does. `run_threaded` saves the
// C registers and jumps to it, and it leaves by jumping back into the middle of that function.
void run_threaded(long count, void **stack);

// clang-format off
__asm__(".text\n"
        ".type run_threaded, @function; run_threaded: .cfi_startproc;"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; mov %rsi, %rbp; mov %rdi, %rsi;"
        "jmp outer; finish: pop %rbp; .cfi_def_cfa_offset 8; ret; .cfi_endproc;"
        ".size run_threaded, . - run_threaded\n"
        ".type outer, @function; outer: lea last(%rip), %rax; mov %rax, (%rbp); jmp returns;"
        ".size outer, . - outer\n"
        ".type returns, @function; returns: dec %rdi; jnz returns; jmp *(%rbp);"
        ".size returns, . - returns\n"
        ".type last, @function; last: dec %rsi; jnz last; jmp finish; .size last, . - last\n");
// clang-format on

int main(void)
{
    static void *stack[1];
    run_threaded(200000000, stack);
    return 0;
}
