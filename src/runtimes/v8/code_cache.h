// The code that samples have found in one process, by address. The heap is read after the sample,
// and by then the collector may have given an address to other code. So this also decides whether
// what is there now was there at the sample.
#pragma once

#include "base/time_units.h"
#include "runtimes/v8/positions.h"

// To free code takes a full collection, and then other code has to be compiled.
#define V8_LEAST_REUSE_NS (2 * NS_PER_MS)

struct v8_code {
    struct v8_code_header header;
    struct map framed_offsets; // some of those at which a leaf has been found to have its frame

    // For a function's code.
    uint64_t shared; // the pointer to its SharedFunctionInfo
    struct v8_function function;
    struct v8_positions positions;

    size_t size;       // as the cache has counted it
    uint64_t first_ns; // it was at its address at both these times
    uint64_t last_ns;
    uint64_t closure;  // the latest that was seen to run it
    bool has_replaced; // other code was there shortly before

    uint32_t group;           // of its cached steps, whose end says until when it is trusted
    struct block_trail trail; // of the latest check
};

// All but the reader start zeroed.
struct v8_code_cache {
    struct v8_reader reader;
    VECTOR(struct v8_code_entry) entries; // ascending and disjoint
    size_t size;                          // about what they take, in bytes
    uint32_t group_count;                 // of the entries that there have been
};

enum v8_finding {
    V8_FOUND,
    V8_IN_DOUBT, // there is code, but it may not be what ran
    V8_ABSENT,
};

// What a frame says that it runs.
struct v8_clue {
    uint64_t addr; // in machine code, or the pointer to bytecode
    bool is_bytecode;
    uint64_t closure;     // 0 if it is not known; it need not be right
    uint64_t lowest_addr; // at which machine code may start
};

// For the machine's sample in hand. `code` lasts until the next call.
enum v8_finding v8_code_cache_find(struct v8_code_cache *cache, const struct v8_clue *clue,
                                   struct v8_code **code);

// For how long a clue with the code's latest closure finds it with nothing read.
struct step_lifetime v8_code_cache_lifetime(const struct v8_code_cache *cache,
                                            const struct v8_code *code);

struct cache_census v8_code_cache_census(const struct v8_code_cache *cache, uint64_t since_ns);

void v8_code_cache_fini(struct v8_code_cache *cache);
