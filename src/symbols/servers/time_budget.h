// How long a symbol server is waited for. It starts with two seconds' credit, spends that while it
// owes us an answer, and earns it back by answering. So a server that is silent, stalls or drips
// costs two seconds in all, however much is asked of it, and a real download is never cut.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct patience {
    uint64_t server;    // a hash of its URL
    uint64_t full_ns;   // the most credit that it can have
    bool was_silent;    // lately, for an earlier command; it then starts with less
    unsigned owed;      // answers
    uint64_t credit_ns; // as of `counted_ns`
    uint64_t counted_ns;
    uint64_t retry_ns; // before this, it is not asked again
};

// With `afresh`, what earlier commands have found is disregarded.
void patience_init(struct patience *patience, const char *url, bool afresh);

void patience_note_request(struct patience *patience);
void patience_note_end(struct patience *patience); // of a request, answered or not
void patience_note_answer(struct patience *patience);
void patience_note_bytes(struct patience *patience, uint64_t size, uint64_t whole_size);

bool patience_has_run_out(struct patience *patience);

// After which a request fails even though nobody waits for it.
unsigned patience_stall_seconds(const struct patience *patience);

// The server is then left alone for some minutes, and later commands hardly wait for it.
void patience_give_up(struct patience *patience);
bool patience_has_given_up(const struct patience *patience);
