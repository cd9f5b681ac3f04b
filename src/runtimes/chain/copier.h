// Copies the chain of a thread that is stopped or blocked, from outside its process.
#pragma once

#include "runtimes/chain/recipe_table.h"
#include "unwind/unwind.h"

// Its pages become resident only if it is used. NULL when memory runs out. Freed with free().
struct chain_copier *chain_copier_new(void);
size_t chain_copier_size(void); // for a caller that brings zeroed memory itself

// Sets the snapshot's chain, which lasts until the next call, from its memory and thread pointer.
// `recipe` may be NULL. `memo` is the thread's own, and starts at 0. It does not allocate.
void chain_copy(struct chain_copier *copier, const struct process_recipe *recipe, uint32_t tid,
                uint64_t *memo, struct thread_snapshot *snapshot);
