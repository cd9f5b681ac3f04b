// Keeps the shares of a thread's waits fair, where only some of them bring a stack.
//
// Switches that bring a stack are chosen by chance, whatever the length of the wait that follows.
// So such a wait stands for as many others as went unseen, each of its own length. What it leaves
// of their time is held for a longer one.
#pragma once

#include <stdint.h>

// For waits of about one length. It starts zeroed.
struct wait_shares {
    uint64_t unseen_count; // since the last that was seen
    uint64_t unseen_ns;
    uint64_t held_ns;
    uint64_t total_ns;
};

void wait_shares_add_unseen(struct wait_shares *shares, uint64_t length_ns);

// Each corrects `owed_ns`, which has the time of the unseen waits in it.
void wait_shares_add_seen(struct wait_shares *shares, uint64_t length_ns, uint64_t *owed_ns);
void wait_shares_release(struct wait_shares *shares, uint64_t *owed_ns);
