// The code of macOS itself that no unwind entry describes rightly: where threads begin, stubs, and
// the signal trampoline.
#pragma once

#include "unwind/macho/compact.h"

// On arm64 the kernel enters _sigtramp with sp at a siginfo, a ucontext and an mcontext, whose
// registers follow its exception state.
enum { ARM64_SIGNAL_REGISTERS_AT = 176 };

// True, with the rule, for a stub or its helper.
bool compact_stub_rule(const struct image *image, uint64_t link_addr, struct unwind_rule *rule);

// True if the function at this address is the first of its thread.
bool compact_is_root(const struct image *image, uint64_t function_addr);

// If the function is arm64's _sigtramp, makes its ordinary rule lead into the interrupted code.
void compact_adjust_for_signal(const struct image *image, uint64_t function_addr,
                               struct unwind_rule *rule);
