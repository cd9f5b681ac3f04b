// What the files of the CPython runtime share.
#pragma once

#include "runtimes/python/objects.h"
#include "runtimes/runtime.h"

struct python {
    struct interpreter interpreter;
    struct python_layout layout;
    uint64_t runtime_link_addr; // of _PyRuntime
    uint64_t slot_link_addr;    // of a pointer to that, which is used instead; or 0
    bool is_windows;            // it knows a thread by its id, and not by its pthread_t
};

extern const struct runtime python_runtime;

// A pthread_t is the address of the thread's descriptor, and the thread pointer is in that or just
// past it, in glibc, musl and macOS alike.
enum { MOST_DESCRIPTOR_BYTES = 4096 };

enum { PYTHON_ARGUMENT_RUNTIME = FIRST_RUNTIME_ARGUMENT };

// A fingerprint covers the file's name, the first line, the function's name, and so much of the
// line table. A link's position counts bytes of bytecode, and is negative before the first
// instruction.
enum { PYTHON_FINGERPRINTED_TABLE_BYTES = 64 };

void python_write_recipe(struct python *python);

bool python_read_code(const struct runtime_instance *instance, const struct target_memory *memory,
                      const struct chain_link *link, struct script_code *code);

// Before 3.11 a code object has only its bare name. This replaces that with the qualified one, if
// the code can be found from the globals of its module.
void python_qualify_name(struct python_reader *reader, uint64_t code_addr, uint64_t globals_addr,
                         struct buffer *name);

// Adds the lines of `code`, whose `start_line` is set. False when memory runs out.
bool python_decode_lines(enum python_line_table format, struct bytes table,
                         struct script_code *code);
