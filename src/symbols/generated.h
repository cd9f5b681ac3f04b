// Names for code that a process generates, from its perf map and jitdump files.
#pragma once

#include "symbols/jit/pieces.h"
#include "symbols/symbolizer.h"

// `pid` is the process's id in its own namespace. It holds a reference to the view. For one thread
// at a time. NULL when memory runs out.
struct generated_code *generated_code_new(struct os_view *view, uint32_t pid);
void generated_code_free(struct generated_code *code);

// Tells it when the process began, so that a map left by an earlier one with this pid is not read.
void generated_code_set_start(struct generated_code *code, int64_t start_unix_ns);

// Says that the samples are old ones, so that nothing tells when the map's lines were written.
void generated_code_set_replay(struct generated_code *code);

// For a process that has changed its user or root. Files that have been found stay as they are.
void generated_code_set_view(struct generated_code *code, struct os_view *view);

void generated_code_add_jitdump(struct generated_code *code, const char *path);

// Reads what the files have gained, for a sample that needs them. True if that was anything.
bool generated_code_refresh(struct generated_code *code);

// A perf map has no times, so only frequent looks tell when an address was reused. The first gives
// when the next look is due, or UINT64_MAX, and the second takes one.
uint64_t generated_code_next_watch_ns(const struct generated_code *code);
void generated_code_watch(struct generated_code *code);

// Frees the pieces that had been replaced by that time. A sample that one of them would have named
// gets PIECE_TOO_OLD. All pieces get new numbers.
void generated_code_forget_replaced(struct generated_code *code, uint64_t time_ns);

// Gives a number for the piece of code that held the address at `time_ns`, by the clock of events,
// or NO_INDEX, PIECE_IN_DOUBT or PIECE_TOO_OLD. Code that later takes the same address has another
// number.
uint32_t generated_code_find(struct generated_code *code, uint64_t runtime_addr, uint64_t time_ns);

// The same for a piece that held it at both times and in between.
uint32_t generated_code_find_during(struct generated_code *code, uint64_t runtime_addr,
                                    uint64_t first_ns, uint64_t last_ns);

// Whether some piece at the address had surely been listed by that time.
bool generated_code_was_listed(struct generated_code *code, uint64_t runtime_addr,
                               uint64_t time_ns);

// The bytes from the address to the end of its piece; 0 for a number that is no piece's.
uint64_t generated_code_size_from(const struct generated_code *code, uint32_t piece,
                                  uint64_t runtime_addr);

void generated_code_resolve(struct generated_code *code, uint32_t piece, uint64_t runtime_addr,
                            struct resolved_address *resolved);
