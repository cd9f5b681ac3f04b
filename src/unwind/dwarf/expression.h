// The DWARF expressions that call frame information may hold.
#pragma once

#include "unwind/unwind.h"

// How working out a value, or a whole step, ended.
enum outcome {
    OUTCOME_DONE,
    OUTCOME_ROOT,
    OUTCOME_NO_REGISTER, // it needs a register whose value is unknown
    OUTCOME_NO_MEMORY,   // it needs bytes that were not copied
    OUTCOME_NO_RULE,
    OUTCOME_OTHER_STACK,
    OUTCOME_NONLOCAL_JUMP,
    OUTCOME_INVALID,
};

// Evaluates the expression whose length is stored at `offset` in `section`. `cfa`, unless NULL, is
// pushed first.
enum outcome expression_evaluate(struct bytes section, uint64_t offset,
                                 const struct thread_snapshot *snapshot,
                                 const struct registers *registers, const uint64_t *cfa,
                                 uint64_t *result);
