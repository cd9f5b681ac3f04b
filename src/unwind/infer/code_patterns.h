// Pieces of code that are recognised by their instructions, as tables miss or misdescribe them.
#pragma once

#include "image/image.h"
#include "unwind/rule.h"

// Whether a call ends just before `return_addr`; also true if the code cannot be read.
// `callee_addr` is 0 unless the call is direct.
bool code_pattern_follows_call(const struct image *image, uint64_t return_addr,
                               uint64_t *callee_addr);

// The code that a signal handler returns to.
bool code_pattern_signal_rule(const struct image *image, uint64_t link_addr,
                              struct unwind_rule *rule);

// The size of a signal trampoline's system call, if one ends at `link_addr`; otherwise 0.
unsigned code_pattern_sigreturn_size(const struct image *image, uint64_t link_addr);

// The code that the first function of a makecontext coroutine returns to.
bool code_pattern_is_context_exit(const struct image *image, uint64_t link_addr);

// The first instructions of a program, or of a new thread.
bool code_pattern_is_start(const struct image *image, uint64_t link_addr);

// The instructions after a clone system call, which both threads run before they part.
bool code_pattern_is_after_clone(const struct image *image, uint64_t link_addr);

// Where the code leads if it is only a jump, as incremental linkers put before each function.
uint64_t code_pattern_skip_thunk(const struct image *image, uint64_t link_addr);

// Code that soon jumps elsewhere, as a PLT entry or a wrapper does.
bool code_pattern_is_stub(const struct image *image, uint64_t link_addr);

// A function that does nothing but return.
bool code_pattern_is_empty_function(const struct image *image, uint64_t link_addr);

// A function that only gives 32-bit code its own address.
bool code_pattern_is_address_thunk(const struct image *image, uint64_t link_addr);
