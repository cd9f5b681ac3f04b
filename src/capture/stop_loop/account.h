// The weights of one thread's samples in the stop-and-copy loop: how much CPU time, and in wall
// mode how much of its life, no sample has been charged with yet.
#pragma once

#include "capture/event.h"

// What all the accounts of a recording share.
struct stop_ledger {
    struct event_sink sink;
    uint64_t period_ns;
    uint64_t cpu_step_ns;
    bool wall;
    bool knows_ready_time;
};

enum stop_place {
    PLACE_UNKNOWN, // no earlier sample has a stack that the next could repeat
    PLACE_WORKING,
    PLACE_ASLEEP,
};

struct stop_account {
    uint32_t pid;
    uint32_t tid;
    uint64_t cpu_ns;          // the latest reading
    uint64_t charged_cpu_ns;  // samples stand for the CPU time up to this reading
    uint64_t charged_life_ns; // in wall mode, they stand for its life up to this moment
    uint64_t emitted_ns;      // when its latest sample was emitted
    uint64_t copied_ns;       // when its stack was last copied
    enum stop_place place;    // of that sample
    uint64_t stayed_ns;       // the latest moment at which it was known to be still there
    uint64_t stayed_cpu_ns;   // `cpu_ns` at that moment
    uint64_t taken_over_ns;   // another sampler has counted its CPU time up to then; or 0

    // As for CPU time, but of the time that it has been ready for a processor.
    uint64_t ready_ns;
    uint64_t stayed_ready_ns;
    uint64_t charged_ready_ns;
};

struct stop_account stop_account_open(uint32_t pid, uint32_t tid, uint64_t cpu_ns,
                                      uint64_t born_ns);
void stop_account_read_clock(struct stop_account *account, uint64_t cpu_ns);
void stop_account_read_ready_clock(struct stop_account *account, uint64_t ready_ns,
                                   uint64_t now_ns);

// For a new account: what the thread did more than `uncounted_ns` ago has been counted elsewhere.
void stop_account_take_over(struct stop_account *account, uint64_t uncounted_ns);

// After each reading. The one that opened the account may have lagged, but a thread cannot have
// used more CPU time since it was taken over than has passed.
void stop_account_discount_lag(struct stop_account *account, uint64_t now_ns);

// The weight that a sample of a working or a sleeping thread would have now. It may be 0.
uint64_t stop_account_due(const struct stop_ledger *ledger, const struct stop_account *account,
                          enum stop_place place, uint64_t now_ns);

// Emits the wait that a new sample at `place` ends. It comes before any event that the sample
// needs.
void stop_account_leave(const struct stop_ledger *ledger, struct stop_account *account,
                        enum stop_place place, uint64_t now_ns);

// Emits a sample with all that is due, which must not be 0.
void stop_account_charge(const struct stop_ledger *ledger, struct stop_account *account,
                         enum stop_place place, const struct thread_snapshot *snapshot,
                         uint64_t now_ns);

// In wall mode, notes whether the thread is still where it was last sampled, and emits a wait that
// has grown long.
void stop_account_pass_time(const struct stop_ledger *ledger, struct stop_account *account,
                            bool stayed, uint64_t now_ns);

// In wall mode, emits all of its life that remains.
void stop_account_settle(const struct stop_ledger *ledger, struct stop_account *account,
                         uint64_t now_ns);

// Emits the wait at the previous stack, up to when the thread was last known to be there.
void stop_account_emit_stay(const struct stop_ledger *ledger, struct stop_account *account);
