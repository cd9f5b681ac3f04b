// Turns a sample into a list of module numbers and link addresses, root first.
#pragma once

#include "record/batch.h"
#include "record/process_scripts.h"
#include "unwind/known_callers.h"

// Frames of user code in one stack. A deeper one is truncated.
enum { MAX_STACK_DEPTH = 128 * 1024 };

struct raw_stack {
    VECTOR(struct raw_frame) frames;
    enum unwind_end end;
    struct script_outcome script_outcome;
    VECTOR(uint32_t) return_slots; // of the first frames that were walked
    struct known_callers known;    // the first of `frames`
    uint32_t kept_depth;           // so many were copied from the earlier stack
};

void raw_stack_fini(struct raw_stack *stack);

// Asks the processor for the words of a new snapshot where `earlier` had its return addresses.
// Another processor wrote them, and a walk would wait for each in turn.
void raw_stack_prefetch(const struct raw_stack *earlier, const struct thread_snapshot *snapshot);

// Room to work in. Zeroed, it is empty.
struct stack_scratch {
    VECTOR(struct unwind_frame) walked;
    struct code_reader code_reader;
    struct raw_stack *earlier; // the caller may set it to the thread's previous stack
};

void stack_scratch_fini(struct stack_scratch *scratch);

// `mid_exec` says that the registers may still be those of the program that has been replaced.
// False when memory runs out.
bool raw_stack_fill(struct raw_stack *stack, const struct event *event, const struct code_map *code,
                    const struct scripts_context *scripts, bool mid_exec,
                    struct stack_scratch *scratch);

// With only the sample's kernel frames. False when memory runs out.
bool raw_stack_fill_kernel(struct raw_stack *stack, const struct sample_event *sample);
