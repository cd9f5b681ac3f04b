// How long a symbol server is waited for. It starts with two seconds' credit, spends that while it
// owes us an answer, and earns it back by answering. So a server that is silent, stalls or drips
// costs two seconds in all, however much is asked of it, and a real download is never cut.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct time_budget {
    uint64_t server;    // a hash of its URL
    uint64_t full_ns;   // the most credit that it can have
    bool was_silent;    // lately, for an earlier command; it then starts with less
    unsigned owed;      // answers
    uint64_t credit_ns; // as of `counted_ns`
    uint64_t counted_ns;
    uint64_t retry_ns; // before this, it is not asked again
};

// With `afresh`, what earlier commands have found is disregarded.
void time_budget_init(struct time_budget *budget, const char *url, bool afresh);

void time_budget_note_request(struct time_budget *budget);
void time_budget_note_end(struct time_budget *budget); // of a request, answered or not
void time_budget_note_answer(struct time_budget *budget);
void time_budget_note_bytes(struct time_budget *budget, uint64_t size, uint64_t whole_size);

bool time_budget_has_run_out(struct time_budget *budget);

// After which a request fails even though nobody waits for it.
unsigned time_budget_stall_seconds(const struct time_budget *budget);

// The server is then left alone for some minutes, and later commands hardly wait for it.
void time_budget_give_up(struct time_budget *budget);
bool time_budget_has_given_up(const struct time_budget *budget);
