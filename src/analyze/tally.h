// Samples added up by stack: the first step of every analysis.
#pragma once

#include "profile/profile.h"

// In sampling periods.
struct weight {
    uint64_t running;
    uint64_t waiting;
    uint64_t blocked; // these two are the parts of `waiting` that the source told apart
    uint64_t ready;
};

static inline uint64_t weight_sum(struct weight weight)
{
    return weight.running + weight.waiting;
}

static inline uint64_t weight_untold(struct weight weight)
{
    return weight.waiting - weight.blocked - weight.ready;
}

static inline void weight_add(struct weight *sum, struct weight more)
{
    sum->running += more.running;
    sum->waiting += more.waiting;
    sum->blocked += more.blocked;
    sum->ready += more.ready;
}

static inline struct weight sample_weight(const struct profile_sample *sample)
{
    return (struct weight){ sample->waiting ? 0 : sample->weight,
                            sample->waiting ? sample->weight : 0,
                            wait_kind_is_blocked(sample->wait_kind) ? sample->weight : 0,
                            sample->wait_kind == WAITING_READY ? sample->weight : 0 };
}

// A table with a row for each stack keeps these apart from the sums, so that a profile with no
// waits needs no room for them.
struct wait_weight {
    uint64_t waiting;
    uint64_t blocked;
    uint64_t ready;
};

static inline void wait_weight_add(struct wait_weight *sum, struct weight more)
{
    sum->waiting += more.waiting;
    sum->blocked += more.blocked;
    sum->ready += more.ready;
}

static inline struct weight weight_from(uint64_t sum, struct wait_weight waits)
{
    return (struct weight){ sum - waits.waiting, waits.waiting, waits.blocked, waits.ready };
}

// Which samples are kept apart. A *part* is then the index of a thread or a run, or else 0.
enum split { SPLIT_NONE, SPLIT_BY_THREAD, SPLIT_BY_RUN };

struct tally {
    uint32_t part;
    uint32_t stack;
    uint64_t weight; // never zero
    bool waiting;
    enum wait_kind wait_kind; // WAITING_BLOCKED stands for WAITING_BLOCKED_OR_WOKEN too
};

static inline struct weight tally_weight(const struct tally *tally)
{
    return sample_weight(&(struct profile_sample){
        .weight = tally->weight, .waiting = tally->waiting, .wait_kind = tally->wait_kind });
}

// One for each distinct part, stack and state, in the order of their parts.
typedef VECTOR(struct tally) tally_list;

// False when memory runs out. The caller frees the vector either way.
bool tally_samples(const struct profile *profile, enum split split, tally_list *tallies);

struct profile_totals {
    struct weight weight;
    uint64_t truncated; // the weight of stacks that did not reach their root, or have a gap
    uint64_t gaps;      // the part of that with a gap
    size_t threads;     // that have samples
    size_t processes;
    size_t thread_entries; // more than `threads` where one ran several programs
};

bool profile_totals(const struct profile *profile, struct profile_totals *totals);

// The weight of all samples, for callers that need no other total.
struct weight profile_weight(const struct profile *profile);

// Whether some of its blocked time is from a source that does not see wake-ups.
bool profile_blocked_includes_woken(const struct profile *profile);
#define BLOCKED_OR_WOKEN_REMARK                                                                    \
    "Blocked includes the wait for a processor after a wake-up, which this source does not see"

// The CPU time that the target used; 0 if it is unknown, or if the samples prove that the count
// missed most of it, as it does with brief processes that no parent waits for.
uint64_t profile_known_cpu_ns(const struct profile *profile, struct weight whole);
