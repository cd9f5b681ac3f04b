// The functions of capstone. Relocating its tables would triple the time that every command takes
// to start, so where the build names its file, it is loaded only when code is to be shown.
#pragma once

#ifdef HAVE_CAPSTONE

// capstone 6 renames ARM64 to AArch64, and keeps the names of versions 4 and 5 under this macro.
#define CAPSTONE_AARCH64_COMPAT_HEADER
#include <capstone/capstone.h>

struct capstone {
    __typeof__(cs_open) *cs_open;
    __typeof__(cs_option) *cs_option;
    __typeof__(cs_malloc) *cs_malloc;
    __typeof__(cs_disasm_iter) *cs_disasm_iter;
    __typeof__(cs_insn_group) *cs_insn_group;
    __typeof__(cs_strerror) *cs_strerror;
    __typeof__(cs_free) *cs_free;
    __typeof__(cs_close) *cs_close;
};

// False if the library is not installed. It is never unloaded.
bool capstone_load(struct capstone *capstone);

#endif
