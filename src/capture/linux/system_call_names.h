// The names of Linux's system calls.
#pragma once

#include "base/arch.h"
#include "base/cursor.h"

// The name has no zero byte at its end. It is empty if it is not known, as on 32-bit x86.
struct bytes system_call_name(enum arch arch, uint64_t number);
