// Reads the registers of a thread that is ready to run but has no processor, without touching it.
// /proc gives only a blocked thread's, and ptrace must wait until the thread runs. A BPF iterator
// can do it, so it takes the rights of the bpf source, and Linux 6.1.
#pragma once

#include "unwind/unwind.h"

// Zeroed, it is ready. The program is loaded at the first read, since few recordings need it.
struct saved_registers {
    bool tried_loading;
    struct bpf_object *object; // NULL if it could not be loaded
};

// The registers are stale if the thread is on a processor, which is for the caller to rule out.
bool saved_registers_read(struct saved_registers *reader, uint32_t tid,
                          struct registers *registers);

void saved_registers_fini(struct saved_registers *reader);
